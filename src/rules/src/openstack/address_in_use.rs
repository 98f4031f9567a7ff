use std::collections::BTreeMap;

use machineguard_model::ClusterInfo;

use super::resolve::PortLookups;
use crate::Fault;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-address-in-use",
    action: Action::Deny,
    what: "A port's fixed IP or MAC address belongs to another port of its network, or is given \
        twice. If another Machine has it, this only warns, since that may be about to go.",
    why: "Neutron refuses the port, and the Machine stays in Provisioning.",
    remedy: "Choose a free address, or delete the port that has it.",
    example: Example {
        platform: Platform::OpenStack,
        scenario: Scenario::NewMachine,
        bad: "spec: {providerSpec: {value: {ports: [{fixedIPs: [{subnetID: a85e3f72-94c6-4b18-8d07-2f6b1e4c7a02, ipAddress: 172.16.0.10}]}]}}}",
        field: "spec.providerSpec.value.ports[0].fixedIPs[0].ipAddress",
        good: "spec: {providerSpec: {value: {ports: [{fixedIPs: [{subnetID: a85e3f72-94c6-4b18-8d07-2f6b1e4c7a02, ipAddress: 172.16.0.9}]}]}}}",
    },
    check: Check::OpenStack(check),
};

fn check(spec: &machine_api::openstack::Spec, cx: &mut Context<'_>) -> Checked {
    let object = cx.input.object;
    // The first has its ports. The second has no names to know its ports by, and another rule
    // denies it any address.
    if cx.input.was_launched() || object.kind == Kind::ControlPlaneMachineSet {
        return Ok(());
    }
    let cluster = cx.input.cluster;
    let ports = spec.ports_on(cluster);
    let mut earlier = BTreeMap::new();
    for (index, port) in ports.iter().enumerate().filter(|(_, port)| port.explicit.is_some()) {
        let is_own = |holder: &os::Port| is_own(holder, &port.name_suffix(index), object, cluster);
        let lookups = PortLookups::of(port, cx);
        let Some(network) = lookups.network_id() else { continue };
        for (field, text) in port.chosen_addresses() {
            let ip = text.parse().ok().map(os::Address::Ip);
            let Some(address) = ip.or_else(|| os::Mac::parse(text).map(os::Address::Mac)) else {
                continue;
            };
            // Neutron can keep a MAC address as it is written, and then compares the texts.
            let collides = |mac: &str| ip.is_some() || mac.eq_ignore_ascii_case(text);
            let place = (network.to_owned(), address);
            if let Some((first, spelling)) = earlier.insert(place, (field.clone(), text)) {
                cx.report(&field, address, format!("{address} is also given in {first}"))
                    .certain_if(collides(spelling));
            } else if let Ok(holders) = cx.need(&field, os::Ports(network.to_owned(), address))
                && let Some(holder) = holders.iter().find(|holder| !is_own(holder))
            {
                report(cx, &field, address, holder).certain_if(collides(&holder.mac_address));
            }
        }
    }
    Ok(())
}

/// The provider takes up a port that is named after the Machine, and a set's Machines after it.
fn is_own(port: &os::Port, planned: &str, object: &Object, cluster: &ClusterInfo) -> bool {
    // Otherwise the whole name is not known.
    if object.kind == Kind::Machine
        && !object.metadata.name.is_empty()
        && !cluster.has(Behaviour::OpenStackNamesPortsWithoutIndex)
    {
        return port.name == format!("{}-{planned}", object.name());
    }
    let suffix = port.name.strip_prefix(object.name().trim_end_matches('-'));
    suffix.is_some_and(|suffix| suffix.is_empty() || suffix.starts_with('-'))
}

fn report<'a>(
    cx: &'a mut Context<'_>,
    field: &str,
    address: os::Address,
    holder: &os::Port,
) -> &'a mut Fault {
    // The installer's unattached ports hold the virtual IPs, and its attached ones are the masters'.
    let is_of_machine = holder.tags.iter().any(|tag| {
        tag == os::PROVIDER_TAG
            || (tag.starts_with(os::INSTALLER_KEY) && holder.device_owner.starts_with("compute:"))
    });
    let label = [&holder.name, &holder.device_owner].into_iter().find(|label| !label.is_empty());
    let label = label.map(|label| format!(" ({})", quoted(label))).unwrap_or_default();
    let whose = if is_of_machine { "another Machine's port" } else { "port" };
    let message = format!("{address} belongs to {whose} {}{label} in {}", holder.id, cx.place());
    let fault = cx.report(field, address, message);
    if is_of_machine {
        fault.certain_if(false).remedy("Choose a free address, unless that Machine is to go.");
    }
    fault
}
