//! What several rules make of the resolver's candidates.
//!
//! Each is `Unresolved` where the plan gives nothing to look up, or another rule reports the fault.

use ipnet::IpNet;
use machineguard_model::openstack::{
    Filter, Flavor, INSTALLER_KEY, Image, Matches, NeutronResource, Plan, PortMatches, Wanted,
};

use crate::Undecided::{self, Unresolved};
use crate::prelude::*;
use crate::{Context, Fault};

pub fn boot_image<I>(plan: &Plan, cx: &mut Context<'_, I>) -> Checked<Image> {
    match plan.find_images(cx)?.as_slice() {
        [image] => Ok(image.clone()),
        _ => Err(Unresolved),
    }
}

/// For a look-up that found nothing. One that the cluster has yet to satisfy is left unchecked.
pub(super) fn is_missing(plan: &Plan, path: &str, cx: &mut PlanContext<'_>) -> bool {
    if plan.awaits(path) {
        cx.leave_unchecked(path, not_provisioned());
    }
    !plan.awaits(path)
}

/// Such as `called "a" and tagged "b"`.
pub(super) fn image_wanted(plan: &Plan) -> String {
    let os::ImageSource::Tagged { name, tags } = &plan.image_source else {
        return format!("called {}", quoted(&plan.image.value));
    };
    let tagged = format!("tagged {}", listed(tags.iter().map(|tag| quoted(tag))));
    if name.is_empty() { tagged } else { format!("called {} and {tagged}", quoted(name)) }
}

pub fn flavor<I>(plan: &Plan, cx: &mut Context<'_, I>) -> Checked<Flavor> {
    plan.find_flavors(cx)?.first().cloned().ok_or(Unresolved)
}

/// The GiB of disk that an image needs.
pub(super) fn disk_needed(image: &Image) -> i64 {
    disk_checked_by_nova(image).max(gib(image.virtual_size_bytes.unwrap_or_default()))
}

/// Nova's API does not look at the virtual size.
pub(super) fn disk_checked_by_nova(image: &Image) -> i64 {
    image.min_disk_gib.max(gib(image.size_bytes))
}

fn gib(bytes: i64) -> i64 {
    const GIB: i64 = 1 << 30;
    bytes.saturating_add(GIB - 1) / GIB
}

/// The look-ups of every port.
pub(super) fn of_ports(plan: &Plan, cx: &mut PlanContext<'_>) -> Vec<Matches<Undecided>> {
    plan.ports.value.iter().flat_map(|port| port.resolve(cx).lookups).collect()
}

/// Whether the port is on the subnet that the cluster was installed on.
pub(super) fn is_on_cluster_subnet(port: &PortMatches<Undecided>, plan: &Plan) -> bool {
    let names_cluster = |tag: &String| {
        tag.split_once('=').is_some_and(|(key, id)| {
            key == INSTALLER_KEY && plan.infra_id.as_deref().is_none_or(|own| own == id)
        })
    };
    let has_virtual_ip = |range: IpNet| {
        plan.virtual_ips
            .iter()
            .flat_map(|ip| ip.parse())
            .any(|ip: std::net::IpAddr| range.contains(&ip))
    };
    let subnets = port.lookups.iter().filter(|lookup| lookup.wanted != Wanted::Network);
    subnets.filter_map(Matches::all).flatten().any(|subnet| {
        subnet.tags.iter().any(names_cluster) || subnet.cidr.parse().is_ok_and(has_virtual_ip)
    })
}

/// Costs a look-up of its own if the port names only subnets.
pub(super) fn network(
    port: &PortMatches<Undecided>,
    field: &str,
    cx: &mut PlanContext<'_>,
) -> Checked<NeutronResource> {
    let named = port.lookups.iter().find(|lookup| lookup.wanted == Wanted::Network);
    if let Some(network) = named.and_then(Matches::only) {
        return Ok(network.clone());
    }
    let id = port.network_id.as_deref().ok_or(Unresolved)?;
    let found = cx.need(field, os::Networks(Filter::by_id(id)))?;
    found.iter().find(|network| network.id == id).cloned().ok_or(Unresolved)
}

/// Reports that `filter` matches no `noun`, with the nearest names among `existing`.
pub(super) fn report_unmatched<'c>(
    cx: &'c mut PlanContext<'_>,
    field: &str,
    noun: &str,
    filter: &Filter,
    existing: &[NeutronResource],
) -> &'c mut Fault {
    let names = existing.iter().map(|resource| resource.name.as_str());
    let suggestion = filter.get("name").map(|name| did_you_mean(name, names)).unwrap_or_default();
    let message = format!("no {noun} in {} matches {filter}{suggestion}", cx.place());
    cx.report(field, filter, message)
}
