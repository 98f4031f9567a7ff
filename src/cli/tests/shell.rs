//! How the binary fits into a shell: help, version, completions, pipes and kubectl.
#![allow(clippy::unwrap_used)]

use std::path::Path;
use std::process::Command;

const BINARY: &str = env!("CARGO_BIN_EXE_machineguard");

fn stdout_of(program: impl AsRef<Path>, words: &[&str]) -> String {
    let output = Command::new(program.as_ref()).args(words).env_clear().output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn subcommands() -> Vec<String> {
    let help = stdout_of(BINARY, &["--help"]);
    let list = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let entries = list.take_while(|line| !line.is_empty()).filter(|line| !line.starts_with("   "));
    let names = entries.filter_map(|line| line.split_whitespace().next());
    let names: Vec<_> = names.filter(|name| *name != "help").map(str::to_owned).collect();
    assert!(names.iter().any(|name| name == "check"), "{help}");
    names
}

#[test]
fn every_command_has_an_example_in_its_help() {
    for name in subcommands() {
        let help = stdout_of(BINARY, &[&name, "--help"]);
        let examples = help.split_once("\nExample").map_or("", |(_, examples)| examples);
        assert!(examples.contains(&format!("machineguard {name}")), "{help}");
    }
}

#[test]
fn the_help_is_as_recorded() {
    let pages = subcommands().into_iter().map(|name| stdout_of(BINARY, &[&name, "--help"]));
    let pages: Vec<_> = [stdout_of(BINARY, &["--help"])].into_iter().chain(pages).collect();
    insta::assert_snapshot!("help", pages.join("\n----\n"));
}

#[test]
fn the_version_is_the_packages() {
    let expected = format!("machineguard {}\n", env!("CARGO_PKG_VERSION"));
    assert_eq!(stdout_of(BINARY, &["--version"]), expected);
}

#[test]
fn completions_know_the_commands_and_their_flags() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        let script = stdout_of(BINARY, &["completions", shell]);
        assert!(script.contains("explain") && script.contains("kubeconfig"), "{shell}");
    }
}

#[cfg(unix)]
#[test]
fn as_a_kubectl_plugin_the_help_says_so() {
    let folder = tempfile::TempDir::new().unwrap();
    let plugin = folder.path().join("kubectl-machineguard");
    std::os::unix::fs::symlink(BINARY, &plugin).unwrap();
    let help = stdout_of(&plugin, &["check", "--help"]);
    assert!(help.contains("Usage: kubectl machineguard check"), "{help}");
    assert!(help.contains("\n  kubectl machineguard check machineset.yaml"), "{help}");
}

#[test]
fn a_closed_pipe_changes_no_exit_status() {
    let cases: [(&[&str], _); 8] = [
        (&["demo"], 0),
        (&["--help"], 0),
        (&["rules"], 0),
        (&["explain", "aws-ami-not-found"], 0),
        (&["completions", "bash"], 0),
        (&["crd"], 0),
        (&["explain", "no-such-rule"], 2),
        (&["check", "--offline", "no-such-file"], 2),
    ];
    for (words, code) in cases {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = Command::new(BINARY);
        command.args(words).env_clear().stdout(writer.try_clone().unwrap()).stderr(writer);
        assert_eq!(command.status().unwrap().code(), Some(code), "{words:?}");
    }
}

/// The README starts with `cargo run`, which refuses to choose among several binaries.
#[test]
fn cargo_run_means_this_binary() {
    let words = ["metadata", "--no-deps", "--offline", "--format-version=1"];
    let metadata = Command::new(env!("CARGO")).args(words).output().unwrap().stdout;
    let metadata: serde_json::Value = serde_json::from_slice(&metadata).unwrap();
    let packages = metadata["packages"].as_array().unwrap().iter();
    let defaults: Vec<_> = packages.filter_map(|package| package["default_run"].as_str()).collect();
    assert_eq!(defaults, ["machineguard"]);
}
