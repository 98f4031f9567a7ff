//! Reading an inventory file, and the warning about an old one.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use machineguard_cloud::inventory::{Inventory, MAX_BYTES};
use machineguard_model::documents::read_bounded;
use machineguard_operations::age::elapsed;

pub fn read(path: &Path) -> anyhow::Result<Inventory> {
    Ok(Inventory::parse(&read_bounded(File::open(path)?, MAX_BYTES)?)?)
}

/// Prints the warning, and returns it for the report.
pub fn warn_if_older(inventory: &Inventory, limit: Duration) -> Option<String> {
    let taken_at = inventory.taken_at.filter(|at| elapsed(*at, Timestamp::now()) > limit)?;
    let warning = format!(
        "the inventory was taken at {taken_at}, longer ago than --inventory-max-age: \
         renew it with `machineguard snapshot`"
    );
    // A server's standard error is its log, in which every line is JSON.
    if tracing::dispatcher::has_been_set() {
        tracing::warn!("{warning}");
    } else {
        anstream::eprintln!("warning: {warning}");
    }
    Some(warning)
}
