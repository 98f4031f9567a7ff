//! What depends on one thing in the cloud: Machines, sets, policies and instances.

mod aws;
mod effect;
mod openstack;
mod plans;
mod reference;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kube::api::DynamicObject;
use machineguard_engine::Engine;
use machineguard_model::decode::DecodeIssueKind;
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::machine_api::Dispatch;
use machineguard_model::resource::LaunchedInstance;
use machineguard_model::{Account, ClusterInfo, Object, Plan, Platform, bounded};
use serde::Serialize;

pub use self::reference::{Category, Target};
use self::reference::{Existing, Relation};
use crate::account_facts::AccountFacts;
use crate::leaks::{ClusterClaimSource, Error, list_anywhere};

const POLICY_GROUP: &str = "machineguard.io";
const POLICY_KIND: &str = "MachinePolicy";

#[derive(Default, Serialize)]
pub struct Impact {
    /// Whether any of the cluster's accounts has the target. `None` if that is not known.
    pub exists: Option<bool>,
    /// How many were examined.
    pub objects: usize,
    pub dependents: Vec<Dependent>,
    /// Launched from the target, and not the instance of a Machine among the dependents.
    pub instances: Vec<Instance>,
    pub undetermined: Vec<PossibleDependent>,
    /// What could not be searched at all, and why.
    pub unsearched: Vec<String>,
}

#[derive(Clone, PartialEq, Eq, Serialize)]
pub struct Name {
    pub kind: &'static str,
    /// Empty for a policy.
    pub namespace: String,
    pub name: String,
}

#[derive(PartialEq, Eq, Serialize)]
pub struct Dependent {
    pub object: Name,
    pub field: String,
    /// What would break without the target.
    pub effect: &'static str,
}

#[derive(PartialEq, Eq, Serialize)]
pub struct Instance {
    pub id: String,
    pub name: String,
    /// The ids that its marks name.
    pub clusters: Vec<String>,
}

/// A field that may or may not depend on the target.
#[derive(PartialEq, Eq, Serialize)]
pub struct PossibleDependent {
    pub object: Name,
    pub field: String,
    pub reason: String,
}

/// One account, and what it has by the target's name or id.
struct SearchedAccount {
    facts: AccountFacts,
    existing: Result<Existing, Unknown>,
}

impl SearchedAccount {
    async fn open(engine: &Engine, account: &Arc<Account>, target: Target<'_>) -> Self {
        let mut facts = AccountFacts::new(engine, account);
        let existing = match account.platform {
            Platform::Aws => aws::existing,
            Platform::OpenStack => openstack::existing,
        };
        let existing = facts.resolve(|facts| existing(target, facts)).await;
        Self { facts, existing }
    }

    fn has_target(&self) -> Option<bool> {
        Some(!self.existing.as_ref().ok()?.as_ref()?.is_empty())
    }

    /// How each field of `plan` that is of the target's category relates to the target.
    async fn relations(&mut self, plan: &Plan, target: Target<'_>) -> Vec<(String, Relation)> {
        let references = self.facts.resolve(|facts| match plan {
            Plan::Aws(plan) => aws::references(plan, target, facts),
            Plan::OpenStack(plan) => openstack::references(plan, target.category, facts),
        });
        let references = references.await;
        let relate = |it: reference::Reference| {
            let relation = it.relation(target, plan.platform(), &self.existing);
            (it.field, relation)
        };
        references.into_iter().map(relate).collect()
    }

    /// The cloud refuses to delete a network or a group that is in use, but not these.
    async fn instances(
        &self,
        engine: &Engine,
        account: &Arc<Account>,
        target: Target<'_>,
    ) -> Result<Vec<LaunchedInstance>, Unknown> {
        let sources: fn(&LaunchedInstance) -> &[String] = match (target.category, account.platform)
        {
            (Category::Image, _) => |instance| &instance.images,
            (Category::Flavor, Platform::OpenStack) => |instance| instance.flavor.as_slice(),
            _ => return Ok(Vec::new()),
        };
        let existing = self.existing.clone()?.unwrap_or_default();
        let is_target = |id: &String| {
            id.eq_ignore_ascii_case(target.name_or_id)
                || existing.iter().any(|it| it.ids.contains(id))
        };
        let recorded = || Unknown::new(Cause::NotCovered, "the cloud is only recorded");
        let mut all =
            engine.cloud(account)?.owned_resources().ok_or_else(recorded)?.instances().await?;
        all.retain(|instance| sources(instance).iter().any(is_target));
        Ok(all)
    }
}

/// `own` are the objects in the namespaces of `claim_source`, whose accounts are the ones to look in.
pub async fn assess(
    engine: &Engine,
    claim_source: &ClusterClaimSource<'_>,
    own: &[Object],
    target: Target<'_>,
) -> Impact {
    let (mut impact, cluster) = (Impact::default(), engine.view().info());
    let others = claim_source.objects_in_other_namespaces(&cluster).await;
    let others = impact.searched("other namespaces", others);
    let policies = list_anywhere(claim_source.client, POLICY_GROUP, POLICY_KIND).await;
    let policies = impact.searched("policies", policies);
    impact.objects = own.len() + others.len() + policies.len();

    let mut accounts = SearchedAccounts::new();
    for launch in own.iter().flat_map(|object| &object.view.launches) {
        if !accounts.contains_key(&launch.account) {
            accounts.insert(
                &launch.account,
                SearchedAccount::open(engine, &launch.account, target).await,
            );
        }
    }
    let mut explained = BTreeSet::new();
    for object in own.iter().chain(&others) {
        let before = impact.dependents.len();
        impact.add_object(object, &cluster, &mut accounts, target).await;
        explained.extend(object.instance_id().filter(|_| impact.dependents.len() > before));
    }
    for policy in &policies {
        impact.add_policy(policy, &cluster, &mut accounts, target).await;
    }
    for (account, searched) in &accounts {
        match searched.instances(engine, account, target).await {
            Ok(found) => {
                for LaunchedInstance { id, name, clusters, .. } in found {
                    if !explained.contains(id.as_str()) {
                        push_once(&mut impact.instances, Instance { id, name, clusters });
                    }
                }
            }
            Err(reason) => push_once(&mut impact.unsearched, format!("instances: {reason}")),
        }
    }
    let answers: Vec<_> = accounts.values().map(SearchedAccount::has_target).collect();
    impact.exists = match answers.contains(&Some(true)) {
        true => Some(true),
        false => (!answers.is_empty() && !answers.contains(&None)).then_some(false),
    };
    impact
}

type SearchedAccounts<'a> = BTreeMap<&'a Arc<Account>, SearchedAccount>;

/// In the spec's own account or, where its credentials are not ours to read, in each of the
/// cluster's: the target is in one of those.
async fn relations(
    plan: &Plan,
    own: Option<&Arc<Account>>,
    accounts: &mut SearchedAccounts<'_>,
    target: Target<'_>,
) -> Vec<(String, Relation)> {
    let own = own.filter(|account| accounts.contains_key(account));
    let mut relations = Vec::new();
    for (account, searched) in accounts {
        if own.map_or(account.platform == plan.platform(), |own| own == *account) {
            relations.extend(searched.relations(plan, target).await);
        }
    }
    relations
}

/// Why the object's references cannot all be read.
fn unreadable(object: &Object) -> Option<&'static str> {
    let mut decode_issues = object.decode_issues.iter().chain(&object.view.provider_issues);
    match object.view.dispatch {
        _ if bounded::omitted_field(&object.raw).is_some() => {
            Some("the object is too large to read")
        }
        Dispatch::Unsupported | Dispatch::WrongCloud { .. } => {
            Some("the providerSpec is for another cloud")
        }
        Dispatch::Missing | Dispatch::Supported(_) => decode_issues
            .any(|issue| matches!(issue.kind, DecodeIssueKind::WrongType { .. }))
            .then_some("a part of the object is malformed, and `machineguard check` says which"),
    }
}

impl Impact {
    fn searched<T>(&mut self, what: &str, listed: Result<Vec<T>, Error>) -> Vec<T> {
        listed.map_err(|error| self.unsearched.push(format!("{what}: {error}"))).unwrap_or_default()
    }

    async fn add_object(
        &mut self,
        object: &Object,
        cluster: &ClusterInfo,
        accounts: &mut SearchedAccounts<'_>,
        target: Target<'_>,
    ) {
        let name = Name {
            kind: object.kind.as_str(),
            namespace: object.metadata.namespace.clone(),
            name: object.name().to_owned(),
        };
        let effect = |dispensable| effect::of_losing(target.category, object, dispensable);
        if let Some(reason) = unreadable(object) {
            let relation = Relation::Undetermined(reason.to_owned());
            self.add(&name, object.kind.provider_field(""), relation, effect);
        }
        for (launch, plan) in object.view.launches.iter().zip(plans::of_object(object, cluster)) {
            for (field, relation) in relations(&plan, Some(&launch.account), accounts, target).await
            {
                self.add(&name, launch.real_field(object.kind, &field), relation, effect);
            }
        }
    }

    async fn add_policy(
        &mut self,
        policy: &DynamicObject,
        cluster: &ClusterInfo,
        accounts: &mut SearchedAccounts<'_>,
        target: Target<'_>,
    ) {
        let name = policy.metadata.name.clone().unwrap_or_default();
        let name = Name { kind: POLICY_KIND, namespace: String::new(), name };
        for (path, plan) in plans::of_defaults(policy, cluster) {
            for (field, relation) in relations(&plan, None, accounts, target).await {
                self.add(&name, format!("{path}.{field}"), relation, effect::of_losing_a_default);
            }
        }
    }

    fn add(
        &mut self,
        object: &Name,
        field: String,
        relation: Relation,
        effect: impl Fn(bool) -> &'static str,
    ) {
        let object = object.clone();
        match relation {
            Relation::Unrelated => {}
            Relation::Undetermined(reason) => {
                push_once(&mut self.undetermined, PossibleDependent { object, field, reason });
            }
            Relation::Depends { dispensable } => {
                let effect = effect(dispensable);
                push_once(&mut self.dependents, Dependent { object, field, effect });
            }
        }
    }
}

/// Failure domains share most fields of their template.
fn push_once<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}
