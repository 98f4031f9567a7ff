//! One thing that is wrong with an object, and what it has in common with others. Pure.

use std::fmt;

use machineguard_model::text::{one_line, shortened};
use machineguard_model::{Finding, Object};
use machineguard_rules::QUOTA_EXCEEDED;
use serde::Serialize;

const NOT_CHECKED: &str = "not-checked";
const MAX_EVIDENCE_CHARS: usize = 1000;

/// The message has no clock time, so it is the same at every pass. The evidence may not be.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Cause {
    pub id: &'static str,
    pub message: String,
    pub evidence: Vec<Evidence>,
    /// A command to paste.
    pub next: Option<String>,
    #[serde(skip)]
    pub root: Root,
}

/// What all the Machines and sets that suffer from one fault have in common.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Root {
    /// Group by this alone. It is not for display.
    pub key: String,
    /// A sentence that is true of every object with this key.
    pub summary: String,
}

/// Another's words.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Evidence {
    /// Whose, such as `Event FailedCreate`.
    pub source: String,
    pub text: String,
}

impl Cause {
    /// It shares its root with the causes that have the same id and message.
    pub fn new(id: &'static str, message: impl AsRef<str>) -> Self {
        let message = one_line(message.as_ref()).into_owned();
        let root = Root { key: format!("{id} {message}"), summary: message.clone() };
        Self { id, message, evidence: Vec::new(), next: None, root }
    }

    /// `what` is the subject of "could not be", such as "Events".
    pub fn not_checked(what: &str, reason: impl fmt::Display) -> Self {
        let reason = reason.to_string();
        let reason = reason.trim_end_matches('.');
        Self::new(NOT_CHECKED, format!("{what} could not be checked: {reason}."))
    }

    /// `quota` or `spec-fault`, for a Machine or a set. The root does not depend on which.
    pub fn of_finding(object: &Object, finding: &Finding) -> Self {
        let account = object.view.launches.first().map(|launch| &launch.account);
        let place = account.map(|it| format!("{} {}", it.secret, it.scope)).unwrap_or_default();
        if finding.rule == QUOTA_EXCEEDED.id {
            return Self::new("quota", finding.to_string())
                .shared_as(&place, "The cloud's quota has no room for another Machine.")
                .citing(&finding.rule, &finding.message)
                .then("openstack limits show --absolute");
        }
        // The suggestions depend on the rest of the spec.
        let fault = finding.message.split("; did you mean").next().unwrap_or_default();
        Self::new("spec-fault", finding.to_string())
            .shared_as(
                &format!("{} {place} {}", finding.rule, finding.value),
                format!("[{}] {fault}.", finding.rule),
            )
            .citing(&finding.rule, &finding.explanation())
            .then(format!("machineguard explain {}", finding.rule))
    }

    /// It shares its root with the causes that have the same id and `key`.
    #[must_use]
    pub fn shared_as(self, key: &str, summary: impl AsRef<str>) -> Self {
        let summary = one_line(summary.as_ref()).into_owned();
        Self { root: Root { key: format!("{} {key}", self.id), summary }, ..self }
    }

    #[must_use]
    pub fn citing(mut self, source: &str, text: &str) -> Self {
        self.cite(Evidence::new(source, text));
        self
    }

    pub fn cite(&mut self, evidence: Evidence) {
        if !evidence.text.is_empty() && !self.evidence.contains(&evidence) {
            self.evidence.push(evidence);
        }
    }

    #[must_use]
    pub fn then(self, command: impl AsRef<str>) -> Self {
        Self { next: Some(one_line(command.as_ref()).into_owned()), ..self }
    }

    /// Whether it only says that something could not be examined, and so names no fault.
    pub fn is_not_checked(&self) -> bool {
        self.id == NOT_CHECKED
    }
}

impl Evidence {
    pub fn new(source: &str, text: &str) -> Self {
        let safe = |text: &str| one_line(&shortened(text.trim(), MAX_EVIDENCE_CHARS)).into_owned();
        Self { source: safe(source), text: safe(text) }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}] {}", self.id, self.message)
    }
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.source, self.text)
    }
}
