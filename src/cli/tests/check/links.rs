//! Cluster API's and HyperShift's manifests, whose launches are spread over several objects.

use serde_json::{Value, json};

use crate::{Folder, Run, as_json, check_json, check_stdin, line_of};

pub const CLUSTER: &str = "\
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: demo}
spec:
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSCluster, name: demo}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSCluster
metadata: {name: demo}
spec:
  region: us-east-1
  sshKeyName: ops
";
pub const TEMPLATE: &str = "\
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachineTemplate
metadata: {name: worker}
spec:
  template:
    spec:
      ami: {id: ami-0a1b2c3d4e5f60718}
      iamInstanceProfile: demo-x7k2p-worker-profile
      instanceType: m6i.xlarge
";
pub const DEPLOYMENT: &str = "\
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: workers}
spec:
  clusterName: demo
  replicas: 2
  template:
    spec:
      clusterName: demo
      version: v1.34.1
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSMachineTemplate, name: worker}
";
pub const POOL: &str = "\
apiVersion: hypershift.openshift.io/v1beta1
kind: HostedCluster
metadata: {name: hosted}
spec:
  infraID: demo-x7k2p
  platform: {type: OpenStack, openstack: {identityRef: {name: cloud, cloudName: openstack}}}
---
apiVersion: hypershift.openshift.io/v1beta1
kind: NodePool
metadata: {name: pool}
spec:
  clusterName: hosted
  replicas: 2
  release: {image: a}
  management: {upgradeType: Replace}
  platform:
    type: OpenStack
    openstack: {imageName: rhcos-4.5, flavor: m1.large}
";
const LINK: &str = "spec.template.spec.infrastructureRef";

pub fn joined(parts: &[&str]) -> String {
    parts.join("---\n")
}

pub fn bad_template() -> String {
    TEMPLATE.replace("m6i.xlarge", "m6i.xlage")
}

/// `action rule kind` of each finding, in order of kind.
pub fn verdicts(run: &Run) -> Vec<String> {
    let report = run.json();
    let mut findings = report["findings"].as_array().unwrap().clone();
    findings.sort_by_key(|it| it["object"]["kind"].to_string());
    let words = |it: &Value| {
        [&it["action"], &it["rule"], &it["object"]["kind"]].map(|it| it.as_str().unwrap()).join(" ")
    };
    findings.iter().map(words).collect()
}

pub const WRONG_TYPE: [&str; 2] = [
    "deny aws-instance-type-not-found AWSMachineTemplate",
    "deny aws-instance-type-not-found MachineDeployment",
];

fn finding_of(run: &Run, kind: &str) -> Value {
    let findings = run.json()["findings"].as_array().unwrap().clone();
    findings.into_iter().find(|it| it["object"]["kind"] == kind).unwrap()
}

fn reasons(run: &Run) -> String {
    Value::from(run.each("unchecked", "reason")).to_string()
}

fn three_files(template: &str, cluster: &str) -> Folder {
    Folder::with(&[("a/set.yaml", DEPLOYMENT), ("b/template.yaml", template), ("c.yaml", cluster)])
}

#[test]
fn a_sound_cluster_passes_in_any_order_and_what_is_only_read_is_no_gap() {
    for order in [[CLUSTER, TEMPLATE, DEPLOYMENT], [DEPLOYMENT, TEMPLATE, CLUSTER]] {
        let run = check_stdin(&["--strict", "-o", "json"], joined(&order));
        assert_eq!((run.code, run.findings()), (0, vec![]), "{run:?}");
        let summary = &run.json()["summary"];
        assert_eq!((&summary["objects"], &summary["linked"]), (&json!(2), &json!(2)));
    }
}

#[test]
fn a_finding_has_its_own_place_and_that_of_its_source() {
    let run = three_files(&bad_template(), CLUSTER).check_all();
    assert_eq!((run.code, verdicts(&run)), (1, WRONG_TYPE.map(String::from).into()));
    let finding = finding_of(&run, "MachineDeployment");
    assert_eq!(
        [&finding["field"], &finding["file"], &finding["line"]],
        [&json!(LINK), &json!("./a/set.yaml"), &json!(line_of(DEPLOYMENT, "infrastructureRef"))]
    );
    let source = json!({
        "object": {"kind": "AWSMachineTemplate", "namespace": "default", "name": "worker"},
        "field": "spec.template.spec.instanceType",
        "file": "./b/template.yaml", "line": line_of(TEMPLATE, "instanceType"), "column": 7,
    });
    assert_eq!(finding["source"], source);
    assert_eq!(finding_of(&run, "AWSMachineTemplate").get("source"), None);
}

#[test]
fn every_format_shows_the_source() {
    let folder = three_files(TEMPLATE, &CLUSTER.replace("ops", "gone"));
    let (line, shown) =
        (line_of(CLUSTER, "sshKeyName"), |format| folder.check(&["-o", format, "."]));
    let text = shown("text").stdout;
    for part in ["the source is in AWSCluster demo, at spec.sshKeyName", "sshKeyName: gone"] {
        assert!(text.contains(part), "{text}");
    }
    assert_eq!(text.matches("error[").count(), 2, "{text}");
    let folded = three_files(&bad_template(), CLUSTER).check(&["."]).stdout;
    assert!(folded.contains("which has this finding too") && folded.matches("error[").count() == 1);
    let related = &shown("sarif").json()["runs"][0]["results"][0]["relatedLocations"][0];
    assert_eq!(related["physicalLocation"]["artifactLocation"]["uri"], "c.yaml");
    assert_eq!(related["physicalLocation"]["region"]["startLine"], line);
    let github = shown("github").stdout;
    assert!(github.contains(&format!("spec.sshKeyName (./c.yaml:{line})")), "{github}");
    assert_eq!(github.matches(&format!("::notice file=c.yaml,line={line},")).count(), 1);
}

#[test]
fn a_node_pool_is_judged_in_its_hosted_clusters_cloud() {
    assert_eq!(check_json(POOL).findings(), [""; 0]);
    let run = check_json(POOL.replace("m1.large", "m1.lage"));
    assert_eq!(run.findings(), ["deny openstack-flavor-not-found spec.platform.openstack.flavor"]);
}

#[test]
fn only_a_kind_that_the_machine_api_also_has_gets_its_family() {
    let set = DEPLOYMENT.replace("MachineDeployment", "MachineSet");
    let run = check_json(joined(&[&set, DEPLOYMENT]));
    let families =
        Vec::from_iter(run.each("findings", "object").iter().map(|it| it["family"].clone()));
    assert_eq!(families, [json!("ClusterAPI"), json!("ClusterAPI"), Value::Null, Value::Null]);
}

#[test]
fn what_was_not_examined_is_listed_and_never_denied() {
    let bad = bad_template();
    let class = "apiVersion: cluster.x-k8s.io/v1beta2\nkind: ClusterClass\nmetadata: {name: c}\n\
        spec: {controlPlane: {machineInfrastructure: {templateRef: {kind: AWSMachineTemplate, \
        name: worker, apiVersion: infrastructure.cluster.x-k8s.io/v1beta2}}}}\n";
    let variable = TEMPLATE.replace("m6i.xlarge", "${AWS_NODE_MACHINE_TYPE}");
    let cases = [
        (joined(&[DEPLOYMENT, CLUSTER]), r#"AWSMachineTemplate \"worker\" was not found"#),
        (joined(&[DEPLOYMENT, &bad]), r#"Cluster \"demo\" was not found"#),
        (joined(&[&bad, CLUSTER]), "nothing uses the template"),
        (joined(&[&bad, class]), "it is a ClusterClass's template"),
        (joined(&[DEPLOYMENT, CLUSTER, &variable]), "could not be read: it is a template"),
        (DEPLOYMENT.replace("2\n  template", "{{ .count }}\n  template"), "it is a template"),
        (bad.replace("v1beta2", "v1alpha4"), "reads only v1beta2 of AWSMachineTemplate"),
        (DEPLOYMENT.replace("AWSMachineT", "DockerMachineT"), "no rules for \\\"DockerMachineT"),
        (POOL.replace("type: OpenStack", "type: KubeVirt"), "no rules for \\\"KubeVirt"),
        (DEPLOYMENT.replace("MachineDeployment", "MachinePool"), "no rules for MachinePool"),
        (DEPLOYMENT.replace("cluster.x-k8s.io/v1beta2", "cluster.k8s.io/v1alpha1"), "no rules for"),
        (CLUSTER.replacen("spec:", "spec:\n  topology: {version: v1}", 1), "from a ClusterClass"),
        (joined(&[DEPLOYMENT, TEMPLATE, CLUSTER, &CLUSTER.replace("ops", "x")]), "two that differ"),
    ];
    for (text, reason) in cases {
        let run = Folder::with(&[("all.yaml", &text)]).check_all();
        assert!(reasons(&run).contains(reason), "{reason}: {run:?}");
        assert_eq!(run.code, 3, "{reason}: {run:?}");
    }
    assert_eq!(check_json(joined(&[&bad, class])).findings(), [""; 0]);
}

#[test]
fn text_that_a_provider_fills_in_is_no_placeholder() {
    let format = "      imageLookupFormat: 'capa-{{.BaseOS}}-*'\n";
    let run = check_json(joined(&[DEPLOYMENT, CLUSTER, &(bad_template() + format)]));
    assert_eq!(verdicts(&run), WRONG_TYPE);
}

#[test]
fn a_misspelt_kind_or_group_is_an_error() {
    let cases = [
        (DEPLOYMENT.replace("MachineDeployment", "MachineDeploymnet"), "mean MachineDeployment"),
        (DEPLOYMENT.replacen("x-k8s", "xk8s", 1), "`apiVersion: cluster.x-k8s.io/v1beta2`"),
        (TEMPLATE.replace("AWSMachineT", "AwsMachineT"), "mean AWSMachineTemplate"),
        (TEMPLATE.replace("infrastructure.", ""), "`apiVersion: infrastructure.cluster"),
        (POOL.replace("NodePool", "Nodepool"), "mean NodePool"),
    ];
    for (text, message) in cases {
        let run = check_json(text);
        assert!(run.code == 2 && run.stderr.contains(message), "{message}: {run:?}");
    }
}

#[test]
fn a_paused_object_only_warns() {
    let paused = CLUSTER.replacen("spec:", "spec:\n  paused: true", 1);
    let run = check_json(joined(&[DEPLOYMENT, &bad_template(), &paused]));
    assert!(verdicts(&run).contains(&WRONG_TYPE[1].replace("deny", "warn")), "{run:?}");
    assert_eq!(run.code, 0);
}

#[test]
fn a_link_leads_to_the_nearest_of_its_namesakes() {
    let mut files = Vec::new();
    for (folder, template) in [("sound", TEMPLATE.to_owned()), ("wrong", bad_template())] {
        let parts = [("set", DEPLOYMENT.to_owned()), ("template", template)];
        files.extend(parts.map(|(name, text)| (format!("{folder}/{name}.yaml"), text)));
    }
    let folder = Folder::with(&[
        ("cluster.yaml", CLUSTER),
        ("stray.yaml", &DEPLOYMENT.replace("workers", "stray")),
    ]);
    files.iter().for_each(|(name, text)| folder.write(name, text));
    let run = folder.check_all();
    let report = run.json();
    let denials = report["findings"].as_array().unwrap().iter().filter(|it| it["action"] == "deny");
    let denied = Vec::from_iter(denials.map(|it| it["file"].as_str().unwrap()));
    assert_eq!(denied, ["./wrong/set.yaml", "./wrong/template.yaml"]);
    assert!(reasons(&run).contains("each have one, and they differ"), "{run:?}");
}

#[test]
fn a_link_stays_in_its_namespace_which_is_kubectls_where_none_is_written() {
    let in_team = |text: &str| text.replace("metadata: {", "metadata: {namespace: team, ");
    let text = joined(&[DEPLOYMENT, &in_team(&bad_template()), &in_team(CLUSTER)]);
    let apart = check_json(&text);
    assert_eq!(verdicts(&apart), ["warn link-not-found MachineDeployment"; 2]);
    assert_eq!(verdicts(&check_stdin(&["-o", "json", "-n", "team"], &text)), WRONG_TYPE);
}

#[test]
fn an_identity_is_read_with_the_labels_of_a_namespace_in_another_file() {
    let identity = "apiVersion: infrastructure.cluster.x-k8s.io/v1beta2\n\
        kind: AWSClusterStaticIdentity\nmetadata: {name: gold}\n\
        spec: {secretRef: keys, allowedNamespaces: {selector: {matchLabels: {tier: gold}}}}\n";
    let cluster =
        format!("{CLUSTER}  identityRef: {{kind: AWSClusterStaticIdentity, name: gold}}\n");
    let folder = three_files(&bad_template(), &joined(&[&cluster, identity]));
    let namespace =
        "apiVersion: v1\nkind: Namespace\nmetadata: {name: default, labels: {tier: gold}}";
    folder.write("namespace.yaml", namespace);
    assert_eq!(verdicts(&folder.check_all()), WRONG_TYPE);
    folder.write("namespace.yaml", &namespace.replace("gold", "tin"));
    let run = folder.check_all();
    assert!(verdicts(&run).contains(&"warn identity-not-allowed MachineDeployment".to_owned()));
    assert_eq!((run.code, &run.json()["summary"]["skipped"]), (3, &json!({"Namespace": 1})));
}

#[test]
fn the_items_of_lists_link_to_each_other() {
    let mut template = as_json(&bad_template());
    let (version, _) = (template["apiVersion"].take(), template["kind"].take());
    template.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    let typed =
        json!({"apiVersion": version, "kind": "AWSMachineTemplateList", "items": [template]});
    let mixed = json!({"apiVersion": "v1", "kind": "List", "items": [as_json(DEPLOYMENT)]});
    let run = check_json(joined(&[&format!("{typed}\n"), &format!("{mixed}\n"), CLUSTER]));
    assert_eq!(verdicts(&run), WRONG_TYPE);
}
