//! `machineguard check` as a user runs it, with an inventory in place of a cloud.

#![allow(clippy::unwrap_used, clippy::indexing_slicing)]

mod capacity;
mod configuration;
mod formats;
mod links;
mod policies;
mod repository;
mod revisions;
mod rollouts;
mod saved_forms;
mod unchecked;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

const GOOD: &str = include_str!("../../../../examples/openstack-good.yaml");
const BAD: &str = include_str!("../../../../examples/openstack-bad.yaml");
const SPEC: &str = "spec.template.spec.providerSpec.value";
const BAD_FINDINGS: [&str; 2] =
    ["deny openstack-image-not-found image", "deny openstack-flavor-not-found flavor"];
const IMAGE_GONE: &str = "deny openstack-image-not-found image";
const CONFIG_MAP: &str =
    "apiVersion: v1\nkind: ConfigMap\ndata:\n  script: 'echo ${HOME} {{ .name }}'\n";

fn example(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples").join(name)
}

/// The good set with one fault.
fn bad() -> String {
    GOOD.replace("rhcos-4.5", "gone")
}

fn indented(text: &str, depth: usize) -> String {
    text.lines().map(|line| format!("{:depth$}{line}\n", "")).collect()
}

/// A home and working folder with nothing in it but what the test writes.
struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn git(&self, args: &[&str]) {
        let mut git = Command::new("git");
        git.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(self.0.path());
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]).args(args);
        let output = git.output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }

    fn commit(&self) {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--message=test"]);
    }

    fn command(&self, args: &[&str]) -> Command {
        self.subcommand("check", args)
    }

    /// `--offline` keeps it from any cluster, and the inventory still answers.
    fn subcommand(&self, name: &str, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_machineguard"));
        command.env_clear().env("HOME", self.0.path()).current_dir(self.0.path());
        command.env("PATH", std::env::var_os("PATH").unwrap());
        command.env("MACHINEGUARD_INVENTORY", example("inventory.yaml"));
        command.args([name, "--offline"]).args(args);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn run(&self, name: &str, args: &[&str]) -> Run {
        Run::of(&mut self.subcommand(name, args), b"")
    }

    fn check(&self, args: &[&str]) -> Run {
        self.run("check", args)
    }

    fn check_all(&self) -> Run {
        self.check(&["--strict", "-o", "json", "."])
    }

    fn check_stdin(&self, args: &[&str], input: impl AsRef<[u8]>) -> Run {
        Run::of(self.command(args).arg("-"), input.as_ref())
    }
}

fn check_stdin(args: &[&str], input: impl AsRef<[u8]>) -> Run {
    Folder::with(&[]).check_stdin(args, input)
}

fn check_json(input: impl AsRef<[u8]>) -> Run {
    check_stdin(&["-o", "json"], input)
}

#[derive(Debug)]
struct Run {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Run {
    fn of(command: &mut Command, input: &[u8]) -> Self {
        let mut child = command.spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    fn each(&self, list: &str, key: &str) -> Vec<Value> {
        self.json()[list].as_array().unwrap().iter().map(|entry| entry[key].clone()).collect()
    }

    /// `file:line kind` of each object that was not judged.
    fn listed(&self) -> Vec<String> {
        let report = self.json();
        let whole = report["unchecked"].as_array().unwrap().iter().filter(|it| it["field"] == "");
        let place = |it: &Value| {
            let file = it["file"].as_str().unwrap().trim_start_matches("./");
            format!("{file}:{} {}", it["line"], it["object"]["kind"].as_str().unwrap())
        };
        whole.map(place).collect()
    }

    /// Of the first thing that was not checked.
    fn reason(&self) -> String {
        self.json()["unchecked"][0]["reason"].as_str().unwrap().to_owned()
    }

    /// `action rule field`, with fields relative to the providerSpec.
    fn findings(&self) -> Vec<String> {
        let summarise = |finding: &Value| {
            let words = ["action", "rule", "field"].map(|key| finding[key].as_str().unwrap());
            words.join(" ").replace(&format!("{SPEC}."), "")
        };
        self.json()["findings"].as_array().unwrap().iter().map(summarise).collect()
    }
}

fn as_json(yaml: &str) -> Value {
    machineguard_model::documents::parse(yaml).unwrap().remove(0).value
}

fn line_of(text: &str, part: &str) -> usize {
    text.lines().position(|line| line.contains(part)).unwrap() + 1
}

#[test]
fn the_examples_are_as_good_or_bad_as_they_say() {
    let aws = [
        "deny aws-instance-type-not-found instanceType",
        "deny aws-ebs-iops-invalid blockDevices[0].ebs.iops",
    ];
    let cases: [(_, _, &[&str]); 4] = [
        ("aws-good.yaml", 0, &[]),
        ("openstack-good.yaml", 0, &[]),
        ("aws-bad.yaml", 1, &aws),
        ("openstack-bad.yaml", 1, &BAD_FINDINGS),
    ];
    for (name, code, findings) in cases {
        let run = check_json(fs::read(example(name)).unwrap());
        assert_eq!(run.findings(), findings, "{name}");
        assert_eq!(run.code, code, "{name}");
    }
}

#[test]
fn json_names_the_object_and_the_place() {
    let report = check_json(BAD).json();
    let mut finding = report["findings"][0].clone();
    assert!(finding["message"].take().as_str().unwrap().contains("rhcos-lab"));
    assert!(!finding["remedy"].take().as_str().unwrap().is_empty());
    let expected = json!({
        "object": {"kind": "MachineSet", "namespace": "openshift-machine-api", "name": "demo-x7k2p-batch-0"},
        "rule": "openstack-image-not-found", "action": "deny",
        "field": format!("{SPEC}.image"), "value": "rhcos-lab", "message": null, "remedy": null,
        "file": "<stdin>", "line": line_of(BAD, "image:"), "column": 11,
    });
    assert_eq!(finding, expected);
    assert_eq!(
        report["summary"],
        json!({"files": 1, "objects": 1, "updates": 0, "denials": 2, "warnings": 0, "skipped": {}, "secretsSkipped": true})
    );
}

#[test]
fn with_no_path_it_cannot_be_offline() {
    let run = Folder::with(&[]).check(&[]);
    assert!(run.stderr.contains("name a file, or drop --offline"), "{run:?}");
    assert_eq!(run.code, 2);
}

#[test]
fn with_no_kubeconfig_it_says_where_it_looked_and_what_to_do() {
    let folder = Folder::with(&[("empty", ""), ("set.yaml", GOOD)]);
    let cases = [("", "~/.kube/config"), ("missing", "KUBECONFIG=missing"), ("empty", "=empty")];
    for ((variable, place), paths) in
        cases.iter().flat_map(|it| [(it, None), (it, Some("set.yaml"))])
    {
        let mut command = Command::new(env!("CARGO_BIN_EXE_machineguard"));
        command.env_clear().env("HOME", folder.0.path()).env("KUBECONFIG", variable);
        command.env("OS_CLIENT_CONFIG_FILE", "missing");
        let output =
            command.current_dir(folder.0.path()).arg("check").args(paths).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        for words in ["found no kubeconfig", place, "`oc login`", "--kubeconfig", "--offline"] {
            assert!(said.contains(words), "{words:?} in {said}");
        }
        assert!(!said.contains('\\'), "{said}");
        assert_eq!(output.status.code(), Some(2));
    }
}

#[test]
fn only_a_new_object_gets_defaults() {
    let mut object = as_json(&GOOD.replace("cloudName: openstack", ""));
    assert_eq!(check_json(object.to_string()).findings(), [""; 0]);
    object["metadata"]["uid"] = json!("0b1c");
    assert_eq!(
        check_json(object.to_string()).findings(),
        ["deny openstack-credentials-missing cloudName"]
    );
}

#[test]
fn foreign_text_cannot_steer_the_terminal() {
    let text = BAD
        .replace("rhcos-lab #", "\"\\e[2J\" # \u{202e}")
        .replace("name: demo-x7k2p-batch-0", "name: \"\\e[2J\"");
    let folder = Folder::with(&[("\u{1b}[2J.yaml", &format!("{text}---\nkind: \"\\e[2J\""))]);
    let run = Run::of(folder.command(&[".", "missing\u{1b}[2J"]).env("CLICOLOR_FORCE", "1"), b"");
    for output in [run.stdout, run.stderr] {
        assert!(output.contains("\u{1b}[1m") && output.contains(r"\u{1b}[2J"), "{output}");
        assert!(!output.contains("\u{1b}[2J") && !output.contains('\u{202e}'), "{output}");
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    for format in ["text", "json", "sarif", "github"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let run =
            Run::of(Folder::with(&[]).command(&["-o", format, "-"]).stdout(writer), BAD.as_bytes());
        assert_eq!((run.code, run.stderr.as_str()), (1, ""));
    }
}

#[test]
fn the_variable_of_a_switch_takes_each_spelling_and_a_false_one_conflicts_with_nothing() {
    let folder = Folder::with(&[("set.yaml", &GOOD.replace("openshift-machine-api", "other"))]);
    let run = |value, args: &[&str]| {
        Run::of(folder.command(args).arg("set.yaml").env("MACHINEGUARD_NO_MACHINE_API", value), b"")
    };
    let (on, off) = (folder.check(&["--no-machine-api", "set.yaml"]), folder.check(&["set.yaml"]));
    assert_ne!(on.stdout, off.stdout);
    for (yes, no) in [("true", "false"), ("yes", "no"), ("1", "0")] {
        assert_eq!(run(yes, &[]).stdout, on.stdout);
        assert_eq!(run(no, &[]).stdout, off.stdout);
        assert_eq!([yes, no].map(|value| run(value, &["-n", "other"]).code), [2, 0]);
    }
}
