//! The flags and variables that scripts and the chart are written against.
#![allow(clippy::unwrap_used)]

use std::process::Command;

#[test]
fn the_help_is_as_recorded() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_machineguard-reconciler"));
    let output = command.arg("--help").env_clear().output().unwrap();
    insta::assert_snapshot!("help", String::from_utf8(output.stdout).unwrap());
}
