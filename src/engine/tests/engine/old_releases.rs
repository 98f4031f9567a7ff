//! What the providers of older OpenShift releases launch is not denied there.

use machineguard_model::Platform::{Aws, OpenStack};

use crate::bench::Bench;
use crate::manifest::Manifest;

#[tokio::test]
async fn a_spec_is_denied_only_from_the_release_in_which_it_fails() {
    let unmatched = "securityGroups: [{filters: [{name: group-name, values: [none]}]}]";
    for (platform, minor, patch, before, after) in [
        (
            OpenStack,
            11,
            "{availabilityZone: az1, rootVolume: {diskSize: 100, sourceUUID: rhcos-4.5, sourceType: image}}",
            "",
            "warn openstack-volume-zone-not-found availabilityZone",
        ),
        (
            OpenStack,
            8,
            "rootVolume: {diskSize: 100, sourceUUID: rhcos-4.5, sourceType: image, availabilityZone: az1}",
            "",
            "deny openstack-volume-zone-not-found rootVolume.availabilityZone",
        ),
        (
            OpenStack,
            11,
            "rootVolume: {diskSize: 1, sourceType: volume, volumeType: gone, sourceUUID: 5a0f6c1e-8a47-4f20-b6d3-5c0e9f1a4501}",
            "",
            "deny openstack-image-not-found rootVolume.sourceUUID; deny openstack-volume-type-not-found rootVolume.volumeType",
        ),
        (
            OpenStack,
            11,
            "rootVolume: {diskSize: 100, sourceUUID: rhcos-4.5}",
            "deny openstack-root-volume-source-invalid rootVolume.sourceType",
            "",
        ),
        (
            OpenStack,
            11,
            "rootVolume: {diskSize: 100, sourceUUID: gone, sourceType: image}",
            "deny openstack-image-not-found rootVolume.sourceUUID",
            "deny openstack-image-not-found rootVolume.sourceUUID",
        ),
        (
            OpenStack,
            11,
            "networks: [{subnets: [{filter: {ipVersion: 4}}]}]",
            "warn openstack-filter-ambiguous networks[0].subnets[0]",
            "deny openstack-filter-ambiguous networks[0].subnets[0]",
        ),
        (
            Aws,
            10,
            "ami: {id: null, filters: [{name: name, values: [rhcos]}]}",
            "warn fact-unknown ami.filters",
            "deny aws-ami-missing ami; warn aws-reference-ignored ami.filters",
        ),
        (
            Aws,
            11,
            "securityGroups: []",
            "warn aws-security-groups-missing securityGroups",
            "deny aws-security-groups-missing securityGroups",
        ),
        (
            Aws,
            11,
            unmatched,
            "warn aws-security-group-not-found securityGroups",
            "deny aws-security-group-not-found securityGroups",
        ),
    ] {
        for (minor, expected) in [(minor - 1, before), (minor, after)] {
            let bench = Bench::on_release(platform, &format!("4.{minor}"));
            bench.expect_of_new_specs(&Manifest::machine_set(platform), &[(patch, expected)]).await;
        }
    }
}
