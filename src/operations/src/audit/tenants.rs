//! Audits the objects of Cluster API and HyperShift, each cloud account apart from the others.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use futures::future::join_all;
use futures::{FutureExt, StreamExt, stream};
use machineguard_cluster::Error;
use machineguard_model::ObjectName;
use machineguard_model::memory::AUDITED_TENANT_BYTES;

use super::Reports;
use super::health::Health;
use super::tenant_selection::{KINDS, Selection};
use crate::Context;
use crate::tenants::concerns;

/// In each namespace, since a tenant can name any number of them.
const CONCURRENT_ACCOUNTS: usize = 4;

pub struct TenantAudit {
    pub health: Health,
    pub(super) reports: Option<Reports>,
}

#[derive(Default)]
pub struct TenantPass {
    /// What the API server did not let it list or write.
    pub errors: Vec<Error>,
    /// A sentence for each object that could not be checked.
    pub unchecked: Vec<String>,
}

impl TenantAudit {
    pub fn new(with_reports: bool) -> Self {
        Self { health: Health::default(), reports: with_reports.then(Reports::of_tenants) }
    }

    pub async fn pass(&self, cx: &Context) -> TenantPass {
        let (mut selection, mut unlisted) = (Selection::within(AUDITED_TENANT_BYTES), Vec::new());
        for kind in KINDS {
            unlisted.extend(cx.tenants().each(kind, |object| selection.add(object)).await);
        }
        let Selection { by_account, left_out, .. } = selection;
        let (mut pass, mut counts) = (TenantPass::default(), left_out.clone());
        for (namespace, count) in left_out.iter().filter(|(_, count)| **count > 0) {
            pass.unchecked.push(format!("{count} objects in {namespace} do not fit in memory"));
        }
        let mut namespaces = BTreeSet::from_iter(counts.keys().cloned());
        if let Some(reports) = &self.reports {
            namespaces.extend(reports.namespaces());
            for namespace in &namespaces {
                pass.errors.extend(reports.read(cx, namespace).await.err());
            }
        }

        let mut by_namespace = BTreeMap::<_, Vec<_>>::new();
        for (account, all) in &by_account {
            let namespace = all.first().map(|it| &it.object.metadata.namespace);
            let audit = self.audit(cx, account.as_ref(), all).boxed();
            by_namespace.entry(namespace).or_default().push(audit);
        }
        let mut audits = Vec::new();
        for accounts in by_namespace.into_values() {
            audits.push(stream::iter(accounts).buffered(CONCURRENT_ACCOUNTS).concat().boxed());
        }
        for (object, outcome) in join_all(audits).await.into_iter().flatten() {
            let ObjectName { kind, namespace, name } = ObjectName::of(object);
            match outcome {
                Ok(None) => continue,
                Ok(Some(why)) => pass.unchecked.push(format!(
                    "{} {namespace}/{name} could not be checked: {why}",
                    kind.as_str()
                )),
                Err(error) => pass.errors.push(error),
            }
            *counts.entry(namespace).or_default() += 1;
        }

        let seen = HashSet::<&str>::from_iter(
            by_account.values().flatten().map(|it| it.object.metadata.uid.as_str()),
        );
        let is_partial = |namespace: &str| {
            left_out.get(namespace).is_some_and(|count| *count > 0)
                || unlisted.iter().any(|it| concerns(it, namespace))
        };
        counts.retain(|namespace, count| *count > 0 || !is_partial(namespace));
        self.health.alarms.lock().unchecked = counts;
        for kind in KINDS {
            let may_exist =
                |namespace: &str, uid: &str| seen.contains(uid) || is_partial(namespace);
            self.health.alarms.lock().keep_only(kind, may_exist);
        }
        if let Some(reports) = &self.reports {
            for namespace in namespaces.iter().filter(|it| !is_partial(it)) {
                pass.errors
                    .extend(reports.prune(cx, namespace, |uid| seen.contains(uid)).await.err());
            }
        }
        pass.errors.extend(unlisted.into_iter().map(|it| Error::Unreadable(it.why)));
        pass
    }
}
