//! A faulty policy is refused, with the field and the cause.

use machineguard_engine::policy::Policy;
use serde_json::{Value, json};

use crate::manifest::yaml;

#[track_caller]
fn assert_refused(document: &Value, field: &str, cause: &str) {
    let problems = Policy::compile(document).err().unwrap_or_default();
    assert!(
        matches!(&problems[..], [only] if only.field == field && only.message.contains(cause)),
        "expected {field}: {cause}, not {problems:?}"
    );
}

fn policy(spec: Value) -> Value {
    json!({"metadata": {"name": "a"}, "spec": spec})
}

#[test]
fn a_faulty_document_is_refused() {
    assert_refused(&json!({"spec": {}}), "metadata.name", "required");
    assert_refused(&yaml("{metadata: {name: a}, spce: {}}"), "spce", "not a known key");
    for (spec, field, cause) in [
        ("mtach: {}", "mtach", "unknown field"),
        ("match: {kind: [Machine]}", "match.kind", "unknown field"),
        ("match: {roles: [master]}", "match.roles[0]", "ControlPlane"),
        ("match: {selector: {matchExpressions: [{key: a, operator: In}]}}", "match.selector", ""),
        ("onUnknown: Block", "onUnknown", "Deny"),
        ("rules: [{id: aws-ami-notfound, action: Warn}]", "rules[0].id", "aws-ami-not-found"),
        ("rules: [{id: aws-ami-not-found}]", "rules[0]", "action"),
        ("defaults: {aws: {instanceTyp: a}}", "defaults.aws.instanceTyp", "instanceType"),
        ("defaults: {aws: {InstanceType: a}}", "defaults.aws.InstanceType", "must be spelt"),
        ("defaults: {aws: {publicIp: [a]}}", "defaults.aws.publicIp", "must be"),
        ("defaults: {openstack: {flavor: 4}}", "defaults.openstack.flavor", "quotes"),
        (
            "validations: [{name: v, expression: 'true'}, {name: v, expression: 'true'}]",
            "validations[1].name",
            "twice",
        ),
    ] {
        assert_refused(&policy(yaml(spec)), &format!("spec.{field}"), cause);
    }
}

#[test]
fn a_faulty_validation_is_refused() {
    for (key, value, cause) in [
        ("name", "a/b", "letters, digits"),
        ("field", "two words", "field path"),
        ("expresion", "true", "unknown field"),
        ("expression", "replicas >", r#"validation "v": line 1, column 11"#),
        ("expression", "replicas > 0 && replica > 0", "column 17: there is no variable"),
        ("expression", "1 < flavor.vcpu", r#"column 5: flavor has no field "vcpu""#),
        ("expression", "image.name.beginsWith('a')", "column 12: there is no function"),
        ("expression", &" ".repeat(5000), "longer than"),
        ("expression", &"(".repeat(17), "nested too deeply"),
        ("messageExpression", "'a' +", r#"validation "v": line 1"#),
    ] {
        let mut validation = json!({"name": "v", "expression": "true"});
        validation[key] = value.into();
        let document = policy(json!({"validations": [validation]}));
        assert_refused(&document, &format!("spec.validations[0].{key}"), cause);
    }
}

#[test]
fn a_faulty_exception_is_refused() {
    for (key, value, cause) in [
        ("rule", "no-such-rule", "there is no rule"),
        ("rule", "a/no-such-validation", "there is no rule"),
        ("reason", " ", "empty"),
        ("expires", "soon", "is not like"),
        ("expires", "2030-01-01T12:00:00", "is not like"),
    ] {
        let mut exception = json!({"rule": "b/v", "reason": "r", "expires": "2030-01-01"});
        exception[key] = value.into();
        let document = policy(json!({"exceptions": [exception]}));
        assert_refused(&document, &format!("spec.exceptions[0].{key}"), cause);
    }
}

#[test]
fn lists_are_limited() {
    for (list, entry, count) in [
        ("validations", "{name: v, expression: 'true'}", 65),
        ("rules", "{id: fact-unknown, action: Warn}", 1001),
        ("exceptions", "{rule: b/v, reason: r, expires: '2030-01-01'}", 1001),
    ] {
        let document = policy(json!({list: vec![yaml(entry); count]}));
        assert_refused(&document, &format!("spec.{list}"), "more than");
    }
}

#[test]
fn an_unquoted_off_is_an_action() {
    let spec = yaml("{onUnknown: Off, rules: [{id: aws-ami-deprecated, action: Off}]}");
    assert_eq!(spec["onUnknown"], false);
    assert_eq!(Policy::compile(&policy(spec)).err(), None);
}
