//! MachinePolicies, their expressions and their tests.

use std::sync::Arc;

use machineguard_engine::policy::Policy;
use machineguard_engine::{Change, Engine};
use machineguard_manifests::policy_test::PolicyTest;
use machineguard_model::{Kind, Platform};
use serde_json::{Value, json};

use crate::admission::{self, SETS};
use crate::{documents, yaml};

const POLICIES: [&str; 8] = [
    include_str!("../../../examples/policies/approved-image-owners.yaml"),
    include_str!("../../../examples/policies/encrypted-volumes.yaml"),
    include_str!("../../../examples/policies/maximum-image-age.yaml"),
    include_str!("../../../examples/policies/no-public-addresses.yaml"),
    include_str!("../../../examples/policies/no-spot-control-plane.yaml"),
    include_str!("../../../examples/policies/required-tags.yaml"),
    include_str!("../../../examples/policies/team-rules.yaml"),
    include_str!("../../../examples/policies/vcpu-cap.yaml"),
];
const TESTS: [&str; 3] = [
    include_str!("../../../examples/policies/tests/encrypted-volumes.yaml"),
    include_str!("../../../examples/policies/tests/maximum-image-age.yaml"),
    include_str!("../../../examples/policies/tests/team-rules.yaml"),
];
const EXPRESSIONS: &str = include_str!("../../../tests/e2e/cel/expressions.txt");

fn under(policy: Policy) -> Engine {
    admission::engine().with_policies([Arc::new(policy)].into_iter().collect())
}

/// A stored policy may have faults, and is in force all the same.
pub fn policy(input: &[u8]) -> bool {
    let Some(written) = documents(input).into_iter().next() else { return false };
    let Ok(policy) = Policy::compile(&written) else { return false };
    let (introduced, _) = policy.faults_since(|| Policy::compile(&written).ok());
    assert_eq!(introduced, [], "applying it again is refused");
    let engine = under(policy);
    for spec in Platform::ALL.map(admission::valid_spec) {
        admission::judge_edit(&engine, &spec, &spec);
    }
    true
}

pub fn policies() -> Vec<String> {
    POLICIES.map(str::to_owned).into()
}

/// An expression and its negation never give the same answer.
pub fn expression(input: &[u8]) -> bool {
    let Ok(source) = str::from_utf8(input) else { return false };
    let Some(answer) = evaluate(source) else { return false };
    // The line break ends a comment.
    assert_ne!(evaluate(&format!("!({source}\n)")), Some(answer));
    true
}

/// `None` if the expression is refused, or fails.
fn evaluate(source: &str) -> Option<bool> {
    let validation = json!({"name": "v", "expression": source, "message": "false"});
    let written = json!({"metadata": {"name": "p"}, "spec": {"validations": [validation]}});
    let engine = under(Policy::compile(&written).ok()?);
    let mut set = yaml(SETS[0]);
    set["spec"]["replicas"] = json!(2);
    set["metadata"]["labels"] = json!({"team": "a", "empty": ""});
    set["metadata"]["annotations"] = json!({"note": "é"});
    let verdict =
        admission::judge(&engine, &admission::read(Kind::MachineSet, set), Change::Create);
    match verdict.findings.iter().find(|finding| finding.rule == "p/v") {
        Some(finding) => (finding.message == "false").then_some(false),
        None => Some(true),
    }
}

/// A sample of those that have an answer, and are not about the other test's spec or user.
pub fn expressions() -> Vec<String> {
    let lines = EXPRESSIONS.lines().filter_map(|line| line.split_once(' '));
    let answered = lines.filter(|(answer, _)| ["true", "false"].contains(answer));
    let sources = answered.map(|(_, source)| source.trim().to_owned());
    sources.filter(|it| !it.contains("$spec") && !it.contains("request")).step_by(4).collect()
}

/// A test that is read is refused once any of its cases has a key that means nothing.
pub fn test(input: &[u8]) -> bool {
    let Some(mut written) = documents(input).into_iter().next() else { return false };
    if PolicyTest::read(&written).is_err() {
        return false;
    }
    if let Some(case) = written.pointer_mut("/cases/0").and_then(Value::as_object_mut) {
        case.insert("expected".to_owned(), json!([]));
        assert!(PolicyTest::read(&written).is_err());
    }
    true
}

pub fn tests() -> Vec<String> {
    TESTS.map(str::to_owned).into()
}
