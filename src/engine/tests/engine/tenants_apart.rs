//! What one tenant cannot do to another, and whose writes are a controller's.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use machineguard_engine::{Clouds, Engine, FixedCluster, Settings};
use machineguard_model::Platform::{Aws, OpenStack};
use machineguard_model::cluster_api::Referent;
use machineguard_model::facts::Cause;
use machineguard_model::tenancy::Tenancy;
use machineguard_model::{ClusterInfo, Kind, Object, Platform, names};
use serde_json::json;

use crate::bench::{Bench, Setup};
use crate::fake_cloud::Behaviour;
use crate::manifest::Manifest;

const OTHER: &str = "metadata: {namespace: team-b}";

/// With the same objects, and on AWS the same identity, in `team-b`.
fn two_tenants(platform: Platform) -> Bench {
    let bench = Bench::of_tenant(platform);
    bench.put_secret_in("team-b", "cloud", "clouds.yaml", "valid");
    let objects =
        [Manifest::template, Manifest::deployment, Manifest::cluster, Manifest::provider_cluster];
    bench.put_all(&objects.map(|object| object(platform).with(OTHER)));
    bench
}

#[tokio::test]
async fn a_flood_of_names_in_a_shared_account_leaves_others_their_loads() {
    let mut bench = two_tenants(Aws);
    bench.cloud.behave(Behaviour::HungOn("InstanceProfileNamed"));
    let patient = std::mem::replace(&mut bench.timeout, Duration::from_millis(1));
    let named = |index| Manifest::template(Aws).with_spec(&format!("iamInstanceProfile: p{index}"));
    let flood = Vec::from_iter((0..800).map(named));
    let outcomes = join_all(flood.iter().map(|template| bench.create(template))).await;
    let mut unchecked = outcomes.iter().flat_map(|outcome| &outcome.verdict.unchecked);
    assert!(unchecked.any(|it| it.unknown.cause == Cause::Throttled));
    tokio::time::sleep(Duration::from_millis(50)).await;
    assert_eq!(bench.cloud.calls_of("InstanceProfileNamed"), 5);

    bench.timeout = patient;
    let gone = "{ami: {id: ami-0fffffffffffffff0}, iamInstanceProfile: null}";
    for other in [Manifest::template(Aws).with(OTHER), Manifest::machine_set(Aws)] {
        let summary = bench.create(&other.with_spec(gone)).await.summary();
        assert!(summary.contains("deny aws-ami-not-found ami.id"), "{summary}");
    }
}

#[tokio::test]
async fn a_flood_of_accounts_closes_no_connection_of_others() {
    let bench = two_tenants(OpenStack);
    let others = [Manifest::template(OpenStack).with(OTHER), Manifest::machine_set(OpenStack)];
    let cloud = |of: &Manifest| bench.engine.cloud(&bench.read(of).launches[0].account).unwrap();
    let in_region = |index| {
        let reference = format!("identityRef: {{name: cloud, cloudName: c, region: r{index}}}");
        Manifest::template(OpenStack).with_spec(&reference)
    };
    let (before, first) = (others.each_ref().map(cloud), cloud(&in_region(0)));
    for index in 1..300 {
        cloud(&in_region(index));
    }
    assert!(before.iter().zip(&others).all(|(before, other)| Arc::ptr_eq(before, &cloud(other))));
    assert!(!Arc::ptr_eq(&first, &cloud(&in_region(0))));
}

#[tokio::test]
async fn tenants_with_namesake_secrets_share_no_answer() {
    let bench = two_tenants(OpenStack);
    bench.cloud.upload_image("secret-project");
    let template =
        Manifest::template(OpenStack).with_spec("image: {filter: {name: secret-projekt}}");
    let suggests = async |template: &Manifest| {
        let findings = bench.create(template).await.verdict.findings;
        assert_eq!(findings[0].rule, "openstack-image-not-found");
        findings[0].message.contains("secret-project")
    };
    assert!(suggests(&template).await);
    // The fake has one project. From here on it is the other tenant's.
    bench.cloud.delete_image("secret-project");
    assert!(!suggests(&template.with(OTHER)).await);
}

#[tokio::test]
async fn the_machine_api_cannot_use_a_secret_that_is_held_for_a_tenant() {
    let mut setup = Setup::new(OpenStack);
    let machine_api_namespaces = Some(vec![names::DEFAULT_NAMESPACE.to_owned()]);
    setup.cluster.tenancy = Tenancy { machine_api_namespaces, ..Tenancy::default() }.into();
    let (bench, set) = (setup.start(), Manifest::machine_set(OpenStack));
    bench.put_secret_in("team-b", "cloud", "clouds.yaml", "valid");
    let borrowing = set.with_spec("cloudsSecret: {namespace: team-b, name: cloud}");
    assert_eq!(bench.create(&borrowing).await.summary(), "warn fact-unknown image");
    assert_eq!(bench.cloud.calls(), 0);
    assert_eq!(bench.create(&set).await.summary(), "");
}

#[test]
fn each_service_account_controls_only_its_own_objects() {
    let labels = json!({"hypershift.openshift.io/hosted-control-plane": "true"});
    let namespaces = [json!({"name": "hcp", "labels": labels}), json!({"name": "team"})];
    let read =
        |metadata| Referent::read(Kind::Namespace, &json!({"metadata": metadata}), "").into();
    let view = FixedCluster {
        referents: namespaces.map(read).into_iter().collect(),
        ..Default::default()
    };
    let settings = Settings {
        controllers: vec!["system:serviceaccount:named:*".to_owned()],
        machine_api_namespaces: vec!["mapi".to_owned(), "team".to_owned()],
        shared_with_tenants: vec!["team".to_owned()],
        ..Settings::default()
    };
    let engine = Engine::new(Arc::new(view), Clouds::Offline, settings);
    // Whether it controls the Machine API's objects there, and those of the other families.
    for (account, namespace, expected) in [
        ("capi-system:capi-manager", "team", (false, true)),
        ("capi-system:default", "team", (false, false)),
        ("capo-system:capo-manager", "team", (false, true)),
        ("capa-system:capa-controller-manager", "team", (false, true)),
        (
            "capi-kubeadm-control-plane-system:capi-kubeadm-control-plane-manager",
            "team",
            (false, true),
        ),
        ("hypershift:operator", "team", (false, true)),
        ("hypershift:default", "team", (false, false)),
        ("openshift-cluster-api:capi-controllers", "openshift-cluster-api", (true, true)),
        ("openshift-cluster-api:capi-controllers", "team", (true, false)),
        ("hcp:cluster-api", "hcp", (false, true)),
        ("hcp:capi-provider", "hcp", (false, true)),
        ("hcp:capi-provider", "team", (false, false)),
        ("hcp:default", "hcp", (false, false)),
        ("team:cluster-api", "team", (true, false)),
        ("team:capa-controller-manager", "team", (true, false)),
        ("team:default", "mapi", (false, false)),
        ("mapi:default", "team", (true, false)),
        ("kube-system:generic-garbage-collector", "team", (true, true)),
        ("named:any", "team", (true, true)),
    ] {
        let user = format!("system:serviceaccount:{account}");
        let controls = |kind| {
            let object = Object::new(kind, json!({}), namespace, &ClusterInfo::default());
            engine.is_controller(&user, &object)
        };
        let actual = (controls(Kind::MachineSet), controls(Kind::MachineDeployment));
        assert_eq!(actual, expected, "{account} in {namespace}");
    }
}
