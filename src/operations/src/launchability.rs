//! Whether a Machine could launch from a stored object, and the Event that says why not. Pure.

use machineguard_cluster::events::Content;
use machineguard_engine::{UncheckedField, Verdict};
use machineguard_model::facts::Cause;
use machineguard_model::{Action, Finding, Object};

use crate::audit::{is_about_unchecked, is_among};

#[derive(Debug, PartialEq, Eq)]
pub enum Launchability {
    /// No fault is known, and none that was reported is in doubt.
    Launchable,
    Broken(Content),
    /// Its only faults are those of its set, where they are reported.
    BrokenLikeItsSet,
    /// A fault was reported, and the check that found it could not be made this time.
    StillPresumedBroken(Content),
}

impl Launchability {
    pub fn report(&self) -> Option<&Content> {
        match self {
            Self::Broken(report) | Self::StillPresumedBroken(report) => Some(report),
            Self::Launchable | Self::BrokenLikeItsSet => None,
        }
    }
}

/// `faults` are those of the forecast that are the object's own. `last` is the current report.
pub fn assess(
    object: &Object,
    forecast: &Verdict,
    faults: &[Finding],
    last: Option<Content>,
) -> Launchability {
    let was_reported = |unchecked: &&UncheckedField| match &last {
        // An Event that does not list its rules may have been about any.
        Some(last) if last.rules.is_empty() => is_failure(unchecked, forecast),
        Some(last) => last.rules.contains(&*unchecked.rule),
        None => false,
    };
    let in_doubt: Vec<_> =
        forecast.unchecked.iter().filter(was_reported).map(|unchecked| &unchecked.rule).collect();
    if faults.is_empty() {
        return match last.filter(|_| !in_doubt.is_empty()) {
            Some(last) => Launchability::StillPresumedBroken(last),
            None if forecast.is_denied() => Launchability::BrokenLikeItsSet,
            None => Launchability::Launchable,
        };
    }
    let (reason, opening) = consequence(object);
    let certain = || faults.iter().map(|fault| &fault.rule);
    let doubt = if in_doubt.iter().all(|rule| certain().any(|found| found == *rule)) {
        ""
    } else {
        " Another fault that was reported could not be checked again."
    };
    let mut report =
        Content::warning(reason, &message(&format!("{opening}{doubt}"), faults.iter()));
    report.rules = certain().chain(in_doubt).map(ToString::to_string).collect();
    Launchability::Broken(report)
}

/// The first check that failed for want of an answer that should have come.
pub fn failed_check(verdict: &Verdict) -> Option<&UncheckedField> {
    verdict.unchecked.iter().find(|unchecked| is_failure(unchecked, verdict))
}

fn is_failure(unchecked: &UncheckedField, verdict: &Verdict) -> bool {
    match unchecked.unknown.cause {
        _ if unchecked.unknown.is_optional => false,
        // Nobody can tell, however often we ask.
        Cause::NotCovered | Cause::Inconclusive => false,
        // A missing Secret is itself the fault that was found.
        Cause::NoCredentials => !verdict.is_denied(),
        cause => !cause.is_expected(),
    }
}

/// What an Event says of the findings that fail no launch, if there are any.
///
/// What only a policy denies is among them: controllers are never denied, so it still launches.
pub fn spec_warning(findings: &[Finding], faults: &[Finding]) -> Option<String> {
    let with = |action| {
        findings.iter().filter(move |it| {
            it.action == action && !is_among(it, faults) && !is_about_unchecked(it)
        })
    };
    let denials: Vec<_> = with(Action::Deny).map(Finding::as_would_be_denied).collect();
    let opening = if denials.is_empty() {
        "The spec needs a look."
    } else {
        "As a new object, this would be denied."
    };
    // Denials come first, since the message may be cut short.
    let mut all = denials.iter().chain(with(Action::Warn)).peekable();
    all.peek().is_some().then(|| message(opening, all))
}

/// The reason of an Event about faults, and its first sentence.
fn consequence(object: &Object) -> (&'static str, &'static str) {
    match object.kind {
        kind if kind.is_set() || kind.is_template() => (
            "CannotScale",
            "No new Machine can launch from this template. Running Machines are unaffected, but cannot be rebuilt from it.",
        ),
        _ if object.has_instance() => {
            ("CannotBeRebuilt", "The Machine cannot be rebuilt as written.")
        }
        _ => ("CannotLaunch", "The Machine cannot launch as written."),
    }
}

fn message<'a>(opening: &str, findings: impl Iterator<Item = &'a Finding>) -> String {
    findings.fold(opening.to_owned(), |message, finding| format!("{message} {finding}"))
}

#[cfg(test)]
mod tests {
    use machineguard_model::ClusterInfo;
    use machineguard_model::facts::Unknown;
    use serde_json::json;

    use machineguard_model::Kind;

    use super::*;

    fn verdict(faults: &[&'static str], unknown: &[&'static str], cause: Cause) -> Verdict {
        let fault = |rule: &&'static str| Finding {
            rule: (*rule).into(),
            action: Action::Deny,
            field: String::new(),
            value: String::new(),
            message: "long ".repeat(300),
            remedy: "".into(),
            source: None,
        };
        let unchecked = |rule: &&'static str| UncheckedField {
            rule: (*rule).into(),
            field: String::new(),
            unknown: Unknown::new(cause, "no answer"),
        };
        Verdict {
            findings: faults.iter().map(fault).collect(),
            unchecked: unknown.iter().map(unchecked).collect(),
        }
    }

    fn after(
        last: Option<&Content>,
        faults: &[&'static str],
        unknown: &[&'static str],
    ) -> Launchability {
        let set = Object::new(Kind::MachineSet, json!({}), "ns", &ClusterInfo::default());
        let forecast = verdict(faults, unknown, Cause::Timeout);
        assess(&set, &forecast, &forecast.findings, last.cloned())
    }

    #[test]
    fn an_unknown_fact_keeps_only_the_fault_that_it_hides() {
        let reported = after(None, &["group", "key"], &[]);
        let last = reported.report();
        assert_eq!(
            after(last, &[], &["key"]),
            Launchability::StillPresumedBroken(last.unwrap().clone())
        );
        assert_eq!(after(last, &[], &["image"]), Launchability::Launchable);
        assert_eq!(after(None, &[], &["key"]), Launchability::Launchable);
    }

    #[test]
    fn a_certain_fault_is_reported_while_another_is_in_doubt() {
        let both = after(after(None, &["image"], &[]).report(), &["flavor"], &["image"]);
        let Launchability::Broken(report) = &both else { panic!("{both:?}") };
        assert_eq!(Vec::from_iter(&report.rules), ["flavor", "image"]);
        assert_eq!(after(Some(report), &["flavor"], &["image"]), both);
        assert!(matches!(
            after(Some(report), &[], &["image"]),
            Launchability::StillPresumedBroken(_)
        ));
    }

    #[test]
    fn a_report_without_rules_is_cleared_only_by_a_whole_check() {
        let last = Content::warning("CannotScale", "");
        assert!(matches!(after(Some(&last), &[], &["any"]), Launchability::StillPresumedBroken(_)));
        assert_eq!(after(Some(&last), &[], &[]), Launchability::Launchable);
    }

    #[test]
    fn only_an_answer_that_should_have_come_is_a_failure() {
        for (faults, cause, fails) in [
            (&[][..], Cause::Unavailable, true),
            (&["other"], Cause::Unauthenticated, true),
            (&[], Cause::NoCredentials, true),
            (&["secret"], Cause::NoCredentials, false),
            (&[], Cause::NotPermitted, false),
            (&[], Cause::NotCovered, false),
        ] {
            assert_eq!(
                failed_check(&verdict(faults, &["image"], cause)).is_some(),
                fails,
                "{cause:?}"
            );
        }
    }
}
