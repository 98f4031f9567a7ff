//! `check .` on a repository: every set is judged or listed, and nothing else gets in the way.

use serde_json::json;

use crate::{
    CONFIG_MAP, Folder, GOOD, IMAGE_GONE, Run, SPEC, as_json, bad, check_json, indented, line_of,
};

const POLICY: &str = "apiVersion: policy.open-cluster-management.io/v1\nkind: Policy\nspec:
  policy-templates:
    - objectDefinition:
        apiVersion: policy.open-cluster-management.io/v1
        kind: ConfigurationPolicy
        spec:
          object-templates:
            - complianceType: musthave
              objectDefinition:\n";
const RAW: &str = "object-templates-raw: |\n  - complianceType: musthave\n    objectDefinition:\n";

/// Each kind that carries sets, with `set` in it.
fn carriers(set: &str) -> Vec<String> {
    let head = |api: &str, kind: &str| format!("apiVersion: {api}/v1\nkind: {kind}\n");
    let configuration = head("policy.open-cluster-management.io", "ConfigurationPolicy");
    let heads = [
        (POLICY.to_owned(), 16),
        (RAW.to_owned(), 6),
        (format!("{configuration}spec:\n{}", indented(RAW, 2)), 8),
        (head("hive.openshift.io", "SyncSet") + "spec:\n  resources:\n  -\n", 4),
        (head("hive.openshift.io", "SelectorSyncSet") + "spec:\n  resources:\n  -\n", 4),
        (head("template.openshift.io", "Template") + "objects:\n-\n", 2),
        (
            head("work.open-cluster-management.io", "ManifestWork")
                + "spec:\n workload:\n  manifests:\n  -\n",
            4,
        ),
    ];
    heads.into_iter().map(|(head, depth)| head + &indented(set, depth)).collect()
}

#[test]
fn a_set_inside_another_object_is_judged_at_its_own_lines() {
    for text in carriers(&bad()) {
        for saved in [text.clone(), format!("\u{FEFF}{}", text.replace('\n', "\r\n"))] {
            let run = Folder::with(&[("a.yaml", &saved)]).check_all();
            assert_eq!(run.findings(), [IMAGE_GONE], "{text}");
            assert_eq!(run.each("findings", "line"), [line_of(&text, "image: gone")], "{text}");
        }
        assert_eq!(check_json(as_json(&text).to_string()).findings(), [IMAGE_GONE], "{text}");
    }
    for text in carriers(GOOD) {
        assert_eq!(Folder::with(&[("a.yaml", &text)]).check_all().code, 0, "{text}");
    }
}

#[test]
fn raw_templates_are_followed_only_two_deep() {
    let run = |depth| {
        let text = (0..depth).fold(bad(), |inner, _| RAW.to_owned() + &indented(&inner, 6));
        Folder::with(&[("a.yaml", &text)]).check_all()
    };
    assert_eq!(run(2).findings(), [IMAGE_GONE]);
    let deeper = run(3);
    assert_eq!(deeper.code, 3);
    assert!(deeper.reason().contains("text in another object"), "{deeper:?}");
}

#[test]
fn a_templated_set_inside_another_object_is_listed() {
    for name in ["'{{ .id }}-worker'", "{{hub .id hub}}-worker", "${NAME}", "<infraID>-worker"] {
        let set = bad().replacen("name: demo-x7k2p-worker-0", &format!("name: {name}"), 1);
        for text in carriers(&set) {
            let run = Folder::with(&[("a.yaml", &text), ("good.yaml", GOOD)]).check_all();
            let listed = format!("a.yaml:{} MachineSet", line_of(&text, "kind: MachineSet"));
            assert_eq!((run.code, run.listed()), (3, vec![listed]), "{text}");
            assert!(run.reason().contains("template") && run.findings().is_empty(), "{run:?}");
        }
    }
}

#[test]
fn a_set_that_is_not_applied_as_written_is_listed() {
    let partial =
        "apiVersion: machine.openshift.io/v1beta1\nkind: MachineSet\nmetadata: {name: a}\n";
    let sync_patch = "apiVersion: hive.openshift.io/v1\nkind: SyncSet\nspec:\n  patches:\n  - \
        {apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, name: a, patch: '{}'}";
    let cases = [
        (POLICY.to_owned() + &indented(partial, 16), "only some of its fields"),
        (POLICY.replace("musthave", "mustnothave") + &indented(&bad(), 16), "forbids"),
        (sync_patch.to_owned(), "a patch"),
        (
            "kind: Kustomization\npatches:\n- {target: {kind: MachineSet}, patch: '[]'}".to_owned(),
            "a patch",
        ),
        (format!("{GOOD}sops: {{version: 3.9.0}}"), "encrypted"),
        (format!("extraObjects:\n-\n{}", indented(&bad(), 2)), "cannot tell how"),
        (format!("{CONFIG_MAP}  set.yaml: |\n{}", indented(&bad(), 4)), "text in a ConfigMap"),
    ];
    for (text, reason) in cases {
        let run = Folder::with(&[("a.yaml", &text)]).check_all();
        let listed = format!("a.yaml:{} MachineSet", line_of(&text, "kind: MachineSet"));
        assert_eq!((run.code, run.listed()), (3, vec![listed]), "{text}");
        assert!(run.reason().contains(reason), "{run:?}");
    }
}

#[test]
fn an_acm_policy_is_not_denied_for_a_field_that_it_leaves_out() {
    let set = GOOD.replace("image: rhcos-4.5", "").replace("m1.large", "m1.lage");
    let run = check_json(POLICY.to_owned() + &indented(&set, 16));
    assert_eq!(run.findings(), ["deny openstack-flavor-not-found flavor"]);
    assert_eq!(run.each("unchecked", "field"), [format!("{SPEC}.image")]);
}

#[test]
fn other_kinds_that_make_machines_are_listed() {
    for (group, kind) in [
        ("hive.openshift.io", "MachinePool"),
        ("hypershift.openshift.io", "NodePool"),
        ("infrastructure.cluster.x-k8s.io", "AWSMachineTemplate"),
        ("infrastructure.cluster.x-k8s.io", "OpenStackMachine"),
        ("cluster.x-k8s.io", "MachineSet"),
        ("cluster.x-k8s.io", "MachineDeployment"),
        ("machine.sapcloud.io", "Machine"),
    ] {
        let text = format!("apiVersion: {group}/v1\nkind: {kind}\nmetadata:\n  name: gpu\n");
        let folder = Folder::with(&[("a.yaml", &text), ("good.yaml", GOOD)]);
        let run = folder.check_all();
        assert_eq!((run.code, run.listed()), (3, vec![format!("a.yaml:2 {kind}")]));
        let run = folder.check(&["."]);
        let family = if kind == "MachineSet" { "Cluster API " } else { "" };
        assert!(
            run.stdout.contains(&format!("./a.yaml:2: {family}{kind} gpu")) && run.code == 0,
            "{run:?}"
        );
    }
}

#[test]
fn a_slip_in_the_group_is_an_error() {
    for group in [
        "machine.openshift.com",
        "machine.openshfit.io",
        "machine.OpenShift.io",
        "Machine.openshift",
    ] {
        let text = GOOD.replacen("machine.openshift.io/v1beta1", &format!("{group}/v1beta1"), 1);
        for text in carriers(&text).into_iter().chain([text.clone()]) {
            let run = Folder::with(&[("a.yaml", &text)]).check_all();
            assert!(run.stderr.contains("needs `apiVersion: machine.openshift.io/"), "{run:?}");
            assert_eq!(run.each("errors", "line"), [line_of(&text, &format!("{group}/v1"))]);
        }
    }
}

#[test]
fn an_unrelated_file_does_not_fail_the_run() {
    let autoscaler = "apiVersion: autoscaling.openshift.io/v1beta1\nkind: MachineAutoscaler\nspec:
  scaleTargetRef:\n    apiVersion: machine.openshift.io/v1beta1\n    kind: MachineSet\n    name: {{ x }}-a";
    let folder = Folder::with(&[
        ("good.yaml", GOOD),
        ("template.yaml", "kind: Deployment\nspec: {{ .Values.spec }}\n"),
        ("autoscaler.yaml", autoscaler),
        ("config.yaml", "kind: MachineConfig\na: 1\na: 2\n"),
        ("tsconfig.json", "// machine-made\n{\"a\": 1,}"),
        ("prose.yaml", "about the machine"),
        ("kinds.yaml", "- {group: machine.openshift.io, kind: MachineSet, plural: machinesets}"),
        ("variables.yaml", "kind: MachineSet\nname: {{ a }} b"),
        ("script.yaml", "run: |\n  jq .providerSpec: a\n  scaleTargetRef:\n    kind: MachineSet"),
        ("empty.yaml", ""),
    ]);
    std::fs::write(folder.path("latin1.yaml"), b"machine: z\xFCrich").unwrap();
    std::os::unix::fs::symlink("nowhere", folder.path("dangling.yaml")).unwrap();
    let run = folder.check_all();
    assert_eq!((run.code, &run.json()["summary"]["objects"]), (0, &json!(1)), "{run:?}");
    assert_eq!(folder.check(&["--strict", "good.yaml", "template.yaml", "kinds.yaml"]).code, 0);
}

#[test]
fn a_broken_file_that_holds_machines_fails_the_run() {
    let json = as_json(GOOD).to_string();
    let mut latin1 = GOOD.as_bytes().to_vec();
    latin1.extend(b"# z\xFCrich\n");
    let cases = [
        GOOD.replace("          flavor:", "\tflavor:").into_bytes(),
        format!("{CONFIG_MAP}  a: [\n---\n{GOOD}").into_bytes(),
        GOOD.replace("m1.large", "{{ flavor }}").into_bytes(),
        format!("{POLICY}{}  a: [", indented(GOOD, 16)).into_bytes(),
        format!("{RAW}{}      a: [", indented(GOOD, 6)).into_bytes(),
        json.as_bytes()[..json.len() - 1].to_vec(),
        GOOD.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        latin1,
    ];
    for bytes in cases {
        let folder = Folder::with(&[]);
        std::fs::write(folder.path("a.yaml"), &bytes).unwrap();
        let run = folder.check_all();
        assert_eq!((run.code, run.each("errors", "file")), (2, vec![json!("./a.yaml")]), "{run:?}");
    }
}

#[test]
fn a_template_is_known_by_its_extension() {
    let text = format!("{{% for zone in zones %}}\n---\n{GOOD}{{% endfor %}}\n");
    let run = Folder::with(&[("sets.yaml.j2", &text)]).check_all();
    let listed = format!("sets.yaml.j2:{} MachineSet", line_of(&text, "kind: MachineSet"));
    assert_eq!((run.code, run.listed()), (3, vec![listed]));
}

#[test]
fn ignored_and_excluded_files_are_left_out() {
    let folder = Folder::with(&[("sets/good.yaml", GOOD), ("sets/build/bad.yaml", &bad())]);
    let absolute = folder.path("sets/build").display().to_string();
    for pattern in ["build", "build/", "sets/build", "./sets/build/", "**/bad.y*ml", &absolute] {
        for paths in [&["."][..], &["sets"], &["sets/good.yaml", "sets/build/bad.yaml"]] {
            let run = folder.check(&[&["--strict", "--exclude", pattern], paths].concat());
            assert_eq!(run.code, 0, "{pattern} {paths:?} {run:?}");
        }
    }
    assert_eq!(folder.check(&["--exclude", "other", "."]).code, 1);

    folder.write(".gitignore", "\u{FEFF}build/\r\n");
    assert_eq!(folder.check_all().code, 0);
    assert_eq!(folder.check(&["sets/build/bad.yaml"]).code, 1);
    folder.git(&["init"]);
    assert_eq!(folder.check(&["sets"]).code, 0);
    folder.git(&["add", "--force", "sets/build"]);
    assert_eq!(folder.check(&["sets"]).code, 1);
}

#[test]
fn the_rules_of_a_folder_around_the_repository_do_not_apply() {
    let folder =
        Folder::with(&[(".gitignore", "*"), ("plain/a.yaml", &bad()), ("clone/a.yaml", &bad())]);
    folder.git(&["init", "clone"]);
    assert_eq!(["plain", "clone"].map(|path| folder.check(&[path]).code), [1, 1]);
}

#[test]
fn two_manifests_with_one_name_or_one_selector_draw_a_warning() {
    let renamed = GOOD.replacen("name: demo-x7k2p-worker-0", "name: other", 1);
    let copied = Folder::with(&[("a.yaml", GOOD), ("b.yaml", GOOD)]).check_all();
    assert_eq!(copied.json()["findings"], json!([]));
    for (second, finding) in [
        (&GOOD.replace("replicas: 2", "replicas: 3"), "warn object-duplicated metadata.name"),
        (&renamed, "warn selector-shared spec.selector"),
    ] {
        let run = Folder::with(&[("a.yaml", GOOD), ("b.yaml", second)]).check_all();
        assert_eq!(run.findings(), [finding]);
        assert_eq!(run.each("findings", "file"), ["./b.yaml"]);
        assert!(run.stdout.contains("in ./a.yaml"), "{run:?}");
    }
}

#[test]
fn a_charts_templates_are_listed_and_its_output_points_at_them() {
    let template = format!(
        "{{{{- if .Values.on }}}}\n{}{{{{- end }}}}\n",
        GOOD.replace("rhcos-4.5", "{{ .Values.image }}")
    );
    let folder = Folder::with(&[
        ("charts/folder/Chart.yaml", "name: workers\n"),
        ("charts/folder/templates/set.yaml", &template),
        ("charts/folder/templates/service.yaml", "{{- include \"machine\" . }}\n"),
    ]);
    let run = folder.check_all();
    let listed = format!(
        "charts/folder/templates/set.yaml:{} MachineSet",
        line_of(&template, "kind: MachineSet")
    );
    assert_eq!((run.code, run.listed()), (3, vec![listed]));
    assert!(run.reason().contains("unrendered"));

    let rendered = format!(
        "---\n# Source: workers/templates/a.yaml\n{CONFIG_MAP}---\n# Source: workers/templates/set.yaml\n{}",
        bad()
    );
    let run = folder.check_stdin(&["-o", "github"], &rendered);
    let place =
        format!("file=charts/folder/templates/set.yaml,line={},", line_of(&template, "image:"));
    assert!(run.stdout.contains(&place), "{run:?}");
    assert_eq!(check_json(&rendered).each("findings", "file"), ["workers/templates/set.yaml"]);

    folder.write("saved.yaml", &rendered);
    let run = folder.check(&["-o", "json", "saved.yaml"]);
    assert_eq!(run.each("findings", "line"), [line_of(&rendered, "image: gone")]);
    assert_eq!(run.each("findings", "renderedFrom"), ["charts/folder/templates/set.yaml"]);
}

#[test]
fn every_sarif_result_has_a_file() {
    for (flags, uri) in [(&[][..], "stdin"), (&["--stdin-name", "sets/a.yaml"], "sets/a.yaml")] {
        let log = Folder::with(&[]).check_stdin(&[&["-o", "sarif"], flags].concat(), bad()).json();
        let location = &log["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
        assert_eq!(location["artifactLocation"]["uri"], uri);
        assert_eq!(location["region"]["startLine"], line_of(&bad(), "image: gone"));
    }
}

#[test]
fn user_data_among_the_files_is_judged() {
    let aws = include_str!("../../../../examples/aws-good.yaml");
    let secret = |body: &str| {
        format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: worker-user-data}}\n{body}\n")
    };
    let of_size = |bytes| secret(&format!("stringData: {{userData: {}}}", "x".repeat(bytes)));
    // `{{ hostname }}`
    let template = "userData: e3sgaG9zdG5hbWUgfX0=";
    for (set, secrets, rule) in [
        (aws, vec![of_size(16_385)], Some("aws-user-data-too-large")),
        (aws, vec![of_size(16_384)], None),
        (aws, vec![of_size(16_385), of_size(10)], None),
        (
            GOOD,
            vec![secret(&format!("data: {{{template}}}"))],
            Some("openstack-user-data-unusable"),
        ),
        (GOOD, vec![secret(&format!("data: {{{template}, disableTemplating: ''}}"))], None),
    ] {
        let run = Folder::with(&[("a.yaml", set), ("b.yaml", &secrets.join("---\n"))]).check_all();
        assert_eq!(run.each("findings", "rule"), Vec::from_iter(rule), "{run:?}");
        assert!(
            run.each("findings", "field").iter().all(|it| *it == format!("{SPEC}.userDataSecret"))
        );
    }
}

#[test]
fn the_report_of_many_batches_is_whole_and_in_order_on_any_number_of_cores() {
    let (folder, padding) = (Folder::with(&[]), "# comment\n".repeat(1000));
    let names = Vec::from_iter((0..100).map(|number| format!("./{number:03}.yaml")));
    for name in &names {
        let set = bad().replace("worker-0", &format!("worker-{}", &name[2..5]));
        folder.write(name, &(set + &padding));
        folder.write(&format!("{name}.yml"), CONFIG_MAP);
    }
    let [on_one, on_many] = ["1", "40"].map(|cores| {
        Run::of(folder.command(&["-o", "json", "."]).env("RAYON_NUM_THREADS", cores), b"")
    });
    assert_eq!(on_one.stdout, on_many.stdout);
    let report = on_many.json();
    let denials = report["findings"].as_array().unwrap().iter().filter(|it| it["action"] == "deny");
    assert_eq!(Vec::from_iter(denials.map(|it| it["file"].as_str().unwrap())), names);
    assert_eq!(report["summary"]["skipped"], json!({"ConfigMap": 100}));
    assert_eq!(report["summary"]["files"], 200);
}
