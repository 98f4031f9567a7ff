//! A cloud recorded in a file. What the file does not cover is unknown, never absent.

mod audience;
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
use machineguard_model::{Account, Platform};
use serde::{Deserialize, Serialize};

pub use audience::Audience;
use audience::aws_account;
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
    /// The infra ID of the cluster whose cloud this is.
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
        self.audiences().map(|audience| audience.account(namespace, DEFAULT_CLOUD_NAME)).collect()
    }

    /// Where `account` looks, for messages.
    pub fn place(&self, account: &Account) -> String {
        match (account.platform, self.project(account)) {
            (Platform::Aws, _) => format!("region {}", account.scope),
            (Platform::OpenStack, Some(project)) => format!("project {}", project.project),
            (Platform::OpenStack, None) => format!("cloud {}", account.scope),
        }
    }

    /// What tells the account from others. Those that one entry answers for are one.
    fn location(&self, account: &Account) -> Option<String> {
        let (recorded, audience) = match account.platform {
            Platform::Aws => self.region(account).map(|it| (&it.location, it.audience())),
            Platform::OpenStack => self.project(account).map(|it| (&it.location, it.audience())),
        }?;
        let of_entry = || format!("{} of the inventory ({audience})", self.place(account));
        Some(recorded.clone().unwrap_or_else(of_entry))
    }

    fn audiences(&self) -> impl Iterator<Item = Audience> {
        self.openstack.iter().map(Project::audience).chain(self.aws.iter().map(Region::audience))
    }

    fn region(&self, account: &Account) -> Option<&Region> {
        // An entry that is for any Secret is still of one account.
        let wanted = aws_account(account).map(|id| format!("account {id},"));
        let may_be_it = |entry: &&Region| match (&entry.location, &wanted) {
            (Some(own), Some(wanted)) if own.starts_with("account ") => own.starts_with(wanted),
            _ => true,
        };
        closest(self.aws.iter().filter(may_be_it), Region::audience, account)
    }

    fn project(&self, account: &Account) -> Option<&Project> {
        closest(self.openstack.iter(), Project::audience, account)
    }

    fn missing(&self, what: &str, account: &Account) -> Unknown {
        let of = aws_account(account).map(|id| format!(" of account {id}")).unwrap_or_default();
        let entry = format!("has no {what} {}{of}", quoted(&account.scope));
        let asked = Audience::of(account);
        if self.audiences().all(|audience| audience.credentials().is_empty()) {
            not_covered(entry)
        } else if asked.secret.as_ref().is_some_and(|it| it.name.is_empty())
            || account.scope.is_empty()
        {
            // As against the real cloud, where a rule of its own reports this.
            Unknown::new(
                Cause::NoCredentials,
                "the spec does not say which credentials or region to use",
            )
        } else {
            not_covered(format!("{entry} for {}", asked.credentials()))
        }
    }
}

fn closest<'a, T>(
    entries: impl Iterator<Item = &'a T>,
    audience: fn(&T) -> Audience,
    account: &Account,
) -> Option<&'a T> {
    let all = entries.map(|entry| (audience(entry), entry));
    let fitting = all.filter(|(audience, _)| audience.includes(account));
    fitting.max_by_key(|(audience, _)| audience.closeness(account)).map(|(_, entry)| entry)
}
