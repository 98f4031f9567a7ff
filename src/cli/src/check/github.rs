//! The report as GitHub Actions workflow commands, which annotate a pull request. Pure.

use std::collections::HashSet;

use machineguard_model::Action;
use machineguard_model::text::one_line;

use super::finding::ObjectField;
use super::report::{Report, Unchecked};
use super::text::conclusion;
use crate::manifests::input::{CLOUD_NAME, is_on_disk};

pub fn render(report: &Report) -> String {
    format!("{}{}{}\n", annotations(report, ""), report.cluster.line(), conclusion(report))
}

/// `label` goes before each message.
pub fn annotations(report: &Report, label: &str) -> String {
    let command = |level: &str, position: &str, title: &str, message: &str| {
        command(level, position, title, &format!("{label}{message}"))
    };
    let errors = report.errors.iter().map(|error| {
        let at = position(&error.file, error.line, error.column);
        let title = if error.file == CLOUD_NAME { "Not checked" } else { "Not readable" };
        command("error", &at, title, &error.message)
    });
    let findings = report.findings.iter().map(|finding| {
        let level = if finding.action == Action::Deny { "error" } else { "warning" };
        command(level, &position_of(&finding.place), &finding.rule, &finding.in_full())
    });
    // A pull request shows the annotations of the files that it changes.
    let mut marked =
        HashSet::<String>::from_iter(report.findings.iter().map(|it| position_of(&it.place)));
    let sources = report.findings.iter().filter_map(|finding| {
        let at = position_of(finding.source.as_ref()?);
        let is_new = !at.is_empty() && marked.insert(at.clone());
        is_new.then(|| command("notice", &at, &finding.rule, &finding.in_full()))
    });
    // GitHub shows only ten annotations of a level, so there is one for each reason.
    let unchecked = report.unchecked_by_reason().into_iter().map(|group| {
        let message =
            format!("{}\nfields: {}\nobjects: {}", group.reason, group.fields, group.objects);
        command("notice", "", "Not checked", &message)
    });
    let unjudged = report.unjudged().map(|Unchecked { place, reason, .. }| {
        let message = format!("{} {}: {reason}", place.object.shown_kind(), place.object.shown());
        command("notice", &position_of(place), "Not checked", &message)
    });
    let changes = report.changes.iter().map(|change| {
        let at = position(&change.position.file, Some(change.position.line), None);
        command("notice", &at, "Change", &change.lines().join("\n"))
    });
    let unexamined = report.not_examined.iter().map(|it| command("notice", "", "Not examined", it));
    let unjudged = unjudged.chain(unexamined);
    let stale =
        report.stale_inventories.iter().map(|it| command("warning", "", "Old inventory", it));
    errors
        .chain(stale)
        .chain(findings)
        .chain(sources)
        .chain(changes)
        .chain(unchecked)
        .chain(unjudged)
        .collect()
}

fn command(level: &str, position: &str, title: &str, message: &str) -> String {
    let command = format!("::{level} {position}title={}::{}", property(title), data(message));
    format!("{}\n", one_line(&command))
}

fn position_of(place: &ObjectField) -> String {
    let at = place.position.as_ref();
    at.map(|at| position(&at.file, Some(at.line), Some(at.column))).unwrap_or_default()
}

/// Properties, each with a comma after it.
fn position(file: &str, line: Option<usize>, column: Option<usize>) -> String {
    if !is_on_disk(file) {
        return String::new();
    }
    let numbers = [("line", line), ("col", column)]
        .into_iter()
        .filter_map(|(key, number)| Some(format!("{key}={},", number?)));
    format!("file={},{}", property(file.trim_start_matches("./")), String::from_iter(numbers))
}

fn data(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_can_end_a_property_or_the_command() {
        let at = position("./a,b:100%\r\n.yaml", Some(3), None);
        assert_eq!(
            command("error", &at, "x::y", "50%, a: b\r\n::warning::c"),
            "::error file=a%2Cb%3A100%25%0D%0A.yaml,line=3,title=x%3A%3Ay::50%25, a: b%0D%0A::warning::c\n"
        );
    }
}
