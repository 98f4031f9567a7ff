use super::resolve::PortLookups;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-port-not-permitted",
    action: Action::Warn,
    what: "A port has a binding `profile`. Or it is on another project's network, and has address \
        pairs, a fixed IP, a MAC address or `portSecurity`.",
    why: "Neutron's default policy allows the first to administrators only, and the second to the \
        network's owner too. The Machine stays in Provisioning. A cloud's operator can open that \
        policy unseen, so this only warns.",
    remedy: "Remove the setting, or ask the cloud's operator to allow it.",
    example: Example {
        platform: Platform::OpenStack,
        scenario: Scenario::NewSpec,
        bad: "networks: [{filter: {name: storage}, vnicType: direct, profile: {trusted: 'true'}}]",
        field: "networks[0].profile",
        good: "networks: [{filter: {name: storage}, vnicType: direct}]",
    },
    check: Check::OpenStack(check),
};

fn check(spec: &machine_api::openstack::Spec, cx: &mut Context<'_>) -> Checked {
    // A server that runs shows that the policy is open.
    if !cx.input.was_launched() {
        for port in spec.ports_on(cx.input.cluster) {
            check_profile(&port, cx).ok();
            check_network(&port, cx).ok();
        }
    }
    Ok(())
}

fn check_profile(port: &machine_api::openstack::PlannedPort<'_>, cx: &mut Context<'_>) -> Checked {
    let is_sent = if cx.input.cluster.has(Behaviour::OpenStackFiltersProfile) {
        port.is_offloaded() || port.is_trusted()
    } else {
        // Some of those releases drop the profile of an entry that names its network.
        !port.profile.is_empty() && (port.explicit.is_some() || port.network.is_none())
    };
    if is_sent {
        let field = format!("{}.profile", port.field);
        if !*cx.need(&field, os::IsAdmin)? {
            cx.report(
                &field,
                "",
                "by default only an administrator may set a port's binding profile",
            );
        }
    }
    Ok(())
}

fn check_network(port: &machine_api::openstack::PlannedPort<'_>, cx: &mut Context<'_>) -> Checked {
    let cluster = cx.input.cluster;
    let lookups = PortLookups::of(port, cx);
    let chosen = port.chosen_addresses().into_iter();
    let mut settings: Vec<_> = chosen.map(|(field, _)| (field, "choose an address")).collect();
    if port.port_security.is_some() {
        settings.push((format!("{}.portSecurity", port.field), "set port security"));
    }
    // The cluster's nodes have the same pairs there.
    let is_usual = port.takes_virtual_ips && lookups.is_on_cluster_subnet(cluster);
    if !port.address_pairs(cluster).is_empty() && !is_usual {
        settings.push(if port.takes_virtual_ips {
            (port.field.clone(), "add the virtual IPs, which noAllowedAddressPairs leaves out")
        } else {
            (format!("{}.allowedAddressPairs", port.field), "set address pairs")
        });
    }
    if settings.is_empty() {
        return Ok(());
    }
    let network = lookups.network(&port.field, cx)?;
    if !network.project_id.is_empty()
        && *cx.need(&port.field, os::ProjectId)? != network.project_id
        && !*cx.need(&port.field, os::IsAdmin)?
    {
        let name = quoted(&network.name);
        for (field, act) in settings {
            let message = format!(
                "network {name} is another project's, and by default only its owner may {act}"
            );
            cx.report(&field, &network.id, message);
        }
    }
    Ok(())
}
