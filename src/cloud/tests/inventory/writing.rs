//! Inventories as a snapshot writes them.

use machineguard_cloud::inventory::{DEMO, Inventory};

#[test]
fn the_order_of_a_listing_does_not_show() {
    let written = |pairs: &str, tags: &str| {
        let file = format!(
            "version: 1\nopenstack: [{{project: p, keyPairs: {pairs}, networks: [{{tags: {tags}}}]}}]"
        );
        let mut inventory = Inventory::parse(file.as_bytes()).unwrap();
        inventory.sort();
        inventory.to_yaml().unwrap()
    };
    assert_eq!(written("[b, a, b]", "[y, x]"), written("[a, b]", "[x, y]"));
}

#[test]
fn names_that_look_like_other_things_are_read_back() {
    let names = ["4.10", "no", "null", "~", "", " a ", "a: b", "#", "a\nb\n", "<<", "é", "\u{7}"];
    let names = names.map(str::to_owned);
    let mut inventory = Inventory::parse(DEMO.as_bytes()).unwrap();
    inventory.aws[0].key_pairs = Some(names.to_vec());
    inventory.aws[0].subnets.as_mut().unwrap()[0].tags =
        names.into_iter().map(|name| (name.clone(), name)).collect();
    assert_eq!(Inventory::parse(inventory.to_yaml().unwrap().as_bytes()).unwrap(), inventory);
}

/// The sample has every key, as the first release wrote it. Users keep such files: do not edit it.
#[test]
fn a_file_of_version_1_is_read_whole() {
    let sample = include_str!("version-1.yaml");
    let written = Inventory::parse(sample.as_bytes()).unwrap().to_yaml().unwrap();
    assert_eq!(written, sample);
}
