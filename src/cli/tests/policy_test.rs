//! `machineguard policy test` as a user runs it.
#![allow(clippy::unwrap_used, clippy::indexing_slicing)]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

const SET: &str = include_str!("../../../examples/openstack-good.yaml");
const SPEC: &str = "spec.template.spec.providerSpec.value";
const HEAD: &str =
    "apiVersion: test.machineguard.io/v1alpha1\nkind: PolicyTest\npolicies: [policy.yaml]\n";
const SMALL: &str =
    "validations: [{name: v, expression: replicas < 2, message: too many, field: flavor}]";

fn examples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples")
}

/// The exit status, standard output and standard error.
fn run(folder: &Path, words: &[&str]) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_machineguard"));
    let output = command.env_clear().current_dir(folder).args(words).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

/// With `set.yaml`, which has two replicas, `policy.yaml` and `test.yaml`.
fn folder(spec: &str, test: &str) -> TempDir {
    let policy = format!(
        "apiVersion: machineguard.io/v1alpha1\nkind: MachinePolicy\nmetadata: {{name: p}}\nspec: {{{spec}}}"
    );
    let folder = TempDir::new().unwrap();
    for (name, text) in [("set.yaml", SET), ("policy.yaml", &policy), ("test.yaml", test)] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

/// The result of one case, which has `keys` beside its name.
fn case(spec: &str, keys: &str) -> Value {
    let folder = folder(spec, &format!("{HEAD}cases:\n  - {{name: c, {keys}}}"));
    let (status, stdout, stderr) = run(folder.path(), &["policy", "test", "-o", "json"]);
    let case = serde_json::from_str::<Value>(&stdout).unwrap()["cases"][0].take();
    assert_eq!((status, &*stderr), (i32::from(case["passed"] != true), ""), "{case}");
    case
}

#[test]
fn every_example_policy_has_a_test_that_passes() {
    let policies = examples().join("policies");
    let (status, stdout, stderr) = run(&policies, &["policy", "test"]);
    assert_eq!(status, 0, "{stdout}{stderr}");
    for policy in fs::read_dir(&policies).unwrap().flatten().filter(|it| it.path().is_file()) {
        let test = fs::read_to_string(policies.join("tests").join(policy.file_name())).unwrap();
        assert!(test.contains("expect: []") && test.contains("action: Deny"), "{policy:?}");
        assert!(stdout.contains(policy.file_name().to_str().unwrap()), "{policy:?}");
    }
}

#[test]
fn the_tests_do_not_get_in_the_way_of_check() {
    let (status, stdout, stderr) =
        run(&examples(), &["check", "--offline", "--strict", "policies"]);
    assert_eq!(status, 0, "{stdout}{stderr}");
    let words = ["check", "--offline", "--policy", "policies", "aws-good.yaml"];
    let (status, stdout, _) = run(&examples(), &words);
    assert!(status == 1 && stdout.contains("error[required-tags/aws]: tags"), "{stdout}");
}

#[test]
fn check_passes_over_a_manifest_inside_a_test() {
    let inline = SET.replace('\n', "\n      ");
    let folder = folder("", &format!("{HEAD}cases:\n  - name: c\n    object:\n      {inline}"));
    let words = ["check", "--offline", "--strict", "policy.yaml", "test.yaml"];
    let (status, stdout, _) = run(folder.path(), &words);
    assert!(status == 0 && stdout.contains("1 PolicyTest"), "{stdout}");
}

#[test]
fn a_finding_must_have_the_rule_action_field_and_message() {
    let expecting = |keys: &str| case(SMALL, &format!("object: set.yaml, expect: [{keys}]"));
    let found = json!([{"rule": "p/v", "action": "deny", "field": format!("{SPEC}.flavor"), "message": "too many"}]);
    for right in ["", "field: flavor, message: many", &format!("field: {SPEC}.flavor")] {
        assert_eq!(expecting(&format!("{{rule: p/v, action: Deny, {right}}}"))["passed"], true);
    }
    for wrong in [
        "{rule: p/w, action: Deny}",
        "{rule: p/v, action: Warn}",
        "{rule: p/v, action: Deny, field: image}",
        "{rule: p/v, action: Deny, message: few}",
    ] {
        let result = expecting(wrong);
        assert_eq!(result["unexpected"], found, "{wrong}");
        assert_eq!(result["missing"].as_array().unwrap().len(), 1, "{wrong}");
    }
    assert_eq!(expecting("")["unexpected"], found);
    let twice = expecting("{rule: p/v, action: Deny}, {rule: p/v, action: Deny}");
    assert_eq!(twice["missing"][0]["rule"], "p/v");
}

#[test]
fn a_rule_that_gave_no_result_fails_the_case() {
    let failing = "validations: [{name: v, expression: 'providerSpec.keyName == \"a\"', action:";
    for (spec, expect, rule, reason) in [
        ("validations: [{name: v, expression: flavor.vcpus < 8}]", "", "p/v", "no inventory"),
        (
            "rules: [{id: openstack-image-not-found, action: Warn}]",
            "",
            "openstack-image-not-found",
            "no inventory",
        ),
        (
            &format!("{failing} Deny}}], onUnknown: Deny"),
            "{rule: p/v, action: Deny}",
            "p/v",
            "could not be evaluated",
        ),
        (&format!("{failing} Deny}}], onUnknown: 'Off'"), "", "p/v", "could not be evaluated"),
        (
            &format!("{failing} Audit}}]"),
            "{rule: p/v, action: Audit}",
            "p/v",
            "could not be evaluated",
        ),
    ] {
        let result = case(spec, &format!("object: set.yaml, expect: [{expect}]"));
        assert_eq!(result["unchecked"][0]["rule"], rule, "{result}");
        assert!(result["unchecked"][0]["reason"].as_str().unwrap().contains(reason), "{result}");
    }
    let foreign =
        "object: {file: set.yaml, providerSpec: {kind: GCPMachineProviderSpec}}, expect: []";
    assert_eq!(case(SMALL, foreign)["passed"], false);
}

#[test]
fn a_case_can_have_an_inline_manifest_a_user_and_an_old_object() {
    let spec = "validations: [{name: v, expression: \
                \"request.userInfo.username != 'bob' || oldObject.spec.replicas == replicas\"}]";
    let inline = machineguard_model::documents::parse(SET).unwrap().remove(0).value;
    let old = "oldObject: {file: set.yaml, patch: {spec: {replicas: 1}}}";
    for (user, expect) in [("alice", ""), ("bob", "{rule: p/v, action: Deny}")] {
        let keys = format!("object: {inline}, {old}, user: {user}, expect: [{expect}]");
        assert_eq!(case(spec, &keys)["passed"], true, "{user}");
    }
}

#[test]
fn a_case_can_give_the_users_groups() {
    let spec = r#"validations: [{name: v, expression: "'admins' in request.userInfo.groups"}]"#;
    for (groups, expect) in [("admins", ""), ("guests", "{rule: p/v, action: Deny}")] {
        let keys = format!("object: set.yaml, groups: [{groups}], expect: [{expect}]");
        assert_eq!(case(spec, &keys)["passed"], true, "{groups}");
    }
}

#[test]
fn the_text_says_how_a_case_differs() {
    let cases = "cases:
  - {name: one, object: {file: set.yaml, patch: {spec: {replicas: 1}}}, expect: []}
  - name: two
    object: set.yaml
    expect: [{rule: p/v, action: Warn}]
    expectProviderSpec: {keyName: other, cloudsSecret: {name: openstack-cloud-credentials}, trunk: null}";
    let folder = folder(
        &format!("{SMALL}, defaults: {{openstack: {{keyName: ops}}}}"),
        &format!("{HEAD}{cases}"),
    );
    let expected = format!(
        r#"ok   test.yaml:5: one
FAIL test.yaml:6: two
       missing: Warn [p/v]
       unexpected: Deny [p/v] at {SPEC}.flavor: "too many"
       providerSpec: keyName is "ops", not "other"
Ran 2 cases: 1 passed, 1 failed.
"#
    );
    assert_eq!(
        run(folder.path(), &["policy", "test", "test.yaml", "."]),
        (1, expected, String::new())
    );
}

#[test]
fn a_test_that_cannot_be_run_is_an_error_at_its_line() {
    let sound = format!("{HEAD}cases:\n  - {{name: c, object: set.yaml, expect: []}}\n");
    for (from, to, said) in [
        ("expect: []", "expected: []", "test.yaml:5:33: cases[0].expected: unknown field"),
        (", expect: []", "", "missing field `expect`"),
        ("expect: []", "expect: [", "test.yaml:"),
        ("expect: []", "expect: [], now: soon", "cases[0].now: \"soon\" is not like"),
        ("set.yaml", "gone.yaml", "cases[0].object: ./gone.yaml: cannot be read"),
        ("set.yaml", "policy.yaml", "holds no object of a kind"),
        ("set.yaml", "{file: set.yaml, name: other}", "named \"other\""),
        ("set.yaml", "{file: set.yaml, pach: {}}", "unknown field `pach`"),
        ("set.yaml", "{kind: ConfigMap}", "is of no kind"),
        (
            "[policy.yaml]",
            "[set.yaml]",
            "test.yaml:3:1: policies: ./set.yaml holds no MachinePolicy",
        ),
        ("[policy.yaml]", "[]", "policies: is empty"),
        ("cases:", "inventory: gone.yaml\ncases:", "inventory: ./gone.yaml"),
        ("cases:", "cases:\n  - {name: c, object: set.yaml, expect: []}", "is used twice"),
        ("PolicyTest", "PolicyTests", "kind: must be PolicyTest"),
        ("test.machineguard.io", "machineguard.io", "apiVersion: must be"),
        (&sound, "a: b", ".: holds no PolicyTest"),
    ] {
        let (status, _, stderr) =
            run(folder("", &sound.replace(from, to)).path(), &["policy", "test"]);
        assert!(status == 2 && stderr.contains(said), "{to}: {stderr}");
    }
    let faulty = folder("defaults: {aws: {marketType: spot}}", &sound);
    let (status, _, stderr) = run(faulty.path(), &["policy", "test"]);
    assert!(status == 2 && stderr.contains("spec.defaults.aws.marketType"), "{stderr}");
}

#[test]
fn a_key_that_names_no_field_is_an_error_with_the_nearest_name() {
    let patched = |keys: &str| format!("object: {{file: set.yaml, {keys}}}");
    let expecting = |keys: &str| format!("object: set.yaml, expectProviderSpec: {{{keys}}}");
    let old = |keys: &str| format!("object: set.yaml, oldObject: {{file: set.yaml, {keys}}}");
    for (keys, field, hint) in [
        (patched("patch: {spec: {replica: 20}}"), "spec.replica", r#""replicas"?"#),
        (patched("patch: {replicas: 20}"), "object-unknown-field", "it belongs in spec"),
        (patched("patch: {spec: {replica: null}}"), "object.patch.spec.replica", r#""replicas"?"#),
        (patched("patch: {status: {replica: 1}}"), "object.patch.status.replica", r#""replicas"?"#),
        (patched("patch: {metadata: {labels: {a: null}}}"), "labels.a", "removes nothing"),
        (patched("providerSpec: {flavour: null}"), "object.providerSpec.flavour", r#""flavor"?"#),
        (patched("providerSpec: {Flavor: null}"), "object.providerSpec.Flavor", r#""flavor"?"#),
        (old("patch: {spec: {replica: 20}}"), "oldObject", r#""replicas"?"#),
        (old("providerSpec: {flavour: a}"), "oldObject", r#""flavor"?"#),
        (expecting("floatingIp: null"), "expectProviderSpec.floatingIp", r#""floatingIP"?"#),
        (expecting("cloudsSecret: {nmae: null}"), "cloudsSecret.nmae", r#""name"?"#),
    ] {
        let folder = folder("", &format!("{HEAD}cases:\n  - {{name: c, {keys}, expect: []}}"));
        let (status, _, stderr) = run(folder.path(), &["policy", "test"]);
        assert!(status == 2 && stderr.contains(field) && stderr.contains(hint), "{keys}: {stderr}");
    }
    let unknown = "{rule: provider-spec-unknown-key, action: Warn}";
    for (keys, expect) in [
        (patched("providerSpec: {keyName: null}, patch: {metadata: {labels: {a: b}}}"), ""),
        (patched("providerSpec: {flavour: a}"), unknown),
        (expecting("floatingIP: null"), ""),
    ] {
        assert_eq!(case("", &format!("{keys}, expect: [{expect}]"))["passed"], true, "{keys}");
    }
}

#[test]
fn a_search_passes_over_unrelated_files_and_reads_a_test_in_any_encoding() {
    let folder = folder("", "{{ .Values }}: [");
    let test = format!("\u{FEFF}{HEAD}cases:\n  - {{name: c, object: set.yaml, expect: []}}\n");
    let utf16 =
        test.replace('\n', "\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    fs::write(folder.path().join("windows.YML"), utf16).unwrap();
    let (status, stdout, _) = run(folder.path(), &["policy", "test"]);
    assert!(status == 0 && stdout.ends_with("Ran 1 case: 1 passed, 0 failed.\n"), "{stdout}");
}

#[test]
fn a_case_is_linked_through_the_objects_of_its_test() {
    let objects = "
{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDeployment, metadata: {name: workers},
 spec: {clusterName: a, template: {spec: {infrastructureRef: {kind: AWSMachineTemplate, name: t}}}}}
---
{apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: AWSMachineTemplate, metadata: {name: t},
 spec: {template: {spec: {
   ami: {id: ami-0a1b2c3d4e5f60718}, instanceType: m5.large, iamInstanceProfile: a, publicIP: true}}}}";
    let spec = "match: {families: [ClusterAPI], platforms: [AWS]}, \
        validations: [{name: v, expression: '!machineSpec.publicIP'}]";
    let case = "cases: [{name: c, object: {file: capi.yaml, name: workers}, \
        expect: [{rule: p/v, action: Deny}, {rule: link-not-found, action: Warn}]}]";
    for (key, expected) in [("objects: [capi.yaml]", 0), ("", 1)] {
        let folder = folder(spec, &format!("{HEAD}{key}\n{case}"));
        fs::write(folder.path().join("capi.yaml"), objects).unwrap();
        let (status, stdout, stderr) = run(folder.path(), &["policy", "test"]);
        assert_eq!(status, expected, "{stdout}{stderr}");
    }
}
