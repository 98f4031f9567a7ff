//! `--base` for Cluster API and HyperShift.

use serde_json::Value;

use crate::Run;
use crate::links::{
    CLUSTER, DEPLOYMENT, POOL, TEMPLATE, WRONG_TYPE, bad_template, joined, verdicts,
};
use crate::revisions::{committed, since};

/// After `old` has become `new` in `text`.
fn edited(text: &str, old: &str, new: &str) -> Run {
    assert!(text.contains(old), "{old}");
    let folder = committed(&[("all.yaml", text)]);
    folder.write("all.yaml", &text.replace(old, new));
    since(&folder, "HEAD", ".")
}

#[test]
fn an_edit_of_one_file_counts_for_the_objects_that_link_to_it() {
    let files = [("set.yaml", DEPLOYMENT), ("template.yaml", TEMPLATE), ("cluster.yaml", CLUSTER)];
    let folder = committed(&files);
    let untouched = since(&folder, "HEAD", ".");
    assert_eq!((untouched.findings(), untouched.json().get("changes")), (vec![], None));

    folder.write("template.yaml", &bad_template());
    assert_eq!(verdicts(&since(&folder, "HEAD", ".")), WRONG_TYPE);

    folder.commit();
    folder.write("cluster.yaml", &CLUSTER.replace("ops", "gone"));
    let mut found = verdicts(&since(&folder, "HEAD", "."));
    found.retain(|it| it.ends_with("MachineDeployment"));
    found.sort();
    let old_fault = WRONG_TYPE[1].replace("deny", "warn");
    assert_eq!(found, ["deny aws-key-pair-not-found MachineDeployment", &old_fault]);
}

#[test]
fn the_changes_say_what_rolls() {
    let deployment = joined(&[DEPLOYMENT, TEMPLATE, CLUSTER]);
    let set = deployment.replace("MachineDeployment", "MachineSet");
    let on_hold = deployment.replace("  replicas", "  paused: true\n  replicas");
    let in_place = POOL.replace("Replace", "InPlace");
    let unchanged = "only new Machines get the change, and 2 Machines will stay unchanged";
    let cases = [
        (&*deployment, "v1.34.1", "v1.35.0", "2 Machines will be replaced"),
        (&deployment, "replicas: 2", "replicas: 3", "1 Machine will be created"),
        (&deployment, "sshKeyName: ops", "sshKeyName: ''", unchanged),
        (&deployment, "m6i.xlarge", "m5.large", "refuses an edit of a template's spec"),
        (&on_hold, "v1.34.1", "v1.35.0", "once `spec.paused` is lifted"),
        (&set, "v1.34.1", "v1.35.0", unchanged),
        (POOL, "m1.large", "m1.xlarge", "2 Machines will be replaced"),
        (&in_place, "m1.large", "m1.xlarge", unchanged),
        (&in_place, "image: a", "image: b", "2 Machines will be updated in place"),
    ];
    for (text, old, new, effect) in cases {
        let run = edited(text, old, new);
        let effects = Value::from(run.each("changes", "effects")).to_string();
        assert!(effects.contains(effect), "{new}: {run:?}");
        assert_eq!(
            effects.contains("replaced"),
            effect.contains("replaced") || effect.contains("lifted")
        );
    }
}

#[test]
fn a_template_that_is_removed_leaves_its_set_without_one() {
    let run = edited(&joined(&[DEPLOYMENT, TEMPLATE, CLUSTER]), TEMPLATE, "");
    assert_eq!(verdicts(&run), ["warn link-not-found MachineDeployment"]);
    assert_eq!(run.each("changes", "action"), ["remove"]);
    assert_eq!(run.each("changes", "machinesDeleted"), [0]);
}
