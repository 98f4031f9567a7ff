use machineguard_model::aws::{
    Filter, ImageById, InstanceProfileNamed, KeyPairs, KmsKeyById, SecurityGroups, Subnets, Zones,
    ZonesOffering,
};

use crate::ask;

const FILE: &str = "
version: 1
aws:
  - region: r
    partial: [images]
    keyPairs: []
    images: [{id: ami-1}]
    instanceTypes: [{name: small}, {name: large}]
    offerings: {small: [ra]}
    instanceProfiles: [Worker]
    subnets:
      - {id: a, vpc: v, zone: ra, tags: {Name: prod}}
      - {id: b, vpc: v, zone: rb, tags: {Name: prods, tier: private}}
      - {id: c, vpc: v, zone: rb, cidr: 10.0.0.0/24, tags: {Name: 'prod*'}}
    securityGroups: [{id: sg-1, name: node, vpc: v}]
";

fn subnets(filters: &[(&str, &[&str])]) -> Result<String, String> {
    let filter = |(name, values): &(&str, &[&str])| Filter {
        name: (*name).to_owned(),
        values: values.iter().map(|value| (*value).to_owned()).collect(),
    };
    let found = ask(FILE, "r", Subnets(filters.iter().map(filter).collect()))?;
    Ok(found.unwrap().into_iter().map(|subnet| subnet.id).collect())
}

#[test]
fn an_empty_section_is_absent_and_an_omitted_one_unknown() {
    assert_eq!(ask(FILE, "r", KeyPairs), Ok(Some(Vec::new())));
    assert_eq!(ask(FILE, "r", Zones).unwrap_err(), "the inventory has no zones section");
    assert_eq!(
        ask(FILE, "r", KmsKeyById("k".into())).unwrap_err(),
        "the inventory has no kmsKeys section"
    );
    assert_eq!(ask(FILE, "far", KeyPairs).unwrap_err(), r#"the inventory has no AWS region "far""#);
}

#[test]
fn a_miss_is_unknown_only_in_a_partial_section() {
    assert_eq!(ask(FILE, "r", ImageById("ami-1".into())).unwrap().unwrap().id, "ami-1");
    assert_eq!(
        ask(FILE, "r", ImageById("ami-2".into())).unwrap_err(),
        "the inventory lists only some images"
    );
    assert_eq!(ask(FILE, "r", InstanceProfileNamed("worker".into())), Ok(Some(())));
    assert_eq!(ask(FILE, "r", InstanceProfileNamed("master".into())), Ok(None));
}

#[test]
fn a_type_without_offerings_is_offered_nowhere_only_if_it_does_not_exist() {
    assert_eq!(ask(FILE, "r", ZonesOffering("small".into())), Ok(Some(vec!["ra".to_owned()])));
    assert_eq!(ask(FILE, "r", ZonesOffering("huge".into())), Ok(Some(Vec::new())));
    assert_eq!(
        ask(FILE, "r", ZonesOffering("large".into())).unwrap_err(),
        r#"the inventory has no offerings of "large""#
    );
}

#[test]
fn values_match_with_the_wildcards_of_ec2() {
    let cases = [
        ("prod", "a"),
        ("Prod", ""),
        ("pro", ""),
        ("*od*", "abc"),
        ("prod?", "abc"),
        ("pr?d", "a"),
        (r"prod\*", "c"),
        (r"prod\?", ""),
    ];
    for (value, expected) in cases {
        assert_eq!(subnets(&[("tag:Name", &[value])]).unwrap(), expected, "{value}");
    }
}

#[test]
fn every_filter_must_match_by_one_of_its_values() {
    assert_eq!(subnets(&[]).unwrap(), "abc");
    assert_eq!(subnets(&[("subnet-id", &["a", "b"])]).unwrap(), "ab");
    assert_eq!(
        subnets(&[("subnet-id", &["a", "b"]), ("availability-zone", &["rb"])]).unwrap(),
        "b"
    );
    assert_eq!(subnets(&[("tag-key", &["tier"]), ("tag-value", &["priv*"])]).unwrap(), "b");
    assert_eq!(subnets(&[("tag:tier", &["*"])]).unwrap(), "b");
    let groups = ask(
        FILE,
        "r",
        SecurityGroups(vec![Filter::new("group-name", "no*"), Filter::new("vpc-id", "v")]),
    );
    assert_eq!(groups.unwrap().unwrap()[0].id, "sg-1");
}

#[test]
fn a_filter_that_cannot_be_evaluated_is_unknown() {
    let filters: [(&str, &[&str]); 4] = [
        ("state", &["available"]),
        ("group-name", &["node"]),
        ("vpc-id", &[]),
        ("vpc-id", &["?????????"]),
    ];
    for filter in filters {
        assert_eq!(
            subnets(&[filter]).unwrap_err(),
            format!("the inventory cannot evaluate the filter {:?}", filter.0)
        );
    }
}

#[test]
fn a_miss_on_an_attribute_that_a_record_omits_is_unknown() {
    assert_eq!(subnets(&[("cidr-block", &["10.0.0.0/24"])]).unwrap(), "c");
    assert_eq!(
        subnets(&[("cidr-block", &["10.0.1.0/24"])]).unwrap_err(),
        "the inventory does not give the cidr-block of all its subnets"
    );
}
