//! The listing of images, as text and as JSON. Pure.

use std::collections::BTreeSet;
use std::fmt;

use jiff::Timestamp;
use machineguard_model::names::DEFAULT_NAMESPACE;
use machineguard_model::text::{counted, listed, one_line, quoted};
use machineguard_operations::age::elapsed;
use machineguard_operations::images::{ListedImage, Listing, MissingImage, Usage, User};
use machineguard_operations::impact::Role;
use serde::Serialize;

use crate::cluster_name::ClusterName;
use crate::inventory::StaleInventories;
use crate::output::{section, table};
use crate::status::Status;

/// Of one sort, in the text. JSON has them all.
const MOST_NAMES: usize = 5;

pub const NAME_THE_CONTEXTS: &str =
    "To search only the clusters that matter, name each with --context.";

#[derive(Serialize)]
pub struct Report {
    #[serde(flatten)]
    pub listing: Listing,
    pub clusters: Vec<ClusterName>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<usize>,
    #[serde(flatten)]
    pub stale_inventories: StaleInventories,
    #[serde(skip)]
    pub now: Timestamp,
}

impl Report {
    pub fn status(&self) -> Status {
        match self.listing.is_complete() {
            true => Status::fault_if(self.listing.blocks_launch()),
            false => Status::Error,
        }
    }

    fn row(&self, listed: &ListedImage) -> Vec<String> {
        let ListedImage { image, usage, used_by, flags, .. } = listed;
        let users = match usage {
            Usage::InUse => {
                let sorts = sorts(used_by, None).into_iter();
                Vec::from_iter(sorts.map(|(sort, names)| counted(names.len(), sort))).join(", ")
            }
            Usage::Unused => "unused".to_owned(),
            Usage::Unreferenced => "no manifest".to_owned(),
            Usage::Unknown => "unknown".to_owned(),
        };
        let age = image.created_at.map(|since| age(elapsed(since, self.now).as_secs()));
        let flags = Vec::from_iter(flags.iter().map(|it| it.kind.as_str())).join(", ");
        let owner = if image.is_own { "own" } else { "other" };
        let protected = if image.is_protected { "yes" } else { "no" };
        let cells = [
            &*image.name,
            &image.id,
            &age.unwrap_or_default(),
            &image.status,
            owner,
            protected,
            &users,
            &flags,
        ];
        cells
            .map(|cell| if cell.is_empty() { "-".to_owned() } else { one_line(cell).into() })
            .into()
    }

    fn summary(&self) -> String {
        let Listing { images, missing, .. } = &self.listing;
        let count = |usage| images.iter().filter(|it| it.usage == usage).count();
        let counts = [
            (count(Usage::InUse), "in use"),
            (count(Usage::Unused), "unused"),
            (count(Usage::Unreferenced), "in no manifest"),
            (count(Usage::Unknown), "of unknown use"),
        ];
        let counts = counts.iter().filter(|(count, _)| *count > 0);
        let counts = Vec::from_iter(counts.map(|(count, what)| format!("{count} {what}")));
        let mut text = counted(images.len(), "image");
        if !counts.is_empty() {
            text += &format!(": {}", counts.join(", "));
        }
        if !missing.is_empty() {
            text += &format!("; {} missing", missing.len());
        }
        text
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const HEADER: &str = "NAME\tID\tAGE\tSTATUS\tOWNER\tPROTECTED\tUSED BY\tFLAGS";
        let Listing { images, missing, unsearched, .. } = &self.listing;
        for same in images.chunk_by(|a, b| a.place == b.place) {
            let place = one_line(same.first().map_or("", |it| &it.place));
            writeln!(
                f,
                "Images in {place}:\n{}",
                table(HEADER, same.iter().map(|it| self.row(it)))
            )?;
        }
        for ListedImage { image, used_by, flags, .. } in images {
            let title = format!("{} ({})", quoted(&image.name), one_line(&image.id));
            let flags =
                flags.iter().map(|it| format!("{}: {}", level(it.blocks_launch), it.message));
            f.write_str(&section(&title, flags.chain(user_lines(used_by, &self.clusters))))?;
        }
        for MissingImage { reference, place, used_by, blocks_launch } in missing {
            let title = match reference.as_str() {
                "" => "Filters that match no image".to_owned(),
                written => format!("{} (missing)", quoted(written)),
            };
            let fault =
                format!("{}: the provider finds no such image in {place}", level(*blocks_launch));
            f.write_str(&section(
                &title,
                [fault].into_iter().chain(user_lines(used_by, &self.clusters)),
            ))?;
        }
        f.write_str(&section("Could not search", unsearched))?;
        if self.listing.unasked_gaps > 0 {
            writeln!(f, "{NAME_THE_CONTEXTS}")?;
        }
        let files = self.files.map(|count| counted(count, "file"));
        let searched = Vec::from_iter(self.clusters.iter().map(ToString::to_string).chain(files));
        if !searched.is_empty() {
            let alone = if self.clusters.is_empty() { ", and no cluster" } else { "" };
            writeln!(f, "Searched: {}{alone}", searched.join(", "))?;
        }
        writeln!(f, "{}", self.summary())
    }
}

pub fn user_lines(users: &[User], clusters: &[ClusterName]) -> impl Iterator<Item = String> {
    let only = clusters.first().filter(|_| clusters.len() == 1);
    sorts(users, only).into_iter().map(|(sort, names)| {
        let more = names.len().saturating_sub(MOST_NAMES);
        let more = if more == 0 { String::new() } else { format!(", and {more} more") };
        let plural = if names.len() == 1 { "" } else { "s" };
        let shown = Vec::from_iter(names.into_iter().take(MOST_NAMES));
        format!("{sort}{plural}: {}{more}", shown.join(", "))
    })
}

fn level(blocks_launch: bool) -> &'static str {
    if blocks_launch { "error" } else { "warning" }
}

/// The users by their sort, the control plane first. The `only` cluster goes without saying.
fn sorts(users: &[User], only: Option<&ClusterName>) -> Vec<(&'static str, BTreeSet<String>)> {
    let mut sorts = Vec::<(_, BTreeSet<_>)>::new();
    for user in users {
        let sort = match user.role {
            _ if user.place.is_some() => "manifest",
            Some(Role::Master { .. } | Role::Launched { is_control_plane: true }) => "master",
            Some(Role::OldRevision) => "earlier revision",
            Some(Role::Launched { .. } | Role::Machine { .. }) if user.family.is_some() => {
                "Cluster API Machine"
            }
            Some(Role::Template) if user.family.is_some() => "Cluster API MachineSet",
            Some(Role::Default) => "MachinePolicy default",
            Some(_) => user.kind,
            None => "instance",
        };
        match sorts.iter_mut().find(|(other, _)| *other == sort) {
            Some((_, names)) => names.extend([name(user, only)]),
            None => sorts.push((sort, [name(user, only)].into())),
        }
    }
    sorts
}

fn name(
    User { kind, namespace, name, id, field, clusters, context, place, role, .. }: &User,
    only: Option<&ClusterName>,
) -> String {
    if let Some(place) = place {
        return format!("{kind} {name} at {place}");
    }
    let mut notes = Vec::new();
    if role.is_none() {
        notes.push(id.clone());
    }
    if field.contains("rootVolume") {
        notes.push("root volume".to_owned());
    }
    match context {
        _ if role.is_some() && only.is_some() => {}
        _ if !clusters.is_empty() => notes.push(format!("cluster {}", listed(clusters))),
        Some(context) => notes.push(format!("context {context}")),
        None => {}
    }
    let is_usual = namespace.is_empty() || namespace == DEFAULT_NAMESPACE;
    let name = if is_usual { name.clone() } else { format!("{namespace}/{name}") };
    if notes.is_empty() {
        name
    } else {
        format!("{name} ({})", notes.join(", ")).trim_start().to_owned()
    }
}

/// In the one unit that fits, as kubectl has it.
fn age(seconds: u64) -> String {
    let (minutes, hours, days) = (seconds / 60, seconds / 3600, seconds / 86_400);
    match days {
        730.. => format!("{}y", days / 365),
        2.. => format!("{days}d"),
        _ if hours >= 2 => format!("{hours}h"),
        _ => format!("{minutes}m"),
    }
}
