//! An EC2 instance as the actuator sees it.

use aws_sdk_ec2::types::{
    self as sdk, InstanceLifecycleType, InstanceStateName, NetworkInterfaceStatus,
};
use machineguard_cloud::{Instance, Stage};
use machineguard_model::machine_api::Address;

use crate::queries::records::{tags, text};

fn state(instance: &sdk::Instance) -> Option<&InstanceStateName> {
    instance.state()?.name()
}

pub(super) fn is_in(instance: &sdk::Instance, wanted: &InstanceStateName) -> bool {
    state(instance) == Some(wanted)
}

pub(super) fn location(account: &str, region: &str) -> String {
    format!("account {account}, region {region}")
}

/// `domains` are those that DHCP gives out in the instance's VPC.
pub(super) fn describe(instance: &sdk::Instance, region: &str, domains: &[String]) -> Instance {
    let id = text(instance.instance_id());
    let zone = text(instance.placement().and_then(sdk::Placement::availability_zone));
    // The first interface is always of the instance's own account, so STS need not be asked.
    let account = instance.network_interfaces().iter().find_map(|interface| {
        interface
            .owner_id()
            .filter(|_| interface.attachment().and_then(|to| to.device_index) == Some(0))
    });
    Instance {
        provider_id: format!("aws:///{zone}/{id}"),
        id,
        name: tags(instance.tags.clone()).remove("Name").unwrap_or_default(),
        location: account.map(|account| location(account, region)),
        state: text(state(instance)),
        stage: match state(instance) {
            None | Some(InstanceStateName::Pending) => Stage::Starting,
            Some(InstanceStateName::ShuttingDown | InstanceStateName::Terminated) => Stage::Ended,
            Some(_) => Stage::Started,
        },
        region: region.to_owned(),
        zone,
        size: text(instance.instance_type()),
        addresses: addresses(instance, domains),
        interruptible: instance.instance_lifecycle() == Some(&InstanceLifecycleType::Spot),
    }
}

/// A kubelet's certificate is approved only for names and addresses that are in this list.
fn addresses(instance: &sdk::Instance, domains: &[String]) -> Vec<Address> {
    let mut addresses = Vec::new();
    let mut add = |kind: &str, address: Option<&str>| {
        if let Some(address) = address.filter(|address| !address.is_empty()) {
            addresses.push(Address { kind: kind.to_owned(), address: address.to_owned() });
        }
    };
    let interfaces = instance.network_interfaces().iter();
    for interface in interfaces.filter(|it| it.status() == Some(&NetworkInterfaceStatus::InUse)) {
        for address in interface.ipv6_addresses() {
            add("InternalIP", address.ipv6_address());
        }
        for address in interface.private_ip_addresses() {
            add("InternalIP", address.private_ip_address());
        }
    }
    add("ExternalIP", instance.public_ip_address());
    if let Some(name) = instance.private_dns_name().filter(|name| !name.is_empty()) {
        add("InternalDNS", Some(name));
        add("Hostname", Some(name));
        let host = name.split_once('.').map_or(name, |(host, _)| host);
        for domain in domains {
            let custom =
                if domain.is_empty() { host.to_owned() } else { format!("{host}.{domain}") };
            add("InternalDNS", (custom != name).then_some(&custom));
        }
    }
    add("ExternalDNS", instance.public_dns_name());
    addresses
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_in_the_stock_order() {
        let interface = |status: &str, ip: &str| {
            let ip = sdk::InstancePrivateIpAddress::builder().private_ip_address(ip).build();
            sdk::InstanceNetworkInterface::builder().status(status.into()).private_ip_addresses(ip)
        };
        let ipv6 = sdk::InstanceIpv6Address::builder().ipv6_address("2001:db8::5").build();
        let instance = sdk::Instance::builder()
            .network_interfaces(interface("in-use", "10.0.0.5").ipv6_addresses(ipv6).build())
            .network_interfaces(interface("detaching", "10.0.0.6").build())
            .public_ip_address("203.0.113.5")
            .private_dns_name("ip-5.ec2.internal")
            .public_dns_name("ec2-5.example")
            .build();
        let found = addresses(&instance, &["ec2.internal".to_owned(), "corp.example".to_owned()]);
        let found: Vec<_> = found.iter().map(|it| (&*it.kind, &*it.address)).collect();
        let expected = [
            ("InternalIP", "2001:db8::5"),
            ("InternalIP", "10.0.0.5"),
            ("ExternalIP", "203.0.113.5"),
            ("InternalDNS", "ip-5.ec2.internal"),
            ("Hostname", "ip-5.ec2.internal"),
            ("InternalDNS", "ip-5.corp.example"),
            ("ExternalDNS", "ec2-5.example"),
        ];
        assert_eq!(found, expected);
    }

    #[test]
    fn only_termination_ends_an_instance() {
        for (name, stage) in [
            ("pending", Stage::Starting),
            ("running", Stage::Started),
            ("stopping", Stage::Started),
            ("stopped", Stage::Started),
            ("shutting-down", Stage::Ended),
            ("terminated", Stage::Ended),
        ] {
            let state = sdk::InstanceState::builder().name(name.into()).build();
            let described = describe(&sdk::Instance::builder().state(state).build(), "", &[]);
            assert_eq!((&*described.state, described.stage), (name, stage));
        }
    }
}
