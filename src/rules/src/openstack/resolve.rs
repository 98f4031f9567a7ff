//! Look-ups that several rules share, made the way the provider makes them.
//!
//! Each is `Unresolved` where the spec gives nothing to look up, or another rule reports the fault.

use std::sync::Arc;

use machineguard_model::openstack::{Filter, Flavor, Image, NeutronResource, PlannedPort, Spec};

use crate::Undecided::Unresolved;
use crate::prelude::*;

pub(super) fn boot_images(spec: &Spec, cx: &mut Context<'_>) -> Checked<Arc<Vec<Image>>> {
    match spec.boot_image() {
        (_, "") => Err(Unresolved),
        _ if spec.existing_boot_volume(cx.situation.cluster).is_some() => Err(Unresolved),
        (field, name) => cx.need(field, os::ImagesNamed(name.to_owned())),
    }
}

pub fn boot_image(spec: &Spec, cx: &mut Context<'_>) -> Checked<Image> {
    match boot_images(spec, cx)?.as_slice() {
        [image] => Ok(image.clone()),
        _ => Err(Unresolved),
    }
}

pub(super) fn flavors(spec: &Spec, cx: &mut Context<'_>) -> Checked<Arc<Vec<Flavor>>> {
    if spec.flavor.is_empty() { Err(Unresolved) } else { cx.need("flavor", os::Flavors) }
}

pub fn flavor(spec: &Spec, cx: &mut Context<'_>) -> Checked<Flavor> {
    flavors(spec, cx)?.iter().find(|flavor| flavor.name == spec.flavor).cloned().ok_or(Unresolved)
}

/// The GiB of disk that an image needs.
pub(super) fn disk_needed(image: &Image) -> i64 {
    const GIB: i64 = 1 << 30;
    image.min_disk_gib.max(image.size_bytes.saturating_add(GIB - 1) / GIB)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wanted {
    Network,
    Subnet,
    /// A port that names no subnet still needs one on its network.
    AnySubnet,
}

/// One look-up for a port, and what it matched.
pub(super) struct Matches {
    pub wanted: Wanted,
    pub field: String,
    pub filter: Filter,
    pub found: Arc<Vec<NeutronResource>>,
}

/// The look-ups for every port, as far as each port's network is settled.
pub(super) fn port_lookups(spec: &Spec, cx: &mut Context<'_>) -> Vec<Matches> {
    let mut lookups = Vec::new();
    for port in spec.planned_ports() {
        let mut of_port = Vec::new();
        look_up_port(&port, cx, &mut of_port).ok();
        lookups.append(&mut of_port);
    }
    lookups
}

fn look_up_port(
    port: &PlannedPort<'_>,
    cx: &mut Context<'_>,
    lookups: &mut Vec<Matches>,
) -> Checked {
    let mut look_up = |wanted, field: &str, filter: Filter| {
        let found = match wanted {
            Wanted::Network => cx.need(field, os::Networks(filter.clone())),
            Wanted::Subnet | Wanted::AnySubnet => cx.need(field, os::Subnets(filter.clone())),
        }?;
        lookups.retain(|earlier| earlier.wanted != wanted || earlier.field != field);
        lookups.push(Matches {
            wanted,
            field: field.to_owned(),
            filter,
            found: Arc::clone(&found),
        });
        Ok(found)
    };
    let mut network_id = String::new();
    if let Some((field, filter)) = &port.network {
        let [network] = &look_up(Wanted::Network, field, filter.clone())?[..] else {
            return Ok(());
        };
        network_id.clone_from(&network.id);
        if port.addresses.is_empty() {
            look_up(Wanted::AnySubnet, field, Filter::default().with("network_id", &network_id))?;
        }
    }
    let mut unsettled = Vec::new();
    for address in &port.addresses {
        // Without a network, the first subnet that is unambiguous supplies it.
        let found = look_up(
            Wanted::Subnet,
            &address.field,
            address.subnet.clone().with("network_id", &network_id),
        );
        if let Ok([subnet]) = found.as_ref().map(|found| found.as_slice()) {
            network_id.clone_from(&subnet.network_id);
        } else if network_id.is_empty() {
            unsettled.push(address);
        }
    }
    // Those before it are then looked for on that network.
    for address in unsettled.into_iter().filter(|_| !network_id.is_empty()) {
        look_up(
            Wanted::Subnet,
            &address.field,
            address.subnet.clone().with("network_id", &network_id),
        )
        .ok();
    }
    Ok(())
}

/// Reports that `filter` matches no `noun`, with the nearest names among `existing`.
pub(super) fn report_unmatched(
    cx: &mut Context<'_>,
    field: &str,
    noun: &str,
    filter: &Filter,
    existing: &[NeutronResource],
) {
    let names = existing.iter().map(|resource| resource.name.as_str());
    let suggestion = filter.get("name").map(|name| did_you_mean(name, names)).unwrap_or_default();
    let message = format!("no {noun} in {} matches {filter}{suggestion}", cx.place());
    cx.report(field, filter, message);
}
