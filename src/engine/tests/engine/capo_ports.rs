//! The ports that CAPO makes of a machine and its cluster.

use machineguard_model::Platform::OpenStack;

use crate::bench::{Bench, Table};
use crate::capo::sources;
use crate::manifest::Manifest;

const STORAGE: &str = "network: {filter: {name: storage}}";
const RADIO: &str = "network: {filter: {name: radio}}";
const MANAGED: &str = "{network: null, managedSubnets: [{cidr: 10.6.0.0/24}], managedSecurityGroups: {}, tags: [ours]}";
const MANAGED_NETWORK: &str = "k8s-clusterapi-cluster-team-a-demo";

fn port(fields: &str) -> String {
    format!("ports: [{{{fields}}}]")
}

fn unprovisioned(spec: &str) -> Manifest {
    Manifest::provider_cluster(OpenStack).with("status: null").with_spec(spec)
}

async fn expect(cluster: Manifest, cases: &[(impl AsRef<str>, &str)]) {
    let bench = Bench::of_tenant(OpenStack);
    bench.put_all(&[cluster]);
    bench.expect_of_new_specs(&Manifest::template(OpenStack), cases).await;
}

#[tokio::test]
async fn every_key_of_a_filter_counts() {
    const NO_NETWORK: &str = "deny openstack-network-not-found ports[0].network.filter";
    const NO_SUBNET: &str = "deny openstack-subnet-not-found ports[0].fixedIPs[0].subnet.filter";
    const TAG: &str = "openshiftClusterID=demo-x7k2p";
    let network = |filter: &str| port(&format!("network: {{filter: {{{filter}}}}}"));
    let subnet =
        |filter| port(&format!("{RADIO}, fixedIPs: [{{subnet: {{filter: {{{filter}}}}}}}]"));
    let cases = [
        (network("name: storag"), NO_NETWORK),
        (network(&format!("tags: [{TAG}]")), ""),
        (network(&format!("tags: [{TAG}, b]")), NO_NETWORK),
        (network(&format!("tagsAny: [{TAG}, b]")), ""),
        (network(&format!("name: demo-x7k2p-openshift, notTags: [{TAG}, b]")), ""),
        (network(&format!("name: demo-x7k2p-openshift, notTagsAny: [{TAG}, b]")), NO_NETWORK),
        (network("name: storage, description: other"), NO_NETWORK),
        (network("notTags: [b]"), "deny openstack-filter-ambiguous ports[0].network.filter"),
        (subnet("ipVersion: 6"), ""),
        (subnet("cidr: 172.18.0.0/24"), ""),
        (subnet("ipv6AddressMode: slaac"), ""),
        (subnet("ipv6RAMode: dhcpv6-stateful"), NO_SUBNET),
        (subnet("gatewayIP: 172.18.0.9"), NO_SUBNET),
        (subnet("name: storage"), NO_SUBNET),
        (port("network: {id: gone}"), "deny openstack-network-not-found ports[0].network.id"),
    ];
    expect(Manifest::provider_cluster(OpenStack), &cases).await;
}

#[tokio::test]
async fn the_settings_of_a_port() {
    let on_storage = |rest| port(&format!("{STORAGE}, {rest}"));
    let address = |ip| port(&format!("{RADIO}, fixedIPs: [{{ipAddress: {ip}}}]"));
    let cases = [
        // Neutron chooses among the network's two subnets.
        (address("172.18.0.9"), ""),
        (
            address("172.19.0.9"),
            "deny openstack-address-outside-subnet ports[0].fixedIPs[0].ipAddress",
        ),
        // The cluster's subnets replace these.
        (port("fixedIPs: [{subnet: {id: gone}, ipAddress: nonsense}]"), ""),
        (port("network: {filter: {name: edge}}"), ""),
        (on_storage("vnicType: drect"), "deny openstack-port-invalid ports[0].vnicType"),
        (
            on_storage("vnicType: accelerator-direct"),
            "deny openstack-port-invalid ports[0].vnicType",
        ),
        (
            on_storage(
                "vnicType: accelerator-direct, valueSpecs: [{name: a, key: device_profile, value: fpga}]",
            ),
            "",
        ),
        (
            on_storage("allowedAddressPairs: [{ipAddress: 10.0.0.256}]"),
            "deny openstack-port-invalid ports[0].allowedAddressPairs[0].ipAddress",
        ),
        (
            on_storage("profile: {trustedVF: true}"),
            "warn openstack-port-not-permitted ports[0].profile",
        ),
        (on_storage("hostID: compute-7"), "warn openstack-port-not-permitted ports[0].hostID"),
        (
            "ports: [{nameSuffix: a}, {nameSuffix: a}]".into(),
            "deny openstack-port-invalid ports[1].nameSuffix",
        ),
        ("trunk: true".into(), "deny openstack-trunk-unsupported trunk"),
        ("{trunk: true, ports: [{trunk: false}]}".into(), ""),
        (port("trunk: true"), "deny openstack-trunk-unsupported ports[0].trunk"),
    ];
    expect(Manifest::provider_cluster(OpenStack), &cases).await;
}

#[tokio::test]
async fn groups_go_to_every_port_that_has_port_security() {
    const OWN: &str = "securityGroups: [{filter: {name: demo-x7k2p-worker}}]";
    let cluster = Manifest::provider_cluster(OpenStack).with(
        "spec: {managedSecurityGroups: {}}\n\
        status: {workerSecurityGroup: {id: d2c80b69-37fa-4e51-9c64-8b1a5d0f2e01}}",
    );
    let with_gone = |fields| format!("{}\nsecurityGroups: [{{id: gone}}]", port(fields));
    let on_radio = |rest| port(&format!("{RADIO}, {rest}"));
    let cases = [
        ("securityGroups: [{filter: {tags: [openshiftClusterID=demo-x7k2p]}}]".into(), ""),
        (
            "securityGroups: [{filter: {name: demo-x7k2p-worker}}, {filter: {name: b}}]".into(),
            "deny openstack-security-group-not-found securityGroups[1].filter",
        ),
        (
            port("securityGroups: [{id: demo-x7k2p-worker}]"),
            "deny openstack-security-group-not-found ports[0].securityGroups[0].id",
        ),
        (with_gone(OWN), "deny openstack-security-group-not-found securityGroups[0].id"),
        (with_gone("enablePortSecurity: false"), ""),
        (with_gone("disablePortSecurity: true"), ""),
        (port(RADIO), "deny openstack-port-security-disabled ports[0]"),
        (on_radio("enablePortSecurity: false"), ""),
        (on_radio("disablePortSecurity: false"), ""),
        (on_radio("valueSpecs: [{name: a, key: port_security_enabled, value: 'true'}]"), ""),
        (
            port(&format!("{OWN}, enablePortSecurity: false")),
            "deny openstack-port-security-disabled ports[0].enablePortSecurity",
        ),
        (
            port(&format!("{OWN}, disablePortSecurity: true")),
            "deny openstack-port-security-disabled ports[0].disablePortSecurity",
        ),
    ];
    expect(cluster, &cases).await;
}

#[tokio::test]
async fn what_capo_will_create_is_missing_only_once_the_cluster_is_provisioned() {
    const NO_NETWORK: &str = "deny openstack-network-not-found ports[0].network.filter";
    const NO_GROUP: &str = "deny openstack-security-group-not-found securityGroups[0].filter";
    let network = |filter: &str| port(&format!("network: {{filter: {{{filter}}}}}"));
    let group = |filter| format!("securityGroups: [{{filter: {{{filter}}}}}]");
    let coming = [
        (network(&format!("name: {MANAGED_NETWORK}")), NO_NETWORK),
        (network("tags: [ours]"), NO_NETWORK),
        (group("name: k8s-cluster-team-a-demo-secgroup-controlplane"), NO_GROUP),
        (group("tags: [ours]"), NO_GROUP),
    ];
    let never = [
        (network("name: k8s-clusterapi-cluster-team-a-other"), NO_NETWORK),
        (group("name: k8s-cluster-team-a-demo-secgroup-workers"), NO_GROUP),
    ];
    let admitted =
        |cases: &[(String, &str)]| Vec::from_iter(cases.iter().map(|(it, _)| (it.clone(), "")));
    let mut before = [admitted(&coming), never.to_vec()].concat();
    before.extend([
        ("{}".into(), ""),
        ("flavor: m1.larg".into(), "deny openstack-flavor-not-found flavor"),
    ]);
    expect(unprovisioned(MANAGED), &before).await;
    expect(Manifest::provider_cluster(OpenStack).with_spec(MANAGED), &coming).await;

    // Nobody knows what another controller will create.
    let external =
        unprovisioned("{}").with("metadata: {annotations: {cluster.x-k8s.io/managed-by: ''}}");
    expect(external, &admitted(&never)).await;
}

#[tokio::test]
async fn a_port_without_a_network_gets_the_clusters() {
    const OWN_IDENTITY: &str = "identityRef: {name: cloud, cloudName: other}";
    let provisioned = Manifest::provider_cluster(OpenStack);
    let without_network = provisioned.with("status: {network: null}");
    let bench = Bench::of_tenant(OpenStack);
    let mut table = Table::default();
    let cases = [
        (
            provisioned.with("status: {network: {id: gone}}"),
            "{}",
            "deny openstack-network-not-found OpenStackCluster status.network.id",
        ),
        (
            provisioned.with_spec("subnets: [{filter: {name: storage}}]"),
            "{}",
            "deny openstack-subnet-not-found OpenStackCluster spec.subnets[0].filter",
        ),
        (
            provisioned.with_spec("subnets: [{filter: {name: storage}}]"),
            "ports: [{network: {filter: {name: edge}}}]",
            "",
        ),
        (
            provisioned
                .with_spec("{subnets: [{id: gone}], primarySubnet: {filter: {ipVersion: 4}}}"),
            "{}",
            "",
        ),
        (
            provisioned.with_spec("primarySubnet: {id: gone}"),
            "{}",
            "deny openstack-subnet-not-found OpenStackCluster spec.primarySubnet.id",
        ),
        (unprovisioned("{}"), "{}", ""),
        (unprovisioned(MANAGED).with("status: {network: {id: half-built}}"), "{}", ""),
        (
            unprovisioned("network: {id: gone}"),
            "{}",
            "deny openstack-network-not-found OpenStackCluster spec.network.id",
        ),
        // The cluster's own project resolves its filters.
        (unprovisioned("network: {id: gone}"), OWN_IDENTITY, ""),
        (unprovisioned("{network: null, subnets: [{filter: {name: storage}}]}"), "{}", ""),
        (unprovisioned("network: null"), "{}", ""),
        (without_network.clone(), "{}", "deny openstack-network-missing spec.template.spec.ports"),
        (without_network.clone(), "ports: [{fixedIPs: [{subnet: {filter: {name: storage}}}]}]", ""),
        (
            without_network,
            "ports: [{fixedIPs: [{ipAddress: 172.16.0.9}]}]",
            "deny openstack-network-missing spec.template.spec.ports[0]",
        ),
    ];
    for (index, (cluster, spec, expected)) in cases.into_iter().enumerate() {
        bench.put_all(&[cluster]);
        let outcome = bench.create(&Manifest::template(OpenStack).with_spec(spec)).await;
        table.record(&format!("{index}: {spec}"), &outcome);
        table.require(sources(&outcome) == expected, format!("{index}: {}", sources(&outcome)));
    }
    table.finish();
}
