//! The images that each account of a survey has, in one shape for both clouds.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use machineguard_cloud::{FreshFacts, ProtectionState};
use machineguard_model::aws::{self, Filter, ImageScope};
use machineguard_model::facts::{CloudFacts, Unknown};
use machineguard_model::openstack::{self as os, Unlisted};
use machineguard_model::{Platform, resource::LaunchedInstance};
use serde::Serialize;

use crate::impact::Survey;
use crate::impact::reference::Identity;
use crate::impact::survey::{Lookup, SurveyedAccount};

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Image {
    pub id: String,
    pub name: String,
    /// In the cloud's own words.
    pub status: String,
    pub created_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deprecated_at: Option<Timestamp>,
    /// The id of a project or an account.
    pub owner: String,
    /// Whether the owner is the project or account that lists it.
    #[serde(rename = "own")]
    pub is_own: bool,
    /// Glance's `protected`, or EC2's deregistration protection.
    #[serde(rename = "protected")]
    pub is_protected: bool,
    #[serde(skip)]
    pub protection: ProtectionState,
    #[serde(skip)]
    pub(super) is_launchable: bool,
    #[serde(skip)]
    pub(super) unlisted: Option<Unlisted>,
    #[serde(skip)]
    pub(super) identity: Identity,
}

/// By id, which a hand-written inventory may leave out, and then by name.
pub(super) type Images = BTreeMap<String, Image>;

/// A survey of images, and what each of its accounts has.
pub struct Catalog {
    pub(super) survey: Survey,
    images: Vec<Result<Images, Unknown>>,
}

impl Catalog {
    pub async fn read(mut survey: Survey) -> Self {
        let mut images = Vec::new();
        for SurveyedAccount { platform, facts, lookups, instances, .. } in &mut survey.accounts {
            let listed = facts.resolve(|facts| match platform {
                Platform::Aws => amis(lookups, instances, facts),
                Platform::OpenStack => glance_images(facts),
            });
            let by_key =
                |all: Vec<Image>| all.into_iter().map(|it| (it.key().to_owned(), it)).collect();
            images.push(listed.await.map(by_key));
        }
        Self { survey, images }
    }

    pub(super) fn accounts(
        &self,
    ) -> impl Iterator<Item = (&SurveyedAccount, &Result<Images, Unknown>)> {
        self.survey.accounts.iter().zip(&self.images)
    }
}

impl Image {
    pub(super) fn key(&self) -> &str {
        if self.id.is_empty() { &self.name } else { &self.id }
    }
}

/// All that the project sees.
fn glance_images(facts: &mut FreshFacts) -> Result<Vec<Image>, Unknown> {
    let all = facts.need("", os::AnyImages)?;
    // An inventory need not say whose an image is.
    let project = facts.need("", os::ProjectId).ok();
    let is_own = |owner: &str| owner.is_empty() || project.as_deref().is_none_or(|id| id == owner);
    let image = |image: &os::Image| Image {
        id: image.id.clone(),
        name: image.name.clone(),
        status: if image.is_active() { "active" } else { &image.status }.to_owned(),
        created_at: image.created_at,
        deprecated_at: None,
        owner: image.owner.clone(),
        is_own: is_own(&image.owner),
        is_protected: image.protected,
        protection: ProtectionState::of_glance(is_own(&image.owner), image.protected, &image.tags),
        is_launchable: image.is_active(),
        unlisted: image.unlisted,
        identity: image.into(),
    };
    Ok(all.iter().map(image).collect())
}

/// The account's own, and those others that a spec finds or an instance was launched from.
fn amis(
    lookups: &[Lookup],
    instances: &[LaunchedInstance],
    facts: &mut FreshFacts,
) -> Result<Vec<Image>, Unknown> {
    let own = aws::list_images("", ImageScope::OwnedBy("self".to_owned()), facts)?;
    let found = lookups.iter().flat_map(|it| it.reference.found.iter().flatten());
    let launched = instances.iter().flat_map(|it| &it.images);
    let mut others = BTreeSet::from_iter(found.flat_map(|it| &it.ids).chain(launched).cloned());
    for image in own.iter() {
        others.remove(&image.id);
    }

    let mut all = Vec::from_iter(own.iter().map(|image| ami(image, true)));
    for ids in Vec::from_iter(others).chunks(aws::MAX_FILTER_VALUES) {
        let filter = Filter { name: "image-id".to_owned(), values: ids.to_vec() };
        let listed = aws::list_images("", ImageScope::Matching(vec![filter]), facts)?;
        all.extend(listed.iter().map(|image| ami(image, false)));
    }
    Ok(all)
}

fn ami(image: &aws::Image, is_own: bool) -> Image {
    Image {
        id: image.id.clone(),
        name: image.name.clone(),
        status: if image.is_available() { "available" } else { &image.state }.to_owned(),
        created_at: image.created_at,
        deprecated_at: image.deprecated_at,
        owner: image.owner.clone(),
        is_own,
        is_protected: image.is_protected(),
        protection: ProtectionState::of_ami(is_own, image),
        is_launchable: image.is_available(),
        unlisted: None,
        identity: image.into(),
    }
}
