//! The summary of a cluster, for people. Pure.

use std::collections::BTreeSet;

use anstyle::{AnsiColor, Style};
use machineguard_model::Kind;
use machineguard_model::text::{listed, one_line};

use super::readiness::{Answer, Readiness, Row};

pub fn render(readiness: &Readiness) -> String {
    format!(
        "{}Can every MachineSet scale?  {}{}\nCould a new master launch?   {}\n\n",
        table(&readiness.rows),
        coloured(readiness.sets_can_scale, 0),
        exceptions(&readiness.rows),
        coloured(readiness.master_can_be_replaced, 0),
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
    let kinds = rows.iter().map(|row| row.object.kind.as_str().len()).max().unwrap_or_default();
    let names = rows.iter().map(|row| name(row).len()).fold("NAME".len(), usize::max);
    let line = |[kind, name, replicas, answer, because]: [&str; 5]| {
        let line = format!("{kind:kinds$}  {name:names$}  {replicas:8}  {answer}  {because}");
        format!("{}\n", line.trim_end())
    };
    let header = line(["KIND", "NAME", "REPLICAS", "CAN LAUNCH", "BECAUSE"]);
    let lines = rows.iter().map(|row| {
        line([
            row.object.kind.as_str(),
            &one_line(&name(row)),
            &row.replicas.map_or_else(|| "-".to_owned(), |replicas| replicas.to_string()),
            &coloured(row.can_launch, "CAN LAUNCH".len()),
            &one_line(&row.because),
        ])
    });
    format!("{header}{}\n", String::from_iter(lines))
}

/// Names the MachineSets that cannot scale.
fn exceptions(rows: &[Row]) -> String {
    let stuck = |row: &&Row| row.object.kind == Kind::MachineSet && row.can_launch == Answer::No;
    let names = listed(rows.iter().filter(stuck).map(|row| one_line(&row.object.name)));
    if names.is_empty() { names } else { format!(": {names} cannot") }
}

fn coloured(answer: Answer, width: usize) -> String {
    let style = match answer {
        Answer::Yes => AnsiColor::Green.on_default(),
        Answer::Probably => Style::new(),
        Answer::Unknown => AnsiColor::Yellow.on_default().bold(),
        Answer::No => AnsiColor::Red.on_default().bold(),
    };
    let word = answer.as_str();
    format!("{style}{word}{style:#}{}", " ".repeat(width.saturating_sub(word.len())))
}
