//! Rules for AWS specs: first those that need no cloud, then those that ask it.

mod ami_deprecated;
mod ami_id_malformed;
mod ami_missing;
mod ami_not_available;
mod ami_not_found;
mod architecture_mismatch;
mod boot_mode_mismatch;
mod capacity_reservation_id_malformed;
mod capacity_reservation_unusable;
mod cpu_options_empty;
mod credentials_secret_missing;
mod dedicated_host_invalid;
mod ebs_iops_invalid;
mod ebs_size_invalid;
mod ebs_throughput_invalid;
mod ebs_type_invalid;
mod efa_unsupported;
mod ena_unsupported;
mod enum_value_invalid;
mod instance_profile_missing;
mod instance_profile_not_found;
mod instance_type_missing;
mod instance_type_not_found;
mod instance_type_not_offered;
mod key_pair_not_found;
mod kms_key_unusable;
mod load_balancer_not_found;
mod market_options_conflict;
pub(crate) mod older_providers;
mod placement_group_unusable;
mod placement_partition_invalid;
mod reference_ignored;
pub(crate) mod region_malformed;
mod region_missing;
pub(crate) mod resolve;
mod root_device_duplicated;
mod root_volume_too_small;
mod security_group_filter_unmatched;
mod security_group_not_found;
mod security_group_wrong_vpc;
mod security_groups_missing;
mod subnet_missing;
mod subnet_not_found;
mod subnet_zone_mismatch;
mod tag_duplicated;
mod tag_invalid;
mod tag_reserved;
pub(crate) mod unquoted_value_in_update;
mod user_data_secret_missing;
mod zone_not_found;
mod zone_outside_region;

use machineguard_model::decode::entry_in_any_case;
use machineguard_model::{Behaviour, machine_api};
use serde_json::Value;

use crate::Context;

pub(crate) static RULES: &[&crate::Rule] = &[
    &ami_missing::RULE,
    &ami_id_malformed::RULE,
    &region_missing::RULE,
    &region_malformed::RULE,
    &instance_type_missing::RULE,
    &user_data_secret_missing::RULE,
    &credentials_secret_missing::RULE,
    &subnet_missing::RULE,
    &instance_profile_missing::RULE,
    &security_groups_missing::RULE,
    &reference_ignored::RULE,
    &unquoted_value_in_update::RULE,
    &enum_value_invalid::RULE,
    &zone_outside_region::RULE,
    &tag_invalid::RULE,
    &tag_duplicated::RULE,
    &tag_reserved::RULE,
    &capacity_reservation_id_malformed::RULE,
    &market_options_conflict::RULE,
    &cpu_options_empty::RULE,
    &root_device_duplicated::RULE,
    &ebs_type_invalid::RULE,
    &ebs_size_invalid::RULE,
    &ebs_iops_invalid::RULE,
    &ebs_throughput_invalid::RULE,
    &placement_partition_invalid::RULE,
    &dedicated_host_invalid::RULE,
    &ami_not_found::RULE,
    &ami_not_available::RULE,
    &ami_deprecated::RULE,
    &instance_type_not_found::RULE,
    &architecture_mismatch::RULE,
    &boot_mode_mismatch::RULE,
    &ena_unsupported::RULE,
    &efa_unsupported::RULE,
    &root_volume_too_small::RULE,
    &zone_not_found::RULE,
    &instance_type_not_offered::RULE,
    &subnet_not_found::RULE,
    &subnet_zone_mismatch::RULE,
    &security_group_not_found::RULE,
    &security_group_filter_unmatched::RULE,
    &security_group_wrong_vpc::RULE,
    &key_pair_not_found::RULE,
    &placement_group_unusable::RULE,
    &capacity_reservation_unusable::RULE,
    &instance_profile_not_found::RULE,
    &kms_key_unusable::RULE,
    &load_balancer_not_found::RULE,
];

/// Whether `id` is `prefix` and then lower-case hexadecimal digits, as many as one of `lengths`.
fn is_resource_id(id: &str, prefix: &str, lengths: &[usize]) -> bool {
    let hexadecimal =
        |digits: &str| digits.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
    id.strip_prefix(prefix)
        .is_some_and(|digits| lengths.contains(&digits.len()) && hexadecimal(digits))
}

fn is_ami_id(id: &str) -> bool {
    is_resource_id(id, "ami-", &[8, 17])
}

fn is_reservation_id(id: &str) -> bool {
    is_resource_id(id, "cr-", &[17])
}

fn ebs_field(index: usize, key: &str) -> String {
    format!("blockDevices[{index}].ebs.{key}")
}

/// The provider tells a key of a volume that is left out from one that is zero or empty.
fn is_written(index: usize, key: &str, cx: &Context<'_>) -> bool {
    fn entry<'a>(parent: &'a Value, key: &str) -> Option<&'a Value> {
        Some(entry_in_any_case(parent.as_object()?, key)?.1)
    }
    let devices = entry(cx.input.object.provider_value(), "blockDevices");
    let value = devices.and_then(|devices| entry(entry(devices.get(index)?, "ebs")?, key));
    value.is_some_and(|value| !value.is_null())
}

/// Whether the provider gives this block device the name of the AMI's root device.
fn is_made_root(index: usize, device: &machine_api::aws::BlockDevice, cx: &Context<'_>) -> bool {
    device.device_name.is_empty()
        || (index == 0 && cx.input.cluster.has(Behaviour::AwsSendsOnlyRootVolume))
}

/// A number of the wrong type reads as zero, and is another rule's to report.
fn is_mistyped(field: &str, cx: &Context<'_>) -> bool {
    let mut decode_issues = cx.input.object.view.provider_issues.iter();
    decode_issues.any(|issue| issue.path.eq_ignore_ascii_case(field))
}
