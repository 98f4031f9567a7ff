//! Every rule, in the order of the manual and of findings.

use std::sync::LazyLock;

use machineguard_model::{Family, Object, Platform};

use crate::machine_api::{aws as aws_spec, common, live, manifest, openstack as os_spec, stored};
use crate::{Check, Rule, aws, cluster_api, openstack as os, unknown};

/// For each cloud, first the rules that ask it nothing.
static AWS: &[&Rule] = &[
    &aws_spec::ami_missing::RULE,
    &aws_spec::ami_id_malformed::RULE,
    &aws_spec::region_missing::RULE,
    &aws_spec::region_malformed::RULE,
    &aws_spec::region_foreign::RULE,
    &aws_spec::instance_type_missing::RULE,
    &aws_spec::user_data_secret_missing::RULE,
    &aws_spec::user_data_too_large::RULE,
    &aws_spec::credentials_secret_missing::RULE,
    &aws_spec::subnet_missing::RULE,
    &aws_spec::instance_profile_missing::RULE,
    &aws_spec::security_groups_missing::RULE,
    &aws_spec::reference_ignored::RULE,
    &aws_spec::setting_ignored::RULE,
    &aws::name_invalid::RULE,
    &aws_spec::unquoted_value_in_update::RULE,
    &aws_spec::enum_value_invalid::RULE,
    &aws::zone_outside_region::RULE,
    &aws::tag_invalid::RULE,
    &aws_spec::tag_duplicated::RULE,
    &aws_spec::tag_reserved::RULE,
    &aws_spec::capacity_reservation_id_malformed::RULE,
    &aws_spec::market_options_conflict::RULE,
    &aws::spot_price_invalid::RULE,
    &aws_spec::cpu_options_empty::RULE,
    &aws::device_index_invalid::RULE,
    &aws::device_name_invalid::RULE,
    &aws::root_volume_unmapped::RULE,
    &aws::root_device_duplicated::RULE,
    &aws::ebs_type_invalid::RULE,
    &aws::ebs_size_invalid::RULE,
    &aws::ebs_iops_invalid::RULE,
    &aws::ebs_throughput_invalid::RULE,
    &aws::kms_key_invalid::RULE,
    &aws_spec::placement_partition_invalid::RULE,
    &aws_spec::dedicated_host_invalid::RULE,
    &aws::ami_not_found::RULE,
    &aws::ami_not_available::RULE,
    &aws::ami_deprecated::RULE,
    &aws_spec::ami_outdated::RULE,
    &aws::instance_type_not_found::RULE,
    &aws::architecture_mismatch::RULE,
    &aws::boot_mode_mismatch::RULE,
    &aws::ena_unsupported::RULE,
    &aws::efa_unsupported::RULE,
    &aws::instance_feature_unsupported::RULE,
    &aws::root_volume_too_small::RULE,
    &aws::zone_not_found::RULE,
    &aws::instance_type_not_offered::RULE,
    &aws::subnet_not_found::RULE,
    &aws::subnet_zone_mismatch::RULE,
    &aws::subnet_without_egress::RULE,
    &aws::security_group_not_found::RULE,
    &aws::security_group_filter_unmatched::RULE,
    &aws::security_group_wrong_vpc::RULE,
    &aws::security_group_ambiguous::RULE,
    &aws::security_groups_too_many::RULE,
    &aws::key_pair_not_found::RULE,
    &aws::placement_group_unusable::RULE,
    &aws::capacity_reservation_unusable::RULE,
    &aws::dedicated_host_unusable::RULE,
    &aws::spot_price_too_low::RULE,
    &aws::metadata_defaults_conflict::RULE,
    &aws::instance_profile_not_found::RULE,
    &aws::kms_key_unusable::RULE,
    &aws::load_balancer_not_found::RULE,
    &aws::subnet_full::RULE,
    &aws::placement_full::RULE,
    &aws::quota_exceeded::RULE,
    &aws_spec::launch_refused::RULE,
];

static OPENSTACK: &[&Rule] = &[
    &os_spec::credentials_missing::RULE,
    &os_spec::image_missing::RULE,
    &os_spec::root_volume_source_invalid::RULE,
    &os_spec::flavor_missing::RULE,
    &os::network_missing::RULE,
    &os_spec::user_data_secret_unnamed::RULE,
    &os_spec::user_data_unusable::RULE,
    &os_spec::setting_ignored::RULE,
    &os_spec::name_too_long::RULE,
    &os_spec::label_invalid::RULE,
    &os::port_invalid::RULE,
    &os::block_device_invalid::RULE,
    &os::tag_invalid::RULE,
    &os::metadata_invalid::RULE,
    &os_spec::cluster_id_foreign::RULE,
    &os::address_in_template::RULE,
    &os_spec::floating_ip_unattached::RULE,
    &os_spec::cloud_not_found::RULE,
    &os::image_not_found::RULE,
    &os::image_duplicated::RULE,
    &os::image_not_active::RULE,
    &os::flavor_not_found::RULE,
    &os::flavor_too_small::RULE,
    &os::flavor_has_no_disk::RULE,
    &os::root_volume_too_small::RULE,
    &os::local_disks_too_large::RULE,
    &os::zone_not_found::RULE,
    &os::volume_zone_not_found::RULE,
    &os::volume_type_not_found::RULE,
    &os::volume_type_zone_mismatch::RULE,
    &os::volume_too_large::RULE,
    &os::network_not_found::RULE,
    &os::subnet_not_found::RULE,
    &os::filter_ambiguous::RULE,
    &os::address_outside_subnet::RULE,
    &os::address_in_use::RULE,
    &os::port_security_disabled::RULE,
    &os::port_not_permitted::RULE,
    &os::config_drive_missing::RULE,
    &os::floating_ip_not_found::RULE,
    &os::security_group_not_found::RULE,
    &os::key_pair_not_found::RULE,
    &os::server_group_unusable::RULE,
    &os::trunk_unsupported::RULE,
    &os::quota_exceeded::RULE,
    &os::subnet_full::RULE,
    // Last, so that a warning about an outage starts with a field of the server.
    &os_spec::credentials_unusable::RULE,
];

static ABOUT_UNUSABLE_SECRETS: &[&Rule] = &[
    &aws_spec::user_data_too_large::RULE,
    &os_spec::user_data_unusable::RULE,
    &os_spec::cloud_not_found::RULE,
    &os_spec::credentials_unusable::RULE,
];

static UNKNOWN: &[&Rule] = &[&unknown::fact_unknown::RULE, &unknown::check_not_permitted::RULE];

pub static FACT_UNKNOWN: &str = unknown::fact_unknown::RULE.id;

pub fn all() -> impl Iterator<Item = &'static Rule> + Clone {
    [
        manifest::RULES,
        common::RULES,
        live::RULES,
        cluster_api::RULES,
        AWS,
        OPENSTACK,
        stored::RULES,
        UNKNOWN,
    ]
    .into_iter()
    .flatten()
    .copied()
}

/// Those that a review of `object` runs. It pays nothing for another family's, or another cloud's.
pub(crate) fn for_review_of(object: &Object) -> impl Iterator<Item = &'static Rule> + use<> {
    type Scope = (Family, Option<Platform>);
    static BY_SCOPE: LazyLock<Vec<(Scope, Vec<&Rule>)>> = LazyLock::new(|| {
        let rules_of = |(family, platform): Scope| {
            let runs = |rule: &&Rule| {
                !matches!(
                    rule.check,
                    Check::DryRun(_) | Check::Engine | Check::Manifest | Check::Instance
                ) && rule.applies_to(family)
                    && rule.platform().is_none_or(|own| Some(own) == platform)
            };
            ((family, platform), all().filter(runs).collect())
        };
        let platforms = Platform::ALL.map(Some).into_iter().chain([None]);
        platforms.flat_map(|it| Family::ALL.map(|family| rules_of((family, it)))).collect()
    });
    let scope = (object.kind.family(), object.launches.first().map(|it| it.spec.platform()));
    let found = BY_SCOPE.iter().find(|(of, _)| *of == scope);
    found.map_or(&[][..], |(_, rules)| rules).iter().copied()
}

pub fn find(id: &str) -> Option<&'static Rule> {
    all().find(|rule| rule.id == id)
}

/// The rules about how an object is written. The mutating endpoint runs these too, because the
/// stock mutator may delete the evidence before validation.
pub fn about_spelling() -> impl Iterator<Item = &'static Rule> + Clone {
    common::ABOUT_SPELLING.iter().copied()
}

/// Whether a rule has anything to say about a deletion. The spec's own faults go with the Machine.
pub fn concerns_deletion(id: &str) -> bool {
    id == common::replacement_cannot_launch::RULE.id
        || id == common::provider_id_duplicated::RULE.id
}

/// Whether a rule's denial foretells a failed launch, and not harm to another Machine.
pub fn concerns_launch(id: &str) -> bool {
    common::ABOUT_NEIGHBOURS.iter().all(|rule| rule.id != id)
}

/// The rules about the limits that Machines share.
static ABOUT_CAPACITY: &[&Rule] = &[
    &aws::quota_exceeded::RULE,
    &aws::subnet_full::RULE,
    &aws::placement_full::RULE,
    &os::quota_exceeded::RULE,
    &os::subnet_full::RULE,
];

/// Whether a rule says that a spec is sound, but that its Machines have no room.
pub fn concerns_capacity(id: &str) -> bool {
    ABOUT_CAPACITY.iter().any(|rule| rule.id == id)
}

/// Whether a rule only warns because a Secret may be mended. Until then, every launch fails.
pub fn concerns_secret(id: &str) -> bool {
    common::ABOUT_MISSING_SECRETS.iter().chain(ABOUT_UNUSABLE_SECRETS).any(|rule| rule.id == id)
}

/// Whether a rule is about the way from an object to its template, its cluster or its identity.
pub fn concerns_links(id: &str) -> bool {
    cluster_api::ABOUT_LINKS.iter().any(|rule| rule.id == id)
}

/// Whether a rule still denies on an object that is being deleted.
pub fn binds_while_deleting(id: &str) -> bool {
    id == common::hook_added_while_deleting::RULE.id
}
