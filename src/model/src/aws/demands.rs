//! What each Machine of a plan takes of its subnet, of its place, and of the account's quotas.
//!
//! What does not exist is another rule's to report, and makes no demand.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{
    CapacityReservationById, DedicatedHost, DedicatedHosts, GroupMembers, HostChoice, Image,
    ImageById, ImageSource, InstanceTypeNamed, PlacementGroups, Plan, Quota, Subnet, UsageClass,
    UsageOfQuota, Volume,
};
use crate::FieldPath;
use crate::capacity::{Demand, Draw, Limit, Resource, Usage};
use crate::facts::{Cause, CloudFacts, Unknown};
use crate::text::quoted;

/// The running instances that a group that spreads over racks holds in one zone.
pub const SPREAD_GROUP_SIZE: i64 = 7;
/// AWS keeps the first four addresses of a subnet, and the last.
const RESERVED_ADDRESSES: i64 = 5;
/// EC2's choice for a volume that neither the launch nor the AMI gives a type.
const DEFAULT_VOLUME_TYPE: &str = "gp2";
/// Those that an AMI's root volume usually has.
const ROOT_VOLUME_TYPES: [&str; 2] = ["gp2", "gp3"];

type Drawn<F> = Result<Draw, <F as CloudFacts>::Error>;

impl Plan {
    pub fn demands<F: CloudFacts<Error: Clone>>(&self, facts: &mut F) -> Vec<Demand<F::Error>> {
        let mut demands = self.quota_demands(facts);
        demands.extend(self.address_demand(facts));
        demands.extend(self.placement_demands(facts));
        demands
    }

    pub fn quota_demands<F: CloudFacts<Error: Clone>>(
        &self,
        facts: &mut F,
    ) -> Vec<Demand<F::Error>> {
        self.vcpu_demand(facts).into_iter().chain(self.storage_demands(facts)).collect()
    }

    pub fn placement_demands<F: CloudFacts>(&self, facts: &mut F) -> Vec<Demand<F::Error>> {
        let demands =
            [self.group_demand(facts), self.reservation_demand(facts), self.host_demand(facts)];
        demands.into_iter().flatten().collect()
    }

    pub fn address_demand<F: CloudFacts>(&self, facts: &mut F) -> Option<Demand<F::Error>> {
        let field = &self.subnet.path;
        let limit = |name: &str| Limit::of(Resource::Addresses, "subnet", name);
        let subnets = match self.subnets(facts) {
            Ok(subnets) => subnets,
            Err(error) => {
                let filters = self.subnet_filters();
                let name = filters.last().map(|it| it.values.join(",")).unwrap_or_default();
                return Some(demand(limit(&name), field, Err(error)));
            }
        };
        let subnet = subnets.first()?;
        let draw = match usable_addresses(&subnet.cidr).zip(subnet.available_addresses) {
            Some((usable, available)) => Ok(one_of(usable, available)),
            None => Err(unsaid(field, "how many IPv4 addresses the subnet has free", facts)),
        };
        let name = subnet.tags.get("Name").unwrap_or(&subnet.id);
        Some(demand(limit(name).with_id(&subnet.id), field, draw))
    }

    /// Whether the instance goes into a placement group that spreads over racks.
    pub fn spreads<F: CloudFacts>(&self, facts: &mut F) -> Result<bool, F::Error> {
        let wanted = &self.placement_group;
        let groups = facts.need(&wanted.path, PlacementGroups)?;
        Ok(groups.iter().any(|group| group.name == wanted.value && group.spreads_over_racks()))
    }

    /// The provider takes the first, and tries no other when that one is full.
    fn subnets<F: CloudFacts>(&self, facts: &mut F) -> Result<Arc<Vec<Subnet>>, F::Error> {
        if self.subnet.is_set() { self.find_subnets(facts) } else { Ok(Arc::default()) }
    }

    fn used_zone<F: CloudFacts>(&self, facts: &mut F) -> Result<Option<String>, F::Error> {
        if self.uses_zone() {
            return Ok(Some(self.zone.value.clone()));
        }
        Ok(self.subnets(facts)?.first().map(|subnet| subnet.zone.clone()))
    }

    fn group_demand<F: CloudFacts>(&self, facts: &mut F) -> Option<Demand<F::Error>> {
        let (field, name) = (&self.placement_group.path, &self.placement_group.value);
        if name.is_empty() {
            return None;
        }
        let spreads = self.spreads(facts);
        if matches!(spreads, Ok(false)) {
            return None;
        }
        let members = facts.need(field, GroupMembers(name.clone()));
        let zone = self.used_zone(facts).transpose()?;
        let shown = zone.as_ref().map_or_else(|_| name.clone(), |zone| format!("{name}/{zone}"));
        let draw = spreads.and(zone).and_then(|zone| {
            let used = members?.get(&zone).copied().unwrap_or_default();
            Ok(Draw::per_machine(1, Usage { used, limit: SPREAD_GROUP_SIZE }))
        });
        Some(demand(Limit::of(Resource::GroupMembers, "placement group", &shown), field, draw))
    }

    fn reservation_demand<F: CloudFacts>(&self, facts: &mut F) -> Option<Demand<F::Error>> {
        let (field, id) = (&self.capacity_reservation.path, &self.capacity_reservation.value);
        if id.is_empty() {
            return None;
        }
        let found = facts.find(field, CapacityReservationById(id.clone())).transpose()?;
        let draw = found.and_then(|it| match it.total_instances.zip(it.available_instances) {
            Some((total, available)) if it.state == "active" => Ok(one_of(total, available)),
            _ => Err(unsaid(field, "how much room the reservation has while it is active", facts)),
        });
        Some(demand(Limit::of(Resource::Reservations, "capacity reservation", id), field, draw))
    }

    fn host_demand<F: CloudFacts>(&self, facts: &mut F) -> Option<Demand<F::Error>> {
        let (field, kind) = (&self.tenancy.path, &self.instance_type.value);
        let limit =
            |holder, of: &str| Limit::of(Resource::Reservations, holder, &format!("{of}/{kind}"));
        Some(match self.host.as_ref()? {
            HostChoice::Named(id) => {
                let draw = self.room_on_hosts(&id.path, |host| host.id == id.value, facts);
                demand(limit("dedicated host", &id.value), &id.path, draw)
            }
            HostChoice::Any => {
                let zone = self.used_zone(facts).transpose()?;
                let is_open = |host: &DedicatedHost| {
                    host.auto_placement != Some(false)
                        && zone.as_ref().ok().is_none_or(|zone| host.zone == *zone)
                };
                let draw = self.room_on_hosts(field, is_open, facts);
                let limit = limit("the dedicated hosts", zone.as_ref().unwrap_or(&self.zone.value));
                demand(limit, field, zone.and(draw))
            }
            HostChoice::Allocated => {
                let error =
                    unsaid(field, "how many more dedicated hosts the account may have", facts);
                demand(limit("the dedicated hosts", "new"), field, Err(error))
            }
        })
    }

    fn room_on_hosts<F: CloudFacts>(
        &self,
        field: &str,
        is_wanted: impl Fn(&DedicatedHost) -> bool,
        facts: &mut F,
    ) -> Drawn<F> {
        let hosts = facts.need(field, DedicatedHosts)?;
        let is_available = |host: &DedicatedHost| matches!(host.state.as_str(), "available" | "");
        let mut sum = None;
        for host in hosts.iter().filter(|host| is_wanted(host) && is_available(host)) {
            let Some(by_type) = host.capacity.as_ref().filter(|it| !it.is_empty()) else {
                return Err(unsaid(field, "how much room the dedicated host has", facts));
            };
            if let Some(room) = by_type.get(&self.instance_type.value) {
                let (total, available): (i64, i64) = sum.unwrap_or_default();
                sum = Some((
                    total.saturating_add(room.total),
                    available.saturating_add(room.available),
                ));
            }
        }
        let none = || unsaid(field, "that a dedicated host has room for the instance type", facts);
        sum.map(|(total, available)| one_of(total, available)).ok_or_else(none)
    }

    fn vcpu_demand<F: CloudFacts>(&self, facts: &mut F) -> Option<Demand<F::Error>> {
        let (field, name) = (&self.instance_type.path, &self.instance_type.value);
        // A reservation has taken its vCPUs already. Hosts and Capacity Blocks take none.
        if name.is_empty()
            || self.capacity_reservation.is_set()
            || self.host.is_some()
            || self.usage_class.value == UsageClass::CapacityBlock
        {
            return None;
        }
        let limit = |name: &str| Limit::of(Resource::Cores, "vCPU quota", name);
        let kind = facts.find(field, InstanceTypeNamed(name.clone())).transpose()?;
        let Some(quota) = Quota::of_instance_type(name, self.usage_class.value) else {
            let detail = format!("the vCPU quota of {} is not known", quoted(name));
            let error = facts.leave_unchecked(field, Unknown::new(Cause::Inconclusive, detail));
            return Some(demand(limit(name), field, Err(error)));
        };
        let each = kind.and_then(|kind| match kind.vcpus {
            0 => Err(unsaid(field, "how many vCPUs the instance type has", facts)),
            vcpus => Ok(vcpus),
        });
        Some(demand(limit(quota.name), field, draw_on(quota, each, field, facts)))
    }

    fn storage_demands<F: CloudFacts<Error: Clone>>(&self, facts: &mut F) -> Vec<Demand<F::Error>> {
        let field = &self.volumes_path;
        let sizes = self.storage_by_type(facts);
        let kinds: Vec<&str> = match &sizes {
            Ok(sizes) => sizes.keys().map(String::as_str).collect(),
            // Asking for the likely quotas now saves a round trip once the AMI is known.
            Err(_) => {
                let kinds = self.volumes.iter().map(type_of);
                let has_typed_root =
                    self.volumes.iter().any(|it| it.is_made_root && it.kind.is_set());
                kinds.chain(ROOT_VOLUME_TYPES.into_iter().filter(|_| !has_typed_root)).collect()
            }
        };
        let quotas = kinds.into_iter().filter_map(Quota::of_volume_type);
        let quotas = BTreeMap::from_iter(quotas.map(|quota| (quota.name, quota)));
        let of_quota = |(name, quota)| {
            let each = sizes.as_ref().map(|it| it.get(name).copied().unwrap_or_default());
            let draw = draw_on(quota, each.map_err(Clone::clone), field, facts);
            demand(Limit::of(Resource::Gigabytes, "volume type", name), field, draw)
        };
        quotas.into_iter().map(of_quota).collect()
    }

    /// In GiB. The AMI supplies what the plan does not say of the root volume.
    fn storage_by_type<F: CloudFacts>(
        &self,
        facts: &mut F,
    ) -> Result<BTreeMap<String, i64>, F::Error> {
        let is_whole_root =
            |it: &Volume| it.is_made_root && it.kind.is_set() && it.size_gib.value > 0;
        let image = if self.volumes.iter().any(is_whole_root) { None } else { self.ami(facts)? };
        let mut volumes = Vec::from_iter(&self.volumes);
        let mut sizes = BTreeMap::<String, i64>::new();
        if let Some(image) = &image {
            let is_root = |it: &&Volume| it.is_root_of(image);
            let root = volumes.iter().position(is_root).map(|index| volumes.remove(index));
            let kind = root.map(|it| &it.kind.value).filter(|kind| !kind.is_empty());
            let size = root.map(|it| it.size_gib.value).filter(|size| *size > 0);
            let (kind, size) =
                (kind.unwrap_or(&image.root_volume_type), size.unwrap_or(image.root_size_gib));
            if kind.is_empty() || size <= 0 {
                return Err(unsaid(&self.volumes_path, "what root volume the AMI has", facts));
            }
            sizes.insert(kind.clone(), size);
        }
        for volume in volumes {
            let sum = sizes.entry(type_of(volume).to_owned()).or_default();
            *sum = sum.saturating_add(volume.size_gib.value.max(0));
        }
        Ok(sizes)
    }

    /// Not by filters alone: a search of every AMI takes too long for an admission.
    fn ami<F: CloudFacts>(&self, facts: &mut F) -> Result<Option<Arc<Image>>, F::Error> {
        match &self.image.value {
            ImageSource::Id(id) if !id.starts_with("ami-") => Ok(None),
            ImageSource::Id(id) => facts.find(&self.image.path, ImageById(id.clone())),
            ImageSource::Search(_) | ImageSource::Invalid(_) => self.find_image(facts),
            _ => Err(unsaid(&self.volumes_path, "what root volume the AMI has", facts)),
        }
    }
}

fn demand<E>(limit: Limit, field: &FieldPath, draw: Result<Draw, E>) -> Demand<E> {
    Demand { limit, field: field.clone(), draw }
}

/// For what a Machine takes one of.
fn one_of(total: i64, available: i64) -> Draw {
    let limit = total.max(available).max(0);
    Draw::per_machine(1, Usage { used: limit.saturating_sub(available), limit })
}

fn draw_on<F: CloudFacts>(
    quota: Quota,
    each: Result<i64, F::Error>,
    field: &str,
    facts: &mut F,
) -> Drawn<F> {
    let Some(found) = facts.find(field, UsageOfQuota(quota))? else {
        let subject = format!("what the account's quota {} ({}) is", quota.name, quota.code);
        return Err(unsaid(field, &subject, facts));
    };
    let draw = Draw::per_machine(each?, Usage { used: found.used, limit: found.limit });
    Ok(Draw { may_hide_usage: found.may_hide_usage, ..draw })
}

/// For what AWS, an imitation of it or an older inventory leaves out.
fn unsaid<F: CloudFacts>(field: &str, subject: &str, facts: &mut F) -> F::Error {
    facts
        .leave_unchecked(field, Unknown::new(Cause::Unsupported, format!("nothing says {subject}")))
}

fn type_of(volume: &Volume) -> &str {
    if volume.kind.is_set() { &volume.kind.value } else { DEFAULT_VOLUME_TYPE }
}

/// `None` for a subnet that has only IPv6.
fn usable_addresses(cidr: &str) -> Option<i64> {
    let prefix: u32 = cidr.split_once('/')?.1.parse().ok()?;
    Some((1_i64 << 32_u32.checked_sub(prefix)?) - RESERVED_ADDRESSES)
}
