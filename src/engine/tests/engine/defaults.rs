//! What mutation adds, and what it must leave alone.

use machineguard_model::Platform::{self, Aws, OpenStack};
use machineguard_model::{ClusterInfo, Kind, aws, names};
use serde_json::json;

use crate::bench::{Bench, Setup};
use crate::manifest::{CLUSTER, Manifest};

const NO_AWS_DEFAULTS: &str = "{instanceType: null, placement: {region: null}, userDataSecret: null, credentialsSecret: null}";
const NO_OPENSTACK_DEFAULTS: &str = "{cloudName: null, cloudsSecret: null, userDataSecret: null}";

#[test]
fn a_bare_machine_gets_maps_that_survive_storage() {
    for platform in Platform::ALL {
        for empty in [json!(null), json!({})] {
            let mut machine = Manifest::machine(platform);
            machine.raw["metadata"]["labels"] = empty.clone();
            machine.raw["metadata"]["annotations"] = empty;
            let stored = Bench::new(platform).mutate(&machine).raw;
            assert_eq!(stored["metadata"]["labels"], json!({names::CLUSTER_LABEL: CLUSTER}));
            assert_eq!(stored["metadata"]["annotations"], json!({names::GUARDED_KEY: "true"}));
            assert_eq!(stored["spec"]["metadata"], json!({"labels": {}, "annotations": {}}));
        }
    }
}

#[test]
fn a_machine_gets_a_label_even_when_the_cluster_id_is_unknown() {
    let bench = Setup { cluster: ClusterInfo::default(), ..Setup::new(Aws) }.start();
    let stored = bench.mutate(&Manifest::machine(Aws).with("metadata: {labels: null}"));
    assert_eq!(stored.raw["metadata"]["labels"], json!({names::GUARDED_KEY: "true"}));
}

#[test]
fn a_set_keeps_its_selector_and_template_labels() {
    let no_cluster = json!({names::CLUSTER_LABEL: null});
    let set = Manifest::machine_set(Aws)
        .merged(&["spec", "selector", "matchLabels"], no_cluster.clone())
        .merged(&["spec", "template", "metadata", "labels"], no_cluster);
    let annotated = set.merged(
        &["spec", "template", "metadata", "annotations"],
        json!({names::GUARDED_KEY: "true"}),
    );
    assert_eq!(Bench::new(Aws).mutate(&set).raw, annotated.raw);
}

#[test]
fn aws_gets_the_stock_defaults_whatever_the_role() {
    for role in ["worker", "master"] {
        let complete = Manifest::machine(Aws)
            .with_role(role)
            .with_spec(&format!("instanceType: {}", aws::DEFAULT_INSTANCE_TYPE));
        assert_eq!(
            Bench::new(Aws).mutate(&complete.with_spec(NO_AWS_DEFAULTS)).spec(),
            complete.spec()
        );
    }
}

#[test]
fn an_openstack_worker_gets_the_credentials_and_a_metadata_map() {
    for kind in [Kind::Machine, Kind::MachineSet] {
        let complete = Manifest::new(kind, OpenStack);
        let mut bare = complete.with_spec(NO_OPENSTACK_DEFAULTS);
        bare.spec_mut()["serverMetadata"] = json!(null);
        assert_eq!(
            Bench::new(OpenStack).mutate(&bare).spec(),
            complete.with_spec("serverMetadata: {}").spec()
        );
    }
}

#[test]
fn an_openstack_master_gets_no_default_by_either_label() {
    for label in [names::ROLE_LABEL, names::TYPE_LABEL] {
        let mut master = Manifest::machine(OpenStack)
            .merged(&["metadata", "labels", label], json!("master"))
            .with_spec(NO_OPENSTACK_DEFAULTS);
        master.spec_mut()["serverMetadata"] = json!(null);
        let stored = Bench::new(OpenStack).mutate(&master);
        assert_eq!(stored.spec(), master.spec());
        assert_eq!(stored.raw["metadata"]["annotations"][names::GUARDED_KEY], "true");
    }
}

#[test]
fn a_control_plane_machine_set_is_never_patched() {
    for (platform, bare) in [(Aws, NO_AWS_DEFAULTS), (OpenStack, NO_OPENSTACK_DEFAULTS)] {
        let set = Manifest::new(Kind::ControlPlaneMachineSet, platform).with_spec(bare);
        assert_eq!(Bench::new(platform).mutate(&set).raw, set.raw);
    }
}

#[test]
fn a_default_follows_the_spelling_of_the_user() {
    let machine = Manifest::machine(Aws).with_spec(
        "{instanceType: null, InstanceType: c5.large, placement: null, Placement: {}, future: 1}",
    );
    assert_eq!(
        Bench::new(Aws).mutate(&machine).spec(),
        machine.with_spec("Placement: {region: us-east-1}").spec()
    );
}

#[test]
fn an_unnamed_aws_secret_is_a_choice() {
    let machine = Manifest::machine(Aws).with_spec("credentialsSecret: {name: ''}");
    assert_eq!(Bench::new(Aws).mutate(&machine).spec(), machine.spec());
}
