use machineguard_cloud::inventory::{Audience, Inventory};
use machineguard_model::aws::{Filter, ImageScope, ImagesIn, KeyPairs};
use machineguard_model::{Access, Account, Identity, Platform, Role, SecretRef, openstack};

use crate::ask;

/// A tenant's. `secret` is `namespace/name`.
fn account(platform: Platform, secret: &str, roles: &[&str], region: &str) -> Account {
    let (namespace, name) = secret.split_once('/').unwrap();
    let secret = SecretRef { namespace: namespace.into(), name: name.into() };
    let role =
        |arn: &&str| Role { arn: (*arn).into(), external_id: "hush".into(), ..<_>::default() };
    let roles = roles.iter().map(role).collect();
    let identity = Identity { roles, region: region.into(), ..Identity::default() };
    Account { access: Access::Identity(identity.into()), ..Account::new(platform, secret, "r") }
}

/// The one key pair of the entry that answers.
fn answering(file: &str, account: &Account) -> Option<String> {
    let inventory = Inventory::parse(file.as_bytes()).unwrap();
    let names = match account.platform {
        Platform::Aws => inventory.answer(account, &KeyPairs.into()).ok()?.to::<KeyPairs>(),
        Platform::OpenStack => {
            inventory.answer(account, &openstack::KeyPairs.into()).ok()?.to::<openstack::KeyPairs>()
        }
    };
    Some(names.unwrap().unwrap()[0].clone())
}

#[test]
fn an_entry_never_answers_for_another_identity() {
    let file = "
version: 1
aws:
- {region: r, secret: {namespace: capa, name: base}, keyPairs: [base]}
- {region: r, role: one, keyPairs: [one]}
- {region: r, role: two, keyPairs: [two]}
openstack:
- {project: p, cloudName: r, secret: {namespace: a, name: cloud}, keyPairs: [a]}
- {project: p, cloudName: r, secret: {namespace: b, name: cloud}, keyPairs: [b]}
- {project: p, cloudName: r, secret: {namespace: b, name: cloud}, region: far, keyPairs: [far]}
";
    use Platform::{Aws, OpenStack};
    for (account, wanted) in [
        (account(Aws, "capa/base", &[], ""), Some("base")),
        (account(Aws, "capa/other", &[], ""), None),
        (account(Aws, "capa/base", &["one"], ""), Some("one")),
        (account(Aws, "capa/base", &["one", "two"], ""), Some("two")),
        (account(Aws, "capa/base", &["one", "three"], ""), None),
        (account(OpenStack, "a/cloud", &[], ""), Some("a")),
        (account(OpenStack, "b/cloud", &[], ""), Some("b")),
        (account(OpenStack, "c/cloud", &[], ""), None),
        (account(OpenStack, "b/cloud", &[], "far"), Some("far")),
        (account(OpenStack, "a/cloud", &[], "far"), None),
    ] {
        assert_eq!(answering(file, &account).as_deref(), wanted, "{account:?}");
        assert!(Audience::of(&account).includes(&account));
        assert!(!format!("{:?}", Audience::of(&account)).contains("hush"));
    }
}

#[test]
fn an_entry_that_names_no_credentials_answers_for_any_identity() {
    let file = "
version: 1
aws: [{region: r, keyPairs: [any]}]
openstack: [{project: p, keyPairs: [any]}]
";
    for account in [
        account(Platform::Aws, "capa/base", &["one"], ""),
        account(Platform::OpenStack, "a/cloud", &[], "far"),
    ] {
        assert_eq!(answering(file, &account).as_deref(), Some("any"));
    }
}

#[test]
fn a_hosted_cluster_without_credentials_gets_only_the_entry_of_its_account() {
    let file = "version: 1\naws: [{region: r, account: '1', keyPairs: [one]}]";
    let hosted = |id: Option<&str>| {
        let identity = Identity { aws_account: id.map(str::to_owned), ..Identity::default() };
        let access = Access::Identity(identity.into());
        answering(file, &Account { access, ..account(Platform::Aws, "/", &[], "") })
    };
    assert_eq!([Some("1"), Some("2"), None].map(hosted), [Some("one".to_owned()), None, None]);
}

#[test]
fn a_search_among_the_amis_of_a_whole_owner_can_find_none() {
    let file = "version: 1\naws: [{region: r, partial: [images], wholeOwners: ['1'], images: []}]";
    let search = |owner| {
        ask(file, "r", ImagesIn(ImageScope::Matching(vec![Filter::exactly("owner-id", owner)])))
    };
    assert_eq!(search("1"), Ok(Some(Vec::new())));
    assert_eq!(search("2"), Err("the inventory lists only some images".to_owned()));
}
