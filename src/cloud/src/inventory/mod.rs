//! A cloud recorded in a file. What the file does not cover is unknown, never absent.

mod aws;
mod ec2_filter;
mod openstack;
mod parse;
mod provider;
mod section;
mod write;

use jiff::Timestamp;
use machineguard_model::facts::{Answer, Cause, Query, Unknown};
use machineguard_model::machine_api::openstack::DEFAULT_CLOUD_NAME;
use machineguard_model::text::quoted;
use machineguard_model::{Account, Platform, SecretRef};
use serde::{Deserialize, Serialize};

pub use aws::{AwsSection, OptionalSection, Region};
pub use openstack::{OpenStackSection, Project};
pub use parse::{Error, MAX_BYTES};
use section::not_covered;

/// The version of the format that this build reads and writes.
pub const VERSION: u32 = 1;

/// The cloud of the demo, and of every rule's example.
pub const DEMO: &str = include_str!("../../../../examples/inventory.yaml");

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Inventory {
    pub version: u32,
    /// The infrastructure name of the cluster whose cloud this is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub infra_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub taken_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub openstack: Vec<Project>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aws: Vec<Region>,
}

impl Inventory {
    /// What the cloud would have answered to `account`.
    pub fn answer(&self, account: &Account, query: &Query) -> Result<Answer, Unknown> {
        let missing = |what| self.missing(what, account);
        match query {
            Query::Aws(query) => {
                self.region(account).ok_or_else(|| missing("AWS region"))?.answer(query)
            }
            Query::OpenStack(query) => {
                self.project(account).ok_or_else(|| missing("OpenStack cloud"))?.answer(query)
            }
        }
    }

    /// One that each entry answers for. `namespace` is for a Secret that names none.
    pub fn accounts(&self, namespace: &str) -> Vec<Account> {
        let account = |platform, secret: &Option<SecretRef>, scope: &str| {
            let secret = secret.clone().unwrap_or_default().or_in(namespace);
            Account::new(platform, secret, scope)
        };
        let regions = self.aws.iter().map(|it| account(Platform::Aws, &it.secret, &it.region));
        let projects = self.openstack.iter().map(|it| {
            let cloud = it.cloud_name.as_deref().unwrap_or(DEFAULT_CLOUD_NAME);
            account(Platform::OpenStack, &it.secret, cloud)
        });
        projects.chain(regions).collect()
    }

    /// Where `account` looks, for messages.
    pub fn place(&self, account: &Account) -> String {
        match (account.platform, self.project(account)) {
            (Platform::Aws, _) => format!("region {}", account.scope),
            (Platform::OpenStack, Some(project)) => format!("project {}", project.project),
            (Platform::OpenStack, None) => format!("cloud {}", account.scope),
        }
    }

    fn region(&self, account: &Account) -> Option<&Region> {
        let entries = self.aws.iter().filter(|entry| entry.region == account.scope);
        entries
            .filter(|entry| is_for(&entry.secret, account))
            .max_by_key(|entry| entry.secret.is_some())
    }

    /// The entry that says most about whom it is for.
    fn project(&self, account: &Account) -> Option<&Project> {
        let entries = self.openstack.iter().filter(|entry| {
            entry.cloud_name.as_ref().is_none_or(|name| *name == account.scope)
                && is_for(&entry.secret, account)
        });
        entries.max_by_key(|entry| (entry.cloud_name.is_some(), entry.secret.is_some()))
    }

    fn missing(&self, what: &str, account: &Account) -> Unknown {
        let entry = format!("has no {what} {}", quoted(&account.scope));
        let mut secrets = (self.aws.iter().map(|entry| &entry.secret))
            .chain(self.openstack.iter().map(|entry| &entry.secret));
        if !secrets.any(Option::is_some) {
            not_covered(entry)
        } else if account.secret.name.is_empty() || account.scope.is_empty() {
            // As against the real cloud, where a rule of its own reports this.
            Unknown::new(
                Cause::NoCredentials,
                "the spec does not say which credentials or region to use",
            )
        } else {
            not_covered(format!("{entry} for Secret {}", account.secret))
        }
    }
}

/// Another Secret may lead to another account, where other things exist.
fn is_for(secret: &Option<SecretRef>, account: &Account) -> bool {
    secret.as_ref().is_none_or(|secret| secret.or_in(&account.secret.namespace) == account.secret)
}
