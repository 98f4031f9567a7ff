//! Rules for OpenStack specs: first those that need no cloud, then those that ask it.

mod address_in_template;
mod address_in_use;
mod address_outside_subnet;
mod block_device_invalid;
mod cloud_not_found;
mod credentials_missing;
mod filter_ambiguous;
mod flavor_has_no_disk;
mod flavor_missing;
mod flavor_not_found;
mod flavor_too_small;
mod floating_ip_not_found;
mod floating_ip_unattached;
mod image_duplicated;
mod image_missing;
mod image_not_active;
mod image_not_found;
mod key_pair_not_found;
mod local_disks_too_large;
mod metadata_invalid;
mod network_missing;
mod network_not_found;
mod port_invalid;
mod port_not_permitted;
mod port_security_disabled;
pub(crate) mod quota_exceeded;
pub(crate) mod resolve;
mod root_volume_source_invalid;
mod root_volume_too_small;
mod security_group_not_found;
mod server_group_unusable;
mod subnet_not_found;
mod tag_invalid;
mod trunk_unsupported;
mod user_data_secret_unnamed;
mod user_data_unusable;
mod volume_type_not_found;
mod volume_zone_not_found;
mod zone_not_found;

pub(crate) static RULES: &[&crate::Rule] = &[
    &credentials_missing::RULE,
    &image_missing::RULE,
    &root_volume_source_invalid::RULE,
    &flavor_missing::RULE,
    &network_missing::RULE,
    &user_data_secret_unnamed::RULE,
    &user_data_unusable::RULE,
    &port_invalid::RULE,
    &block_device_invalid::RULE,
    &tag_invalid::RULE,
    &metadata_invalid::RULE,
    &address_in_template::RULE,
    &floating_ip_unattached::RULE,
    &cloud_not_found::RULE,
    &image_not_found::RULE,
    &image_duplicated::RULE,
    &image_not_active::RULE,
    &flavor_not_found::RULE,
    &flavor_too_small::RULE,
    &flavor_has_no_disk::RULE,
    &root_volume_too_small::RULE,
    &local_disks_too_large::RULE,
    &zone_not_found::RULE,
    &volume_zone_not_found::RULE,
    &volume_type_not_found::RULE,
    &network_not_found::RULE,
    &subnet_not_found::RULE,
    &filter_ambiguous::RULE,
    &address_outside_subnet::RULE,
    &address_in_use::RULE,
    &port_security_disabled::RULE,
    &port_not_permitted::RULE,
    &floating_ip_not_found::RULE,
    &security_group_not_found::RULE,
    &key_pair_not_found::RULE,
    &server_group_unusable::RULE,
    &trunk_unsupported::RULE,
    &quota_exceeded::RULE,
];

const MAX_TAG_CHARS: usize = 60;
/// Of a name, a description or a tag in Neutron.
const MAX_NEUTRON_CHARS: usize = 255;

/// Why Nova would refuse `tag` on a server or a block device.
fn tag_fault(tag: &str) -> Option<String> {
    if tag.chars().count() > MAX_TAG_CHARS {
        Some(format!("is longer than {MAX_TAG_CHARS} characters"))
    } else {
        tag.contains([',', '/']).then(|| "holds a comma or a slash".to_owned())
    }
}
