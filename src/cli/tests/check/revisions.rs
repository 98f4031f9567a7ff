//! `--base`, in a real Git repository.

use serde_json::{Value, json};

use crate::{Folder, GOOD, IMAGE_GONE, Run, SPEC, as_json, bad};

pub fn committed(files: &[(&str, &str)]) -> Folder {
    let folder = Folder::with(files);
    folder.git(&["init", "--initial-branch=main"]);
    folder.commit();
    folder
}

pub fn since(folder: &Folder, base: &str, path: &str) -> Run {
    folder.check(&["-o", "json", "--base", base, path])
}

fn master(image: &str) -> String {
    let set = as_json(&GOOD.replace("rhcos-4.5", image));
    let mut master = set["spec"]["template"].clone();
    (master["apiVersion"], master["kind"]) = (set["apiVersion"].clone(), json!("Machine"));
    master["metadata"] = json!({"name": "master-0", "labels": {
        "machine.openshift.io/cluster-api-cluster": "demo-x7k2p",
        "machine.openshift.io/cluster-api-machine-role": "master",
    }});
    master.to_string()
}

fn changes(run: &Run) -> Vec<Value> {
    let report = run.json();
    let short = |it: &Value| json!([it["action"], it["machinesCreated"], it["machinesDeleted"]]);
    report["changes"].as_array().into_iter().flatten().map(short).collect()
}

#[test]
fn a_fatal_edit_of_a_master_is_denied_wherever_its_file_has_gone() {
    let folder = committed(&[("old/master.json", &master("rhcos-4.5"))]);
    assert_eq!(since(&folder, "HEAD", ".").findings(), [""; 0]);
    let denial = ["deny control-plane-boot-edit spec.providerSpec.value.image"];
    folder.write("old/master.json", &master("rhcos-4.19"));
    assert_eq!(folder.check_all().code, 0);
    assert_eq!(since(&folder, "HEAD", ".").findings(), denial);

    folder.git(&["mv", "old", "new"]);
    folder.commit();
    for path in [".", "new", "new/master.json"] {
        let run = since(&folder, "HEAD~1", path);
        assert_eq!(
            (run.findings(), changes(&run)),
            (denial.map(String::from).to_vec(), vec![json!(["update", 0, 0])])
        );
    }
}

#[test]
fn a_change_is_blamed_only_for_the_faults_that_it_brings() {
    let other = GOOD.replace("worker-0", "worker-1");
    let folder = committed(&[("old.yaml", &bad()), ("other.yaml", &other)]);
    let run = since(&folder, "HEAD", ".");
    assert_eq!((run.code, run.findings()), (0, vec![IMAGE_GONE.replace("deny", "warn")]));
    assert_eq!(changes(&run), [Value::Null; 0]);

    folder.write("other.yaml", &other.replace("rhcos-4.5", "gone"));
    folder.write("new.yaml", &bad().replace("worker-0", "worker-2"));
    let run = since(&folder, "HEAD", ".");
    assert_eq!(run.each("findings", "action"), ["deny", "warn", "deny"]);
    assert_eq!(changes(&run), [json!(["create", 2, 0]), json!(["update", 0, 0])]);
}

#[test]
fn the_report_says_what_the_change_will_do() {
    let other = GOOD.replace("worker-0", "worker-1");
    let folder = committed(&[("a.yaml", &format!("{GOOD}---\n{other}"))]);
    folder.write(
        "a.yaml",
        &GOOD.replace("replicas: 2", "replicas: 0").replace("m1.large", "m1.xlarge"),
    );
    let run = since(&folder, "main", ".");
    assert_eq!(changes(&run), [json!(["update", 0, 2]), json!(["remove", 0, 2])]);
    let fields = json!([
        {"field": "spec.replicas", "old": 2, "new": 0},
        {"field": format!("{SPEC}.flavor"), "old": "m1.large", "new": "m1.xlarge"},
    ]);
    assert_eq!(run.json()["changes"][0]["fields"], fields);
    for format in ["text", "github", "sarif"] {
        let run = folder.check(&["--base", "main", "-o", format, "."]);
        assert!(run.code == 0 && run.stdout.contains("2 Machines will be deleted"), "{run:?}");
    }
}

#[test]
fn a_set_in_a_file_that_cannot_be_read_is_neither_removed_nor_new() {
    let folder = committed(&[("a.yaml", GOOD)]);
    folder.write("a.yaml", &format!("{GOOD}\t["));
    let run = since(&folder, "HEAD", ".");
    assert_eq!((run.code, changes(&run)), (2, vec![]));

    folder.commit();
    folder.write("a.yaml", GOOD);
    let run = since(&folder, "HEAD", ".");
    assert!(
        changes(&run).is_empty() && run.reason().contains("whether this is an update"),
        "{run:?}"
    );
}

#[test]
fn only_a_set_that_has_become_unchecked_may_be_the_one_that_is_gone() {
    let other = GOOD.replace("worker-0", "worker-1");
    let pool = "apiVersion: hive.openshift.io/v1\nkind: MachinePool\nmetadata: {name: a}\n";
    let folder = committed(&[("a.yaml", &format!("{pool}---\n{GOOD}")), ("b.yaml", &other)]);
    folder.write("a.yaml", pool);
    folder.git(&["mv", "b.yaml", "b.yaml.j2"]);
    folder.write("b.yaml.j2", &other.replace("m1.large", "{{ flavor }}"));
    let run = since(&folder, "HEAD", ".");
    assert_eq!(
        (changes(&run), run.each("changes", "file")),
        (vec![json!(["remove", 0, 2])], vec![json!("a.yaml")])
    );
}

#[test]
fn an_untouched_tree_has_no_changes() {
    let namesake =
        GOOD.replace("cluster: demo-x7k2p", "cluster: other").replace("replicas: 2", "replicas: 7");
    let module = committed(&[("a.yaml", &bad().replace("worker-0", "worker-1"))]);
    let folder = committed(&[(".sets/a.yaml", &format!("{GOOD}---\n{namesake}"))]);
    let url = module.path("").display().to_string();
    folder.git(&["-c", "protocol.file.allow=always", "submodule", "add", &url, "module"]);
    folder.commit();
    let run = since(&folder, "HEAD", ".");
    assert_eq!(
        (run.code, changes(&run), &run.json()["summary"]["updates"]),
        (0, vec![], &json!(3)),
        "{run:?}"
    );
}

#[test]
fn three_dots_leave_out_what_the_base_has_gained_since() {
    let folder = committed(&[("a.yaml", GOOD)]);
    folder.write("a.yaml", &GOOD.replace("replicas: 2", "replicas: 5"));
    folder.commit();
    folder.git(&["checkout", "-b", "branch", "HEAD~1"]);
    let run = since(&folder, "main", ".");
    assert!(changes(&run) == [json!(["update", 0, 3])] && run.stderr.contains("--base main..."));
    assert_eq!(changes(&since(&folder, "main...", ".")), [Value::Null; 0]);
}

#[test]
fn a_base_that_cannot_be_read_stops_the_run() {
    let cases = [
        (
            committed(&[("a.yaml", GOOD)]),
            "--base=origin/main",
            ".",
            "knows no commit \"origin/main\"",
        ),
        (committed(&[("a.yaml", GOOD)]), "--base=--output=x", ".", "knows no commit"),
        (committed(&[("a.yaml", GOOD)]), "--base=HEAD", "-", "standard input"),
        (Folder::with(&[("a.yaml", GOOD)]), "--base=HEAD", ".", "not in a Git repository"),
    ];
    for (folder, base, path, cause) in cases {
        let run = folder.check(&[base, path]);
        assert!(run.code == 2 && run.stderr.contains(cause), "{run:?}");
    }
}
