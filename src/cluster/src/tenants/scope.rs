//! In which namespaces Cluster API's and HyperShift's objects are read. Pure.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use machineguard_model::Family;
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::syntax::is_dns_label;
use machineguard_model::text::quoted;

const EVERY_NAMESPACE: &str = "*";
const FAMILIES: [(&str, Family); 2] =
    [("cluster-api", Family::ClusterApi), ("hypershift", Family::HyperShift)];

/// One value of `--tenant-namespace`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TenantNamespace {
    /// `None` for both.
    pub family: Option<Family>,
    /// Or `*`.
    pub name: String,
}

#[derive(Debug, thiserror::Error)]
pub enum InvalidTenantNamespace {
    #[error("the family {} is not cluster-api or hypershift", quoted(.0))]
    Family(String),
    #[error("{} is not the name of a namespace, nor *", quoted(.0))]
    Name(String),
}

impl FromStr for TenantNamespace {
    type Err = InvalidTenantNamespace;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (family, name) = match text.split_once('=') {
            None => (None, text),
            Some((word, name)) => match FAMILIES.iter().find(|(known, _)| *known == word) {
                Some((_, family)) => (Some(*family), name),
                None => return Err(InvalidTenantNamespace::Family(word.to_owned())),
            },
        };
        if name != EVERY_NAMESPACE && !is_dns_label(name) {
            return Err(InvalidTenantNamespace::Name(name.to_owned()));
        }
        Ok(Self { family, name: name.to_owned() })
    }
}

#[derive(Clone, Debug, Default)]
pub struct TenantScope {
    namespaces: BTreeMap<Family, BTreeSet<String>>,
}

impl TenantScope {
    pub fn new(given: &[TenantNamespace]) -> Self {
        let mut scope = Self::default();
        given.iter().for_each(|it| scope.add(it.family, &it.name));
        scope
    }

    /// `None` adds it for both families.
    pub(crate) fn add(&mut self, only: Option<Family>, namespace: &str) {
        for (_, family) in FAMILIES.into_iter().filter(|it| only.is_none_or(|only| only == it.1)) {
            self.namespaces.entry(family).or_default().insert(namespace.to_owned());
        }
    }

    /// Those that are turned on.
    pub fn families(&self) -> impl Iterator<Item = Family> {
        self.namespaces.keys().copied()
    }

    /// The empty namespace, of the kinds that have none, is covered if any is.
    pub fn covers(&self, family: Family, namespace: &str) -> bool {
        self.namespaces.get(&family).is_some_and(|names| {
            namespace.is_empty() || names.contains(namespace) || names.contains(EVERY_NAMESPACE)
        })
    }

    pub fn covers_any(&self, namespace: &str) -> bool {
        self.families().any(|family| self.covers(family, namespace))
    }

    /// `None` if the family is read in every namespace.
    pub fn namespaces(&self, family: Family) -> Option<Vec<String>> {
        let names = self.namespaces.get(&family).into_iter().flatten();
        names.map(|name| (name != EVERY_NAMESPACE).then(|| name.clone())).collect()
    }

    /// Fails with words that name the flag.
    pub fn require(&self, family: Family, namespace: &str) -> Result<(), Unknown> {
        if self.covers(family, namespace) {
            return Ok(());
        }
        let word = FAMILIES.iter().find(|it| it.1 == family).map_or("", |it| it.0);
        let detail = match namespace {
            "" => format!("no --tenant-namespace is given for {word}"),
            _ => format!("{} is not a --tenant-namespace for {word}", quoted(namespace)),
        };
        Err(Unknown::new(Cause::NotCovered, detail))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_namespace_is_for_both_families_unless_one_is_named() {
        let given = ["a", "cluster-api=b", "hypershift=*"].map(|it| it.parse().unwrap());
        let scope = TenantScope::new(&given);
        assert_eq!(scope.namespaces(Family::ClusterApi).unwrap(), ["a", "b"]);
        assert_eq!(scope.namespaces(Family::HyperShift), None);
        assert!(scope.covers(Family::HyperShift, "c") && !scope.covers(Family::MachineApi, "a"));
        assert_eq!(
            scope.require(Family::ClusterApi, "c").unwrap_err().to_string(),
            r#""c" is not a --tenant-namespace for cluster-api"#
        );
    }

    #[test]
    fn what_no_namespace_is_called_is_refused() {
        for text in ["", "team-*", "a/b", "capi=a", "cluster-api=", "A"] {
            assert!(text.parse::<TenantNamespace>().is_err(), "{text}");
        }
    }
}
