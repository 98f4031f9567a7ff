//! Look-ups that several rules share, made the way the provider makes them.
//!
//! Each is `Unresolved` where the spec gives nothing to look up, or another rule reports the fault.

use std::sync::Arc;

use machineguard_model::ClusterInfo;
use machineguard_model::machine_api::openstack::{PlannedPort, Spec};
use machineguard_model::openstack::{Filter, Flavor, INSTALLER_KEY, Image, NeutronResource, Range};

use crate::Undecided::Unresolved;
use crate::prelude::*;

pub(super) fn boot_images(spec: &Spec, cx: &mut Context<'_>) -> Checked<Arc<Vec<Image>>> {
    match spec.boot_image() {
        (_, "") => Err(Unresolved),
        _ if spec.existing_boot_volume(cx.input.cluster).is_some() => Err(Unresolved),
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

/// The spec's floating IP, unless the Machine has it already.
pub(super) fn wanted_floating_ip<'a>(spec: &'a Spec, cx: &Context<'_>) -> Checked<&'a str> {
    let (wanted, held) = (spec.floating_ip.as_str(), &cx.input.object.view.status.addresses);
    let is_wanted = !wanted.is_empty() && held.iter().all(|held| held.address != wanted);
    is_wanted.then_some(wanted).ok_or(Unresolved)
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

/// The look-ups for one port, as far as its network is settled.
pub(super) struct PortLookups(Vec<Matches>);

impl PortLookups {
    pub fn of(port: &PlannedPort<'_>, cx: &mut Context<'_>) -> Self {
        let mut lookups = Vec::new();
        look_up_port(port, cx, &mut lookups).ok();
        Self(lookups)
    }

    /// The match of each such look-up that has exactly one, after its field.
    pub fn settled(&self, wanted: Wanted) -> impl Iterator<Item = (&str, &NeutronResource)> {
        self.0.iter().filter_map(move |lookup| match lookup.found.as_slice() {
            [only] if lookup.wanted == wanted => Some((lookup.field.as_str(), only)),
            _ => None,
        })
    }

    pub fn network_id(&self) -> Option<&str> {
        let named = self.settled(Wanted::Network).map(|(_, network)| &network.id);
        let inferred = self.settled(Wanted::Subnet).map(|(_, subnet)| &subnet.network_id);
        named.chain(inferred).map(String::as_str).find(|id| !id.is_empty())
    }

    /// Whether the port is on the subnet that the cluster was installed on.
    pub fn is_on_cluster_subnet(&self, cluster: &ClusterInfo) -> bool {
        let names_cluster = |tag: &String| {
            tag.split_once('=').is_some_and(|(key, id)| {
                key == INSTALLER_KEY && cluster.infra_id.as_deref().is_none_or(|own| own == id)
            })
        };
        let has_virtual_ip = |range: Range| {
            cluster.virtual_ips.iter().flat_map(|ip| ip.parse()).any(|ip| range.contains(ip))
        };
        let subnets = self.0.iter().filter(|lookup| lookup.wanted != Wanted::Network);
        subnets.flat_map(|lookup| lookup.found.iter()).any(|subnet| {
            subnet.tags.iter().any(names_cluster)
                || Range::parse(&subnet.cidr).is_some_and(has_virtual_ip)
        })
    }

    /// Costs a look-up of its own if the port names only subnets.
    pub fn network(&self, field: &str, cx: &mut Context<'_>) -> Checked<NeutronResource> {
        if let Some((_, network)) = self.settled(Wanted::Network).next() {
            return Ok(network.clone());
        }
        let id = self.network_id().ok_or(Unresolved)?;
        let found = cx.need(field, os::Networks(Filter::by_id(id)))?;
        found.iter().find(|network| network.id == id).cloned().ok_or(Unresolved)
    }
}

pub(super) fn port_lookups(spec: &Spec, cx: &mut Context<'_>) -> Vec<Matches> {
    let ports = spec.ports_on(cx.input.cluster);
    ports.iter().flat_map(|port| PortLookups::of(port, cx).0).collect()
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
