//! Whose credentials an object of Cluster API or HyperShift is judged with.

use machineguard_cloud::inventory::Inventory;
use machineguard_model::Platform::{Aws, OpenStack};
use machineguard_model::cluster_api::Referent;
use machineguard_model::tenancy::Tenancy;
use machineguard_model::{Access, Account, ClusterInfo, Kind, Platform, Version, aws};

use crate::bench::Bench;
use crate::manifest::{Manifest, yaml};
use crate::tenant::TENANT;

const NOT_ALLOWED: &str = "warn identity-not-allowed spec.clusterName";

fn identity(kind: Kind, name: &str, spec: &str) -> Manifest {
    Manifest::of_tenant(kind, Aws, name, yaml(&format!("spec: {{{spec}}}")))
}

fn role(name: &str, source: &str, allowed: &str) -> Manifest {
    let arn = format!("roleARN: 'arn:aws:iam::111111111111:role/{name}'");
    let spec = format!("{arn}, sourceIdentityRef: {source}, allowedNamespaces: {allowed}");
    identity(Kind::AwsRoleIdentity, name, &spec)
}

fn labelled_namespace() -> Manifest {
    Manifest::of_tenant(Kind::Namespace, Aws, TENANT, yaml("metadata: {labels: {tier: gold}}"))
}

fn using(platform: Platform, reference: &str) -> Manifest {
    Manifest::provider_cluster(platform).with(&format!("spec: {{identityRef: {reference}}}"))
}

/// The account of the MachineDeployment, or why it has none.
fn account(bench: &Bench, platform: Platform) -> Result<Account, String> {
    let account = Account::clone(&bench.read(&Manifest::deployment(platform)).launches[0].account);
    match &account.access {
        Access::Closed(why) => Err(why.to_string()),
        _ => Ok(account),
    }
}

#[test]
fn capa_allows_what_is_listed_or_selected_and_all_only_if_nothing_is_set() {
    let bench = Bench::of_tenant(Aws);
    bench.put_all(&[labelled_namespace()]);
    for (allowed, is_allowed) in [
        ("null", false),
        ("{}", true),
        ("{selector: {}}", true),
        ("{list: []}", false),
        ("{list: [team-a]}", true),
        ("{list: [team-b], selector: {}}", false),
        ("{selector: {matchLabels: {}}}", false),
        ("{list: [team-b], selector: {matchLabels: {tier: gold}}}", true),
        ("{selector: {matchLabels: {tier: tin}}}", false),
        ("{selector: {matchLabels: {kubernetes.io/metadata.name: team-a}}}", true),
        ("{selector: {matchExpressions: [{key: tier, operator: NotIn}]}}", false),
    ] {
        let spec = format!("secretRef: keys, allowedNamespaces: {allowed}");
        bench.put_all(&[identity(Kind::AwsStaticIdentity, "shared", &spec)]);
        assert_eq!(account(&bench, Aws).is_ok(), is_allowed, "{allowed}");
    }
}

#[test]
fn the_controller_identity_need_not_exist_and_binds_if_it_does() {
    let bench = Bench::of_tenant(Aws);
    let references = ["null", "{kind: AWSClusterControllerIdentity, name: default}"];
    for reference in references {
        bench.put_all(&[using(Aws, reference)]);
        let secret = account(&bench, Aws).unwrap().secret.to_string();
        assert_eq!(secret, "capa-system/capa-manager-bootstrap-credentials");
    }
    bench.put_all(&[identity(
        Kind::AwsControllerIdentity,
        "default",
        "allowedNamespaces: {list: []}",
    )]);
    for reference in references {
        bench.put_all(&[using(Aws, reference)]);
        assert!(account(&bench, Aws).unwrap_err().ends_with(r#"not allow namespace "team-a""#));
    }
    bench.put_all(&[using(Aws, "{kind: AWSClusterControllerIdentity, name: other}")]);
    assert!(account(&bench, Aws).unwrap_err().ends_with(r#"must be named "default""#));
}

#[test]
fn every_link_of_a_chain_must_allow_the_namespace_and_a_loop_ends() {
    let bench = Bench::of_tenant(Aws);
    let of_role = |name| format!("{{kind: AWSClusterRoleIdentity, name: {name}}}");
    let keys = "{kind: AWSClusterStaticIdentity, name: shared}";
    bench.put_all(&[using(Aws, &of_role("last")), role("last", &of_role("first"), "{}")]);
    bench.put_all(&[role("first", keys, "{}")]);
    let whole = account(&bench, Aws).unwrap();
    let roles = whole.identity().unwrap().roles.iter().filter_map(|it| it.arn.rsplit('/').next());
    assert_eq!((&*whole.secret.name, Vec::from_iter(roles)), ("keys", vec!["first", "last"]));

    bench.put_all(&[role("first", keys, "{list: [team-b]}")]);
    assert!(account(&bench, Aws).unwrap_err().contains(r#""first" does not allow"#));
    bench.put_all(&[role("first", &of_role("last"), "{}")]);
    assert!(account(&bench, Aws).unwrap_err().contains("is in a loop"));
}

#[test]
fn capo_reads_a_secret_beside_the_object_or_that_of_an_identity_that_selects_it() {
    let bench = Bench::of_tenant(OpenStack);
    let secret = || account(&bench, OpenStack).ok().map(|it| it.secret.to_string());
    bench.put_all(&[using(OpenStack, "{namespace: team-b}"), labelled_namespace()]);
    assert_eq!(secret().unwrap(), "team-a/cloud");
    bench.put_all(&[using(OpenStack, "{type: ClusterIdentity}")]);
    for (selector, is_allowed) in [
        ("null", true),
        ("{}", true),
        ("{matchLabels: {tier: gold}}", true),
        ("{matchLabels: {tier: tin}}", false),
    ] {
        let spec =
            format!("secretRef: {{namespace: admin, name: s}}, namespaceSelector: {selector}");
        bench.put_all(&[identity(Kind::OpenStackClusterIdentity, "cloud", &spec)]);
        assert_eq!(secret().as_deref(), is_allowed.then_some("admin/s"), "{selector}");
    }
}

#[tokio::test]
async fn a_namespace_that_is_not_allowed_learns_nothing_from_the_cloud_or_the_cache() {
    let bench = Bench::of_tenant(Aws);
    bench.put_all(&[Manifest::template(Aws).with_spec("instanceType: m6i.xlarg")]);
    let deployment = Manifest::deployment(Aws);
    assert!(bench.create(&deployment).await.summary().contains("deny aws-instance-type-not-found"));
    let calls = bench.cloud.calls();
    bench.put_all(&[Manifest::static_identity().with("spec: {allowedNamespaces: {list: [b]}}")]);
    assert_eq!(bench.create(&deployment).await.summary(), NOT_ALLOWED);
    assert_eq!(bench.cloud.calls(), calls);
}

#[tokio::test]
async fn credentials_that_lead_to_no_cloud_draw_one_warning_that_says_why() {
    let no_secret = "warn credentials-secret-not-found spec.clusterName";
    let no_cloud = "warn openstack-cloud-not-found spec.clusterName";
    let keyless = Manifest::static_identity().with("spec: {secretRef: gone}");
    let hosted = |rest| {
        Manifest::hosted_cluster(OpenStack)
            .merged(&["spec", "platform", "openstack", "identityRef"], yaml(rest))
    };
    for (case, stored, reviewed, expected) in [
        ("static", keyless, Manifest::deployment(Aws), no_secret),
        ("name", using(OpenStack, "{name: gone}"), Manifest::deployment(OpenStack), no_secret),
        (
            "cloud",
            using(OpenStack, "{cloudName: shiftstack}"),
            Manifest::deployment(OpenStack),
            no_cloud,
        ),
        ("hosted name", hosted("name: gone"), Manifest::node_pool(OpenStack), no_secret),
        ("hosted cloud", hosted("cloudName: shiftstack"), Manifest::node_pool(OpenStack), no_cloud),
    ] {
        let bench = Bench::of_tenant(reviewed.platform);
        bench.put_all(&[stored]);
        let outcome = bench.create(&reviewed).await;
        assert_eq!(outcome.summary(), expected, "{case}");
        let source = outcome.verdict.findings[0].source.as_ref().unwrap();
        assert!(source.field.contains(".identityRef"), "{case}: {source}");
    }
}

#[tokio::test]
async fn what_no_rule_reports_is_unknown_and_says_what_to_do() {
    let regionless = Manifest::provider_cluster(Aws).with("spec: {region: null}");
    let unnamed = Manifest::hosted_cluster(Aws).named("other");
    let pool = Manifest::node_pool(Aws).with("spec: {clusterName: other}");
    for (stored, reviewed, words) in [
        (using(Aws, "null"), Manifest::deployment(Aws), "--capa-secret"),
        (regionless, Manifest::deployment(Aws), "which credentials or region"),
        (unnamed, pool, "--hosted-credentials team-a/other=NAMESPACE/SECRET"),
    ] {
        let bench = Bench::of_tenant(Aws);
        bench.put_all(&[stored]);
        let findings = bench.create(&reviewed).await.verdict.findings;
        let [finding] = &findings[..] else { panic!("{findings:?}") };
        assert!(finding.rule == "fact-unknown" && finding.message.contains(words), "{finding}");
        assert_eq!(bench.cloud.calls(), 0);
    }
}

#[test]
fn each_referent_names_the_secrets_that_are_read_through_it() {
    let tenancy = Tenancy { capa_namespace: Some("capa".to_owned()), ..Tenancy::default() }.into();
    let info = ClusterInfo { tenancy, version: Version::parse("4.22"), ..ClusterInfo::default() };
    let own = "metadata: {namespace: openshift-cluster-api}";
    for (manifest, expected) in [
        (Manifest::provider_cluster(Aws), ""),
        (using(Aws, "null"), "capa/capa-manager-bootstrap-credentials"),
        (using(Aws, "null").with(own), "openshift-cluster-api/capa-manager-bootstrap-credentials"),
        (Manifest::static_identity(), "openshift-cluster-api/keys capa/keys"),
        (Manifest::provider_cluster(OpenStack), "team-a/cloud"),
        (using(OpenStack, "{name: ../../b/secrets/x}"), ""),
        (using(OpenStack, "{type: ClusterIdentity}"), ""),
        (Manifest::template(OpenStack).with_spec("identityRef: {name: own}"), "team-a/own"),
        (Manifest::hosted_cluster(OpenStack), "team-a/cloud"),
        (Manifest::hosted_cluster(Aws), ""),
    ] {
        let secrets = Referent::read(manifest.kind, &manifest.raw, "").secrets(&info);
        assert_eq!(Vec::from_iter(secrets.iter().map(ToString::to_string)).join(" "), expected);
    }
}

#[test]
fn an_inventory_of_one_account_does_not_answer_for_a_role_in_another() {
    let bench = Bench::of_tenant(Aws);
    bench
        .put_all(&[using(Aws, "{kind: AWSClusterRoleIdentity, name: r}"), role("r", "null", "{}")]);
    let ask = |id| {
        let entry =
            format!("region: us-east-1, location: 'account {id}, region us-east-1', zones: []");
        let inventory = Inventory::parse(format!("{{version: 1, aws: [{{{entry}}}]}}").as_bytes());
        inventory.unwrap().answer(&account(&bench, Aws).unwrap(), &aws::Zones.into()).map(drop)
    };
    assert_eq!(ask("111111111111"), Ok(()));
    assert!(ask("222222222222").unwrap_err().detail.contains("of account 111111111111"));
}
