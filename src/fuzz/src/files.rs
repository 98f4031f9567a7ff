//! Manifests and inventories.

use machineguard_cloud::inventory::{DEMO, Inventory};
use machineguard_model::documents::{Document, Location, decode_text, parse};

use crate::admission::SETS;
use crate::{assert_one_line, yaml};

pub fn manifest(input: &[u8]) -> bool {
    let documents = decode_text(input).and_then(|text| parse(&text)).inspect_err(assert_one_line);
    for document in documents.iter().flatten() {
        document.placeholder("").inspect(assert_one_line);
        locate_all(document);
        document.elements("items").iter().for_each(locate_all);
    }
    documents.is_ok()
}

/// A field's excerpt is one line, and marks the field's column.
fn locate_all(document: &Document) {
    for key in document.value.as_object().into_iter().flat_map(|map| map.keys()).take(20) {
        if let Location { position, excerpt: Some(excerpt) } = document.locate(key) {
            assert_eq!(position.column, excerpt.before.chars().count() + 1, "{key:?}");
            assert!(
                !format!("{}{}{}", excerpt.before, excerpt.field, excerpt.after).contains('\n')
            );
        }
    }
}

pub fn manifests() -> Vec<String> {
    let as_json = |set: &str| yaml(set).to_string();
    let odd = "%YAML 1.1\r\n---\r\nitems:\r\n- &a {b: 0x1F, c: !!str 1e3, ? d : [no, ~, 1_0]}\r\n\
        - <<: [*a]\r\n  e: |+2\r\n     ${F} {{ g }}\r\n  h: \"\\u00e9\" # é\r\n...\r\n";
    let sets = SETS.into_iter().flat_map(|set| [set.to_owned(), as_json(set).repeat(2)]);
    sets.chain([odd.to_owned()]).collect()
}

/// Whatever is read can be written, and then reads the same.
pub fn inventory(input: &[u8]) -> bool {
    let Ok(inventory) = Inventory::parse(input).inspect_err(assert_one_line) else { return false };
    let written = inventory.to_yaml().expect("an inventory can be written");
    let reread = Inventory::parse(written.as_bytes());
    assert!(reread.as_ref().is_ok_and(|reread| *reread == inventory), "{written}\n{reread:?}");
    true
}

pub fn inventories() -> Vec<String> {
    let small = "version: 1\naws:\n- region: &r us-east-1\n  zones: [*r, '4.10', \"a\\tb\"]\n";
    vec![DEMO.to_owned(), yaml(DEMO).to_string(), small.to_owned()]
}
