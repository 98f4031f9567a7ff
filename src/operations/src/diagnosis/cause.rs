//! One thing that is wrong with an object, and what it has in common with others. Pure.

use std::fmt;

use machineguard_model::text::{one_line, shortened};
use machineguard_model::{Finding, Object, Platform, SecretRef, Source};
use machineguard_rules::{concerns_capacity, shell_word};
use serde::Serialize;

use super::provider_error;
use crate::credentials::{REMEDY, Refusal};
use crate::instances::{Instance, State};
use crate::replace::Kubectl;

pub(super) const CLOUD_ERROR: &str = "cloud-error";
pub(super) const GONE: &str = "instance-gone";
pub(super) const BROKEN: &str = "instance-broken";
const NOT_CHECKED: &str = "not-checked";
const MAX_EVIDENCE_CHARS: usize = 1000;

/// The message holds no age, so it is the same at every pass. The evidence may not be.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Cause {
    pub id: &'static str,
    pub message: String,
    pub evidence: Vec<Evidence>,
    /// A command to paste.
    pub next: Option<String>,
    /// The object and field to edit, if a rule found the fault in another object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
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
        Self { id, message, evidence: Vec::new(), next: None, source: None, root }
    }

    /// `what` is the subject of "could not be", such as "Events".
    pub fn not_checked(what: &str, reason: impl fmt::Display) -> Self {
        let reason = reason.to_string();
        let reason = reason.trim_end_matches('.');
        Self::new(NOT_CHECKED, format!("{what} could not be checked: {reason}."))
    }

    /// `quota` or `spec-fault`, for a Machine or a set. The root does not depend on which.
    pub fn of_finding(object: &Object, finding: &Finding) -> Self {
        if concerns_capacity(&finding.rule) {
            return Self::of_quota(object, &finding.to_string())
                .citing(&finding.rule, &finding.message);
        }
        // The suggestions depend on the rest of the spec.
        let fault = finding.message.split("; did you mean").next().unwrap_or_default();
        Self { source: finding.source.clone(), ..Self::new("spec-fault", finding.to_string()) }
            .shared_as(
                &format!("{} {} {}", finding.rule, place(object), finding.value),
                format!("[{}] {fault}.", finding.rule),
            )
            .citing(&finding.rule, &finding.explanation())
            .then(format!("machineguard explain {}", finding.rule))
    }

    pub(super) fn of_quota(object: &Object, message: &str) -> Self {
        let next = match object.launches.first().map(|launch| &launch.account) {
            Some(account) if account.platform == Platform::Aws => {
                let region = shell_word(&account.scope);
                format!(
                    "aws service-quotas list-service-quotas --service-code ec2 --region {region}"
                )
            }
            _ => "openstack limits show --absolute".to_owned(),
        };
        Self::new("quota", message)
            .shared_as(&place(object), "The cloud's quota has no room for another Machine.")
            .then(next)
    }

    /// In the words of the finding that `check` and the audit give. `None` unless it is down.
    pub(super) fn of_instance(
        machine: &Object,
        instance: &Instance,
        unready_node: Option<&str>,
        kubectl: &Kubectl,
    ) -> Option<Self> {
        let finding = instance.finding(machine)?;
        let (id, summary) = match instance.state {
            State::Starting | State::Running => return None,
            State::Stopped => ("instance-stopped", "Instances are stopped"),
            State::Broken => (BROKEN, "Servers are in an error state"),
            State::Gone => (GONE, "Instances are gone"),
        };
        let gist = provider_error::gist(&instance.status.reason, machine);
        let summary = match gist.trim_end_matches('.') {
            "" => format!("{summary}."),
            gist => format!("{summary}: {gist}."),
        };
        let fault = finding.message.trim_start_matches("instance ").trim_end_matches('.');
        let node =
            unready_node.map(|name| format!(" Node {name} is not Ready.")).unwrap_or_default();
        // A remedy ends with its command.
        let (advice, command) = finding.remedy.split_once(": ").unwrap_or((&finding.remedy, ""));
        let cause = Self::new(id, format!("Instance {fault}.{node} {advice}."))
            .shared_as(&gist, summary)
            .citing(&format!("Machine {}", machine.name()), &finding.message);
        Some(cause.then(kubectl.aimed(command)))
    }

    /// `credentials-refused`, for any object that names the Secret.
    pub fn of_refusal(refusal: &Refusal, kubectl: &Kubectl) -> Self {
        Self::of_credentials(&refusal.secret, &refusal.to_string(), kubectl)
            .citing("The cloud", &refusal.reason.detail)
    }

    pub(super) fn of_credentials(secret: &SecretRef, fault: &str, kubectl: &Kubectl) -> Self {
        let summary = format!("The cloud refuses the credentials in Secret {secret}.");
        Self::new("credentials-refused", format!("{fault} {REMEDY}"))
            .shared_as(&secret.to_string(), summary)
            .then(kubectl.line(&["describe", "secret", &secret.name, "-n", &secret.namespace]))
    }

    /// Another effect of the same root.
    #[must_use]
    pub fn restated(self, id: &'static str, message: impl AsRef<str>) -> Self {
        Self { id, message: one_line(message.as_ref()).into_owned(), ..self }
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

    /// As it is displayed, but without the ids that a provider's error has anew at each attempt.
    pub fn stable_text(&self, machine: &Object) -> String {
        let is_retried = self.id == CLOUD_ERROR && machine.machine_api().status.phase != "Failed";
        let text = self.to_string();
        if is_retried { provider_error::without_ids(&text, machine) } else { text }
    }

    /// Whether it only says that something could not be examined, and so names no fault.
    pub fn is_not_checked(&self) -> bool {
        self.id == NOT_CHECKED
    }
}

/// Where the object launches, and with whose credentials.
fn place(object: &Object) -> String {
    let account = object.launches.first().map(|launch| &launch.account);
    let place = account.map(|it| format!("{} {}", it.secret, it.scope)).unwrap_or_default();
    // Tenants may reach different accounts through one Secret, and have objects of the same names.
    match object.cluster_api() {
        Some(_) => format!("{} {place}", object.metadata.namespace),
        None => place,
    }
}

impl Evidence {
    pub fn new(source: &str, text: &str) -> Self {
        let safe = |text: &str| one_line(&shortened(text.trim(), MAX_EVIDENCE_CHARS)).into_owned();
        Self { source: safe(source), text: safe(text) }
    }

    /// Whether showing it beside the message would only repeat that.
    pub fn is_said_in(&self, message: &str) -> bool {
        message.to_lowercase().contains(&self.text.to_lowercase())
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
