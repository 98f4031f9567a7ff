//! What a listing of images says. Pure.

use std::collections::BTreeSet;
use std::sync::Arc;

use machineguard_cloud::Cloud;
use machineguard_model::{Account, Family, Version};
use serde::Serialize;

use super::Image;
use crate::impact::{FilePlace, LinkedField, Role};

#[derive(Default, Serialize)]
pub struct Listing {
    pub images: Vec<ListedImage>,
    pub missing: Vec<MissingImage>,
    /// What could not be examined, and why. Any of it may use any image.
    pub unsearched: Vec<String>,
    /// How many of those are in clusters that the user did not ask about.
    #[serde(skip)]
    pub unasked_gaps: usize,
    /// The ids of the clusters that were asked about, and whose stored objects were read.
    #[serde(skip)]
    pub stored_clusters: BTreeSet<String>,
    /// The ids of the clusters that the manifests are meant for.
    #[serde(skip)]
    pub manifest_clusters: BTreeSet<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ListedImage {
    #[serde(flatten)]
    pub image: Image,
    /// `project openshift`, `region us-east-1`.
    pub place: String,
    pub usage: Usage,
    pub used_by: Vec<User>,
    /// Only an image in use has any.
    pub flags: Vec<Flag>,
    /// One that owns it if any does, and else one that sees it.
    #[serde(skip)]
    pub account: Arc<Account>,
    /// That account's.
    #[serde(skip)]
    pub cloud: Arc<dyn Cloud>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Usage {
    InUse,
    /// Everything was examined, and nothing uses it.
    Unused,
    /// No manifest refers to it, and no cluster was asked.
    Unreferenced,
    /// No use was found, but [`Listing::unsearched`] may hide one.
    Unknown,
}

/// One field of an object or a policy, or an instance that no such Machine accounts for.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct User {
    /// `None` for an instance.
    #[serde(skip)]
    pub role: Option<Role>,
    pub kind: &'static str,
    /// Only where the kind's name is also one of the Machine API's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub family: Option<Family>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    pub name: String,
    /// An instance's.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub id: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub field: String,
    pub control_plane: bool,
    /// The id of its cluster. An instance's marks may name several.
    pub clusters: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    #[serde(flatten)]
    pub place: Option<FilePlace>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<LinkedField>,
    /// Whether it is of Cluster API or HyperShift.
    #[serde(skip)]
    pub is_linked: bool,
    /// Whether it finds the image by a search, which no deprecated AMI of another account passes.
    #[serde(skip)]
    pub searches: bool,
    /// Whether it finds the image whatever others share its name, and even if it is hidden.
    #[serde(skip)]
    pub is_exact: bool,
    /// A manifest, or a policy that was given as a file.
    #[serde(skip)]
    pub is_in_file: bool,
    /// Whether it is stored in a cluster that the user did not ask about.
    #[serde(skip)]
    pub is_unasked: bool,
    /// Whether its filters match another AMI too, which the provider takes.
    #[serde(skip)]
    pub is_passed_over: bool,
    /// Of its cluster.
    #[serde(skip)]
    pub release: Option<Version>,
}

/// What specs refer to, and the cloud does not have.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MissingImage {
    /// The name or id as it is written. Empty for filters that spell out neither.
    pub reference: String,
    pub place: String,
    pub used_by: Vec<User>,
    pub blocks_launch: bool,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Flag {
    #[serde(rename = "flag")]
    pub kind: FlagKind,
    pub message: String,
    pub blocks_launch: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum FlagKind {
    /// Or disabled, or in any other state in which it cannot boot.
    Deactivated,
    Hidden,
    Duplicated,
    Deprecated,
    Outdated,
}

impl FlagKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Deactivated => "deactivated",
            Self::Hidden => "hidden",
            Self::Duplicated => "duplicated",
            Self::Deprecated => "deprecated",
            Self::Outdated => "outdated",
        }
    }
}

impl Listing {
    /// Whether every use of every image is known.
    pub fn is_complete(&self) -> bool {
        self.unsearched.is_empty()
    }

    pub fn blocks_launch(&self) -> bool {
        self.missing.iter().any(|it| it.blocks_launch)
            || self.images.iter().flat_map(|it| &it.flags).any(|it| it.blocks_launch)
    }
}

impl User {
    pub fn launches(&self) -> bool {
        self.role.is_some_and(Role::launches)
    }
}
