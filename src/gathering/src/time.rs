//! When a gathering was made.

use std::path::Path;

use jiff::fmt::strtime;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use machineguard_model::documents::{decode_text, read_bounded};
use machineguard_model::names::API_GROUP;
use serde_json::Value;

use crate::layout::Layout;
use crate::request::Query;
use crate::tree::{Tree, ancestors, join};

const MAX_FILE_BYTES: usize = 1 << 20;
/// `oc` appends to the file, so an older line is from an earlier run into the same folder.
const LONGEST_RUN: SignedDuration = SignedDuration::from_hours(3);
const USUAL_RUN: SignedDuration = SignedDuration::from_mins(20);

/// The nearest `timestamp`. A must-gather's inner one is by the cluster's clock.
pub fn in_file(tree: &Tree, root: &str) -> Option<Timestamp> {
    ancestors(root).find_map(|folder| {
        let file = tree.read(&join(folder, "timestamp")).ok()?;
        start(&decode_text(&read_bounded(file, MAX_FILE_BYTES).ok()?).ok()?)
    })
}

/// A run takes minutes. As of its end, a Lease that was read early would seem to have run out.
fn start(lines: &str) -> Option<Timestamp> {
    let times = Vec::from_iter(lines.lines().filter_map(time_of_line));
    let end = *times.iter().max()?;
    times.into_iter().filter(|time| end.duration_since(*time) <= LONGEST_RUN).min()
}

/// As Go prints a time, `2024-05-01 10:00:00.5 +0200 CEST m=+0.1`, or in RFC 3339.
fn time_of_line(line: &str) -> Option<Timestamp> {
    match strtime::BrokenDownTime::parse_prefix("%F %T%.f %z", line.trim()) {
        Ok((time, _)) => time.to_timestamp().ok(),
        Err(_) => line.trim().parse().ok(),
    }
}

/// The Insights operator names an archive `insights-2024-05-01-100000.tar.gz`, in UTC.
pub fn in_archive_name(root: &Path) -> Option<Timestamp> {
    let name = root.file_name()?.to_str()?;
    let (time, _) = strtime::BrokenDownTime::parse_prefix("insights-%F-%H%M%S", name).ok()?;
    Offset::UTC.to_timestamp(time.to_datetime().ok()?).ok()
}

/// A kubelet reports every five minutes, so this is seldom much before the gathering. Without Nodes,
/// only the Events and Leases show how long a Machine has been as it is.
pub fn latest(layout: &dyn Layout, namespaces: &[String]) -> Option<Timestamp> {
    let of = |query| layout.objects(&query).flatten().filter_map(|it| latest_in(&it)).max();
    let in_namespaces = |(group, resource)| {
        namespaces.iter().filter_map(|it| of(Query::of(group, resource, Some(it.as_str())))).max()
    };
    let kinds = [(API_GROUP, "machines"), (API_GROUP, "machinesets"), ("", "events")];
    let renewed = in_namespaces(("coordination.k8s.io", "leases"));
    let others = kinds.into_iter().map(in_namespaces).chain([of(Query::of("", "nodes", None))]);
    let last = others.chain([renewed]).flatten().max()?;
    // As of an object that was read minutes after them, the Leases would seem to have run out.
    Some(renewed.filter(|it| last.duration_since(*it) <= USUAL_RUN).unwrap_or(last))
}

fn latest_in(value: &Value) -> Option<Timestamp> {
    const PAST: [&str; 8] = [
        "creationTimestamp",
        "deletionTimestamp",
        "eventTime",
        "lastHeartbeatTime",
        "lastTimestamp",
        "lastTransitionTime",
        "lastUpdated",
        "renewTime",
    ];
    let of_entry = |(key, value): (&String, &Value)| match value {
        Value::String(time) if PAST.contains(&key.as_str()) => time.parse().ok(),
        _ => latest_in(value),
    };
    match value {
        Value::Array(items) => items.iter().filter_map(latest_in).max(),
        Value::Object(entries) => entries.iter().filter_map(of_entry).max(),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_is_the_start_of_the_last_run() {
        let lines = "2024-04-30 09:00:00 +0000 UTC m=+0.1\n\
                     2024-05-01 12:00:07.25 +0200 CEST m=+0.2\r\n\
                     2024-05-01 15:50:00.123456789 +0530 +0530 m=+1200.9\n\
                     2024-05-01 1";
        assert_eq!(start(lines), "2024-05-01T10:00:07.25Z".parse().ok());
        assert_eq!(start("2024-05-01T12:00:07+02:00\n"), "2024-05-01T10:00:07Z".parse().ok());
        assert_eq!(start("yesterday\n"), None);
    }

    #[test]
    fn an_insights_archive_is_named_for_its_time() {
        let time = in_archive_name(Path::new("case/insights-2024-05-01-100007.tar.gz/"));
        assert_eq!(time, "2024-05-01T10:00:07Z".parse().ok());
        assert_eq!(in_archive_name(Path::new("insights-archive")), None);
    }
}
