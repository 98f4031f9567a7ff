//! The warning about an old inventory.

use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};
use machineguard_cloud::inventory::Inventory;

/// Unlike other durations, this one may be in days or weeks.
pub fn parse_limit(text: &str) -> Result<SignedDuration, &'static str> {
    let span = text.parse::<Span>().ok().filter(|span| !span.is_negative());
    span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok())
        .ok_or("expected a duration such as 12h, 7d or 4w")
}

pub fn warning(inventory: &Inventory, limit: SignedDuration) -> Option<String> {
    let is_old = |taken_at: &Timestamp| Timestamp::now().duration_since(*taken_at) > limit;
    let taken_at = inventory.taken_at.filter(is_old)?;
    Some(format!(
        "the inventory was taken at {taken_at}, longer ago than --inventory-max-age: \
         renew it with `machineguard snapshot`"
    ))
}

pub fn warn_if_older(inventory: &Inventory, limit: SignedDuration) {
    let Some(warning) = warning(inventory, limit) else { return };
    // A server's standard error is its log, in a format that the user chose.
    if tracing::dispatcher::has_been_set() {
        tracing::warn!("{warning}");
    } else {
        anstream::eprintln!("warning: {warning}");
    }
}
