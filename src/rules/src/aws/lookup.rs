//! What several rules make of the resolver's candidates.
//!
//! Each is `Unresolved` where the plan gives nothing to look up, or another rule reports the fault.

use std::collections::BTreeSet;
use std::sync::Arc;

use machineguard_model::aws::{
    Filter, Image, ImageSource, InstanceType, Plan, ResourceRef, SecurityGroup, Subnet,
};
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::text::shortened;

use super::names::Name;
use crate::Context;
use crate::Undecided::Unresolved;
use crate::prelude::*;

pub fn ami<I>(plan: &Plan, cx: &mut Context<'_, I>) -> Checked<Option<Arc<Image>>> {
    match &plan.image.value {
        // A search of every AMI takes too long for an admission.
        ImageSource::NewestOf { filters, is_supported: true } => {
            let unknown = Unknown::new(Cause::NotCovered, "an AMI is looked up only by its id");
            Err(cx.leave_unchecked(&filters.path, unknown))
        }
        ImageSource::NewestOf { .. } | ImageSource::Invalid(_) => Err(Unresolved),
        ImageSource::Id(id) if !super::is_ami_id(id) => Err(Unresolved),
        ImageSource::Search(_) if plan.find_architecture(cx)?.is_none() => Err(Unresolved),
        _ => plan.find_image(cx),
    }
}

pub fn instance_type<I>(
    plan: &Plan,
    cx: &mut Context<'_, I>,
) -> Checked<Option<Arc<InstanceType>>> {
    let wanted = &plan.instance_type;
    if !wanted.is_set() {
        return Err(Unresolved);
    }
    cx.find(&wanted.path, aws::InstanceTypeNamed(wanted.value.clone()))
}

pub(super) fn ami_and_type(
    plan: &Plan,
    cx: &mut PlanContext<'_>,
) -> Checked<(Arc<Image>, Arc<InstanceType>)> {
    let (image, instance_type) = (ami(plan, cx), instance_type(plan, cx));
    image?.zip(instance_type?).ok_or(Unresolved)
}

pub(super) fn subnets(plan: &Plan, cx: &mut PlanContext<'_>) -> Checked<Arc<Vec<Subnet>>> {
    let id = &plan.subnet.id;
    let can_exist = plan.subnet.is_set()
        && (!id.is_set() || Name::SubnetId.allows(&id.value))
        && !(plan.uses_zone() && zone_is_outside_region(plan));
    if can_exist { plan.find_subnets(cx) } else { Err(Unresolved) }
}

/// The zones that the instance may land in. With neither a zone nor a subnet, EC2 picks one.
pub(super) fn zones(plan: &Plan, cx: &mut PlanContext<'_>) -> Checked<BTreeSet<String>> {
    let zone = &plan.zone;
    if !plan.uses_zone() {
        let zones = BTreeSet::from_iter(subnets(plan, cx)?.iter().map(|it| it.zone.clone()));
        return if zones.is_empty() { Err(Unresolved) } else { Ok(zones) };
    }
    if zone_is_outside_region(plan) || !cx.need(&zone.path, aws::Zones)?.contains(&zone.value) {
        return Err(Unresolved);
    }
    Ok(BTreeSet::from([zone.value.clone()]))
}

/// Whether the instance lands in a zone that `suits`. The provider takes any subnet that matches.
pub(super) fn lands_in(
    plan: &Plan,
    zones: &BTreeSet<String>,
    suits: impl Fn(&String) -> bool,
    cx: &mut PlanContext<'_>,
) -> Checked<bool> {
    let suitable = zones.iter().filter(|zone| suits(zone)).count();
    if (1..zones.len()).contains(&suitable) {
        let detail = "the filters match subnets in several zones, of which only some would do";
        return Err(
            cx.leave_unchecked(&plan.subnet.path, Unknown::new(Cause::Inconclusive, detail))
        );
    }
    Ok(suitable > 0)
}

/// What is wrong with something that serves only `zone`, if the instance cannot land there.
pub(super) fn zone_fault(plan: &Plan, zone: &str, cx: &mut PlanContext<'_>) -> Option<String> {
    let zones = zones(plan, cx).ok().filter(|_| !zone.is_empty())?;
    let lands = lands_in(plan, &zones, |candidate| candidate == zone, cx).ok()?;
    (!lands).then(|| format!("is in {zone}, not {}", listed(zones)))
}

/// A part of a record that an older inventory, or an imitation of AWS, leaves out.
pub(super) fn recorded<T>(
    part: Option<T>,
    field: &str,
    subject: &str,
    cx: &mut PlanContext<'_>,
) -> Checked<T> {
    let unknown = || Unknown::new(Cause::Unsupported, format!("nothing says {subject}"));
    part.ok_or_else(|| cx.leave_unchecked(field, unknown()))
}

pub(super) fn zone_is_outside_region(plan: &Plan) -> bool {
    let rest = plan.zone.value.strip_prefix(&plan.region);
    let within = rest.is_some_and(|rest| !rest.starts_with(|c: char| c.is_ascii_digit()));
    plan.zone.is_set() && !plan.region.is_empty() && !within
}

/// Checks a name, if one is set, against the cloud's complete list of such names.
pub(super) fn require_listed(
    name: &Field,
    noun: &str,
    list: impl machineguard_model::facts::Question<Answer = Vec<String>>,
    cx: &mut PlanContext<'_>,
) -> Checked {
    if name.is_set() {
        let names = cx.need(&name.path, list)?;
        if !names.contains(&name.value) {
            cx.not_found(name, noun, names.iter().map(String::as_str));
        }
    }
    Ok(())
}

/// One look-up of security groups, and what it matches.
pub(super) struct GroupEntry<'a> {
    pub wanted: &'a ResourceRef,
    pub groups: Checked<Arc<Vec<SecurityGroup>>>,
}

impl GroupEntry<'_> {
    pub fn matches_nothing(&self) -> bool {
        self.groups.as_ref().is_ok_and(|groups| groups.is_empty())
    }

    pub fn is_unmatched_filter(&self) -> bool {
        self.matches_nothing() && !self.wanted.id.is_set()
    }
}

pub(super) fn security_groups<'a>(plan: &'a Plan, cx: &mut PlanContext<'_>) -> Vec<GroupEntry<'a>> {
    let entry = |wanted: &'a ResourceRef| {
        let can_exist = !wanted.id.is_set() || Name::SecurityGroupId.allows(&wanted.id.value);
        let groups = if can_exist { wanted.find_security_groups(cx) } else { Err(Unresolved) };
        GroupEntry { wanted, groups }
    };
    plan.security_groups.value.iter().map(entry).collect()
}

/// `tag:Name="a"|"b" vpc-id="c"`.
pub(super) fn describe(filters: &[Filter]) -> String {
    let term = |filter: &Filter| {
        let values: Vec<String> = filter.values.iter().take(5).map(|value| quoted(value)).collect();
        format!("{}={}", shortened(&filter.name, 140), values.join("|"))
    };
    listed(filters.iter().map(term))
}

/// What the namespace's other sets use, since group names change between OpenShift releases.
pub(super) fn groups_of_siblings(plan: &Plan, cx: &PlanContext<'_>) -> String {
    let described = |plan: &Plan| {
        let groups = plan.security_groups.value.iter();
        BTreeSet::from_iter(groups.map(|group| describe(&group.group_filters())))
    };
    let siblings = cx.plans_of_other_worker_sets();
    let theirs: BTreeSet<_> =
        siblings.iter().filter_map(|it| it.aws()).flat_map(described).collect();
    match &theirs - &described(plan) {
        used if used.is_empty() => String::new(),
        used => format!("; other sets use {}", listed(used)),
    }
}
