//! The errors that the machine controller reported, in the Machine's status and in Events.
//!
//! An error about a fault that is already a cause becomes evidence of that cause.

use std::collections::HashMap;

use machineguard_model::Platform;
use machineguard_rules::concerns_capacity;

use super::{CANNOT_BE_REBUILT, Diagnosis, condition_messages};
use crate::credentials::Login;
use crate::diagnosis::cause::{BROKEN, CLOUD_ERROR, GONE};
use crate::diagnosis::provider_error::{gist, is_about, is_full_quota, is_refused_login};
use crate::diagnosis::{Cause, Evidence, Stage, redacted};

/// How the controllers say that an instance is gone, in lower case.
const LOSS: [&str; 2] = ["can't find created instance", "is in a terminated state"];
/// The whole message of an old provider's Event. Its words are in the status or the log.
const CODES: [&str; 4] = ["CreateError", "UpdateError", "DeleteError", "InvalidConfiguration"];

impl Diagnosis<'_> {
    /// An error of the status that no cause explains is put at `position`.
    pub(super) fn reported(&mut self, mut position: usize) {
        for (opening, quote) in self.in_status() {
            let cause = self.cloud_error(opening, &quote);
            let Some(root) = self.explaining(&quote.text) else {
                self.causes.insert(position, cause);
                position += 1;
                continue;
            };
            // It stays a cause of the Machine, for scripts that look for its id.
            if let Some(known) = self.cite(&root, quote).filter(|it| it.id != CLOUD_ERROR) {
                self.add(Cause {
                    root: known.root,
                    next: known.next,
                    evidence: Vec::new(),
                    ..cause
                });
            }
        }
        // Of the failures of one operation, only the newest still holds.
        let mut roots = HashMap::new();
        for failure in self.observed.failures.iter().flat_map(|it| &it.found) {
            let is_explained = self.observed.logged.is_some()
                || self.causes.iter().any(|cause| cause.id != CANNOT_BE_REBUILT);
            if is_explained && CODES.contains(&&*failure.quote.text) {
                continue;
            }
            let quote = &failure.quote;
            let root =
                roots.get(&failure.operation).cloned().or_else(|| self.explaining(&quote.text));
            let root = root.unwrap_or_else(|| {
                let cause = self.cloud_error(&format!("{} says", quote.source), quote);
                self.add_root(cause)
            });
            self.cite(&root, quote.clone());
            roots.insert(&failure.operation, root);
        }
        self.logged();
    }

    /// The log has every passing error too, so it is a cause only where nothing else is.
    fn logged(&mut self) {
        let Some(quote) = self.observed.logged.clone() else { return };
        if self.stage.is_none() && !is_refused_login(&quote.text) {
            return;
        }
        let first = || self.causes.first().map(|cause| cause.root.key.clone());
        let fallback = first().filter(|_| self.stage.is_some());
        if let Some(root) = self.explaining(&quote.text).or(fallback) {
            self.cite(&root, quote);
        } else if self.stage.is_some() {
            self.add(self.cloud_error("The controller's log says", &quote));
        }
    }

    /// Each with the opening of its message.
    fn in_status(&self) -> Vec<(&'static str, Evidence)> {
        let status = &self.machine.machine_api().status;
        let mut errors = Vec::new();
        for error in condition_messages(&status.conditions, "InstanceExists", "Unknown") {
            let quote = Evidence::new("Condition InstanceExists", &redacted(error));
            errors.push(("The controller cannot look for the instance", quote));
        }
        if self.stage == Some(Stage::Deleting) {
            return errors;
        }
        if !status.error_message.is_empty() {
            errors.push((
                "The controller gave up",
                Evidence::new("errorMessage", &redacted(&status.error_message)),
            ));
        }
        for error in
            condition_messages(&status.provider_status.conditions, "MachineCreation", "False")
        {
            if !status.error_message.contains(error) {
                errors.push((
                    "The launch failed",
                    Evidence::new("Condition MachineCreation", &redacted(error)),
                ));
            }
        }
        errors
    }

    fn cloud_error(&self, opening: &str, quote: &Evidence) -> Cause {
        let gist = gist(&quote.text, self.machine);
        let cause = Cause::new(CLOUD_ERROR, format!("{opening}: {}", quote.text))
            .shared_as(&gist, format!("The machine controller reports: {gist}"))
            .then(self.log_of("machine-controller"));
        Cause { evidence: vec![quote.clone()], ..cause }
    }

    /// Returns the key of its root.
    fn add_root(&mut self, cause: Cause) -> String {
        let root = cause.root.key.clone();
        self.add(cause);
        root
    }

    /// Adds to the first cause with that root, and returns it.
    fn cite(&mut self, root: &str, quote: Evidence) -> Option<Cause> {
        let cause = self.causes.iter_mut().find(|cause| cause.root.key == root)?;
        cause.cite(quote);
        Some(cause.clone())
    }

    /// The root of the cause that the error is about. Where only the error can tell of the
    /// credentials or the quota, it adds that cause.
    fn explaining(&mut self, error: &str) -> Option<String> {
        let known = self.known_cause(error).map(|cause| cause.root.key.clone());
        known.or_else(|| self.told_by_error_alone(error).map(|cause| self.add_root(cause)))
    }

    fn known_cause(&self, error: &str) -> Option<&Cause> {
        let with_id = |id| self.causes.iter().find(|cause| cause.id == id);
        let lower_case = error.to_lowercase();
        let reason = self.known_instance().map_or("", |instance| &instance.status.reason);
        let by_topic = [
            ("credentials-refused", is_refused_login(error)),
            ("quota", is_full_quota(error)),
            (GONE, LOSS.iter().any(|words| lower_case.contains(words))),
            (
                BROKEN,
                error.contains("error state") || (!reason.is_empty() && error.contains(reason)),
            ),
        ];
        let by_topic = by_topic.into_iter().find_map(|(id, fits)| with_id(id).filter(|_| fits));
        let by_fault = self.faults().filter(|fault| is_about(error, fault)).find_map(|fault| {
            let root = Cause::of_finding(self.machine, fault).root;
            self.causes.iter().find(|cause| cause.root.key == root.key)
        });
        // Each layer of a provider wraps the error of the one below.
        let own = gist(error, self.machine);
        let is_the_same = |quote: &Evidence| {
            let other = gist(&quote.text, self.machine);
            !other.is_empty() && (own.contains(&other) || other.contains(&own))
        };
        let by_words = || self.causes.iter().find(|cause| cause.evidence.iter().any(is_the_same));
        by_topic.or(by_fault).or_else(by_words)
    }

    /// Only where our own look at the cloud cannot contradict the error.
    fn told_by_error_alone(&self, error: &str) -> Option<Cause> {
        let account = &self.machine.launches.first()?.account;
        if is_refused_login(error) && matches!(self.observed.login, Some(Login::Unknown(_))) {
            let secret = &account.secret;
            let fault = format!(
                "The machine controller reports that the cloud refuses the credentials in Secret {secret}."
            );
            return Some(Cause::of_credentials(secret, &fault, self.kubectl));
        }
        let mut unchecked = self.observed.forecast.unchecked.iter();
        // AWS has many more quotas than machineguard reads.
        let is_unchecked =
            account.platform == Platform::Aws || unchecked.any(|it| concerns_capacity(&it.rule));
        let message = "The machine controller reports that the quota has no room for this Machine. Raise the quota, or free some of it.";
        (is_unchecked && is_full_quota(error)).then(|| Cause::of_quota(self.machine, message))
    }
}
