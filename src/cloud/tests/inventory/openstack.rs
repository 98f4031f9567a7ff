use machineguard_model::openstack::{
    Address, AnyImagesNamed, Filter, FlavorById, FloatingIps, Image, Images, ImagesNamed,
    ImagesTagged, ImagesWithId, IsAdmin, Networks, Ports, SecurityGroups, Subnets,
};

use crate::ask;

const FILE: &str = "
version: 1
openstack:
  - project: any
    admin: true
  - project: lab
    projectId: ours
    cloudName: lab
    admin: false
    partial: [networks]
    images:
      - {id: a, name: rhcos}
      - {id: b, name: rhcos, unlisted: hidden}
      - {id: c, name: 'rhcos:9', status: queued}
    networks: [{name: nodes}]
    subnets: [{name: nodes, tags: [a, b]}]
    securityGroups:
      - {id: a, name: default, projectId: ours}
      - {id: b, name: default, projectId: theirs}
";

fn ids(images: Result<Option<Vec<Image>>, String>) -> String {
    images.unwrap().unwrap().into_iter().map(|image| image.id).collect()
}

#[test]
fn an_entry_without_a_cloud_name_answers_for_the_others() {
    assert_eq!(ask(FILE, "lab", IsAdmin), Ok(Some(false)));
    assert_eq!(ask(FILE, "other", IsAdmin), Ok(Some(true)));
    let named_only = "{version: 1, openstack: [{project: p, cloudName: lab}]}";
    assert_eq!(
        ask(named_only, "other", IsAdmin).unwrap_err(),
        r#"the inventory has no OpenStack cloud "other""#
    );
}

#[test]
fn images_are_found_as_glance_finds_them() {
    let cases = [
        ("rhcos", "a"),
        ("RHCOS ", "a"),
        ("rhc*", ""),
        ("rhcos:9", ""),
        ("eq:rhcos:9", "c"),
        ("in:x,rhcos", "a"),
    ];
    for (name, expected) in cases {
        assert_eq!(ids(ask(FILE, "lab", ImagesNamed(name.into()))), expected, "{name}");
    }
    assert_eq!(ids(ask(FILE, "lab", AnyImagesNamed("rhcos".into()))), "ab");
    assert_eq!(ids(ask(FILE, "lab", AnyImagesNamed("rhcos:9".into()))), "c");
    assert_eq!(ids(ask(FILE, "lab", Images)), "ac");
}

#[test]
fn a_miss_by_id_or_tag_is_absent_only_where_the_file_can_tell() {
    let file = |rest: &str| format!("{{version: 1, openstack: [{{project: p, {rest}}}]}}");
    let tagged = |name: &str| ImagesTagged(name.into(), vec!["stable".into()]);
    let full = file(
        "images: [{id: a, name: x, tags: [Stable]}, {id: b, name: y}, \
        {id: c, name: y, tags: [stable], unlisted: hidden}], flavors: [{id: '1', name: small}]",
    );
    assert_eq!(ids(ask(&full, "lab", tagged(""))), "a");
    assert_eq!(ids(ask(&full, "lab", tagged("y"))), "");
    assert_eq!(ids(ask(&full, "lab", ImagesWithId("c".into()))), "c");
    assert_eq!(ids(ask(&full, "lab", ImagesWithId("d".into()))), "");
    assert_eq!(ask(&full, "lab", FlavorById("small".into())), Ok(None));

    let names_only = file("images: [{name: x}], flavors: [{name: small}]");
    assert_eq!(ids(ask(&names_only, "lab", tagged("y"))), "");
    let of_admin = file("admin: true, flavors: [{id: '1', name: small}]");
    for (answer, reason) in [
        (ask(&names_only, "lab", tagged("x")).err(), "does not give the tags of all its images"),
        (
            ask(&names_only, "lab", ImagesWithId("a".into())).err(),
            "does not give the id of all its images",
        ),
        (
            ask(&names_only, "lab", FlavorById("1".into())).err(),
            "does not give the id of all its flavors",
        ),
        (ask(&of_admin, "lab", FlavorById("2".into())).err(), "lists only some flavors"),
    ] {
        assert_eq!(answer, Some(format!("the inventory {reason}")));
    }
}

#[test]
fn security_groups_are_the_projects_own_unless_the_filter_says_otherwise() {
    for (key, value, expected) in
        [("name", "default", "a"), ("id", "b", "b"), ("project_id", "theirs", "b")]
    {
        let groups =
            ask(FILE, "lab", SecurityGroups(Filter::default().with(key, value))).unwrap().unwrap();
        assert_eq!(groups.into_iter().map(|group| group.id).collect::<String>(), expected, "{key}");
    }
}

#[test]
fn a_neutron_miss_is_absent_only_where_the_file_can_tell() {
    let subnets = |key, value| {
        ask(FILE, "lab", Subnets(Filter::default().with(key, value)))
            .map(|found| found.unwrap().len())
    };
    assert_eq!(subnets("tags", "a,b"), Ok(1));
    assert_eq!(subnets("tags", "a,c"), Ok(0));
    assert_eq!(
        subnets("cidr", "10.0.0.0/16").unwrap_err(),
        "the inventory does not give the cidr of all its subnets"
    );
    let network = ask(FILE, "lab", Networks(Filter::default().with("name", "storage")));
    assert_eq!(network.unwrap_err(), "the inventory lists only some networks");
}

#[test]
fn a_file_without_ports_or_port_security_says_nothing_of_them() {
    let holders = || Ports("n".into(), Address::Ip("fd00::1".parse().unwrap()));
    assert_eq!(ask(FILE, "lab", holders()).unwrap_err(), "the inventory has no ports section");
    assert!(ask(FILE, "lab", FloatingIps).is_err());
    let networks = ask(FILE, "lab", Networks(Filter::default())).unwrap().unwrap();
    assert_eq!(networks[0].port_security, None);

    let ports = "[{id: a, networkId: n, addresses: ['fd00:0::1']}, {id: b, networkId: m, addresses: ['fd00::1']}]";
    let file = format!("{{version: 1, openstack: [{{project: p, ports: {ports}}}]}}");
    let found = ask(&file, "lab", holders()).unwrap().unwrap();
    assert_eq!(found.into_iter().map(|port| port.id).collect::<String>(), "a");
}
