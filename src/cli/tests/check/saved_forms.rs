//! What people save, and what they get wrong in it.

use serde_json::{Value, json};

use super::{
    BAD, BAD_FINDINGS, CONFIG_MAP, Folder, GOOD, as_json, check_json, check_stdin, line_of,
};

#[test]
fn every_saved_form_gives_the_same_findings() {
    let object = as_json(BAD);
    let mut exported = object.clone();
    exported["metadata"]["uid"] = json!("0b1c");
    exported["metadata"]["managedFields"] = json!([{"fieldsV1": {"f:spec": {".": {}}}}]);
    exported["status"] = json!({"replicas": 2});
    let untyped = json!({"metadata": object["metadata"], "spec": object["spec"]});
    let typed_list =
        json!({"apiVersion": object["apiVersion"], "kind": "MachineSetList", "items": [untyped]});
    let anchored = BAD.replace("\nmetadata:", "\nmetadata:\n  annotations: {was: &old rhcos-lab}");
    let texts = [
        ("CRLF", BAD.replace('\n', "\r\n")),
        ("BOM", format!("\u{FEFF}{BAD}")),
        ("joined BOMs", format!("\u{FEFF}{GOOD}\u{FEFF}---\n\u{FEFF}{BAD}")),
        ("empty documents", format!("---\n# none\n---\n{BAD}---\n")),
        ("other kinds", format!("{CONFIG_MAP}---\n{GOOD}---\n{BAD}")),
        ("merge key", BAD.replace("image: rhcos-lab", "<<: &base {image: rhcos-lab}")),
        ("alias", anchored.replace("image: rhcos-lab", "image: *old")),
        ("comments", BAD.replace('\n', " # note: {{ x }}\n# a line\n")),
        ("JSON", format!("{object:#}")),
        ("concatenated JSON", format!("{}\n{object:#}", as_json(GOOD))),
        ("JSON array", json!([object]).to_string()),
        ("List", json!({"apiVersion": "v1", "kind": "List", "items": [object]}).to_string()),
        ("typed list", typed_list.to_string()),
        ("export", exported.to_string()),
    ];
    let powershell = format!("\u{FEFF}{BAD}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (form, bytes) in texts
        .map(|(form, text)| (form, text.into_bytes()))
        .into_iter()
        .chain([("UTF-16", powershell)])
    {
        let run = check_json(bytes);
        let (mut found, mut expected) = (run.findings(), BAD_FINDINGS);
        found.sort();
        expected.sort();
        assert_eq!(found, expected, "{form}");
        assert_eq!(run.code, 1, "{form}");
    }
}

#[test]
fn an_unquoted_number_is_read_as_kubectl_reads_it() {
    let run = check_json(GOOD.replace("rhcos-4.5", "4.10"));
    assert!(
        run.findings().contains(&"warn provider-spec-unquoted-value image".to_owned()),
        "{run:?}"
    );
    assert_eq!(run.each("findings", "value"), ["4.1", "4.1"]);
}

#[test]
fn an_unquoted_number_or_boolean_is_told_to_use_quotes() {
    for value in ["4.10", "no"] {
        let run = check_stdin(&[], GOOD.replace("rhcos-4.5", value));
        let finding = run.stdout.split("\n\n").find(|text| text.contains("unquoted-value]"));
        assert!(finding.is_some_and(|text| text.contains("quotes")), "{run:?}");
    }
}

#[test]
fn a_slip_in_an_edited_export_is_denied() {
    let mut object = as_json(&GOOD.replace("replicas:", "replica:"));
    object["metadata"]["uid"] = json!("0b1c");
    assert_eq!(
        check_json(object.to_string()).findings(),
        ["deny object-unknown-field spec.replica"]
    );
}

#[test]
fn other_kinds_are_skipped_and_counted() {
    let health_check = "apiVersion: machine.openshift.io/v1beta1\nkind: MachineHealthCheck\n";
    let text = [CONFIG_MAP, CONFIG_MAP, health_check, "replicas: 2\n"].join("---\n");
    let skipped = json!({
        "ConfigMap": 2, "MachineHealthCheck.machine.openshift.io": 1, "without a kind": 1,
    });
    assert_eq!(check_json(&text).json()["summary"]["skipped"], skipped);
    let run = check_stdin(&[], &text);
    assert!(
        run.stdout.contains("Skipped 4 other documents") && run.stdout.contains("Found no Machine"),
        "{run:?}"
    );
    assert_eq!(run.code, 0);
}

#[test]
fn a_mistake_in_a_file_gets_its_cause_and_line() {
    let cases = [
        ("          flavor:", "\tflavor:", "a tab"),
        ("flavor:", "image:", "duplicate key `image`"),
        ("m1.large", "{{ .Values.flavor }}", "render the template"),
        ("m1.large", "'{{ flavor }}'", "render the template"),
        ("m1.large", "${FLAVOR}", "substitute the variables"),
        (
            "apiVersion: machine.openshift.io/v1beta1",
            "apiVersion: machines.openshift.io/v1beta1",
            "needs `apiVersion",
        ),
        ("kind: MachineSet", "kind: ＭａｃｈｉｎｅＳｅｔ", "not ASCII"),
        ("kind: MachineSet", "kind: Machineset", "did you mean MachineSet?"),
        (
            "openshift.io/v1beta1",
            "openshift.io/v1",
            "needs `apiVersion: machine.openshift.io/v1beta1`",
        ),
    ];
    for (right, wrong, cause) in cases {
        let run = check_json(GOOD.replace(right, wrong));
        assert_eq!(run.each("errors", "line"), [line_of(GOOD, right)], "{wrong}");
        assert!(run.stderr.starts_with("error: <stdin>:") && run.stderr.contains(cause), "{run:?}");
        assert_eq!(run.code, 2);
    }
}

#[test]
fn an_unreadable_file_does_not_hide_the_others() {
    let secret = "kind: Secret\nstringData:\n  password: \"hunter2\n";
    let folder = Folder::with(&[
        ("secret.yaml", secret),
        ("prose.yaml", "no such chart"),
        ("bad.yaml", BAD),
    ]);
    let run =
        folder.check(&["-o", "json", "secret.yaml", "missing.yaml", "prose.yaml", "bad.yaml"]);
    assert_eq!(run.findings(), BAD_FINDINGS);
    assert_eq!(run.each("errors", "file"), ["secret.yaml", "missing.yaml", "prose.yaml"]);
    assert!(!format!("{run:?}").contains("hunter2"));
    assert_eq!(run.code, 2);
}

#[test]
fn a_folder_is_searched_in_order_and_each_file_read_once() {
    let names = ["sets/b.YML", "sets/a/c.yaml", "sets/.git/d.yaml", "sets/e.yaml.orig"];
    let texts = [0, 1, 2, 3].map(|number| BAD.replace("batch-0", &format!("batch-{number}")));
    let files = Vec::from_iter(names.into_iter().zip(texts.iter().map(String::as_str)));
    let run = Folder::with(&files).check(&["-o", "json", "sets", "./sets/b.YML"]);
    assert_eq!(run.each("findings", "file"), [names[1], names[1], names[0], names[0]]);
}

#[test]
fn a_manifest_made_from_an_export_is_searched_for_placeholders_in_its_name() {
    let mut object = as_json(GOOD);
    object["metadata"]["uid"] = json!("0b1c");
    object["metadata"]["name"] = json!("${NAME}");
    let run = check_json(object.to_string());
    assert!(run.code == 2 && run.stderr.contains("substitute the variables"), "{run:?}");
}

#[test]
fn a_folder_of_many_files_is_counted_whole() {
    let broken = format!("{BAD}a: [");
    let folder = Folder::with(&[("000-broken.yaml", &broken), ("broken.yaml", &broken)]);
    for number in 0..300 {
        let set = BAD.replace("batch-0", &format!("batch-{number}"));
        folder.write(&format!("{number:03}.yaml"), &format!("{set}---\n{CONFIG_MAP}"));
    }
    let run = folder.check(&["-o", "json", "."]);
    let report: Value = serde_json::from_str(&run.stdout).unwrap();
    let summary = &report["summary"];
    assert_eq!(
        [&summary["files"], &summary["skipped"]["ConfigMap"], &summary["denials"]],
        [300, 300, 600]
    );
    assert_eq!((run.code, report["errors"].as_array().unwrap().len()), (2, 2));
    assert_eq!(report["findings"][599]["file"], "./299.yaml");
}

#[test]
fn a_set_is_compared_with_a_machine_many_files_further_on() {
    let set = as_json(GOOD);
    let template = set["spec"]["template"].clone();
    let mut master = json!({"metadata": template["metadata"], "spec": template["spec"]});
    master["metadata"]["name"] = json!("master-0");
    master["metadata"]["labels"]["machine.openshift.io/cluster-api-machine-role"] = json!("master");
    let list = json!({"apiVersion": set["apiVersion"], "kind": "MachineList", "items": [master]});

    let (names, list) = (Vec::from_iter((0..200).map(|n| format!("b{n}.yaml"))), list.to_string());
    let mut files = Vec::from_iter(names.iter().map(|name| (name.as_str(), CONFIG_MAP)));
    files.extend([("a.yaml", GOOD), ("c.json", &list)]);
    let run = Folder::with(&files).check(&["-o", "json", "."]);
    assert_eq!(run.findings(), ["deny selector-adopts-control-plane spec.selector"], "{run:?}");
}
