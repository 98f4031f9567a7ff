use super::lookup;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-port-not-permitted",
    action: Action::Warn,
    what: "A port has a binding profile or a host. Or it is on another project's network, and \
        has address pairs, a fixed IP, a MAC address or a setting for port security. Or that \
        network is not shared, as an external one often is not.",
    why: "Neutron's default policy allows a binding profile or a host to administrators only, and \
        the rest to the network's owner too. The Machine stays in Provisioning. A cloud's operator \
        can open that policy unseen, so this only warns.",
    remedy: "Remove the setting, or ask the cloud's operator to allow it.",
    example: Example {
        bad: "networks: [{filter: {name: storage}, vnicType: direct, profile: {trusted: 'true'}}]",
        field: "networks[0].profile",
        good: "networks: [{filter: {name: storage}, vnicType: direct}]",
        ..Example::NEW_OPENSTACK_SPEC
    },
    check: Check::OpenStack(check),
};

fn check(plan: &os::Plan, cx: &mut PlanContext<'_>) -> Checked {
    // A server that runs shows that the policy is open.
    if !cx.input.was_launched {
        for port in &plan.ports.value {
            check_binding(port, cx).ok();
            check_network(port, plan, cx).ok();
        }
    }
    Ok(())
}

fn check_binding(port: &os::PlannedPort, cx: &mut PlanContext<'_>) -> Checked {
    let profile = port.has_profile.value.then_some((&port.has_profile.path, "binding profile"));
    let host = port.host_id.is_set().then_some((&port.host_id.path, "host"));
    for (path, what) in profile.into_iter().chain(host) {
        if !*cx.need(path, os::IsAdmin)? {
            cx.report(
                path,
                "",
                format!("by default only an administrator may set a port's {what}"),
            );
        }
    }
    Ok(())
}

fn check_network(port: &os::PlannedPort, plan: &os::Plan, cx: &mut PlanContext<'_>) -> Checked {
    let found = port.resolve(cx);
    let mut settings: Vec<_> =
        port.chosen_addresses().map(|it| (&it.path, "choose an address")).collect();
    if port.port_security.value.is_some() {
        settings.push((&port.port_security.path, "set port security"));
    }
    if !port.sent_pairs().is_empty() {
        let path = &port.address_pairs.path;
        if !port.takes_virtual_ips {
            settings.push((path, "set address pairs"));
        } else if !lookup::is_on_cluster_subnet(&found, plan) {
            // On that subnet, the cluster's nodes have the same pairs.
            settings.push((path, "add the virtual IPs, which noAllowedAddressPairs leaves out"));
        }
    }
    let named = found.lookups.iter().find(|lookup| lookup.wanted == os::Wanted::Network);
    if let Some(named) = named.filter(|it| it.only().is_some_and(|it| it.shared == Some(false))) {
        settings = vec![(&named.path, "make a port there, since it is not shared")];
    }
    if settings.is_empty() {
        return Ok(());
    }
    let network = lookup::network(&found, &port.path, cx)?;
    if !network.project_id.is_empty()
        && *cx.need(&port.path, os::ProjectId)? != network.project_id
        && !*cx.need(&port.path, os::IsAdmin)?
    {
        let name = quoted(&network.name);
        for (field, act) in settings {
            let message = format!(
                "network {name} is another project's, and by default only its owner may {act}"
            );
            cx.report(field, &network.id, message);
        }
    }
    Ok(())
}
