//! Where a launch takes place, and the Secret that gives access to it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Platform;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct SecretRef {
    pub namespace: String,
    pub name: String,
}

impl SecretRef {
    /// The reference with `namespace` filled in where it names none.
    pub fn or_in(&self, namespace: &str) -> Self {
        let namespace = if self.namespace.is_empty() { namespace } else { &self.namespace };
        Self { namespace: namespace.to_owned(), name: self.name.clone() }
    }

    /// Whether Kubernetes lets a Secret have this name.
    pub fn has_valid_name(&self) -> bool {
        self.name.len() <= 253 && self.name.split('.').all(is_dns_label)
    }

    pub fn has_valid_namespace(&self) -> bool {
        self.namespace.len() <= 63 && is_dns_label(&self.namespace)
    }
}

fn is_dns_label(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    !text.is_empty() && text.trim_matches('-') == text && text.chars().all(is_allowed)
}

impl fmt::Display for SecretRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// Where a spec launches, and with whose credentials.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Account {
    pub platform: Platform,
    pub secret: SecretRef,
    /// The AWS region, or the entry in `clouds.yaml`.
    pub scope: String,
}
