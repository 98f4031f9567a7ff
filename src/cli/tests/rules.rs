//! `machineguard rules` and `machineguard explain`.
#![allow(clippy::unwrap_used)]

use std::process::{Command, Output};

fn machineguard(words: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_machineguard")).args(words).env_clear().output().unwrap()
}

#[test]
fn the_rule_manual_is_current() {
    let generated = String::from_utf8(machineguard(&["rules", "-o", "markdown"]).stdout).unwrap();
    assert!(
        generated == include_str!("../../../docs/reference/rules.md"),
        "run `cargo run -- rules -o markdown > docs/reference/rules.md`"
    );
}

#[test]
fn a_misspelt_rule_gets_a_suggestion() {
    let output = machineguard(&["explain", "aws-ami-not-fund"]);
    assert_eq!(output.status.code(), Some(2));
    assert_eq!(
        String::from_utf8(output.stderr).unwrap(),
        "error: there is no rule \"aws-ami-not-fund\"; did you mean \"aws-ami-not-found\"?\n"
    );
}

#[test]
fn the_ids_that_come_from_policies_are_explained_too() {
    let invalid = machineguard(&["explain", "[policy-invalid]"]);
    assert_eq!(invalid.status.code(), Some(0));
    assert!(String::from_utf8(invalid.stdout).unwrap().contains("check --offline FILE"));

    let custom = machineguard(&["explain", "cost/vcpu-cap"]);
    assert_eq!(custom.status.code(), Some(2));
    let hint = "the validation \"vcpu-cap\" in the MachinePolicy \"cost\"";
    assert!(String::from_utf8(custom.stderr).unwrap().contains(hint));
}
