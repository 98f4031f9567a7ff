//! One AWS region, as one account sees it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use machineguard_model::SecretRef;
use machineguard_model::aws::{
    Balancer, CapacityReservation, DedicatedHost, Filter, Image, ImageScope, ImagesIn, Instance,
    InstanceType, KmsKey, MetadataDefaults, PlacementGroup, Query, QuotaKind, QuotaUsage,
    RouteTable, SecurityGroup, SpotPrices, Subnet,
};
use machineguard_model::facts::{Answer, Cause, Question, Unknown};
use machineguard_model::text::quoted;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use crate::inventory::ec2_filter;
use crate::inventory::section::{Section, if_recorded, live_only, not_covered, whole};

/// A section that is `None` was not recorded; an empty one says that there is nothing.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Region {
    pub region: String,
    /// Without one, the entry answers whichever Secret a spec names.
    pub secret: Option<SecretRef>,
    /// With one, the entry answers only for the identities whose last role has this ARN.
    pub role: Option<String>,
    /// With one, the entry answers only for the objects that say that they are in this account.
    pub account: Option<String>,
    /// Equal in the entries that share their quotas.
    pub location: Option<String>,
    /// The sections that list only some of what exists.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub partial: BTreeSet<AwsSection>,
    /// The sections that the credentials may not list, whose checks are skipped without a warning.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub not_permitted: BTreeSet<OptionalSection>,
    pub zones: Option<Vec<String>>,
    pub images: Option<Vec<Image>>,
    /// The ids of those that the account owns. Without it, all count as its own.
    pub own_images: Option<BTreeSet<String>>,
    /// The accounts of whose AMIs even a partial section lacks none.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub whole_owners: BTreeSet<String>,
    pub instance_types: Option<Vec<InstanceType>>,
    /// The zones that offer each instance type.
    pub offerings: Option<BTreeMap<String, Vec<String>>>,
    pub subnets: Option<Vec<Subnet>>,
    pub security_groups: Option<Vec<SecurityGroup>>,
    pub key_pairs: Option<Vec<String>>,
    pub placement_groups: Option<Vec<PlacementGroup>>,
    pub capacity_reservations: Option<Vec<CapacityReservation>>,
    pub instance_profiles: Option<Vec<String>>,
    pub kms_keys: Option<Vec<KmsKey>>,
    pub load_balancers: Option<Vec<Balancer>>,
    pub route_tables: Option<Vec<RouteTable>>,
    pub dedicated_hosts: Option<Vec<DedicatedHost>>,
    /// By instance type.
    pub spot_prices: Option<BTreeMap<String, SpotPrices>>,
    pub metadata_defaults: Option<MetadataDefaults>,
    pub ebs_encryption_by_default: Option<bool>,
    pub default_ebs_key: Option<String>,
    pub allowed_images: Option<String>,
    /// By the quota's name.
    pub vcpu_quotas: Option<BTreeMap<String, QuotaUsage>>,
    /// By volume type, in GiB.
    pub storage_quotas: Option<BTreeMap<String, QuotaUsage>>,
    /// By placement group, and then by zone.
    pub spread_group_members: Option<BTreeMap<String, BTreeMap<String, i64>>>,
    pub instances: Option<Vec<Instance>>,
}

/// The sections that may be partial. The rules read the others as complete lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum AwsSection {
    Images,
    InstanceTypes,
    Subnets,
    SecurityGroups,
    CapacityReservations,
    InstanceProfiles,
    KmsKeys,
    Instances,
}

/// The sections that credentials may be unable to list, at the cost of a few checks.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, IntoStaticStr,
)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
pub enum OptionalSection {
    Offerings,
    KeyPairs,
    PlacementGroups,
    CapacityReservations,
    InstanceProfiles,
    KmsKeys,
    LoadBalancers,
    RouteTables,
    DedicatedHosts,
    SpotPrices,
    MetadataDefaults,
    EbsEncryptionByDefault,
    DefaultEbsKey,
    AllowedImages,
    VcpuQuotas,
    StorageQuotas,
}

impl OptionalSection {
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    fn answering(query: &Query) -> Option<Self> {
        Some(match query {
            Query::ZonesOffering(_) => Self::Offerings,
            Query::KeyPairs(_) => Self::KeyPairs,
            Query::PlacementGroups(_) => Self::PlacementGroups,
            Query::CapacityReservationById(_) => Self::CapacityReservations,
            Query::InstanceProfileNamed(_) => Self::InstanceProfiles,
            Query::KmsKeyById(_) => Self::KmsKeys,
            Query::LoadBalancers(_) => Self::LoadBalancers,
            Query::RouteTables(_) => Self::RouteTables,
            Query::DedicatedHosts(_) => Self::DedicatedHosts,
            Query::SpotPricesOf(_) => Self::SpotPrices,
            Query::AccountMetadataDefaults(_) => Self::MetadataDefaults,
            Query::EbsEncryptionByDefault(_) => Self::EbsEncryptionByDefault,
            Query::DefaultEbsKey(_) => Self::DefaultEbsKey,
            Query::AllowedImages(_) => Self::AllowedImages,
            Query::UsageOfQuota(asked) => match asked.0.kind {
                QuotaKind::Vcpus => Self::VcpuQuotas,
                QuotaKind::Storage => Self::StorageQuotas,
            },
            _ => return None,
        })
    }
}

impl Region {
    pub(crate) fn answer(&self, query: &Query) -> Result<Answer, Unknown> {
        self.look_up(query).map_err(|unknown| match OptionalSection::answering(query) {
            Some(section) if self.not_permitted.contains(&section) => Unknown::new(
                Cause::NotPermitted,
                format!("the inventory's credentials may not list {}", section.as_str()),
            ),
            _ => unknown,
        })
    }

    fn look_up(&self, query: &Query) -> Result<Answer, Unknown> {
        use AwsSection::*;
        let partial = |section| self.partial.contains(&section);
        Ok(match query {
            Query::ImageById(asked) => {
                let images = Section::new("images", &self.images, partial(Images))?;
                asked.maybe(images.find(|image| image.id == asked.0)?)
            }
            Query::NewestImage(asked) => asked.maybe(self.newest_image(&asked.0)?),
            Query::ImagesIn(asked @ ImagesIn(ImageScope::Matching(filters))) => {
                let partial = partial(Images) && !self.has_all_images_for(filters);
                let images = Section::new("images", &self.images, partial)?;
                asked.found(ec2_filter::select(&images, filters)?)
            }
            // Even a partial section has the account's own.
            Query::ImagesIn(asked @ ImagesIn(ImageScope::OwnedBy(owner))) if owner == "self" => {
                let mut images = whole("images", &self.images)?;
                images.retain(|it| self.own_images.as_ref().is_none_or(|own| own.contains(&it.id)));
                asked.found(images)
            }
            Query::InstanceTypeNamed(asked) => asked.maybe(self.instance_type(&asked.0)?),
            Query::InstanceTypeNames(asked) => asked.found(
                self.instance_types()?.records.iter().map(|kind| kind.name.clone()).collect(),
            ),
            Query::ZonesOffering(asked) => asked.found(self.zones_offering(&asked.0)?),
            Query::Zones(asked) => asked.found(whole("zones", &self.zones)?),
            Query::Subnets(asked) => {
                let subnets = Section::new("subnets", &self.subnets, partial(Subnets))?;
                asked.found(ec2_filter::select(&subnets, &asked.0)?)
            }
            Query::SecurityGroups(asked) => {
                let groups =
                    Section::new("securityGroups", &self.security_groups, partial(SecurityGroups))?;
                asked.found(ec2_filter::select(&groups, &asked.0)?)
            }
            Query::SecurityGroupsForVpc(_) | Query::VpcUsesSecurityGroup(_) => {
                return Err(not_covered("does not record a security group's further VPCs"));
            }
            Query::KeyPairs(asked) => asked.found(whole("keyPairs", &self.key_pairs)?),
            Query::PlacementGroups(asked) => {
                asked.found(whole("placementGroups", &self.placement_groups)?)
            }
            Query::CapacityReservationById(asked) => {
                let partial = partial(CapacityReservations);
                let reservations =
                    Section::new("capacityReservations", &self.capacity_reservations, partial)?;
                asked.maybe(reservations.find(|reservation| reservation.id == asked.0)?)
            }
            Query::InstanceProfileNamed(asked) => {
                let profiles = Section::new(
                    "instanceProfiles",
                    &self.instance_profiles,
                    partial(InstanceProfiles),
                )?;
                // IAM ignores case in names.
                asked.maybe(profiles.find(|name| name.eq_ignore_ascii_case(&asked.0))?.map(drop))
            }
            Query::KmsKeyById(asked) => {
                let keys = Section::new("kmsKeys", &self.kms_keys, partial(KmsKeys))?;
                let key = keys.find(|key| key.names.contains(&asked.0))?;
                if key.is_none() && may_be_foreign(&asked.0, keys.records) {
                    return Err(not_covered("lists only the account's own KMS keys"));
                }
                asked.maybe(key)
            }
            Query::LoadBalancers(asked) => {
                asked.found(whole("loadBalancers", &self.load_balancers)?)
            }
            Query::RouteTables(asked) => {
                asked.found(if_recorded("routeTables", &self.route_tables)?.clone())
            }
            Query::DedicatedHosts(asked) => {
                asked.found(if_recorded("dedicatedHosts", &self.dedicated_hosts)?.clone())
            }
            Query::SpotPricesOf(asked) => {
                let prices = if_recorded("spotPrices", &self.spot_prices)?;
                asked.found(prices.get(&asked.0).cloned().unwrap_or_default())
            }
            Query::AccountMetadataDefaults(asked) => {
                asked.found(if_recorded("metadataDefaults", &self.metadata_defaults)?.clone())
            }
            Query::EbsEncryptionByDefault(asked) => asked
                .found(*if_recorded("ebsEncryptionByDefault", &self.ebs_encryption_by_default)?),
            Query::DefaultEbsKey(asked) => {
                asked.found(if_recorded("defaultEbsKey", &self.default_ebs_key)?.clone())
            }
            Query::AllowedImages(asked) => {
                asked.found(if_recorded("allowedImages", &self.allowed_images)?.clone())
            }
            Query::UsageOfQuota(asked) => {
                let quotas = match asked.0.kind {
                    QuotaKind::Vcpus => if_recorded("vcpuQuotas", &self.vcpu_quotas)?,
                    QuotaKind::Storage => if_recorded("storageQuotas", &self.storage_quotas)?,
                };
                asked.maybe(quotas.get(asked.0.name).copied())
            }
            Query::GroupMembers(asked) => {
                let groups = if_recorded("spreadGroupMembers", &self.spread_group_members)?;
                asked.found(groups.get(&asked.0).cloned().unwrap_or_default())
            }
            Query::InstanceById(asked) => {
                let instances = Section::new("instances", &self.instances, partial(Instances))?;
                let instance = instances.find(|instance| instance.id == asked.0)?;
                asked.maybe(instance.filter(|instance| instance.state != "terminated"))
            }
            Query::DryRun(_)
            | Query::RegionName(_)
            | Query::ImagesIn(_)
            | Query::InstanceTypes(_)
            | Query::Offerings(_)
            | Query::AllSpotPrices(_)
            | Query::CapacityReservations(_)
            | Query::InstanceProfiles(_)
            | Query::KmsKeys(_)
            | Query::Quotas(_)
            | Query::KeyPairNameById(_) => return Err(live_only(query.name())),
        })
    }

    /// A list that lacks some AMIs shows neither that none matches, nor which is the newest.
    fn newest_image(&self, filters: &[Filter]) -> Result<Option<Image>, Unknown> {
        let images = Section::new("images", &self.images, false)?;
        if self.partial.contains(&AwsSection::Images) && !self.has_all_images_for(filters) {
            return Err(not_covered("lists only some of that owner's images"));
        }
        let matches = ec2_filter::select(&images, filters)?;
        let now = Timestamp::now();
        let is_listed = |image: &Image| {
            image.deprecated_at.is_none_or(|since| since > now)
                || self.own_images.as_ref().is_none_or(|own| own.contains(&image.id))
        };
        Ok(matches.into_iter().filter(is_listed).max_by(|a, b| a.age_order().cmp(&b.age_order())))
    }

    fn has_all_images_for(&self, filters: &[Filter]) -> bool {
        let mut owners = filters.iter().filter(|filter| filter.name == "owner-id");
        owners.any(|filter| filter.values.iter().all(|owner| self.whole_owners.contains(owner)))
    }

    fn instance_types(&self) -> Result<Section<'_, InstanceType>, Unknown> {
        let partial = self.partial.contains(&AwsSection::InstanceTypes);
        Section::new("instanceTypes", &self.instance_types, partial)
    }

    fn instance_type(&self, name: &str) -> Result<Option<InstanceType>, Unknown> {
        self.instance_types()?.find(|kind| kind.name == name)
    }

    fn zones_offering(&self, name: &str) -> Result<Vec<String>, Unknown> {
        match self.offerings.as_ref().and_then(|offerings| offerings.get(name)) {
            Some(zones) => Ok(zones.clone()),
            None if self.instance_type(name)?.is_none() => Ok(Vec::new()),
            None => Err(not_covered(format!("has no offerings of {}", quoted(name)))),
        }
    }
}

/// Whether `name` is an ARN in an account other than that of the listed keys.
fn may_be_foreign(name: &str, keys: &[KmsKey]) -> bool {
    let account = |arn| str::split(arn, ':').nth(4);
    let mut listed = keys.iter().flat_map(|key| &key.names);
    account(name).is_some() && listed.all(|own| account(own) != account(name))
}
