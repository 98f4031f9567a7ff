//! What `match.families` selects, and what an expression sees of the other families.

use machineguard_engine::policy::Policy;
use machineguard_model::Platform::{Aws, OpenStack};
use serde_json::{Value, json};

use crate::bench::Bench;
use crate::manifest::{Manifest, yaml};
use crate::policy::governed;

const LINK: &str = "spec.template.spec.infrastructureRef";

fn document(spec: &str) -> Value {
    json!({"metadata": {"name": "a"}, "spec": yaml(spec)})
}

fn under(spec: &str) -> Bench {
    Policy::accept(&document(spec)).map(drop).unwrap();
    governed(Bench::of_tenant(Aws), [document(spec)])
}

fn requiring(validation: &str) -> Bench {
    let families = "match: {families: [ClusterAPI, HyperShift]}";
    under(&format!("{{{families}, validations: [{{name: v, {validation}}}]}}"))
}

#[tokio::test]
async fn a_policy_matches_only_the_families_that_it_names() {
    let objects = [Manifest::machine_set(Aws), Manifest::deployment(Aws), Manifest::node_pool(Aws)];
    for (outer, inner, expected) in [
        ("", "", [true, false, false]),
        ("families: []", "", [true, false, false]),
        ("families: [ClusterAPI]", "", [false, true, false]),
        ("families: [MachineAPI, HyperShift]", "", [true, false, true]),
        ("families: [MachineAPI, HyperShift]", "families: [HyperShift]", [false, false, true]),
        ("families: [MachineAPI, ClusterAPI]", "kinds: [MachineDeployment]", [false, true, false]),
    ] {
        let validation = format!("{{name: v, expression: 'false', match: {{{inner}}}}}");
        let bench = under(&format!("{{match: {{{outer}}}, validations: [{validation}]}}"));
        for (object, expected) in objects.iter().zip(expected) {
            let summary = bench.create(object).await.summary();
            assert_eq!(summary.contains("deny a/v"), expected, "{outer}, {inner}: {summary}");
        }
    }
}

#[tokio::test]
async fn an_earlier_policy_lifts_nothing_for_another_family() {
    let lenient = "{rules: [{id: aws-ami-not-found, action: 'Off'}], controllers: [alice]}";
    let template = Manifest::template(Aws).with_spec("ami: {id: ami-0fffffffffffffff0}");
    assert_eq!(under(lenient).create(&template).await.summary(), "deny aws-ami-not-found ami.id");
    let named = lenient.replace("{rules", "{match: {families: [ClusterAPI]}, rules");
    assert_eq!(under(&named).create(&template).await.summary(), "");
}

#[tokio::test]
async fn expressions_see_what_the_links_lead_to() {
    let deployment = Manifest::deployment(Aws);
    for (expression, field) in [
        ("flavor.vcpus * replicas != 8", LINK),
        ("image.name != 'rhcos-x86_64'", LINK),
        ("machineSpec.instanceType != 'm6i.xlarge'", LINK),
        ("'team' in machineSpec.additionalTags", LINK),
        ("object.spec.template.spec.version != 'v1.34.1'", "spec"),
        ("request.kind.version != 'v1beta2'", "spec"),
    ] {
        let bench = requiring(&format!("expression: {expression:?}"));
        assert_eq!(bench.create(&deployment).await.summary(), format!("deny a/v {field}"));
    }
    let bench = requiring("expression: 'false', field: instanceType");
    let finding = bench.create(&deployment).await.verdict.findings.remove(0);
    assert_eq!(finding.source.unwrap().field, "spec.template.spec.instanceType");
    let pool = bench.create(&Manifest::node_pool(Aws)).await.summary();
    assert!(pool.contains("deny a/v aws.instanceType"), "{pool}");
}

#[tokio::test]
async fn a_missing_template_hides_only_what_it_holds() {
    let warning = format!("warn link-not-found {LINK}");
    for (expression, expected) in [
        ("replicas < 2", format!("deny a/v spec; {warning}")),
        ("flavor.vcpus < 2", warning.clone()),
    ] {
        let bench = under(&format!(
            "{{match: {{families: [ClusterAPI]}}, onUnknown: Deny, \
             rules: [{{id: link-not-found, action: Deny}}], \
             validations: [{{name: v, expression: {expression}}}]}}"
        ));
        bench.remove(&Manifest::template(Aws));
        assert_eq!(bench.create(&Manifest::deployment(Aws)).await.summary(), expected);
    }
}

#[tokio::test]
async fn a_releases_ami_does_not_evade_a_validation_of_the_image() {
    let pool = Manifest::node_pool(Aws).with_spec("ami: null");
    for (on_unknown, is_denied) in [("Warn", false), ("Deny", true)] {
        let bench = under(&format!(
            "{{match: {{families: [HyperShift]}}, onUnknown: {on_unknown}, \
             validations: [{{name: v, expression: image.deprecated}}]}}"
        ));
        let outcome = bench.create(&pool).await;
        assert!(outcome.summary().contains("fact-unknown"), "{}", outcome.summary());
        assert_eq!(outcome.verdict.is_denied(), is_denied);
    }
}

#[tokio::test]
async fn no_policy_denies_what_is_paused_unused_or_shrinking() {
    let (bench, deployment) = (requiring("expression: 'false'"), Manifest::deployment(Aws));
    let paused = deployment.with("metadata: {annotations: {cluster.x-k8s.io/paused: ''}}");
    for outcome in [
        bench.create(&paused).await,
        bench.create(&Manifest::template(Aws).named("spare")).await,
        bench.update(&deployment, &deployment.with("spec: {replicas: 1}")).await,
    ] {
        assert_eq!(outcome.summary(), "warn a/v spec");
    }
}

#[tokio::test]
async fn a_template_has_its_users_names_and_no_replicas() {
    let template = Manifest::template(OpenStack);
    let bench = |validation: &str| {
        let spec = format!("{{match: {{families: [ClusterAPI]}}, validations: [{validation}]}}");
        governed(Bench::of_tenant(OpenStack), [document(&spec)])
    };
    let by_name = bench("{name: v, expression: 'false', match: {names: [workers]}}");
    assert_eq!(by_name.create(&template).await.summary(), "deny a/v spec");
    assert_eq!(bench("{name: v, expression: replicas > 1}").create(&template).await.summary(), "");
}

#[test]
fn what_cannot_apply_to_the_matched_families_is_refused() {
    let validation = |expression| format!("validations: [{{name: v, expression: {expression:?}}}]");
    let (of_provider, of_machine) =
        (validation("has(providerSpec.keyName)"), validation("has(machineSpec.sshKeyName)"));
    let expression = "spec.validations[0].expression";
    for (families, rest, field, message) in [
        ("MachineAPI, ClusterAPI", &*of_provider, expression, "only the Machine API has"),
        ("", &of_machine, expression, "has no machineSpec"),
        ("HyperShift", &validation("has(machineSpec.publicIp)"), expression, "\"publicIP\""),
        (
            "ClusterAPI",
            "validations: [{name: v, expression: 'false', field: keyName}]",
            "spec.validations[0].field",
            "machineSpec",
        ),
        ("ClusterApi", "", "spec.match.families[0]", "ClusterAPI"),
        ("HyperShift", "defaults: {aws: {keyName: ops}}", "spec.defaults", "of the Machine API"),
        (
            "",
            "rules: [{id: link-not-found, action: Audit}]",
            "spec.rules[0].id",
            "ClusterAPI and HyperShift",
        ),
        (
            "ClusterAPI",
            "rules: [{id: selector-empty, action: Warn}]",
            "spec.rules[0].id",
            "only to MachineAPI",
        ),
        (
            "",
            "validations: [{name: v, expression: 'false', match: {kinds: [Machine, NodePool]}}]",
            "spec.validations[0].match.kinds[1]",
            "is a kind of HyperShift",
        ),
        (
            "",
            "validations: [{name: v, expression: 'false', match: {families: [HyperShift]}}]",
            "spec.validations[0].match.families",
            "nothing in common",
        ),
    ] {
        let spec = format!("{{match: {{families: [{families}]}}, {rest}}}");
        let problems = Policy::accept(&document(&spec)).err().unwrap_or_default();
        let [problem] = &problems[..] else { panic!("{spec}: {problems:?}") };
        assert!(problem.field == field && problem.message.contains(message), "{problem}");
    }
}
