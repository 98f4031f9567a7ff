//! Whether the API server really calls our webhooks.
//!
//! With `failurePolicy: Ignore`, a webhook that cannot be reached looks like one that admits.

use kube::Client;
use machineguard_cluster::{DryRun, Error, dry_run_create};
use machineguard_model::{Kind, names};
use machineguard_rules::{self as rules, Rule};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Webhook {
    Mutating,
    Validating,
}

pub enum Outcome {
    Answered,
    /// With what came instead.
    Silent(DryRun),
    /// The dry run never reached admission.
    Refused(DryRun),
}

impl Webhook {
    pub const BOTH: [Self; 2] = [Self::Mutating, Self::Validating];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Mutating => "mutating",
            Self::Validating => "validating",
        }
    }

    /// In its configuration, and in the API server's errors.
    pub fn name(self) -> &'static str {
        match self {
            Self::Mutating => "mutate.machineguard.io",
            Self::Validating => "validate.machineguard.io",
        }
    }

    /// Makes a dry run, which stores nothing.
    pub async fn probe(self, client: &Client, namespace: &str) -> Result<Outcome, Error> {
        // The schema refuses this before validation, so only the mutating webhook can see it. It has
        // to be a field of every release, since the API server drops those that it does not know.
        let is_mutating = self == Self::Mutating;
        let machine = machine(is_mutating.then(|| ("providerID", json!(1))));
        let reply = dry_run_create(client, Kind::Machine, namespace, &machine).await?;
        let is_own =
            |rule: &&Rule| rules::about_spelling().any(|it| it.id == rule.id) == is_mutating;
        let texts = || reply.warnings.iter().chain([&reply.message]);
        let said = |rule: &Rule| texts().any(|text| text.contains(&format!("[{}] ", rule.id)));
        Ok(if rules::all().filter(is_own).any(said) {
            Outcome::Answered
        } else if matches!(reply.code, 403 | 404) && !reply.message.contains("admission webhook") {
            Outcome::Refused(reply)
        } else {
            Outcome::Silent(reply)
        })
    }
}

/// Earns both a denial and a warning, since another webhook's denial may hide ours.
fn machine(field: Option<(&str, Value)>) -> Value {
    let provider_spec = ("providerSpec", json!({"value": {"kind": "MachineguardProbe"}}));
    let spec: Value = field.into_iter().chain([provider_spec]).collect();
    json!({
        "apiVersion": Kind::Machine.api_version(),
        "kind": Kind::Machine.as_str(),
        "metadata": {"generateName": "machineguard-probe-", "labels": {names::CLUSTER_LABEL: ""}},
        "spec": spec,
    })
}
