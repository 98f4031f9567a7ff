//! Every reference of one category, resolved once, so that any number of targets can be compared
//! with it. Pure.

use std::collections::BTreeSet;
use std::sync::Arc;

use machineguard_cloud::Cloud;
use machineguard_cloud::inventory::Audience;
use machineguard_model::facts::Unknown;
use machineguard_model::resource::LaunchedInstance;
use machineguard_model::{Access, Account, ClusterInfo, Object, Platform};

use super::effect::{self, Role};
use super::found::{Dependent, FilePlace, Impact, Instance, LinkedField, Name, PossibleDependent};
use super::reference::{Existing, Identity, Reference, Relation, looks_like_id};
use super::{Category, Target, aws, openstack};
use crate::account_facts::AccountFacts;

/// Of one cluster's objects, or of the manifests that are meant for one cluster.
pub struct Survey {
    pub(crate) category: Category,
    pub(crate) cluster: Arc<ClusterInfo>,
    pub(crate) accounts: Vec<SurveyedAccount>,
    pub(crate) referrers: Vec<Arc<Referrer>>,
    /// One of those that a cluster stores in the namespaces that were given.
    pub sample: Option<Object>,
    /// What could not be searched at all, and why.
    pub unsearched: Vec<String>,
}

pub(crate) struct SurveyedAccount {
    pub platform: Platform,
    /// `None` for specs that are compared as they are written.
    pub account: Option<Arc<Account>>,
    pub cloud: Option<Arc<dyn Cloud>>,
    pub facts: AccountFacts,
    pub lookups: Vec<Lookup>,
    /// Empty unless they were asked for.
    pub instances: Vec<LaunchedInstance>,
    /// Those whose objects of Cluster API or HyperShift use it.
    pub namespaces: BTreeSet<String>,
    /// Whether another survey asks the cloud about the same specs.
    pub is_covered: bool,
}

/// One reference, and every field that makes it.
pub(crate) struct Lookup {
    pub reference: Reference,
    pub mentions: Vec<Mention>,
}

pub(crate) struct Mention {
    pub referrer: Arc<Referrer>,
    /// Among the referrer's.
    pub order: usize,
    /// Or in one of several that it may have meant.
    pub is_in_own_account: bool,
    pub field: String,
    pub place: Option<FilePlace>,
    pub source: Option<LinkedField>,
}

/// An object or a policy.
pub(crate) struct Referrer {
    pub key: Key,
    pub name: Name,
    pub role: Role,
    pub instance: Option<String>,
    /// The survey's or, where that is unknown, the one in the object's label.
    pub cluster: Option<String>,
    pub is_in_file: bool,
    /// Whether it is of Cluster API or HyperShift.
    pub is_linked: bool,
    pub doubt: Option<Doubt>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Key {
    /// Its position in its survey.
    Object(usize),
    /// Its file, if any, and its name. Several surveys may have one policy.
    Policy(String, String),
}

/// Why an object's references may not be all that it has.
pub(crate) struct Doubt {
    pub field: String,
    pub place: Option<FilePlace>,
    pub source: Option<LinkedField>,
    pub reason: String,
    /// It explains all else that is undetermined, and is moot once the object is known to depend.
    pub is_overall: bool,
}

impl SurveyedAccount {
    pub fn is_machine_apis(&self) -> bool {
        self.account.as_ref().is_some_and(|account| account.access == Access::Direct)
    }

    /// Tenants share regions, and the names of projects.
    pub fn place(&self) -> Option<String> {
        let (place, account) = (self.cloud.as_ref()?.place(), self.account.as_ref()?);
        Some(match Audience::of(account).credentials() {
            _ if self.is_machine_apis() => place,
            credentials => format!("{place}, with {credentials}"),
        })
    }

    pub fn add(&mut self, reference: Reference, mention: Mention) {
        match self.lookups.iter_mut().find(|it| it.reference == reference) {
            Some(same) => same.mentions.push(mention),
            None => self.lookups.push(Lookup { reference, mentions: vec![mention] }),
        }
    }

    /// `existing` is what this account has by the target's name or id, and `known` what any has.
    pub fn relations<'a: 't, 't>(
        &'a self,
        target: Target<'t>,
        existing: &'t Result<Existing, Unknown>,
        known: &'t [Identity],
    ) -> impl Iterator<Item = (&'a Lookup, Relation)> {
        let is_anothers = |it| it != self.platform && looks_like_id(target, it);
        let only_if_certain = self.account.is_none()
            && (self.is_covered || Platform::ALL.into_iter().any(is_anothers));
        self.lookups.iter().filter_map(move |lookup| {
            match lookup.reference.relation(target, self.platform, existing, known) {
                Relation::Unrelated => None,
                Relation::Undetermined(_) if only_if_certain => None,
                relation => Some((lookup, relation)),
            }
        })
    }
}

/// A survey, and what each of its accounts has by one name or id.
pub struct Comparison {
    survey: Survey,
    existing: Vec<Result<Existing, Unknown>>,
}

impl Survey {
    pub async fn look_up(mut self, target: Target<'_>) -> Comparison {
        let mut existing = Vec::new();
        for SurveyedAccount { platform, facts, .. } in &mut self.accounts {
            let look_up = match platform {
                Platform::Aws => aws::existing,
                Platform::OpenStack => openstack::existing,
            };
            existing.push(facts.resolve(|facts| look_up(target, facts)).await);
        }
        Comparison { survey: self, existing }
    }
}

impl Comparison {
    fn accounts(&self) -> impl Iterator<Item = (&SurveyedAccount, &Result<Existing, Unknown>)> {
        self.survey.accounts.iter().zip(&self.existing)
    }
}

/// One report for each group. What one group's cloud has helps to settle the others' references.
pub fn compare(groups: &[Vec<Comparison>], target: Target<'_>) -> Vec<Impact> {
    let existing = groups.iter().flatten().flat_map(|it| &it.existing);
    let known = Vec::from_iter(existing.flatten().flatten().flatten().cloned());
    groups.iter().map(|group| impact(group, target, &known)).collect()
}

/// Objects in the order of their surveys, and then policies.
fn position(survey: usize, referrer: &Referrer) -> (usize, &Key) {
    (if matches!(referrer.key, Key::Policy(..)) { usize::MAX } else { survey }, &referrer.key)
}

fn impact(group: &[Comparison], target: Target<'_>, known: &[Identity]) -> Impact {
    let (mut impact, mut related) = (Impact::default(), Vec::new());
    let (mut referrers, mut exists) = (Vec::new(), Vec::new());
    for (index, comparison) in group.iter().enumerate() {
        for (account, existing) in comparison.accounts() {
            for (lookup, relation) in account.relations(target, existing, known) {
                let mentions = lookup.mentions.iter();
                related.extend(
                    mentions.map(|it| (position(index, &it.referrer), it, relation.clone())),
                );
            }
            if account.account.is_some() {
                exists
                    .push(existing.as_ref().ok().and_then(Option::as_ref).map(|it| !it.is_empty()));
            }
        }
        referrers.extend(comparison.survey.referrers.iter().map(|it| (position(index, it), it)));
        impact.unsearched.extend_from_slice(&comparison.survey.unsearched);
    }
    related.sort_by_key(|(position, mention, _)| (*position, mention.order));
    referrers.sort_by_key(|(position, _)| *position);
    referrers.dedup_by_key(|(position, _)| *position);

    let (mut related, mut explained) = (related.into_iter().peekable(), BTreeSet::new());
    for (position, referrer) in referrers {
        let own = std::iter::from_fn(|| related.next_if(|(other, ..)| *other == position));
        let found = in_referrer(referrer, own.map(|(_, it, relation)| (it, relation)), target);
        explained.extend(referrer.instance.as_deref().filter(|_| found.is_in_use()));
        impact.absorb(found);
    }
    for (account, existing) in group.iter().flat_map(Comparison::accounts) {
        let existing = Vec::from_iter(existing.iter().flatten().flatten());
        let is_target = |id: &String| {
            id.eq_ignore_ascii_case(target.name_or_id)
                || existing.iter().any(|it| it.ids.contains(id))
        };
        for instance in &account.instances {
            let LaunchedInstance { id, name, clusters, .. } = instance;
            if sources(instance, target.category).iter().any(is_target) && explained.insert(id) {
                let (id, name, clusters) = (id.clone(), name.clone(), clusters.clone());
                impact.instances.push(Instance { id, name, clusters });
            }
        }
    }
    Impact { exists: exists_in_any(&exists), ..impact }
}

/// The ids of what an instance was launched from.
fn sources(instance: &LaunchedInstance, category: Category) -> &[String] {
    match category {
        Category::Image => &instance.images,
        Category::Flavor => instance.flavor.as_slice(),
        _ => &[],
    }
}

fn in_referrer<'a>(
    referrer: &Referrer,
    related: impl Iterator<Item = (&'a Mention, Relation)>,
    target: Target<'_>,
) -> Impact {
    let mut found = Impact { objects: 1, ..Impact::default() };
    for (mention, relation) in related {
        let (object, field, place) =
            (referrer.name.clone(), mention.field.clone(), mention.place.clone());
        let source = mention.source.clone();
        match relation {
            Relation::Unrelated => {}
            Relation::Undetermined(reason) => {
                push_once(
                    &mut found.undetermined,
                    PossibleDependent { object, field, place, source, reason },
                );
            }
            Relation::Depends(fallback) => {
                let effect = effect::of_losing(target.category, referrer.role, fallback);
                push_once(
                    &mut found.dependents,
                    Dependent { object, field, place, source, effect },
                );
                found.users = 1;
            }
        }
    }
    match &referrer.doubt {
        Some(Doubt { is_overall: true, .. }) if found.is_in_use() => {}
        Some(Doubt { field, place, source, reason, is_overall }) => {
            found.undetermined.retain(|_| !is_overall);
            let (object, field, place) = (referrer.name.clone(), field.clone(), place.clone());
            let (source, reason) = (source.clone(), reason.clone());
            let doubt = PossibleDependent { object, field, place, source, reason };
            found.undetermined.insert(0, doubt);
        }
        None => {}
    }
    found
}

/// Whether any of several accounts has the target, from whether each has.
fn exists_in_any(answers: &[Option<bool>]) -> Option<bool> {
    match answers.contains(&Some(true)) {
        true => Some(true),
        false => (!answers.is_empty() && !answers.contains(&None)).then_some(false),
    }
}

/// Failure domains share most fields of their template.
pub(crate) fn push_once<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}
