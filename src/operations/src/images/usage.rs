//! Relates every image to every survey. Pure.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use machineguard_model::Platform;
use machineguard_model::facts::Cause;
use machineguard_model::resource::LaunchedInstance;

use super::catalog::{Catalog, Image, Images};
use super::flags::{self, Namesakes};
use super::listing::{ListedImage, Listing, MissingImage, Usage, User};
use crate::impact::reference::{Choice, Identity, Reference, Relation};
use crate::impact::survey::{Lookup, Mention, Referrer, SurveyedAccount};
use crate::impact::{Category, Name, Role, Target};

pub struct Source {
    pub catalog: Catalog,
    pub context: Option<String>,
    /// Or manifests.
    pub is_cluster: bool,
    pub extent: Extent,
}

/// Which of a source's images are listed. Its uses count in any case.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    OwnAndUsed,
    Used,
    /// For a cluster that the user did not ask about.
    None,
}

/// What could not be examined, and why.
#[derive(Default)]
pub struct Gaps {
    asked: BTreeSet<String>,
    unasked: BTreeSet<String>,
}

impl Gaps {
    pub fn add(&mut self, is_asked_about: bool, gaps: impl IntoIterator<Item = String>) {
        if is_asked_about { &mut self.asked } else { &mut self.unasked }.extend(gaps);
    }
}

/// `gaps` are what the caller could not make a source of.
pub fn list(sources: &[Source], mut gaps: Gaps, now: Timestamp) -> Listing {
    sources.iter().for_each(|source| gaps.add(source.is_asked_about(), source.gaps()));
    let mut launched = HashMap::<_, Vec<_>>::new();
    let accounts = sources.iter().flat_map(|source| source.catalog.accounts());
    for instance in accounts.flat_map(|(account, _)| &account.instances) {
        instance
            .images
            .iter()
            .for_each(|id| launched.entry(id.as_str()).or_default().push(instance));
    }

    let mut images = Vec::new();
    for Candidate { image, account, namesakes } in candidates(sources, now) {
        let (Some(place), Some(cloud), Some(account)) =
            (account.place(), account.cloud.clone(), account.account.clone())
        else {
            continue;
        };
        let instances = launched.get(image.key()).map_or(&[][..], Vec::as_slice);
        let used_by = users(image, sources, instances, &mut gaps, now);
        let flags = flags::of(image, account.platform, &namesakes, &used_by, now);
        let (image, usage) = (image.clone(), Usage::InUse);
        images.push(ListedImage { image, place, usage, used_by, flags, account, cloud });
    }
    let unasked_gaps = gaps.unasked.len();
    let unsearched = Vec::from_iter(gaps.asked.into_iter().chain(gaps.unasked));
    let without_users = match unsearched.is_empty() {
        false => Usage::Unknown,
        true if sources.iter().any(|it| it.is_cluster) => Usage::Unused,
        true => Usage::Unreferenced,
    };
    images.iter_mut().filter(|it| it.used_by.is_empty()).for_each(|it| it.usage = without_users);
    images.sort_by_cached_key(|it| (it.place.clone(), it.image.name.clone(), it.image.created_at));
    Listing {
        images,
        missing: missing(sources),
        unsearched,
        unasked_gaps,
        stored_clusters: clusters(sources.iter().filter(|it| it.is_cluster && it.is_asked_about())),
        manifest_clusters: clusters(sources.iter().filter(|it| !it.is_cluster)),
    }
}

/// The ids of those that have a Machine or a set.
fn clusters<'a>(sources: impl Iterator<Item = &'a Source>) -> BTreeSet<String> {
    let referrers = sources.flat_map(|source| &source.catalog.survey.referrers);
    referrers.filter(|it| it.role != Role::Default).filter_map(|it| it.cluster.clone()).collect()
}

struct Candidate<'a> {
    image: &'a Image,
    account: &'a SurveyedAccount,
    namesakes: Vec<&'a Image>,
}

/// Each image once, through an account that owns it if there is one, and the cluster's own before
/// a tenant's.
fn candidates(sources: &[Source], now: Timestamp) -> Vec<Candidate<'_>> {
    let mut all = BTreeMap::<_, Candidate<'_>>::new();
    for source in sources.iter().filter(|it| it.is_asked_about()) {
        for (account, images) in source.catalog.accounts() {
            let Ok(images) = images else { continue };
            let namesakes = Namesakes::new(images.values());
            let own = images.values().filter(|it| it.is_own && source.extent == Extent::OwnAndUsed);
            let launched = account.instances.iter().flat_map(|it| &it.images);
            let referred = account.lookups.iter().flat_map(|it| meant(it, account, images, now));
            for image in own.chain(launched.filter_map(|id| images.get(id))).chain(referred) {
                let rank = (image.is_own, account.is_machine_apis());
                if all
                    .get(image.key())
                    .is_none_or(|it| rank > (it.image.is_own, it.account.is_machine_apis()))
                {
                    let namesakes = namesakes.of(image);
                    all.insert(image.key(), Candidate { image, account, namesakes });
                }
            }
        }
    }
    all.into_values().collect()
}

/// The images that a reference brings into the listing. Filters may match thousands of public
/// AMIs, of which the provider takes the newest.
fn meant<'a>(
    lookup: &Lookup,
    account: &SurveyedAccount,
    images: &'a Images,
    now: Timestamp,
) -> Vec<&'a Image> {
    let Ok(found) = &lookup.reference.found else { return Vec::new() };
    if found.is_empty() {
        let is_named = |it: &&Image| lookup.reference.written.is(&it.name);
        return images.values().filter(is_named).collect();
    }
    let found = among(found, images);
    match account.platform {
        Platform::OpenStack => found.collect(),
        Platform::Aws => Vec::from_iter(found.max_by_key(|it| rank(it, now))),
    }
}

fn among<'a>(found: &[Identity], images: &'a Images) -> impl Iterator<Item = &'a Image> {
    found.iter().filter_map(|it| images.get(it.ids.first().or(it.names.first())?))
}

/// Whether the provider's search could settle on it. EC2 hides another account's deprecated AMI.
fn is_choice(image: &Image, now: Timestamp) -> bool {
    image.is_launchable && (image.is_own || image.deprecated_at.is_none_or(|at| at > now))
}

fn rank(image: &Image, now: Timestamp) -> (bool, Option<Timestamp>) {
    (is_choice(image, now), image.created_at)
}

/// Adds to `gaps` whatever may or may not use the image.
fn users(
    image: &Image,
    sources: &[Source],
    instances: &[&LaunchedInstance],
    gaps: &mut Gaps,
    now: Timestamp,
) -> Vec<User> {
    let target = Target { category: Category::Image, name_or_id: image.key() };
    let known = std::slice::from_ref(&image.identity);
    let (mut users, mut explained) = (BTreeSet::new(), BTreeSet::new());
    for source in sources {
        for (account, images) in source.catalog.accounts() {
            let seen = |all: &Images| all.get(image.key()).map(|it| it.identity.clone());
            let existing = images.as_ref().map(|all| Some(Vec::from_iter(seen(all))));
            let existing = existing.map_err(Clone::clone);
            for (lookup, relation) in account.relations(target, &existing, known) {
                let Reference { choice, found, .. } = &lookup.reference;
                // Another account's image is listed only while something else uses it.
                if matches!(choice, Choice::Release { .. }) && !image.is_own {
                    continue;
                }
                if let Relation::Undetermined(reason) = relation {
                    gaps.add(source.is_asked_about(), source.undetermined(lookup, &reason));
                    continue;
                }
                let found = found.as_deref().unwrap_or_default();
                let is_passed_over = account.platform == Platform::Aws
                    && images.as_ref().is_ok_and(|images| {
                        among(found, images)
                            .any(|it| is_choice(it, now) && rank(it, now) > rank(image, now))
                    });
                let user = |mention: &Mention| User {
                    is_passed_over,
                    searches: matches!(choice, Choice::Newest(_))
                        || mention.field.ends_with(".filters"),
                    is_exact: mention.referrer.is_linked
                        && (found.len() == 1 || *choice == Choice::Uploaded),
                    ..source.user(mention)
                };
                users.extend(lookup.mentions.iter().map(user));
                explained
                    .extend(lookup.mentions.iter().filter_map(|it| it.referrer.instance.as_ref()));
            }
        }
    }
    let unexplained = instances.iter().filter(|it| explained.insert(&it.id)).map(|it| User {
        kind: "Instance",
        name: it.name.clone(),
        id: it.id.clone(),
        clusters: it.clusters.clone(),
        ..User::default()
    });
    users.into_iter().chain(BTreeSet::from_iter(unexplained)).collect()
}

fn missing(sources: &[Source]) -> Vec<MissingImage> {
    let mut users = BTreeMap::<_, BTreeSet<_>>::new();
    for source in sources.iter().filter(|it| it.is_asked_about()) {
        for (account, images) in source.catalog.accounts() {
            let (Ok(images), Some(place)) = (images, account.place()) else { continue };
            for Lookup { reference, mentions } in &account.lookups {
                let Identity { ids, names } = &reference.written;
                let is_hidden = || images.values().any(|it| reference.written.is(&it.name));
                let is_awaited = reference.choice == Choice::Uploaded;
                if reference.found.as_ref().is_ok_and(Vec::is_empty) && !is_hidden() && !is_awaited
                {
                    // A spec that was tried in every account need only be right in one.
                    let own = mentions.iter().filter(|it| it.is_in_own_account);
                    let written = ids.first().or(names.first()).cloned().unwrap_or_default();
                    let users = users.entry((place.clone(), written)).or_default();
                    users.extend(own.map(|it| source.user(it)));
                }
            }
        }
    }
    let entry = |((place, reference), users): (_, BTreeSet<User>)| MissingImage {
        blocks_launch: users.iter().any(User::launches),
        used_by: Vec::from_iter(users),
        reference,
        place,
    };
    users.into_iter().filter(|(_, users)| !users.is_empty()).map(entry).collect()
}

impl Source {
    fn is_asked_about(&self) -> bool {
        self.extent != Extent::None
    }

    fn user(&self, Mention { referrer, field, place, source, .. }: &Mention) -> User {
        let Name { kind, namespace, name, family } = referrer.name.clone();
        let cluster = &self.catalog.survey.cluster;
        User {
            role: Some(referrer.role),
            kind,
            family,
            namespace,
            name,
            field: field.clone(),
            control_plane: referrer.role.is_control_plane(),
            clusters: Vec::from_iter(referrer.cluster.clone()),
            context: self.context.clone(),
            place: place.clone(),
            is_in_file: referrer.is_in_file,
            is_unasked: !self.is_asked_about(),
            source: source.clone(),
            is_linked: referrer.is_linked,
            // A tenant's Nodes are not of the management cluster's release.
            release: cluster.version.filter(|_| !referrer.is_linked),
            ..User::default()
        }
    }

    /// Those that do not depend on the image.
    fn gaps(&self) -> Vec<String> {
        let survey = &self.catalog.survey;
        let doubt = |referrer: &Arc<Referrer>| {
            let doubt = referrer.doubt.as_ref()?;
            let place =
                doubt.place.as_ref().map(|place| format!(" at {place}")).unwrap_or_default();
            Some(format!("{}{place}: {}", referrer.title(), doubt.reason))
        };
        // A manifest that has no cloud says why itself.
        let is_said = survey.referrers.iter().any(|it| it.doubt.is_some());
        let accounts = self.catalog.accounts().filter(|(it, _)| it.account.is_some());
        let failures = accounts.filter_map(|(_, images)| images.as_ref().err());
        let failures = failures.filter(|why| why.cause != Cause::Offline || !is_said);
        let gaps = failures.map(|why| format!("images: {why}"));
        let gaps = gaps.chain(survey.unsearched.iter().cloned());
        gaps.chain(survey.referrers.iter().filter_map(doubt)).map(|it| self.located(it)).collect()
    }

    /// Nothing where a doubt about the whole object says it already.
    fn undetermined(&self, lookup: &Lookup, reason: &str) -> Option<String> {
        let first = lookup.mentions.iter().find(|it| it.referrer.doubt.is_none())?;
        let more = if lookup.mentions.len() > 1 { " and others" } else { "" };
        Some(self.located(format!("the image of {}{more}: {reason}", first.referrer.title())))
    }

    fn located(&self, gap: String) -> String {
        match &self.context {
            Some(context) if self.is_cluster => format!("context {context}: {gap}"),
            _ => gap,
        }
    }
}
