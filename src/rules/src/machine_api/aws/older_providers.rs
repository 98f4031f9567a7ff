//! What an older provider does not read cannot fail a launch, so a fault there only warns.

use machineguard_model::ClusterInfo;

use crate::machine_api::prelude::*;
use crate::{Fault, ReviewInput};

/// The keys that providers have come to know. The others were there in OpenShift 4.5.
const LATER_KEYS: [(&str, Behaviour); 10] = [
    ("placement.tenancy", Behaviour::AwsKnowsTenancy),
    ("networkInterfaceType", Behaviour::AwsKnowsInterfaceAndMetadataOptions),
    ("metadataServiceOptions", Behaviour::AwsKnowsInterfaceAndMetadataOptions),
    ("placementGroupName", Behaviour::AwsKnowsPlacementGroup),
    ("placementGroupPartition", Behaviour::AwsKnowsPartition),
    ("capacityReservationId", Behaviour::AwsKnowsCapacityReservation),
    ("marketType", Behaviour::AwsKnowsMarketType),
    ("cpuOptions", Behaviour::AwsKnowsCpuAndThroughput),
    ("placement.host", Behaviour::AwsKnowsHost),
    ("throughputMib", Behaviour::AwsKnowsCpuAndThroughput),
];

/// Whether the release skips `field` of the providerSpec as an unknown key, whatever it holds.
pub(crate) fn is_unknown(field: &str, cluster: &ClusterInfo) -> bool {
    let field = in_block_device(field).map_or(field, |(_, key)| key.trim_start_matches("ebs."));
    LATER_KEYS.iter().any(|&(key, known)| {
        field.strip_prefix(key).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
            && !cluster.has(known)
    })
}

/// Whether the release decodes `field`, but leaves it out of the launch.
fn is_unsent(field: &str, spec: &AwsSpec, cluster: &ClusterInfo) -> bool {
    let Some((index, key)) = in_block_device(field) else { return false };
    let is_gp3 = spec.volumes().any(|(at, _, ebs)| at == index && ebs.volume_type == "gp3");
    (cluster.has(Behaviour::AwsSendsOnlyRootVolume) && (index > 0 || key == "deviceName"))
        || (cluster.has(Behaviour::AwsSendsIopsOnlyForIo1) && is_gp3 && key == "ebs.iops")
}

/// The index and the rest of `blockDevices[1].ebs.iops`.
fn in_block_device(field: &str) -> Option<(usize, &str)> {
    let (index, key) = field.strip_prefix("blockDevices[")?.split_once("].")?;
    Some((index.parse().ok()?, key))
}

/// The warning stays, because the fault comes to matter with an upgrade.
pub(crate) fn excuse(faults: &mut [Fault], spec: &AwsSpec, input: ReviewInput<'_>) {
    let cluster = input.cluster;
    let Some(release) = cluster.version.filter(|_| !faults.is_empty()) else { return };
    let prefix = input.object.kind.provider_field("") + ".";
    for fault in faults {
        let Some(field) = fault.finding.field.strip_prefix(&prefix) else { continue };
        if is_unknown(field, cluster) || is_unsent(field, spec, cluster) {
            let note = format!(" (OpenShift {release} ignores this field; later releases do not)");
            fault.certain_if(false).finding.message.push_str(&note);
        }
    }
}
