use machineguard_model::names::SKIP_DRAIN_ANNOTATION;
use machineguard_model::{ClusterInfo, Kind, Object, Platform, Version, names};
use serde_json::{Value, json};

use super::*;

fn spec() -> Value {
    json!({"kind": "OpenstackProviderSpec", "image": "old", "tags": ["a", "b"]})
}

fn object(kind: Kind, raw: Value) -> Object {
    Object::new(kind, raw, "ns", &ClusterInfo::default())
}

fn release(minor: u32) -> ClusterInfo {
    ClusterInfo { version: Some(Version { major: 4, minor }), ..ClusterInfo::default() }
}

fn master(index: u8, changes: Value) -> Object {
    let mut raw = json!({
        "metadata": {
            "name": format!("master-{index}"),
            "uid": format!("abcd{index}-uid"),
            "labels": {names::ROLE_LABEL: "master"},
        },
        "spec": {"providerSpec": {"value": spec()}},
        "status": {"phase": "Running", "nodeRef": {"name": "ready"}},
    });
    json_patch::merge(&mut raw, &changes);
    object(Kind::Machine, raw)
}

fn successor_of(old: &Object, created: &str) -> Object {
    let mut raw =
        successor::manifest(old, &successor::name(old, &release(8)), old.provider_value());
    raw["metadata"]["uid"] = "fffff-uid".into();
    raw["metadata"]["creationTimestamp"] = created.into();
    raw["status"] = old.raw["status"].clone();
    object(Kind::Machine, raw)
}

fn cluster(machines: impl Into<Vec<Object>>) -> ClusterState {
    ClusterState {
        machines: machines.into(),
        ready_nodes: ["ready".into()].into(),
        ..ClusterState::default()
    }
}

fn plan(state: &ClusterState, settings: &[&str]) -> Result<Plan, PlanError> {
    let settings: Vec<Setting> = settings.iter().map(|text| text.parse().unwrap()).collect();
    Plan::new(state, "master-0", &settings)
}

fn set(platform: Platform, mut spec: Value, setting: &str) -> Result<Value, SettingError> {
    setting.parse::<Setting>()?.apply(platform, &mut spec).map(|_| spec)
}

#[test]
fn a_value_takes_the_type_of_its_field() {
    for (before, setting, after) in [
        (json!({}), "image=4.10", json!({"image": "4.10"})),
        (json!({}), "image=null", json!({"image": "null"})),
        (json!({"Image": "x"}), "spec.providerSpec.value.image=a=b", json!({"image": "a=b"})),
        (json!({}), "trunk=true", json!({"trunk": true})),
        (
            json!({"rootVolume": {"diskSize": "50"}}),
            "rootVolume.diskSize=50",
            json!({"rootVolume": {"diskSize": 50}}),
        ),
        (json!({"tags": ["a"]}), "tags[1]=7", json!({"tags": ["a", "7"]})),
        (json!({"tags": ["a", "b"]}), "tags[0]=", json!({"tags": ["b"]})),
        (json!({}), r#"networks=[{"uuid":"n"}]"#, json!({"networks": [{"uuid": "n"}]})),
        (json!({}), "serverMetadata[a.b]=1", json!({"serverMetadata": {"a.b": "1"}})),
        (
            json!({"serverMetadata": {"Name": "a"}}),
            "serverMetadata.name=b",
            json!({"serverMetadata": {"Name": "a", "name": "b"}}),
        ),
        (json!({"stray": 1}), "stray=", json!({})),
        (json!({}), "rootVolume.volumeType=", json!({})),
    ] {
        assert_eq!(set(Platform::OpenStack, before, setting), Ok(after), "{setting}");
    }
    assert_eq!(set(Platform::Aws, json!({}), "ami.id=ami-1"), Ok(json!({"ami": {"id": "ami-1"}})));
}

#[test]
fn a_bad_setting_is_refused_with_its_cause() {
    for (setting, cause) in [
        ("image", "expected FIELD=VALUE"),
        ("=x", "expected FIELD=VALUE"),
        ("a..b=x", "expected FIELD=VALUE"),
        ("tags[0=x", "expected FIELD=VALUE"),
        ("imgae=x", r#"did you mean "image"?"#),
        ("imgae=", r#"did you mean "image"?"#),
        ("rootVolume.disksize=1", r#"did you mean "diskSize"?"#),
        (r#"networks=[{"uid":"n"}]"#, r#"did you mean "uuid"?"#),
        ("rootVolume.diskSize=big", "takes a whole number"),
        ("tags=[1]", "tags[0] takes a string"),
        ("tags[9]=x", "[2] adds an entry"),
        ("flavor.id=x", "not a map"),
        ("flavor[0]=x", "not a list"),
    ] {
        let error = set(Platform::OpenStack, spec(), setting).unwrap_err().to_string();
        assert!(error.contains(cause), "{setting}: {error}");
    }
}

#[test]
fn the_successor_inherits_nothing_of_the_instance_or_of_its_tracking() {
    let (backup, taint) = (json!({"name": "Backup", "owner": "ops"}), json!({"key": "k"}));
    let old = master(
        0,
        json!({
            "metadata": {
                "finalizers": [names::MACHINE_FINALIZER],
                "labels": {
                    "machine.openshift.io/zone": "a",
                    "app.kubernetes.io/instance": "infra",
                    "argocd.argoproj.io/instance": "infra",
                },
                "annotations": {
                    "note": "kept",
                    "argocd.argoproj.io/tracking-id": "infra:machine.openshift.io/Machine:ns/master-0",
                    names::SERVER_ID_ANNOTATION: "id",
                    "openstack-ip-address": "192.0.2.1",
                    names::ALLOW_LIVE_EDIT_ANNOTATION: "true",
                },
            },
            "spec": {
                "providerID": "openstack:///id",
                "taints": [taint],
                "metadata": {"labels": {"rack": "1"}},
                "lifecycleHooks": {"preDrain": [{"name": machine::ETCD_HOOK}, backup]},
            },
        }),
    );
    let expected = json!({
        "apiVersion": "machine.openshift.io/v1beta1",
        "kind": "Machine",
        "metadata": {
            "name": "master-abcd0-0",
            "namespace": "ns",
            "labels": {names::ROLE_LABEL: "master"},
            "annotations": {"note": "kept", "machineguard.io/replaces": "master-0/abcd0-uid"},
        },
        "spec": {
            "taints": [taint],
            "metadata": {"labels": {"rack": "1"}, "annotations": {}},
            "lifecycleHooks": {"preDrain": [backup], "preTerminate": []},
            "providerSpec": {"value": spec()},
        },
    });
    assert_eq!(successor::manifest(&old, "master-abcd0-0", &spec()), expected);
}

#[test]
fn names_do_not_grow() {
    let new = successor_of(&master(0, json!({})), "");
    assert_eq!(successor::name(&new, &release(8)), "master-fffff-0");
    assert_eq!(successor::name(&new, &release(7)), "master-rfffff-0");
    let long =
        master(0, json!({"metadata": {"name": format!("{}.b{}", "a".repeat(56), "c".repeat(20))}}));
    assert_eq!(successor::name(&long, &release(8)), format!("{}-abcd0", "a".repeat(56)));
}

#[test]
fn on_4_7_a_successors_name_does_not_contain_the_old_one() {
    for (old, on_4_7, later) in [
        ("master-0", "master-r0a1b2-0", "master-0a1b2-0"),
        ("infra", "infr-r0a1b2", "infra-0a1b2"),
        ("infra-r", "infr-r0a1b2", "infra-r-0a1b2"),
    ] {
        let old = master(0, json!({"metadata": {"name": old, "uid": "0a1b2-uid"}}));
        let clusters = [release(7), ClusterInfo::default(), release(8)];
        assert_eq!(clusters.map(|it| successor::name(&old, &it)), [on_4_7, on_4_7, later]);
    }
}

#[test]
fn a_successor_is_resumed_whichever_release_named_it() {
    let old = master(0, json!({}));
    let action = plan(&cluster([successor_of(&old, ""), old]), &[]).unwrap().action;
    assert!(matches!(action, NextAction::Resume { successor } if successor == "master-abcd0-0"));
}

#[test]
fn an_image_that_would_not_boot_is_refused() {
    let volume =
        json!({"spec": {"providerSpec": {"value": {"rootVolume": {"sourceUUID": "old"}}}}});
    let state = cluster([master(0, volume)]);
    assert!(matches!(plan(&state, &["image=new"]), Err(PlanError::ImageIgnored)));
    assert_eq!(plan(&state, &["image=new", "rootVolume="]).unwrap().edits.len(), 2);
}

#[test]
fn a_fixed_address_must_change() {
    let ports = json!({"ports": [{"fixedIPs": [{"ipAddress": "192.0.2.1"}]}]});
    let state = cluster([master(0, json!({"spec": {"providerSpec": {"value": ports}}}))]);
    let field = "ports[0].fixedIPs[0].ipAddress";
    assert!(plan(&state, &[]).unwrap().obstacles[0].starts_with(field));
    assert!(plan(&state, &[&format!("{field}=192.0.2.2")]).unwrap().obstacles.is_empty());
}

#[test]
fn only_the_other_members_must_be_ready() {
    let obstacles =
        |old, other| plan(&cluster([master(0, old), master(1, other)]), &[]).unwrap().obstacles;
    for trouble in [
        json!({"status": {"phase": "Failed"}}),
        json!({"status": {"nodeRef": {"name": "down"}}}),
        json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}),
    ] {
        assert_eq!(obstacles(trouble.clone(), json!({})), [""; 0]);
        assert!(obstacles(json!({}), trouble)[0].contains("master-1"));
    }
    let unguarded = json!({
        "metadata": {"annotations": {SKIP_DRAIN_ANNOTATION: ""}},
        "spec": {"lifecycleHooks": {"preDrain": [{"name": machine::ETCD_HOOK}]}},
    });
    assert!(obstacles(unguarded, json!({}))[0].contains("skip the etcd hook"));
}

#[test]
fn a_machine_without_a_role_is_taken_for_a_master() {
    let roleless = master(0, json!({"metadata": {"labels": null}}));
    let state = cluster([roleless, master(1, json!({"status": {"phase": "Failed"}}))]);
    assert!(plan(&state, &[]).unwrap().obstacles[0].contains("master-1 is Failed"));
}

#[test]
fn of_two_replacements_the_earlier_goes_on() {
    let (first, second) = (master(0, json!({})), master(1, json!({})));
    let mut state = cluster([successor_of(&first, "1"), first.clone(), second.clone()]);
    assert!(control_plane::objections(&state, &second)[0].contains("one Machine at a time"));
    state.machines.push(successor_of(&second, "2"));
    assert_eq!(control_plane::objections(&state, &first), [""; 0]);
    assert_eq!(control_plane::objections(&state, &second).len(), 1);
}

#[test]
fn a_run_resumes_only_with_the_same_settings() {
    let old = master(0, json!({}));
    let mut state = cluster([successor_of(&old, ""), old]);
    let same = plan(&state, &["image=old", "tags[0]="]).unwrap();
    assert!(matches!(same.action, NextAction::Resume { .. }) && same.obstacles.is_empty());
    assert!(plan(&state, &["image=new"]).unwrap().obstacles[0].contains("other settings"));
    state.machines.pop();
    assert!(matches!(plan(&state, &[]).unwrap().action, NextAction::Replaced { .. }));
}

fn with_control_plane_set(activity: &str, strategy: &str, machines: Vec<Object>) -> ClusterState {
    let template = json!({"machines_v1beta1_machine_openshift_io": master(0, json!({})).raw});
    let spec = json!({"state": activity, "strategy": {"type": strategy}, "template": template});
    let sets = vec![object(Kind::ControlPlaneMachineSet, json!({"spec": spec}))];
    ClusterState { sets, ..cluster(machines) }
}

/// What is printed if the review finds nothing.
fn proposed(state: &ClusterState, setting: &str) -> Option<String> {
    match plan(state, &[setting]).unwrap().action {
        NextAction::ChangeTemplate { proposal, .. } => proposal.command,
        _ => None,
    }
}

#[test]
fn only_an_active_control_plane_set_takes_over() {
    let commands = |activity, strategy| {
        let state = with_control_plane_set(activity, strategy, vec![master(0, json!({}))]);
        proposed(&state, "image=new").map_or(0, |line| line.split(" && ").count())
    };
    assert_eq!(commands("Inactive", "RollingUpdate"), 0);
    assert_eq!(commands("Active", "RollingUpdate"), 1);
    assert_eq!(commands("Active", "OnDelete"), 2);
}

#[test]
fn no_command_is_proposed_while_another_master_is_down() {
    let masters = vec![master(0, json!({})), master(1, json!({"status": {"phase": "Failed"}}))];
    let state = with_control_plane_set("Active", "RollingUpdate", masters);
    assert_eq!(proposed(&state, "image=new"), None);
    assert!(plan(&state, &[]).unwrap().obstacles[1].contains("master-1 is Failed"));
}

#[test]
fn a_command_names_its_cluster_and_survives_any_text() {
    let state = ClusterState {
        kubectl: Kubectl::new(&["/my config".into()], Some("prod")),
        ..with_control_plane_set("Active", "OnDelete", vec![master(0, json!({}))])
    };
    let line = proposed(&state, "image=a\u{202e}b").unwrap();
    assert_eq!(line.matches(" --kubeconfig '/my config' --context prod").count(), 2);
    assert_eq!(machineguard_model::text::one_line(&line), line);
    let (patch, _) = line.split_once(" -p '").unwrap().1.split_once('\'').unwrap();
    let patch: Value = serde_json::from_str(patch).unwrap();
    assert_eq!(patch[0]["value"], "a\u{202e}b");
}

#[test]
fn a_successor_that_may_be_needed_gets_no_command_to_delete_it() {
    let offers_deletion = |old: Value, other: Value| {
        let new = successor_of(&master(0, json!({})), "");
        let state = cluster([new, master(0, old), master(1, other)]);
        plan(&state, &["image=new"]).unwrap().obstacles.concat().contains("kubectl delete")
    };
    let deleting = json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}});
    assert!(offers_deletion(json!({}), json!({})));
    assert!(!offers_deletion(deleting.clone(), json!({})));
    assert!(!offers_deletion(json!({}), deleting));
}

#[test]
fn a_failed_successor_whose_node_is_ready_may_be_needed_too() {
    let offers_deletion = |node: &str| {
        let new = successor_of(
            &master(0, json!({"status": {"phase": "Failed", "nodeRef": {"name": node}}})),
            "",
        );
        let state = cluster([new, master(0, json!({"status": {"phase": "Failed"}}))]);
        plan(&state, &[]).unwrap().obstacles.concat().contains("kubectl delete")
    };
    assert_eq!(["ready", "down"].map(offers_deletion), [false, true]);
}

#[test]
fn an_unhealthy_etcd_member_is_the_users_to_remove_on_4_11() {
    let notes = |version, node| {
        let hooks = json!({"preDrain": [{"name": machine::ETCD_HOOK}]});
        let changes =
            json!({"spec": {"lifecycleHooks": hooks}, "status": {"nodeRef": {"name": node}}});
        let info = ClusterInfo { version: Version::parse(version), ..ClusterInfo::default() };
        let state = ClusterState { cluster: info.into(), ..cluster([master(0, changes)]) };
        plan(&state, &[]).unwrap().notes.concat()
    };
    assert!(notes("4.11.9", "down").contains("remove the etcd member of master-0 by hand"));
    assert_eq!([notes("4.11.9", "ready"), notes("4.12.0", "down")], ["", ""]);
}
