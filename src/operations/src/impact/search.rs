//! Makes a survey: reads objects and policies, and has the cloud resolve what they refer to.

use std::sync::Arc;

use machineguard_engine::Engine;
use machineguard_engine::policy::Policy;
use machineguard_model::decode::DecodeIssueKind;
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::machine_api::Dispatch;
use machineguard_model::names::CLUSTER_LABEL;
use machineguard_model::{Account, Field, Object, Plan, Platform, ProviderSpec, bounded};
use serde_json::Value;

use super::effect::Role;
use super::found::{FilePlace, Name};
use super::reference::Reference;
use super::survey::{Doubt, Key, Mention, Referrer, Survey, SurveyedAccount, push_once};
use super::{Category, aws, openstack, plans};
use crate::account_facts::AccountFacts;
use crate::leaks::{ClusterClaimSource, Error, list_anywhere};

const ZONE_LABEL: &str = "machine.openshift.io/zone";
const POLICY_GROUP: &str = "machineguard.io";
const POLICY_KIND: &str = "MachinePolicy";

/// `own` are the objects in the namespaces of `claim_source`, whose accounts are the ones to look in.
pub async fn survey_cluster(
    engine: &Engine,
    claim_source: &ClusterClaimSource<'_>,
    own: &[Object],
    policy_files: &[&Policy],
    category: Category,
) -> Survey {
    let mut search = Search::new(engine, category);
    let others = claim_source.objects_in_other_namespaces(&engine.view().info()).await;
    let others = search.searched("other namespaces", others);
    let policies = list_anywhere(claim_source.client, POLICY_GROUP, POLICY_KIND).await;
    let policies = search.searched("policies", policies);
    own.iter().for_each(|object| search.open_accounts_of(object));
    for object in own.iter().chain(&others) {
        search.add_object(object, None, |_| None).await;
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
    search.finish()
}

/// Through the objects of one cluster, in the accounts that they name.
pub struct Search<'a> {
    engine: &'a Engine,
    survey: Survey,
}

impl<'a> Search<'a> {
    pub fn new(engine: &'a Engine, category: Category) -> Self {
        let (accounts, referrers, unsearched) = Default::default();
        let cluster = engine.view().info();
        Self { engine, survey: Survey { category, cluster, accounts, referrers, unsearched } }
    }

    /// `no_cloud` is why the object's own cloud cannot be asked, though it was meant to be.
    pub async fn add_manifest(
        &mut self,
        object: &Object,
        no_cloud: Option<Unknown>,
        locate: impl Fn(&str) -> FilePlace,
    ) {
        self.open_accounts_of(object);
        let is_bare = matches!(object.machine_api().dispatch, Dispatch::Missing);
        let doubt = no_cloud.map(|why| why.to_string()).or_else(|| {
            is_bare
                .then(|| "it has no providerSpec, so it may be only a part of an object".to_owned())
        });
        self.add_object(object, doubt, |field| Some(locate(field))).await;
    }

    /// Those of the manifests so far.
    pub fn platforms(&self) -> impl Iterator<Item = Platform> {
        self.survey.accounts.iter().filter(|it| it.account.is_some()).map(|it| it.platform)
    }

    /// After the manifests, in whose accounts its defaults are looked up. `covered` are the
    /// platforms of all searches.
    pub async fn add_policy(
        &mut self,
        policy: &Policy,
        covered: &[Platform],
        locate: impl Fn(&str) -> FilePlace,
    ) {
        let (file, name) = (locate("").file, policy.name.clone());
        self.add_defaults(Some(file), name, &spec_of(policy), covered, |field| Some(locate(field)))
            .await;
    }

    /// The cloud refuses to delete a network or a group that is in use, but not what these were
    /// launched from. An inventory has only some, which does unless the caller `needs_all`.
    pub async fn add_instances(&mut self, needs_all: bool) {
        let Survey { category, accounts, unsearched, .. } = &mut self.survey;
        for surveyed in accounts {
            let matters = matches!(
                (*category, surveyed.platform),
                (Category::Image, _) | (Category::Flavor, Platform::OpenStack)
            );
            let Some(account) = surveyed.account.as_ref().filter(|_| matters) else { continue };
            let listed = async {
                let cloud = self.engine.cloud(account)?;
                let Some(live) = cloud.owned_resources() else {
                    if needs_all {
                        push_once(unsearched, "instances: the cloud is only recorded".to_owned());
                    }
                    return Ok(cloud.recorded_instances());
                };
                live.instances().await
            };
            match listed.await {
                Ok(instances) => surveyed.instances = instances,
                Err(reason) => push_once(unsearched, format!("instances: {reason}")),
            }
        }
    }

    pub fn finish(self) -> Survey {
        self.survey
    }

    pub fn open_account(&mut self, account: &Arc<Account>) {
        if self.survey.accounts.iter().all(|it| it.account.as_ref() != Some(account)) {
            self.survey.accounts.push(SurveyedAccount {
                account: Some(Arc::clone(account)),
                cloud: self.engine.cloud(account).ok(),
                ..unsurveyed(account.platform, AccountFacts::new(self.engine, account))
            });
        }
    }

    fn open_accounts_of(&mut self, object: &Object) {
        object.launches.iter().for_each(|launch| self.open_account(&launch.account));
    }

    fn searched<T>(&mut self, what: &str, listed: Result<Vec<T>, Error>) -> Vec<T> {
        let note = |error| self.survey.unsearched.push(format!("{what}: {error}"));
        listed.map_err(note).unwrap_or_default()
    }

    async fn add_object(
        &mut self,
        object: &Object,
        overall_doubt: Option<String>,
        locate: impl Fn(&str) -> Option<FilePlace>,
    ) {
        let doubt = |reason, is_overall| {
            let field = object.kind.provider_field("");
            Doubt { place: locate(&field), field, reason, is_overall }
        };
        let unreadable = unreadable(object).map(|reason| doubt(reason.to_owned(), false));
        let (namespace, name) = (object.metadata.namespace.clone(), object.name().to_owned());
        let label = object.machine_metadata().labels.get(CLUSTER_LABEL);
        let referrer = Arc::new(Referrer {
            key: Key::Object(self.survey.referrers.len()),
            name: Name { kind: object.kind.as_str(), namespace, name },
            role: Role::of(object),
            instance: object.instance_id().map(str::to_owned),
            cluster: self.survey.cluster.infra_id.as_ref().or(label).cloned(),
            is_in_file: locate("").is_some(),
            doubt: unreadable.or_else(|| overall_doubt.map(|reason| doubt(reason, true))),
        });
        let (plans, mut order) = (plans::of_object(object, &self.survey.cluster), 0..);
        for (launch, plan) in object.launches.iter().zip(plans) {
            let mention = |field: &str| {
                let field = launch.real_field(object.kind, field);
                let (referrer, order) = (Arc::clone(&referrer), order.next().unwrap_or_default());
                Mention { referrer, order, is_in_own_account: true, place: locate(&field), field }
            };
            self.add_plan(&plan, Some(&launch.account), &[], mention).await;
        }
        if let Some((account, mut reference)) = chosen_zone(object, self.survey.category) {
            let field = std::mem::take(&mut reference.field);
            let (referrer, place) = (Arc::clone(&referrer), locate(&field));
            let mention = Mention { referrer, order: 0, is_in_own_account: true, field, place };
            let mut accounts = self.survey.accounts.iter_mut();
            if let Some(surveyed) = accounts.find(|it| it.platform == account.platform) {
                surveyed.add(reference, mention);
            }
        }
        self.survey.referrers.push(referrer);
    }

    /// `file` is `None` for a stored policy, and empty for one that stands in for such a policy.
    async fn add_defaults(
        &mut self,
        file: Option<String>,
        name: String,
        spec: &Value,
        covered: &[Platform],
        locate: impl Fn(&str) -> Option<FilePlace>,
    ) {
        let referrer = Arc::new(Referrer {
            key: Key::Policy(file.clone().unwrap_or_default(), name.clone()),
            name: Name { kind: POLICY_KIND, namespace: String::new(), name },
            role: Role::Default,
            instance: None,
            cluster: self.survey.cluster.infra_id.clone(),
            is_in_file: file.is_some(),
            doubt: None,
        });
        let mut order = 0..;
        for (path, plan) in plans::of_defaults(spec, &self.survey.cluster) {
            let mention = |field: &str| {
                let field = format!("{path}.{field}");
                let (referrer, order) = (Arc::clone(&referrer), order.next().unwrap_or_default());
                Mention { referrer, order, is_in_own_account: true, place: locate(&field), field }
            };
            self.add_plan(&plan, None, covered, mention).await;
        }
        self.survey.referrers.push(referrer);
    }

    /// In the spec's own account or, where its credentials are not ours to read, in each of the
    /// cluster's: the target is in one of those. With no account it is taken as it is written.
    async fn add_plan(
        &mut self,
        plan: &Plan,
        own: Option<&Arc<Account>>,
        covered: &[Platform],
        mut mention: impl FnMut(&str) -> Mention,
    ) {
        let Survey { category, accounts, .. } = &mut self.survey;
        let (category, platform) = (*category, plan.platform());
        if accounts.iter().all(|it| it.platform != platform) {
            let why = format!("no manifest names an account of {platform}");
            let facts = AccountFacts::without_cloud(Unknown::new(Cause::Offline, why));
            let is_covered = covered.contains(&platform);
            accounts.push(SurveyedAccount { is_covered, ..unsurveyed(platform, facts) });
        }
        let own = own.filter(|own| accounts.iter().any(|it| it.account.as_ref() == Some(own)));
        let is_in_own_account =
            own.is_some() || accounts.iter().filter(|it| it.platform == platform).count() == 1;
        for surveyed in accounts {
            if surveyed.platform != platform || (own.is_some() && surveyed.account.as_ref() != own)
            {
                continue;
            }
            let references = surveyed.facts.resolve(|facts| match plan {
                Plan::Aws(plan) => aws::references(plan, category, facts),
                Plan::OpenStack(plan) => openstack::references(plan, category, facts),
            });
            for mut reference in references.await {
                let mention = mention(&std::mem::take(&mut reference.field));
                surveyed.add(reference, Mention { is_in_own_account, ..mention });
            }
        }
    }
}

fn unsurveyed(platform: Platform, facts: AccountFacts) -> SurveyedAccount {
    let (account, cloud, lookups, instances, is_covered) = Default::default();
    SurveyedAccount { platform, account, cloud, facts, lookups, instances, is_covered }
}

/// Where Nova put a Machine whose spec names no zone. On AWS the subnet tells.
fn chosen_zone(machine: &Object, category: Category) -> Option<(&Account, Reference)> {
    let launch = machine.launches.first().filter(|_| category == Category::Zone)?;
    let is_open =
        matches!(&launch.spec, ProviderSpec::OpenStack(spec) if spec.availability_zone.is_empty());
    let zone = machine.metadata.labels.get(ZONE_LABEL).filter(|_| is_open)?;
    let field = Field::text(format!("metadata.labels[{ZONE_LABEL}]"), zone);
    Some((&launch.account, Reference::plain(&field)?))
}

fn spec_of(policy: &Policy) -> Value {
    serde_json::to_value(policy.spec()).unwrap_or_default()
}

/// Why the object's references cannot all be read.
fn unreadable(object: &Object) -> Option<&'static str> {
    let mut decode_issues =
        object.decode_issues.iter().chain(&object.machine_api().provider_issues);
    match object.machine_api().dispatch {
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
