//! The summary of a cluster, for people. Pure.

use std::collections::BTreeSet;

use machineguard_model::text::{listed, one_line};

use super::readiness::{Answer, Readiness, Row, WORKER_SETS};
use crate::output::{self, coloured};

const HEADER: &str = "KIND\tNAME\tREPLICAS\tCAN LAUNCH\tBECAUSE";

pub fn render(readiness: &Readiness) -> String {
    let has_other_sets = readiness.rows.iter().any(|row| row.object.linked_kind.is_some());
    let question =
        if has_other_sets { "Can every set scale?" } else { "Can every MachineSet scale?" };
    format!(
        "{}{question:27}  {}{}\nCould a new master launch?   {}\n\n",
        table(&readiness.rows),
        coloured(readiness.sets_can_scale),
        exceptions(&readiness.rows),
        coloured(readiness.master_can_be_replaced),
    )
}

fn table(rows: &[Row]) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let namespaces: BTreeSet<_> = rows.iter().map(|row| &row.object.namespace).collect();
    let name = |Row { object, .. }: &Row| match namespaces.len() {
        1 => object.name.clone(),
        _ => format!("{}/{}", object.namespace, object.name),
    };
    let line = |row: &Row| {
        let (kind, answer) = (&*row.object.shown_kind(), coloured(row.can_launch));
        let replicas = row.replicas.map_or_else(|| "-".to_owned(), |it| it.to_string());
        let name = name(row);
        let cells = [kind, &one_line(&name), &replicas, &answer, &one_line(&row.because)];
        cells.map(str::to_owned).into()
    };
    output::table(HEADER, rows.iter().map(line)) + "\n"
}

/// Names the sets that cannot scale.
fn exceptions(rows: &[Row]) -> String {
    let stuck = |row: &&Row| row.is_of(&WORKER_SETS) && row.can_launch == Answer::No;
    let names = listed(rows.iter().filter(stuck).map(|row| one_line(&row.object.name)));
    if names.is_empty() { names } else { format!(": {names} cannot") }
}
