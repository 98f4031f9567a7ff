//! The rules, the judge and the cache together, with no server and no network.
#![allow(clippy::unwrap_used, clippy::panic, clippy::indexing_slicing)]

mod bench;
mod fake_cloud;
mod manifest;
mod tenant;

mod aws_limits;
mod aws_look_ups;
mod aws_rules;
mod cache;
mod capa;
mod capa_images;
mod capa_networks;
mod capo;
mod capo_ports;
mod common_rules;
mod control_plane_sets;
mod defaults;
mod dry_runs;
mod examples;
mod files;
mod judge;
mod links;
mod live_edits;
mod neighbours;
mod node_pools_aws;
mod node_pools_openstack;
mod old_releases;
mod openstack_derived;
mod openstack_limits;
mod openstack_ports;
mod openstack_rules;
mod policy;
mod policy_compile;
mod policy_expressions;
mod policy_families;
mod policy_faults;
mod policy_notices;
mod policy_updates;
mod properties;
mod secrets;
mod slips;
mod stock_verdicts;
mod stored_formats;
mod suggestions;
mod unchecked;
