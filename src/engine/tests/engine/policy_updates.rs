//! No policy blocks a way out, and an update is denied only for what it introduces.

use machineguard_model::Platform::Aws;
use machineguard_model::facts::Cause;

use crate::fake_cloud::{Behaviour, REVOKED};
use crate::manifest::Manifest;
use crate::policy::{DENIED, WARNED, requiring, under};

const GPUS: &str = "instanceType: p4d.24xlarge";

fn set() -> Manifest {
    Manifest::machine_set(Aws)
}

async fn on_update(expression: &str, old: &Manifest, new: &Manifest) -> String {
    under(Aws, &[&requiring(expression, "")]).update(old, new).await.summary()
}

#[tokio::test]
async fn no_way_out_is_blocked_or_kept_waiting() {
    let machine = Manifest::running(Aws);
    for expression in ["false", "object == oldObject", "object.missing", "flavor.gpus > 0"] {
        let bench = under(Aws, &[&format!("onUnknown: Deny\n{}", requiring(expression, ""))]);
        bench.cloud.behave(Behaviour::Hung);
        for (old, patch) in [
            (set(), "spec: {replicas: 1}"),
            (set(), "{metadata: {annotations: {applied: again}}, spec: {replicas: 0}}"),
            (machine.clone(), "spec: {lifecycleHooks: null}"),
            (machine.clone(), "metadata: {finalizers: [machine.machine.openshift.io]}"),
            (machine.deleting(), "spec: {lifecycleHooks: null}"),
            (machine.deleting(), "metadata: {finalizers: null}"),
        ] {
            let outcome = bench.update(&old, &old.with(patch)).await;
            assert!(!outcome.verdict.is_denied(), "{expression}, {patch}: {}", outcome.summary());
            assert!(!bench.delete(&old).await.verdict.is_denied());
        }
        tokio::task::yield_now().await;
        assert_eq!(bench.cloud.calls(), 0);
    }
}

#[tokio::test]
async fn a_scale_down_carries_no_other_change_past_a_policy() {
    let smaller = set().with("spec: {replicas: 1}");
    for (expression, new) in [
        ("flavor.gpus == 0", smaller.with_spec(GPUS)),
        ("!has(object.metadata.labels)", smaller.with("metadata: {labels: {team: a}}")),
        (
            "!has(object.spec.template.spec.taints)",
            smaller.with("spec: {template: {spec: {taints: [{key: a, effect: NoExecute}]}}}"),
        ),
    ] {
        assert_eq!(on_update(expression, &set(), &new).await, DENIED, "{expression}");
    }
}

#[tokio::test]
async fn an_old_fault_warns_and_a_new_one_denies() {
    let faulty = set().with_spec(GPUS);
    for expression in [
        "flavor.vcpus <= 4 && flavor.memoryMiB <= 16384",
        "providerSpec.instanceType.startsWith('m')",
        "request.operation == 'CREATE' || providerSpec.instanceType.startsWith('m')",
    ] {
        let other = "{instanceType: x2iedn.xlarge, placement: {availabilityZone: us-east-1b}, \
            subnet: {filters: null, id: subnet-0bb22cc33dd44ee55}}";
        for (old, new, expected) in [
            (set(), faulty.clone(), DENIED),
            (faulty.clone(), faulty.with_spec("keyName: ops"), WARNED),
            (faulty.clone(), faulty.with("spec: {replicas: 3}"), WARNED),
            (faulty.clone(), faulty.with_spec(other), DENIED),
            (faulty.clone(), set(), ""),
        ] {
            assert_eq!(on_update(expression, &old, &new).await, expected, "{expression}");
        }
    }
}

#[tokio::test]
async fn a_set_over_a_cap_may_stay_or_shrink_but_not_grow() {
    let old = set().with("spec: {replicas: 5}");
    for (replicas, expected) in [(6, DENIED), (5, WARNED), (4, WARNED), (3, "")] {
        let new = old.with(&format!("spec: {{replicas: {replicas}}}"));
        assert_eq!(on_update("replicas <= 3", &old, &new).await, expected, "{replicas}");
    }
}

#[tokio::test]
async fn a_rule_can_compare_with_the_old_object() {
    let expression = "replicas <= 2 * oldObject.spec.replicas";
    assert_eq!(on_update(expression, &set(), &set().with("spec: {replicas: 4}")).await, "");
    assert_eq!(on_update(expression, &set(), &set().with("spec: {replicas: 5}")).await, DENIED);
}

#[tokio::test]
async fn mending_credentials_is_not_blamed_for_what_it_reveals() {
    let bench = under(Aws, &["validations: [{name: v, expression: flavor.gpus == 0}]"]);
    bench.put_secret("stale", "credentials", REVOKED);
    let mended = set().with_spec(GPUS);
    let old = mended.with_spec("credentialsSecret: {name: stale}");
    let found = bench.update(&old, &mended).await.summary();
    assert_eq!(found, "warn a/v spec.template.spec.providerSpec.value");
}

#[tokio::test]
async fn a_message_that_needs_the_cloud_does_not_soften_a_denial() {
    let spec = requiring("!has(object.metadata.labels)", "messageExpression: flavor.name");
    let labelled = set().with("metadata: {labels: {team: a}}");
    assert_eq!(under(Aws, &[&spec]).update(&set(), &labelled).await.summary(), DENIED);
}

#[tokio::test]
async fn an_outage_denies_only_a_new_spec() {
    let bench = under(Aws, &["onUnknown: Deny"]);
    bench.cloud.behave(Behaviour::Failing(Cause::Unauthenticated));
    for (new, denied) in [(set().with("spec: {replicas: 3}"), false), (set().with_spec(GPUS), true)]
    {
        let findings = bench.update(&set(), &new).await.verdict.findings;
        let found: Vec<_> = findings.iter().map(|it| (it.action.as_str(), &*it.rule)).collect();
        assert_eq!(found, [(if denied { "deny" } else { "warn" }, "fact-unknown")]);
    }
}

#[tokio::test]
async fn costly_expressions_leave_enough_to_judge_the_stored_object() {
    let costly = |n| format!("{{name: w{n}, expression: 'lists.range(99999).size() > {n}'}}");
    let spender = format!("validations: [{}]", [1, 2, 3, 4].map(costly).join(", "));
    let bench = under(Aws, &[&requiring("object.spec.replicas > 9", ""), &spender]);
    let outcome = bench.update(&set(), &set().with("metadata: {labels: {team: a}}")).await;
    assert!(outcome.summary().starts_with(WARNED), "{}", outcome.summary());
    let outcome = bench.update(&set().with("spec: {replicas: 10}"), &set().with_spec(GPUS)).await;
    assert!(outcome.summary().starts_with(DENIED), "{}", outcome.summary());
}

#[tokio::test]
async fn where_unknown_is_denied_a_stopped_expression_excuses_no_new_spec() {
    let costly = requiring("lists.range(99999).size() > 0", "");
    let bench = under(Aws, &[&format!("onUnknown: Deny\n{costly}")]);
    for (new, expected) in
        [(set().with_spec(GPUS), DENIED), (set().with("spec: {replicas: 3}"), WARNED)]
    {
        assert_eq!(bench.update(&set(), &new).await.summary(), expected);
    }
}

#[tokio::test]
async fn a_stored_object_too_costly_to_judge_may_have_had_the_fault() {
    let expression = "lists.range(replicas).size() < 0";
    let old = set().with("spec: {replicas: 99999}");
    assert_eq!(on_update(expression, &old, &set().with_spec(GPUS)).await, WARNED);
}

#[tokio::test]
async fn applying_a_file_again_is_not_denied_for_the_default_tag_that_it_drops() {
    let both = "['team', 'cost'].all(name, providerSpec.tags.exists(tag, tag.name == name))";
    let defaults = "defaults: {aws: {tags: [{name: cost, value: shared}]}}";
    let bench = under(Aws, &[&requiring(both, ""), defaults]);
    let written = set().with_spec("tags: [{name: team, value: web}]");
    let stored = bench.mutate(&written);
    for (new, expected) in [
        (stored.clone(), ""),
        (written.clone(), WARNED),
        (written.with("spec: {replicas: 0}"), WARNED),
        (written.with_spec("tags: []"), DENIED),
    ] {
        assert_eq!(bench.update(&stored, &new).await.summary(), expected, "{}", new.raw);
    }
    let own = set().with_spec("tags: [{name: team, value: web}, {name: cost, value: ours}]");
    assert_eq!(bench.update(&own, &written).await.summary(), DENIED);
}

#[tokio::test]
async fn without_a_field_another_failing_flavor_is_still_a_new_fault() {
    let bench = under(Aws, &["validations: [{name: v, expression: flavor.vcpus < 4}]"]);
    for (patch, action) in [("keyName: ops", "warn"), (GPUS, "deny")] {
        let found = bench.update(&set(), &set().with_spec(patch)).await.summary();
        assert_eq!(found, format!("{action} a/v spec.template.spec.providerSpec.value"));
    }
}
