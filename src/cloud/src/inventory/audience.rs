//! Which accounts an entry of an inventory answers for.

use std::fmt;

use machineguard_model::text::quoted;
use machineguard_model::{Access, Account, Identity, Platform, Role, SecretRef};

use super::{Project, Region};

/// The keys that tell one entry from another. An entry that has none answers for any account.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Audience {
    pub platform: Platform,
    /// The AWS region, or the entry in `clouds.yaml`.
    pub scope: Option<String>,
    pub secret: Option<SecretRef>,
    /// The last role of a chain.
    pub role: Option<String>,
    /// The AWS account that a HostedCluster says it is in.
    pub account: Option<String>,
    /// The OpenStack region that an identity puts in place of that in `clouds.yaml`.
    pub region: Option<String>,
}

impl Audience {
    /// That account, and no other.
    pub fn of(account: &Account) -> Self {
        let (role, region) = role_and_region(account);
        let id = aws_account(account).filter(|_| role.is_none());
        // A role is in one account, whichever Secret it is reached from.
        let needs_secret = role.is_none() && (id.is_none() || !account.secret.name.is_empty());
        Self {
            account: id.map(str::to_owned),
            platform: account.platform,
            scope: Some(account.scope.clone()),
            secret: needs_secret.then(|| account.secret.clone()),
            role: role.map(str::to_owned),
            region: region.map(str::to_owned),
        }
    }

    pub fn includes(&self, account: &Account) -> bool {
        let (role, region) = role_and_region(account);
        // Another Secret may lead to another account, and so may a role from the same Secret.
        let fits = |own: &Option<String>, asked| {
            own.as_deref() == asked || (own.is_none() && self.secret.is_none())
        };
        let is_its_secret = |it: &SecretRef| it.or_in(&account.secret.namespace) == account.secret;
        self.platform == account.platform
            && self.scope.as_ref().is_none_or(|scope| *scope == account.scope)
            && self.secret.as_ref().is_none_or(is_its_secret)
            && self.account.as_deref().is_none_or(|id| Some(id) == aws_account(account))
            && fits(&self.role, role)
            && fits(&self.region, region)
    }

    /// Of several entries that include `account`, the one that says most about it answers.
    pub(super) fn closeness(&self, account: &Account) -> [bool; 5] {
        // Tenants give their Secrets the same names.
        let has_namespace = account.access != Access::Direct
            && self.secret.as_ref().is_some_and(|secret| !secret.namespace.is_empty());
        let has_detour = self.role.is_some() || self.region.is_some();
        [
            self.scope.is_some(),
            has_detour,
            self.account.is_some(),
            self.secret.is_some(),
            has_namespace,
        ]
    }

    /// One that it includes. `namespace` and `scope` are for where it names none.
    pub(super) fn account(self, namespace: &str, scope: &str) -> Account {
        let secret = self.secret.unwrap_or_default().or_in(namespace);
        let direct = Account::new(self.platform, secret, self.scope.as_deref().unwrap_or(scope));
        if self.role.is_none() && self.region.is_none() && self.account.is_none() {
            return direct;
        }
        let roles = Vec::from_iter(self.role.map(|arn| Role { arn, ..Role::default() }));
        let region = self.region.unwrap_or_default();
        let identity = Identity { roles, region, aws_account: self.account, ..Identity::default() };
        Account { access: Access::Identity(identity.into()), ..direct }
    }

    /// Such as `Secret ns/name`. Empty if it names no credentials.
    pub fn credentials(&self) -> String {
        let named = match (&self.role, &self.secret) {
            (Some(role), _) => format!("role {}", quoted(role)),
            (None, Some(secret)) => format!("Secret {secret}"),
            (None, None) => {
                let of = |id| format!("the credentials of account {}", quoted(id));
                return self.account.as_deref().map(of).unwrap_or_default();
            }
        };
        match &self.region {
            Some(region) => format!("{named} in region {}", quoted(region)),
            None => named,
        }
    }
}

/// `AWS "us-east-1" with Secret ns/name`.
impl fmt::Display for Audience {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (platform, scope) = (self.platform, self.scope.as_deref().unwrap_or_default());
        match self.credentials().as_str() {
            "" => write!(f, "{platform}"),
            credentials => write!(f, "{platform} {} with {credentials}", quoted(scope)),
        }
    }
}

fn role_and_region(account: &Account) -> (Option<&str>, Option<&str>) {
    let Some(identity) = account.identity() else { return (None, None) };
    let region = Some(identity.region.as_str()).filter(|region| !region.is_empty());
    (identity.roles.last().map(|role| role.arn.as_str()), region)
}

pub(super) fn aws_account(account: &Account) -> Option<&str> {
    account.identity()?.aws_account.as_deref()
}

impl Region {
    pub fn audience(&self) -> Audience {
        let (scope, secret) = (Some(self.region.clone()), self.secret.clone());
        let (role, account) = (self.role.clone(), self.account.clone());
        Audience { platform: Platform::Aws, scope, secret, role, account, region: None }
    }
}

impl Project {
    pub fn audience(&self) -> Audience {
        Audience {
            platform: Platform::OpenStack,
            scope: self.cloud_name.clone(),
            secret: self.secret.clone(),
            role: None,
            account: None,
            region: self.region.clone(),
        }
    }
}
