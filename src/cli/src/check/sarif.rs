//! The report as SARIF 2.1.0, for code scanning. Pure.

use std::collections::BTreeSet;

use machineguard_model::Action;
use machineguard_rules as rules;
use serde_json::{Value, json};
use url::form_urlencoded::byte_serialize;

use super::finding::{ObjectField, ReportedFinding};
use super::report::Report;
use crate::manifests::input::{STDIN_NAME, is_on_disk};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

pub fn render(report: &Report) -> Value {
    let properties = (!report.cluster.is_unknown()).then(|| json!({"cluster": report.cluster}));
    log(&[(report, String::new())], properties)
}

/// One run, since code scanning takes only a few. Each report has a label for its messages.
pub fn log(reports: &[(&Report, String)], properties: Option<Value>) -> Value {
    let findings = reports
        .iter()
        .flat_map(|(report, label)| report.findings.iter().map(move |it| (it, label)));
    let rules: BTreeSet<_> = findings.clone().map(|(finding, _)| finding.rule.as_str()).collect();
    let notifications = reports.iter().flat_map(|(report, label)| notifications(report, label));
    let mut run = json!({
        "tool": {"driver": {
            "name": "machineguard",
            "version": env!("CARGO_PKG_VERSION"),
            "rules": Vec::from_iter(rules.into_iter().map(descriptor)),
        }},
        "columnKind": "unicodeCodePoints",
        "invocations": [{
            "executionSuccessful": reports.iter().all(|(report, _)| report.errors.is_empty()),
            "toolExecutionNotifications": Vec::from_iter(notifications),
        }],
        "results": Vec::from_iter(findings.map(|(finding, label)| result(finding, label))),
    });
    if let Some((run, properties)) = run.as_object_mut().zip(properties) {
        run.insert("properties".to_owned(), properties);
    }
    json!({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]})
}

fn notifications(report: &Report, label: &str) -> Vec<Value> {
    let message = |text: &str| message(&format!("{label}{text}"));
    let errors = report.errors.iter().map(|error| {
        let at =
            is_on_disk(&error.file).then(|| physical(&error.file, error.line.zip(error.column)));
        let locations = Vec::from_iter(at.map(|at| json!({"physicalLocation": at})));
        json!({"level": "error", "message": message(&error.message), "locations": locations})
    });
    let unchecked = report.unchecked.iter().map(|field| {
        let text = format!("Not checked: {}", field.reason);
        json!({"level": "warning", "message": message(&text), "locations": [location(&field.place)]})
    });
    let changes = report.changes.iter().map(|change| {
        let at =
            physical(&change.position.file, Some((change.position.line, change.position.column)));
        let text = change.lines().join("\n");
        json!({"level": "note", "message": message(&text), "locations": [{"physicalLocation": at}]})
    });
    let stale = report
        .stale_inventories
        .iter()
        .map(|it| json!({"level": "warning", "message": message(it)}));
    let unexamined = report
        .not_examined
        .iter()
        .map(|what| json!({"level": "note", "message": message(&format!("Not examined: {what}"))}));
    errors.chain(stale).chain(unchecked).chain(unexamined).chain(changes).collect()
}

fn descriptor(id: &str) -> Value {
    // A policy's validation has no description beyond its findings.
    let Some(rule) = rules::find(id) else { return json!({"id": id}) };
    json!({
        "id": id,
        "shortDescription": {"text": rule.what},
        "fullDescription": {"text": rule.why},
        "help": {"text": rule.remedy},
    })
}

fn result(finding: &ReportedFinding, label: &str) -> Value {
    let mut result = json!({
        "ruleId": finding.rule,
        "level": if finding.action == Action::Deny { "error" } else { "warning" },
        "message": message(&format!("{label}{}", finding.in_full())),
        "locations": [location(&finding.place)],
    });
    if let Some(source) = &finding.source {
        let mut related = location(source);
        let words = message(&format!("The source is {}.", source.in_words()));
        json_patch::merge(&mut related, &json!({"id": 1, "message": words}));
        json_patch::merge(&mut result, &json!({"relatedLocations": [related]}));
    }
    result
}

/// A viewer makes a link of `[text](target)`, which a quoted value may hold.
fn message(text: &str) -> Value {
    json!({"text": text.replace("](", "\\](")})
}

/// Code scanning refuses a whole log if one result has no file, so a stored object gets a path.
fn location(ObjectField { object, field, position }: &ObjectField) -> Value {
    let group = object.linked_kind.map(|kind| format!(".{}", kind.group())).unwrap_or_default();
    let name = format!("{}{group}/{}/{}", object.kind, object.namespace, object.name);
    let logical = json!([{"fullyQualifiedName": format!("{name}/{field}"), "kind": "property"}]);
    let physical = match position {
        Some(at) => physical(&at.file, Some((at.line, at.column))),
        None => physical(&format!("cluster/{name}"), Some((1, 1))),
    };
    json!({"physicalLocation": physical, "logicalLocations": logical})
}

fn physical(file: &str, position: Option<(usize, usize)>) -> Value {
    let artifact = json!({"uri": uri(if file == STDIN_NAME { "stdin" } else { file })});
    match position {
        Some((line, column)) => json!({
            "artifactLocation": artifact,
            "region": {"startLine": line, "startColumn": column},
        }),
        None => json!({"artifactLocation": artifact}),
    }
}

/// A relative path stays relative, which is how a viewer finds the file in the repository.
fn uri(path: &str) -> String {
    let encode =
        |part: &str| String::from_iter(byte_serialize(part.as_bytes())).replace('+', "%20");
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    let parts = path.split('/').filter(|part| *part != ".").map(encode);
    format!("{scheme}{}", Vec::from_iter(parts).join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_becomes_a_uri_reference() {
        assert_eq!(uri("./sets/zone a+b#ü:.yaml"), "sets/zone%20a%2Bb%23%C3%BC%3A.yaml");
        assert_eq!(uri("/srv/a.yaml"), "file:///srv/a.yaml");
    }
}
