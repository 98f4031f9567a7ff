//! Surveys all that a cluster stores.

use std::collections::BTreeSet;

use machineguard_cluster::TenantApi;
use machineguard_engine::Engine;
use machineguard_engine::policy::Policy;
use machineguard_model::{Object, ObjectName, Platform};
use serde_json::Value;

use super::search::{POLICY_KIND, spec_of};
use super::{Category, Search, Survey};
use crate::leaks::{ClusterClaimSource, Error, list_anywhere};
use crate::originals::{mirrored, node_pool_of};
use crate::tenant_objects::{TenantObjects, Unread};

const POLICY_GROUP: &str = "machineguard.io";

/// The accounts to look in are those of the namespaces of `claim_source` and of `tenants`. Fails
/// if the former cannot be listed.
pub async fn survey_cluster(
    engine: &Engine,
    claim_source: &ClusterClaimSource<'_>,
    tenants: &TenantApi,
    policy_files: &[&Policy],
    category: Category,
) -> Result<Survey, Error> {
    let (client, info) = (claim_source.client, engine.view().info());
    let mut search = Search::new(engine, category);
    let (mut own, mut others) = (Vec::new(), Vec::new());
    // The listing of a kind that is not installed may be refused.
    if !tenants.stands_alone().await {
        own = claim_source.objects(&info).await?;
        let listed = claim_source.objects_in_other_namespaces(&info).await;
        others = search.searched("other namespaces", listed);
    }
    let policies = list_anywhere(client, POLICY_GROUP, POLICY_KIND).await;
    let policies = search.searched("policies", policies);
    let TenantObjects { objects, failures } = TenantObjects::read(tenants, engine, &own).await;
    own.extend(objects);
    let Unread { other_kinds, elsewhere } = Unread::find_all(client, &tenants.scope()).await;
    let failures = failures.into_iter().map(|why| format!("the tenant namespaces: {why}"));
    search.survey.unsearched.extend(failures.chain(other_kinds).chain(elsewhere));

    let names = BTreeSet::from_iter(own.iter().map(ObjectName::of));
    own.retain(|object| !is_told_by_another(object, &names));
    own.iter().for_each(|object| search.open_accounts_of(object));
    for object in own.iter().chain(&others) {
        search.add_object(object, None, &()).await;
    }
    let stored = policies.into_iter().map(|mut policy| {
        let spec = policy.data.get_mut("spec").map(Value::take);
        (None, policy.metadata.name.unwrap_or_default(), spec.unwrap_or_default())
    });
    let flagged = Vec::from_iter(
        policy_files.iter().map(|it| (Some(String::new()), it.name.clone(), spec_of(it))),
    );
    for (file, name, spec) in Vec::from_iter(stored.chain(flagged)) {
        // Defaults for a platform that the cluster does not use are never looked up in it.
        search.add_defaults(file, name, &spec, &Platform::ALL, |_| None).await;
    }
    search.add_instances(true).await;
    search.survey.sample = own.into_iter().next();
    Ok(search.finish())
}

/// A set reports the fields of its template, and a Machine those of its infrastructure machine.
fn is_told_by_another(object: &Object, names: &BTreeSet<ObjectName>) -> bool {
    let Some(view) = object.cluster_api() else { return false };
    let original = node_pool_of(object).or_else(|| mirrored(object));
    view.users.iter().chain(&original).any(|name| names.contains(name))
}

impl Search<'_> {
    fn searched<T>(&mut self, what: &str, listed: Result<Vec<T>, Error>) -> Vec<T> {
        let note = |error| self.survey.unsearched.push(format!("{what}: {error}"));
        listed.map_err(note).unwrap_or_default()
    }
}
