//! Makes a survey: has the cloud resolve what objects and policies refer to.

use std::sync::Arc;

use machineguard_engine::Engine;
use machineguard_engine::policy::Policy;
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::machine_api::Dispatch;
use machineguard_model::{Account, Object, Plan, Platform, Source};
use serde_json::Value;

use super::effect::Role;
use super::found::{FilePlace, LinkedField, Name};
use super::referrer::{chosen_zone, is_loose_template, launching};
use super::survey::{Key, Mention, Referrer, Survey, SurveyedAccount, push_once};
use super::{Category, aws, openstack, plans};
use crate::account_facts::AccountFacts;

pub(super) const POLICY_KIND: &str = "MachinePolicy";

/// Says where an object's fields are written. Nothing, for a stored object.
pub trait Locator {
    fn field(&self, _field: &str) -> Option<FilePlace> {
        None
    }

    fn source(&self, _source: &Source) -> Option<FilePlace> {
        None
    }
}

impl Locator for () {}

impl LinkedField {
    pub(super) fn new(source: Source, locator: &impl Locator) -> Self {
        Self { place: locator.source(&source), object: source.object.into(), field: source.field }
    }
}

/// Through the objects of one cluster, in the accounts that they name.
pub struct Search<'a> {
    engine: &'a Engine,
    pub(super) survey: Survey,
}

impl<'a> Search<'a> {
    pub fn new(engine: &'a Engine, category: Category) -> Self {
        let (accounts, referrers, sample, unsearched) = Default::default();
        let cluster = engine.view().info();
        Self {
            engine,
            survey: Survey { category, cluster, accounts, referrers, sample, unsearched },
        }
    }

    /// `no_cloud` is why the object's own cloud cannot be asked, though it was meant to be.
    /// Templates come last, since one that nothing uses is looked up in its neighbours' accounts.
    pub async fn add_manifest(
        &mut self,
        object: &Object,
        no_cloud: Option<Unknown>,
        locator: &impl Locator,
    ) {
        self.open_accounts_of(object);
        let is_bare = object.cluster_api().is_none()
            && matches!(object.machine_api().dispatch, Dispatch::Missing);
        let doubt = no_cloud.map(|why| why.to_string()).or_else(|| {
            is_bare
                .then(|| "it has no providerSpec, so it may be only a part of an object".to_owned())
        });
        self.add_object(object, doubt, locator).await;
    }

    /// Those of the Machine API's manifests so far.
    pub fn platforms(&self) -> impl Iterator<Item = Platform> {
        self.survey.accounts.iter().filter(|it| it.is_machine_apis()).map(|it| it.platform)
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

    pub(super) fn open_accounts_of(&mut self, object: &Object) {
        for launch in object.launches.iter().filter(|launch| launch.account.is_open()) {
            self.open_account(&launch.account);
            let mut accounts =
                self.survey.accounts.iter_mut().filter(|_| object.cluster_api().is_some());
            if let Some(it) = accounts.find(|it| it.account.as_ref() == Some(&launch.account)) {
                it.namespaces.insert(object.metadata.namespace.clone());
            }
        }
    }

    pub(super) async fn add_object(
        &mut self,
        object: &Object,
        overall_doubt: Option<String>,
        locator: &impl Locator,
    ) {
        let referrer = Arc::new(Referrer::of(object, &self.survey, overall_doubt, locator));
        let (launching, mut order) = (launching(object), 0..);
        let plans = plans::of_object(&launching, &self.survey.cluster);
        for (launch, plan) in launching.launches.iter().zip(plans) {
            let mention = |field: &str| {
                let source = launch.source(field).map(|it| LinkedField::new(it, locator));
                let field = launch.real_field(object.kind, field);
                let (referrer, order) = (Arc::clone(&referrer), order.next().unwrap_or_default());
                // What a placeholder names need not be in any account.
                let is_in_own_account = referrer.role != Role::ClassTemplate;
                Mention {
                    referrer,
                    order,
                    is_in_own_account,
                    place: locator.field(&field),
                    field,
                    source,
                }
            };
            let is_own = |it: &SurveyedAccount| it.account.as_ref() == Some(&launch.account);
            let has_own = self.survey.accounts.iter().any(is_own);
            let may_be_meant = |it: &SurveyedAccount| match object.cluster_api() {
                _ if has_own => is_own(it),
                // Its credentials are not ours to read, but the target is in one of the cluster's.
                None => it.is_machine_apis(),
                Some(_) => {
                    is_loose_template(object) && it.namespaces.contains(&object.metadata.namespace)
                }
            };
            self.add_plan((&plan, Some(object)), may_be_meant, &[], mention).await;
        }
        if let Some((account, mut reference)) = chosen_zone(object, self.survey.category) {
            let field = std::mem::take(&mut reference.field);
            let (referrer, place) = (Arc::clone(&referrer), locator.field(&field));
            let mention =
                Mention { referrer, order: 0, is_in_own_account: true, field, place, source: None };
            let mut accounts = self.survey.accounts.iter_mut();
            if let Some(surveyed) = accounts.find(|it| it.platform == account.platform) {
                surveyed.add(reference, mention);
            }
        }
        self.survey.referrers.push(referrer);
    }

    /// `file` is `None` for a stored policy, and empty for one that stands in for such a policy.
    pub(super) async fn add_defaults(
        &mut self,
        file: Option<String>,
        name: String,
        spec: &Value,
        covered: &[Platform],
        locate: impl Fn(&str) -> Option<FilePlace>,
    ) {
        let referrer = Arc::new(Referrer {
            key: Key::Policy(file.clone().unwrap_or_default(), name.clone()),
            name: Name { kind: POLICY_KIND, namespace: String::new(), name, family: None },
            role: Role::Default,
            instance: None,
            cluster: self.survey.cluster.infra_id.clone(),
            is_in_file: file.is_some(),
            is_linked: false,
            doubt: None,
        });
        let mut order = 0..;
        for (path, plan) in plans::of_defaults(spec, &self.survey.cluster) {
            let mention = |field: &str| {
                let field = format!("{path}.{field}");
                let (referrer, order) = (Arc::clone(&referrer), order.next().unwrap_or_default());
                Mention {
                    referrer,
                    order,
                    is_in_own_account: true,
                    place: locate(&field),
                    field,
                    source: None,
                }
            };
            self.add_plan((&plan, None), SurveyedAccount::is_machine_apis, covered, mention).await;
        }
        self.survey.referrers.push(referrer);
    }

    /// In each account that it `may_mean`. With none, it is taken as it is written.
    async fn add_plan(
        &mut self,
        (plan, object): (&Plan, Option<&Object>),
        may_mean: impl Fn(&SurveyedAccount) -> bool,
        covered: &[Platform],
        mut mention: impl FnMut(&str) -> Mention,
    ) {
        let Survey { category, accounts, .. } = &mut self.survey;
        let (category, platform) = (*category, plan.platform());
        let count = accounts.iter().filter(|it| it.platform == platform && may_mean(it)).count();
        let is_covered = covered.contains(&platform);
        let is_meant = |it: &SurveyedAccount| match count {
            _ if it.platform != platform => false,
            0 => it.account.is_none() && it.is_covered == is_covered,
            _ => may_mean(it),
        };
        if !accounts.iter().any(is_meant) {
            let why = format!("no manifest names an account of {platform}");
            let facts = AccountFacts::without_cloud(Unknown::new(Cause::Offline, why));
            accounts.push(SurveyedAccount { is_covered, ..unsurveyed(platform, facts) });
        }
        for surveyed in accounts {
            if !is_meant(surveyed) {
                continue;
            }
            let references = surveyed.facts.resolve(|facts| match plan {
                Plan::Aws(plan) => aws::references(plan, category, facts),
                Plan::OpenStack(plan) => openstack::references(plan, object, category, facts),
            });
            for mut reference in references.await {
                let mut mention = mention(&std::mem::take(&mut reference.field));
                mention.is_in_own_account &= count <= 1;
                surveyed.add(reference, mention);
            }
        }
    }
}

fn unsurveyed(platform: Platform, facts: AccountFacts) -> SurveyedAccount {
    let (account, cloud, lookups, instances, namespaces, is_covered) = Default::default();
    SurveyedAccount { platform, account, cloud, facts, lookups, instances, namespaces, is_covered }
}

pub(super) fn spec_of(policy: &Policy) -> Value {
    serde_json::to_value(policy.spec()).unwrap_or_default()
}
