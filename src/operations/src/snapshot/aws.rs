//! The sections of an AWS region.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use machineguard_cloud::inventory::{AwsSection, OptionalSection, Region};
use machineguard_model::Plan;
use machineguard_model::aws::{
    self, Filter, Image, ImageScope, ImageSource, MAX_LISTED_IMAGES, QuotaKind,
};
use machineguard_model::facts::{Cause, Question, Unknown};

use super::{Extent, Recorder};
use crate::instances::Status;

pub(super) async fn region(recorder: &mut Recorder<'_>, ami_owners: &[String]) -> Option<Region> {
    let name = recorder.facts.get(aws::RegionName).await;
    let mut region = Region {
        region: name.map_err(|reason| recorder.give_up(reason)).ok()?,
        secret: recorder.audience.secret.clone(),
        account: recorder.audience.account.clone(),
        role: recorder.audience.role.clone(),
        zones: recorder.list("zones", aws::Zones).await,
        instance_types: recorder.list("instanceTypes", aws::InstanceTypes).await,
        subnets: recorder.list("subnets", aws::Subnets(Vec::new())).await,
        security_groups: recorder.list("securityGroups", aws::SecurityGroups(Vec::new())).await,
        instances: recorder.instances("instances", aws::InstanceById, with_state).await,
        ..Region::default()
    };
    region.partial.extend(region.instances.as_ref().map(|_| AwsSection::Instances));
    let images = images(recorder, &mut region, ami_owners).await;
    region.images = recorder.keep("images", images);
    add_optional_sections(recorder, &mut region).await;
    region.spread_group_members = spread_group_members(recorder, &region).await;
    if !recorder.listed_any {
        return None;
    }
    Some(Region { location: recorder.location().await, ..region })
}

fn with_state(instance: aws::Instance, id: String, status: Status) -> aws::Instance {
    let state = if status.is_destroyed() { "terminated".to_owned() } else { status.word };
    aws::Instance { id, state, reason: status.reason, ..instance }
}

async fn images(
    recorder: &mut Recorder<'_>,
    region: &mut Region,
    owners: &[String],
) -> Result<Vec<Image>, Unknown> {
    let own = recorder.facts.find(aws::ImagesIn(ImageScope::OwnedBy("self".to_owned()))).await?;
    region.own_images = own.map(|own| own.into_iter().map(|image| image.id).collect());
    if let Some(all) = recorder.facts.find(aws::ImagesIn(ImageScope::Visible)).await? {
        return Ok(all);
    }
    let (ids, searched) = images_in_use(recorder);
    let mut images = recorder.each(ids.into_iter().map(aws::ImageById)).await?;
    for (owner, searches) in searched {
        // All of them, so that the file also answers for the next version of Kubernetes.
        let all = aws::ImagesIn(ImageScope::OwnedBy(owner.clone()));
        if let Some(all) = recorder.facts.find(all).await? {
            images.extend(all);
            region.whole_owners.insert(owner);
            continue;
        }
        let searches = searches.into_iter().map(|it| aws::ImagesIn(ImageScope::Matching(it)));
        images.extend(recorder.each(searches).await?.into_iter().flatten());
    }
    let owners = owners.iter().map(String::as_str).chain(["self"]);
    let owned = owners.map(|owner| ImageScope::OwnedBy(owner.to_owned()));
    for scope in owned.chain([ImageScope::Shared]) {
        let listed = recorder.facts.resolve(|facts| aws::list_images("", scope.clone(), facts));
        images.extend_from_slice(&listed.await?);
    }
    let reason = format!(
        "the account sees more than {MAX_LISTED_IMAGES} AMIs, so these are its own, those shared \
         with it, those in use and those of each --ami-owner"
    );
    recorder.note("images", Extent::Partial, Unknown::new(Cause::NotCovered, reason));
    region.partial.insert(AwsSection::Images);
    Ok(images)
}

/// The ids that specs name and, by owner, the filters of Cluster API's look-ups.
fn images_in_use(
    recorder: &Recorder<'_>,
) -> (BTreeSet<String>, BTreeMap<String, HashSet<Vec<Filter>>>) {
    let (mut ids, mut searched) = (BTreeSet::new(), BTreeMap::<_, HashSet<_>>::new());
    let info = recorder.engine.view().info();
    for &(object, launch) in recorder.launches {
        let plans = object.launches.iter().zip(object.plans(&info));
        let Some((_, Plan::Aws(plan))) = { plans }.find(|(it, _)| *it == launch) else { continue };
        match plan.image.value {
            ImageSource::Id(id) if !id.is_empty() => drop(ids.insert(id)),
            ImageSource::Search(search) => {
                searched.entry(search.owner.clone()).or_default().insert(search.filters(None));
            }
            _ => {}
        }
    }
    (ids, searched)
}

/// The sections that the credentials may be unable to list.
async fn add_optional_sections(recorder: &mut Recorder<'_>, region: &mut Region) {
    use OptionalSection as Section;

    region.offerings = optional(recorder, region, Section::Offerings, aws::Offerings).await;
    if let Some(offerings) = &mut region.offerings {
        // The listing was whole, so no zone offers a type that it lacks.
        for kind in region.instance_types.iter().flatten() {
            offerings.entry(kind.name.clone()).or_default();
        }
    }
    region.key_pairs = optional(recorder, region, Section::KeyPairs, aws::KeyPairs).await;
    region.placement_groups =
        optional(recorder, region, Section::PlacementGroups, aws::PlacementGroups).await;
    region.capacity_reservations =
        optional(recorder, region, Section::CapacityReservations, aws::CapacityReservations).await;
    region.instance_profiles =
        optional(recorder, region, Section::InstanceProfiles, aws::InstanceProfiles).await;
    region.kms_keys = optional(recorder, region, Section::KmsKeys, aws::KmsKeys).await;
    region.load_balancers =
        optional(recorder, region, Section::LoadBalancers, aws::LoadBalancers).await;
    region.route_tables = optional(recorder, region, Section::RouteTables, aws::RouteTables).await;
    region.dedicated_hosts =
        optional(recorder, region, Section::DedicatedHosts, aws::DedicatedHosts).await;
    region.spot_prices = optional(recorder, region, Section::SpotPrices, aws::AllSpotPrices).await;
    region.metadata_defaults =
        optional(recorder, region, Section::MetadataDefaults, aws::AccountMetadataDefaults).await;
    region.ebs_encryption_by_default =
        optional(recorder, region, Section::EbsEncryptionByDefault, aws::EbsEncryptionByDefault)
            .await;
    region.default_ebs_key =
        optional(recorder, region, Section::DefaultEbsKey, aws::DefaultEbsKey).await;
    region.allowed_images =
        optional(recorder, region, Section::AllowedImages, aws::AllowedImages).await;
    region.vcpu_quotas =
        optional(recorder, region, Section::VcpuQuotas, aws::Quotas(QuotaKind::Vcpus)).await;
    region.storage_quotas =
        optional(recorder, region, Section::StorageQuotas, aws::Quotas(QuotaKind::Storage)).await;
}

async fn spread_group_members(
    recorder: &mut Recorder<'_>,
    region: &Region,
) -> Option<BTreeMap<String, BTreeMap<String, i64>>> {
    const SECTION: &str = "spreadGroupMembers";
    let mut members = BTreeMap::new();
    for group in region.placement_groups.as_ref()?.iter().filter(|it| it.spreads_over_racks()) {
        match recorder.facts.get(aws::GroupMembers(group.name.clone())).await {
            Ok(by_zone) => members.insert(group.name.clone(), by_zone),
            Err(reason) => {
                let extent =
                    if reason.cause.is_lasting() { Extent::NotPermitted } else { Extent::Omitted };
                recorder.note(SECTION, extent, reason);
                return None;
            }
        };
    }
    Some(members)
}

async fn optional<Q: Question<Answer: Clone>>(
    recorder: &mut Recorder<'_>,
    region: &mut Region,
    section: OptionalSection,
    question: Q,
) -> Option<Q::Answer> {
    match recorder.facts.get(question).await {
        Err(reason) if reason.cause.is_lasting() => {
            region.not_permitted.extend((reason.cause == Cause::NotPermitted).then_some(section));
            recorder.note(section.as_str(), Extent::NotPermitted, reason);
            None
        }
        listing => recorder.keep(section.as_str(), listing),
    }
}
