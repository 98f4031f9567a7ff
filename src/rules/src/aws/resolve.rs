//! Look-ups that several rules share, made the way the provider makes them.
//!
//! Each is `Unresolved` where the spec gives nothing to look up, or another rule reports the fault.

use std::collections::BTreeSet;
use std::sync::Arc;

use machineguard_model::aws::{Filter, Image, InstanceType, SecurityGroup, Subnet};
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::machine_api::aws::Spec;

use crate::Undecided::Unresolved;
use crate::prelude::*;

pub fn ami(spec: &Spec, cx: &mut Context<'_>) -> Checked<Option<Arc<Image>>> {
    if spec.ami.id.is_empty()
        && !spec.ami.filters.is_empty()
        && cx.input.cluster.has(Behaviour::AwsFindsAmiByFilters)
    {
        let unknown = Unknown::new(Cause::NotCovered, "an AMI is looked up only by its id");
        return Err(cx.leave_unchecked("ami.filters", unknown));
    }
    if spec.has_parameter_ami() {
        let detail = "EC2 resolves a Systems Manager parameter only at the launch";
        return Err(cx.leave_unchecked("ami.id", Unknown::new(Cause::NotCovered, detail)));
    }
    if !super::is_ami_id(&spec.ami.id) {
        return Err(Unresolved);
    }
    cx.find("ami.id", aws::ImageById(spec.ami.id.clone()))
}

pub fn instance_type(spec: &Spec, cx: &mut Context<'_>) -> Checked<Option<Arc<InstanceType>>> {
    if spec.instance_type.is_empty() {
        return Err(Unresolved);
    }
    cx.find("instanceType", aws::InstanceTypeNamed(spec.instance_type.clone()))
}

pub(super) fn ami_and_type(
    spec: &Spec,
    cx: &mut Context<'_>,
) -> Checked<(Arc<Image>, Arc<InstanceType>)> {
    let (image, instance_type) = (ami(spec, cx), instance_type(spec, cx));
    image?.zip(instance_type?).ok_or(Unresolved)
}

/// The subnets that the provider takes the first of.
pub(super) fn subnets(spec: &Spec, cx: &mut Context<'_>) -> Checked<Arc<Vec<Subnet>>> {
    if spec.subnet.id.is_empty() && (spec.subnet.filters.is_empty() || zone_is_outside_region(spec))
    {
        return Err(Unresolved);
    }
    cx.need("subnet", aws::Subnets(spec.subnet_filters()))
}

/// The zones that the instance may land in. With neither a zone nor a subnet, EC2 picks one.
pub(super) fn zones(spec: &Spec, cx: &mut Context<'_>) -> Checked<BTreeSet<String>> {
    let written = &spec.placement.availability_zone;
    if !spec.subnet.id.is_empty() || written.is_empty() {
        let zones = BTreeSet::from_iter(subnets(spec, cx)?.iter().map(|it| it.zone.clone()));
        return if zones.is_empty() { Err(Unresolved) } else { Ok(zones) };
    }
    if zone_is_outside_region(spec)
        || !cx.need("placement.availabilityZone", aws::Zones)?.contains(written)
    {
        return Err(Unresolved);
    }
    Ok(BTreeSet::from([written.clone()]))
}

/// Whether the instance lands in a zone that `suits`. The provider takes any subnet that matches.
pub(super) fn lands_in(
    zones: &BTreeSet<String>,
    suits: impl Fn(&String) -> bool,
    cx: &mut Context<'_>,
) -> Checked<bool> {
    let suitable = zones.iter().filter(|zone| suits(zone)).count();
    if (1..zones.len()).contains(&suitable) {
        let detail = "the filters match subnets in several zones, of which only some would do";
        return Err(cx.leave_unchecked("subnet", Unknown::new(Cause::Inconclusive, detail)));
    }
    Ok(suitable > 0)
}

pub(super) fn zone_is_outside_region(spec: &Spec) -> bool {
    let machine_api::aws::Placement { region, availability_zone: zone, .. } = &spec.placement;
    let within = zone
        .strip_prefix(region.as_str())
        .is_some_and(|rest| !rest.starts_with(|c: char| c.is_ascii_digit()));
    !zone.is_empty() && !region.is_empty() && !within
}

/// One entry of `securityGroups`, and the groups that it matches.
pub(super) struct GroupEntry<'a> {
    pub field: String,
    pub reference: &'a machine_api::aws::Reference,
    pub groups: Checked<Arc<Vec<SecurityGroup>>>,
}

impl GroupEntry<'_> {
    pub fn matches_nothing(&self) -> bool {
        self.groups.as_ref().is_ok_and(|groups| groups.is_empty())
    }
}

pub(super) fn security_groups<'a>(spec: &'a Spec, cx: &mut Context<'_>) -> Vec<GroupEntry<'a>> {
    let entries = spec.security_groups.iter().enumerate().filter_map(|(index, reference)| {
        let field = format!("securityGroups[{index}]");
        let groups = cx.need(&field, aws::SecurityGroups(reference.group_filters()?));
        Some(GroupEntry { field, reference, groups })
    });
    entries.collect()
}

/// `tag:Name="a"|"b" vpc-id="c"`.
pub(super) fn describe(filters: &[Filter]) -> String {
    let term = |filter: &Filter| {
        let values: Vec<String> = filter.values.iter().take(5).map(|value| quoted(value)).collect();
        format!("{}={}", machineguard_model::text::shortened(&filter.name, 140), values.join("|"))
    };
    listed(filters.iter().map(term))
}

/// What the namespace's other sets use, since group names change between OpenShift releases.
pub(super) fn groups_of_siblings(spec: &Spec, cx: &Context<'_>) -> String {
    let object = cx.input.object;
    let sets = cx.facts.sets(&object.metadata.namespace);
    let siblings =
        sets.iter().filter(|set| set.kind == Kind::MachineSet && set.name() != object.name());
    let references =
        siblings.flat_map(|set| &set.view.launches).flat_map(|launch| match &launch.spec {
            machineguard_model::machine_api::ProviderSpec::Aws(sibling) => {
                sibling.security_groups.as_slice()
            }
            machineguard_model::machine_api::ProviderSpec::OpenStack(_) => &[],
        });
    let others = references.filter(|reference| !spec.security_groups.contains(reference));
    let used: BTreeSet<String> =
        others.filter_map(|reference| Some(describe(&reference.group_filters()?))).collect();
    if used.is_empty() {
        String::new()
    } else {
        format!("; other MachineSets use {}", listed(used))
    }
}
