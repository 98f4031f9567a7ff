//! What was not checked is said, and fails `--strict`.

use std::fs;

use serde_json::json;

use super::{BAD, CONFIG_MAP, Folder, GOOD, Run, SPEC, check_json, check_stdin, example};

#[test]
fn strict_fails_on_what_was_not_checked_unless_something_is_denied() {
    let elsewhere = GOOD.replace("OpenstackProviderSpec", "GCPMachineProviderSpec");
    assert_eq!(check_stdin(&[], &elsewhere).code, 0);
    assert_eq!(check_stdin(&["--strict"], &elsewhere).code, 3);
    assert_eq!(check_stdin(&["--strict"], format!("{elsewhere}---\n{BAD}")).code, 1);
    assert_eq!(check_stdin(&["--strict"], GOOD).code, 0);
}

#[test]
fn strict_fails_when_no_object_was_checked() {
    assert_eq!(check_stdin(&[], "").code, 0);
    assert_eq!(check_stdin(&["--strict"], "").code, 3);
    assert_eq!(check_stdin(&["--strict"], CONFIG_MAP).code, 3);
    for failure in ["error: You must be logged in", "{apiVersion: v1, kind: Status, code: 403}"] {
        assert_eq!(check_stdin(&["--strict"], failure).code, 3, "{failure}");
    }
}

#[test]
fn strict_fails_on_a_validation_that_could_not_be_evaluated() {
    let policy = "{apiVersion: machineguard.io/v1alpha1, kind: MachinePolicy, metadata: {name: a}, \
        spec: {validations: [{name: v, expression: providerSpec.keyName != 'x'}]}}";
    let run = Folder::with(&[("policy.yaml", policy), ("set.yaml", GOOD)]).check(&[
        "--strict",
        "-o",
        "json",
        "--policy",
        "policy.yaml",
        "set.yaml",
    ]);
    assert_eq!((run.code, run.each("unchecked", "field")), (3, vec![json!(SPEC)]));
}

#[test]
fn an_old_inventory_is_named_in_every_format_for_machines() {
    let inventory = fs::read_to_string(example("inventory.yaml")).unwrap();
    let old = format!("{inventory}\ntakenAt: '2020-01-01T00:00:00Z'\n");
    let folder = Folder::with(&[("old.yaml", &old), ("set.yaml", GOOD)]);
    for format in ["json", "sarif", "github"] {
        let run = folder.check(&["--inventory", "old.yaml", "-o", format, "set.yaml"]);
        assert!(run.code == 0 && run.stdout.contains("was taken at 2020-01-01"), "{run:?}");
    }
}

#[test]
fn offline_says_that_the_cloud_was_not_asked() {
    let folder = Folder::with(&[]);
    let run = Run::of(
        folder.command(&["-o", "json", "-"]).env_remove("MACHINEGUARD_INVENTORY"),
        BAD.as_bytes(),
    );
    assert_eq!((run.code, run.findings().len()), (0, 0));
    assert!(run.each("unchecked", "field").contains(&json!(format!("{SPEC}.image"))));
    assert!(run.each("unchecked", "cause").iter().all(|cause| cause == "offline"));
}

#[test]
fn another_cloud_is_reported_as_not_checked() {
    let run = check_json(BAD.replace("OpenstackProviderSpec", "GCPMachineProviderSpec"));
    assert_eq!(run.each("unchecked", "field"), [SPEC]);
    assert_eq!(run.code, 0);
}
