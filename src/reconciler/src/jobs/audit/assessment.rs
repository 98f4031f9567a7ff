//! What a verdict means for a stored object. Pure.

use machineguard_engine::Verdict;
use machineguard_model::{Action, Finding, Kind, Object};
pub use machineguard_operations::audit::{is_among, is_complete, is_gap};

/// Whether a Machine could be launched from the spec.
#[derive(Debug, PartialEq, Eq)]
pub enum Standing {
    Sound,
    Broken,
    /// A fault was reported, and the check that found it could not be made this time.
    StillPresumedBroken,
}

/// Of a forecast. `last_report` is the message that reported the object's faults, if one stands.
pub fn standing(verdict: &Verdict, last_report: Option<&str>) -> Standing {
    let reported = |rule| last_report.is_some_and(|report| report.contains(&format!("[{rule}]")));
    if verdict.gaps.iter().any(|gap| reported(&gap.rule)) {
        Standing::StillPresumedBroken
    } else if verdict.is_denied() {
        Standing::Broken
    } else {
        Standing::Sound
    }
}

/// What only a policy denies is a warning too: controllers are never denied, so it still launches.
pub fn is_warning(finding: &Finding, faults: &[Finding]) -> bool {
    finding.action >= Action::Warn && !is_among(finding, faults) && !is_gap(finding)
}

/// The reason of an Event about faults, and its first sentence.
pub fn consequence(object: &Object) -> (&'static str, &'static str) {
    match object.kind {
        Kind::MachineSet | Kind::ControlPlaneMachineSet => (
            "CannotScale",
            "No new Machine can launch from this template. Running Machines are unaffected, but cannot be rebuilt from it.",
        ),
        Kind::Machine if object.status.phase == "Running" => {
            ("CannotBeRebuilt", "The Machine is healthy, but cannot be rebuilt as written.")
        }
        Kind::Machine if object.has_instance() => {
            ("CannotBeRebuilt", "The Machine cannot be rebuilt as written.")
        }
        Kind::Machine => ("CannotLaunch", "The Machine cannot launch as written."),
    }
}

pub fn message<'a>(opening: &str, findings: impl Iterator<Item = &'a Finding>) -> String {
    findings.fold(opening.to_owned(), |message, finding| format!("{message} {finding}"))
}

#[cfg(test)]
mod tests {
    use machineguard_engine::Gap;
    use machineguard_model::facts::{Cause, Unknown};

    use super::*;

    #[test]
    fn an_unknown_fact_keeps_only_the_fault_that_it_hides() {
        let unknown = Unknown::new(Cause::Timeout, "no answer");
        let gap = Gap { rule: "aws-ami-not-found".into(), field: String::new(), unknown };
        let verdict = Verdict { gaps: vec![gap], ..Verdict::default() };
        assert_eq!(standing(&verdict, None), Standing::Sound);
        assert_eq!(standing(&verdict, Some("[aws-subnet-not-found] subnet")), Standing::Sound);
        assert_eq!(
            standing(&verdict, Some("[aws-ami-not-found] ami")),
            Standing::StillPresumedBroken
        );
    }
}
