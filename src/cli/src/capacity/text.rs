//! The report for people. Pure.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use anstyle::{AnsiColor, Style};
use machineguard_model::Kind;
use machineguard_model::text::{counted, listed, one_line};
use machineguard_operations::audit::Answer;
use machineguard_operations::capacity::{Capacity, LimitRow, LostZone, MasterRoom, SetRow};
use machineguard_operations::tenant_words::titled;

use super::report::{ClusterCapacity, Report};
use crate::output::{coloured, section, table};

const BAR_WIDTH: i64 = 20;
const RED: Style = AnsiColor::Red.on_default().bold();
const LEGEND: &str = "# in use   + growth   . free   ! past the limit. RAM is in MiB.";

/// With colours.
impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_one = self.clusters.len() == 1;
        let (own_gaps, other_gaps) =
            self.unchecked.split_at(if is_one { self.unchecked.len() } else { 0 });
        for ClusterCapacity { name, capacity, warnings, not_examined } in &self.clusters {
            if !name.is_unknown() {
                writeln!(out, "{}", name.line())?;
            } else if !is_one {
                writeln!(out, "{}\n", name.heading())?;
            }
            write_tables(out, capacity)?;
            out.write_str(&section("Warnings", warnings))?;
            out.write_str(&section("Not counted", capacity.unchecked.iter().chain(own_gaps)))?;
            out.write_str(&section("Not examined", not_examined))?;
            write_answers(out, capacity)?;
            out.write_str(if !is_one { "\n" } else { "" })?;
        }
        out.write_str(&section("Not counted", other_gaps))?;
        match self.clusters.as_slice() {
            [only] if only.capacity.fits == self.fits() => Ok(()),
            _ => writeln!(out, "Does everything fit?  {}", coloured(self.fits())),
        }
    }
}

fn write_tables(out: &mut fmt::Formatter<'_>, capacity: &Capacity) -> fmt::Result {
    let Capacity { sets, limits, .. } = capacity;
    if !sets.is_empty() {
        let has_namespaces = sets
            .windows(2)
            .any(|two| matches!(two, [a, b] if a.object.namespace != b.object.namespace));
        let has_kinds = sets.iter().any(|set| set.object.kind != Kind::MachineSet);
        let rows = sets.iter().map(|set| {
            let kind = has_kinds.then(|| set.object.kind.as_str().to_owned());
            Vec::from_iter(kind.into_iter().chain(set_cells(set, has_namespaces)))
        });
        let kind = if has_kinds { "KIND\t" } else { "" };
        let header = format!("{kind}SET\tZONE\tEXISTING\tTARGET\tREACHABLE\tLIMITED BY");
        writeln!(out, "{}", table(&header, rows))?;
    }
    if !limits.is_empty() {
        let has_places = BTreeSet::from_iter(limits.iter().flat_map(|it| &it.place)).len() > 1;
        let has_master = capacity.master.is_some();
        let master = if has_master { "MASTER NEEDS\t" } else { "" };
        let rows = limits.iter().map(|limit| limit_cells(limit, has_places, has_master));
        let table = table(&format!("LIMIT\tUSED\tWANTED\tMAXIMUM\t{master}"), rows);
        writeln!(out, "{table}\n{LEGEND}\n")?;
    }
    let fault = |SetRow { object, fault, .. }: &SetRow| {
        let name =
            if object.kind == Kind::MachineSet { object.shown().into() } else { titled(object) };
        Some(format!("{name}: {}", fault.as_ref()?))
    };
    let mut faults = Vec::from_iter(sets.iter().filter_map(fault));
    // A control plane has a row for each failure domain.
    faults.dedup();
    out.write_str(&section("Cannot launch", faults))?;
    let mut unknown: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (reason, name) in limits.iter().filter_map(|it| Some((it.reason.as_ref()?, &it.name))) {
        unknown.entry(reason).or_default().push(name);
    }
    let unknown = unknown.into_iter().map(|(reason, names)| format!("{}: {reason}", listed(names)));
    out.write_str(&section("Unknown limits", unknown))
}

fn set_cells(set: &SetRow, with_namespace: bool) -> Vec<String> {
    let name = match with_namespace {
        true => format!("{}/{}", set.object.namespace, set.object.shown()),
        false => set.object.shown().to_owned(),
    };
    let reachable = match set.reachable {
        None => "unknown".to_owned(),
        Some(count) if count > set.existing && !set.unknown_limits.is_empty() => {
            format!("at most {count}")
        }
        Some(count) => count.to_string(),
    };
    let or_dash = |text: &Option<String>| one_line(text.as_deref().unwrap_or("-")).into_owned();
    let (existing, target) = (set.existing.to_string(), set.target.to_string());
    vec![
        one_line(&name).into(),
        or_dash(&set.zone),
        existing,
        target,
        reachable,
        or_dash(&set.limited_by),
    ]
}

fn limit_cells(row: &LimitRow, with_place: bool, with_master: bool) -> Vec<String> {
    let name = match row.place.as_ref().filter(|_| with_place) {
        Some(place) => format!("{} in {place}", row.name),
        None => row.name.clone(),
    };
    let amount = |count: Option<i64>| {
        let more = if row.may_hide_usage { "+" } else { "" };
        count.map_or_else(|| "-".to_owned(), |count| format!("{count}{more}"))
    };
    let (limit, bar) = match (row.used.zip(row.wanted), row.limit) {
        (_, Some(..0)) => ("none".to_owned(), String::new()),
        (Some((used, wanted)), Some(limit)) => {
            let note = if wanted > limit && !row.is_exceeded { " stops no set" } else { "" };
            (limit.to_string(), bar(used, wanted, limit) + note)
        }
        _ => ("unknown".to_owned(), format!("[{}]", "?".repeat(BAR_WIDTH as usize))),
    };
    let master = with_master.then(|| row.master_needs.to_string());
    let cells = [one_line(&name).into_owned(), amount(row.used), amount(row.wanted), limit];
    cells.into_iter().chain(master).chain([bar]).collect()
}

/// Scaled to the larger of the limit and what is wanted. Any excess gets a mark.
fn bar(used: i64, wanted: i64, limit: i64) -> String {
    let whole = i128::from(wanted.max(limit).max(1));
    let cells = |count: i64| {
        let cells = (i128::from(count.max(0)) * i128::from(BAR_WIDTH) + whole - 1) / whole;
        usize::try_from(cells).unwrap_or_default()
    };
    let width = BAR_WIDTH as usize;
    let within = if wanted > limit { cells(limit).min(width - 1) } else { width };
    let (used, wanted) = (cells(used).min(within), cells(wanted).min(within));
    let [used, growth, free, excess] = [
        ("#", used),
        ("+", wanted.saturating_sub(used)),
        (".", within - wanted.max(used)),
        ("!", width - within),
    ]
    .map(|(mark, count)| mark.repeat(count));
    format!("[{used}{growth}{free}{RED}{excess}{RED:#}]")
}

fn write_answers(out: &mut fmt::Formatter<'_>, capacity: &Capacity) -> fmt::Result {
    let Capacity { fits, sets, limits, master, lost_zone, .. } = capacity;
    let exceeded = limits.iter().filter(|it| it.is_exceeded).map(|it| &it.name);
    let stops = sets.iter().filter(|it| it.falls_short()).flat_map(|it| &it.limited_by);
    let mut reasons =
        Vec::from_iter(BTreeSet::from_iter(exceeded.chain(stops)).into_iter().cloned());
    let question = match lost_zone {
        Some(LostZone { name, machines, unplaced, .. }) => {
            let unplaced = (*unplaced > 0).then(|| {
                format!("no set with their role and taints may grow by {unplaced} of them")
            });
            reasons.extend(unplaced);
            let machines = counted(usize::try_from(*machines).unwrap_or(usize::MAX), "Machine");
            format!("Can the other zones take the {machines} of {name}?")
        }
        None => "Do the targets fit together?".to_owned(),
    };
    writeln!(out, "{}  {}", one_line(&question), because(*fits, &listed(reasons)))?;
    if let Some(MasterRoom { now, at_targets, limited_by }) = master {
        let limit = limited_by.as_deref().unwrap_or_default();
        write!(out, "Is there room to replace a master?  {}", because(*now, limit))?;
        if now != at_targets {
            write!(out, " now; at the targets, {}", because(*at_targets, limit))?;
        }
        writeln!(out)?;
    }
    if let Some(zone) = lost_zone.as_ref().filter(|zone| !zone.keeps_quorum()) {
        let (lost, all) = (zone.masters, counted(zone.all_masters, "master"));
        writeln!(out, "{RED}That zone has {lost} of {all}, so etcd would lose its quorum.{RED:#}")?;
    }
    for name in lost_zone.iter().flat_map(|zone| &zone.without_quorum) {
        writeln!(out, "{RED}{} would lose its quorum.{RED:#}", one_line(&titled(name)))?;
    }
    Ok(())
}

fn because(answer: Answer, reason: &str) -> String {
    match answer {
        Answer::No => format!("{}: {}", coloured(answer), one_line(reason)),
        _ => coloured(answer),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bar_keeps_its_width_and_shows_the_least_excess() {
        let plain = |used, wanted, limit| {
            anstream::adapter::strip_str(&bar(used, wanted, limit)).to_string()
        };
        assert_eq!(plain(10, 20, 40), "[#####+++++..........]");
        assert_eq!(plain(20, 80, 40), "[#####+++++!!!!!!!!!!]");
        assert_eq!(plain(999, 1001, 1000), "[###################!]");
        assert_eq!(plain(0, 0, 0), "[....................]");
        assert_eq!(plain(1, i64::MAX, 0), "[!!!!!!!!!!!!!!!!!!!!]");
    }
}
