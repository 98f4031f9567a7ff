//! Whether the API server really calls our webhooks.
//!
//! With `failurePolicy: Ignore`, a webhook that cannot be reached looks like one that admits.

use kube::api::ApiResource;
use kube::{Api, Client};
use machineguard_cluster::{DryRun, Error, dry_run_create, resources};
use machineguard_engine::policy::POLICY_INVALID;
use machineguard_model::{Family, Kind, names};
use machineguard_rules::{self as rules, Rule};
use serde_json::{Value, json};

const NAME_PREFIX: &str = "machineguard-probe-";
/// For a link that must lead nowhere.
const MISSING: &str = "machineguard-probe-missing";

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

impl Outcome {
    /// The reply is ours if it names one of `rules`.
    fn of(reply: DryRun, mut rules: impl Iterator<Item = &'static str>) -> Self {
        let texts = || reply.warnings.iter().chain([&reply.message]);
        if rules.any(|rule| texts().any(|text| text.contains(&format!("[{rule}] ")))) {
            Self::Answered
        } else if matches!(reply.code, 403 | 404) && !reply.message.contains("admission webhook") {
            Self::Refused(reply)
        } else {
            Self::Silent(reply)
        }
    }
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
        let api = resources::machine_api(client, Kind::Machine, namespace);
        let reply = dry_run_create(api, &machine).await?;
        let is_own =
            |rule: &&Rule| rules::about_spelling().any(|it| it.id == rule.id) == is_mutating;
        Ok(Outcome::of(reply, rules::all().filter(is_own).map(|rule| rule.id)))
    }
}

/// Whether Cluster API's or HyperShift's objects are reviewed. `None` if the cluster lacks the kinds.
pub async fn probe_tenant(
    client: &Client,
    family: Family,
    namespace: &str,
) -> Result<Option<Outcome>, Error> {
    let kind = if family == Family::HyperShift { Kind::NodePool } else { Kind::CapiMachine };
    for version in kind.versions() {
        let resource = ApiResource {
            version: (*version).to_owned(),
            api_version: format!("{}/{version}", kind.group()),
            ..resources::machine_resource(kind)
        };
        let api = Api::namespaced_with(client.clone(), namespace, &resource);
        let reply = dry_run_create(api, &unlinked(kind, &resource)).await?;
        if !reply.is_of_unknown_kind() {
            return Ok(Some(Outcome::of(reply, rules::all().map(|rule| rule.id))));
        }
    }
    Ok(None)
}

/// Whether MachinePolicies are reviewed, which needs no family's kinds.
pub async fn probe_policies(client: &Client) -> Result<Outcome, Error> {
    let policy = json!({
        "apiVersion": "machineguard.io/v1alpha1",
        "kind": "MachinePolicy",
        "metadata": {"generateName": NAME_PREFIX},
        "spec": {"validations": [{"name": "probe", "expression": "("}]},
    });
    let reply = dry_run_create(resources::policy_api(client), &policy).await?;
    Ok(Outcome::of(reply, [POLICY_INVALID].into_iter()))
}

/// Valid, but of a cluster that does not exist. That earns a warning without a call to any cloud.
fn unlinked(kind: Kind, resource: &ApiResource) -> Value {
    let spec = if kind == Kind::NodePool {
        let aws = json!({"instanceType": "m5.large", "subnet": {"id": "subnet-00000000"}});
        json!({
            "clusterName": MISSING,
            "replicas": 1,
            "release": {"image": "machineguard.invalid/probe"},
            "management": {"upgradeType": "Replace"},
            "platform": {"type": "AWS", "aws": aws},
        })
    } else {
        let target = Kind::AwsMachine;
        let (key, api) = match resource.version.as_str() {
            "v1beta1" => ("apiVersion", target.api_version()),
            _ => ("apiGroup", target.group().to_owned()),
        };
        json!({
            "clusterName": MISSING,
            "bootstrap": {"dataSecretName": MISSING},
            "infrastructureRef": {key: api, "kind": target.as_str(), "name": MISSING},
        })
    };
    json!({
        "apiVersion": resource.api_version,
        "kind": resource.kind,
        "metadata": {"generateName": NAME_PREFIX},
        "spec": spec,
    })
}

/// Earns both a denial and a warning, since another webhook's denial may hide ours.
fn machine(field: Option<(&str, Value)>) -> Value {
    let provider_spec = ("providerSpec", json!({"value": {"kind": "MachineguardProbe"}}));
    let spec: Value = field.into_iter().chain([provider_spec]).collect();
    json!({
        "apiVersion": Kind::Machine.api_version(),
        "kind": Kind::Machine.as_str(),
        "metadata": {"generateName": NAME_PREFIX, "labels": {names::CLUSTER_LABEL: ""}},
        "spec": spec,
    })
}
