//! What `check` finds in a repository: sets, the objects that carry them, templates and
//! kustomizations.

use std::fs;

use machineguard_manifests::{ObjectId, Options, References, Repository, Sources};
use machineguard_model::Kind;
use machineguard_model::documents::parse;
use serde_json::{Value, json};

use crate::admission::SETS;
use crate::{RUNTIME, documents};

const REMOTE: &str = "https://git.test/base";

/// Each MachineSet of a file is judged, listed as not checked, or refused.
pub fn file(input: &[u8]) -> bool {
    let is_set = |raw: &&Value| {
        raw["apiVersion"] == Kind::MachineSet.api_version()
            && raw["kind"] == Kind::MachineSet.as_str()
            && raw["metadata"].is_object()
    };
    let sets = documents(input).iter().filter(is_set).count();
    let folder = tempfile::tempdir().expect("a folder");
    fs::write(folder.path().join("a.yaml"), input).expect("a file");
    let repository =
        RUNTIME.block_on(Repository::open(&[folder.path().into()], &Options::default()));
    let (mut accounted, mut errors) = (0, 0);
    for batch in repository.read() {
        accounted += batch.found.len() + batch.not_checked.len();
        errors += batch.errors.len();
        for manifest in batch.found {
            let field = manifest.kind.provider_field("");
            assert!(manifest.origin.locate(&manifest.document, &field).line > 0);
        }
    }
    assert!(accounted + errors >= sets, "a set is passed over");
    accounted > 0
}

pub fn files() -> Vec<String> {
    let [aws, openstack] = SETS;
    let within = |head: &str, depth| {
        let lines = openstack.lines().map(|line| format!("{:depth$}{line}\n", ""));
        head.to_owned() + &String::from_iter(lines)
    };
    let raw = "object-templates-raw: |\n  - complianceType: musthave\n    objectDefinition:\n";
    let sync_set = "apiVersion: hive.openshift.io/v1\nkind: SyncSet\nspec:\n  resources:\n  -\n";
    let template = "apiVersion: template.openshift.io/v1\nkind: Template\nobjects:\n-\n";
    let flux = "kind: Kustomization\nspec:\n  patches:\n  - {target: {kind: MachineSet}, patch: x}";
    vec![
        format!("---\n# Source: sets/templates/a.yaml\n{aws}"),
        within("kind: MachineSetList\napiVersion: machine.openshift.io/v1beta1\nitems:\n-\n", 2),
        within(raw, 6),
        within(raw, 6).replace("demo-x7k2p", "{{hub .id hub}}"),
        within(sync_set, 4),
        within(template, 2).replace("demo-x7k2p", "${INFRA_ID}"),
        within("kind: ConfigMap\ndata:\n  set: |\n", 4),
        within("{{- range .zones }}\n- definition:\n", 4).replace("demo-x7k2p", "{{ .id }}"),
        flux.to_owned(),
        include_str!("../../../examples/cluster-api-aws-good.yaml").replace("m6i", "${TYPE:=m6i}"),
        [openstack, include_str!("../../../examples/openstack-autoscaler.yaml")].join("\n---\n"),
    ]
}

/// Whatever else a kustomization says, a remote base is noticed before kustomize would fetch it.
pub fn kustomization(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    References::default().guess(&text);
    locate_replicas(&text);
    let Some(mut written) = documents(input).into_iter().find(Value::is_object) else {
        return false;
    };
    let read = |written: &Value| {
        let mut references = References::default();
        references.add_kustomization(written);
        references
    };
    let before = read(&written);
    if let Some(resources) = written["resources"].as_array_mut() {
        resources.push(json!(REMOTE));
        let after = read(&written);
        assert_eq!(after.obstacles.len(), before.obstacles.len() + 1);
        assert!(after.paths == before.paths, "the remote base is taken for a file");
    }
    !before.paths.is_empty()
}

/// A rendered field is traced to the start of the kustomization, or to its value there.
fn locate_replicas(text: &str) {
    let rendered = parse("spec: {replicas: 2}").expect("YAML").remove(0);
    let id = ObjectId { name: text.chars().take(20).collect(), ..ObjectId::default() };
    let mut sources = Sources::new(vec![("kustomization.yaml".to_owned(), text.to_owned())]);
    let at = sources.of(&id).locate(&rendered, "spec.replicas");
    let found = text.lines().nth(at.line - 1).and_then(|line| line.chars().nth(at.column - 1));
    assert!((at.line, at.column) == (1, 1) || found == Some('2'));
}

pub fn kustomizations() -> Vec<String> {
    let overlay = "resources: [../base, git@git.test:base]
components: [../spot]
patches:
- path: size.yaml
- target: {kind: MachineSet}
  patch: '[{op: replace, path: /spec/replicas, value: 2}]'
patchesStrategicMerge: ['{kind: MachineSet, metadata: {name: a}}']
secretGenerator: [{name: a, files: [a=b.txt], envs: [c.env]}]
";
    let plugins = "resources: []
helmGlobals: {chartHome: vendor}
helmCharts: [{name: sets, valuesInline: {path: x}}, {name: b, repo: 'oci://charts.test'}]
generators:
- policies.yaml
- |
  kind: PolicyGenerator
  policies: [{manifests: [{path: sets}]}]
transformers: ['{apiVersion: builtin, kind: PatchTransformer, path: a.yaml}']
";
    vec![overlay.to_owned(), plugins.to_owned()]
}
