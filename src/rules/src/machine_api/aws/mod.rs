//! Rules about how an AWS providerSpec is written. Some also read CAPA's spec, which has the same
//! pitfall.

pub(crate) mod ami_id_malformed;
pub(crate) mod ami_missing;
pub(crate) mod ami_outdated;
pub(crate) mod capacity_reservation_id_malformed;
pub(crate) mod cpu_options_empty;
pub(crate) mod credentials_secret_missing;
pub(crate) mod dedicated_host_invalid;
pub(crate) mod enum_value_invalid;
pub(crate) mod instance_profile_missing;
pub(crate) mod instance_type_missing;
pub(crate) mod launch_refused;
pub(crate) mod market_options_conflict;
pub(crate) mod older_providers;
pub(crate) mod placement_partition_invalid;
pub(crate) mod reference_ignored;
pub(crate) mod region_foreign;
pub(crate) mod region_malformed;
pub(crate) mod region_missing;
pub(crate) mod security_groups_missing;
pub(crate) mod setting_ignored;
pub(crate) mod subnet_missing;
pub(crate) mod tag_duplicated;
pub(crate) mod tag_reserved;
pub(crate) mod unquoted_value_in_update;
pub(crate) mod user_data_secret_missing;
pub(crate) mod user_data_too_large;
