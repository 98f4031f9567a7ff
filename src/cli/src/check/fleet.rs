//! `check` of several clusters: the findings of each, and then one table.

use std::fmt;

use anstyle::Style;
use machineguard_model::Action;
use machineguard_model::facts::Cause;
use machineguard_model::text::{counted, listed, one_line};
use serde::Serialize;
use serde_json::{Value, json};

use super::readiness::{Answer, Readiness};
use super::report::Report;
use super::{cluster, github, sarif, text};
use crate::cluster_name::ClusterName;
use crate::engines::EngineBuilder;
use crate::fleet::{self, FleetArgs, Member};
use crate::manifests::ReadError;
use crate::manifests::input::CLUSTER_NAME;
use crate::output::coloured;
use crate::setup::Sources;
use crate::status::Status;

const BOLD: Style = Style::new().bold();

#[derive(Serialize)]
pub struct FleetReport {
    pub clusters: Vec<Row>,
}

#[derive(Serialize)]
pub struct Row {
    result: RowResult,
    #[serde(skip)]
    status: Status,
    #[serde(flatten)]
    pub report: Report,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(into = "&str")]
enum RowResult {
    Passed,
    NoManifests,
    Incomplete,
    Denied,
    Failed,
    Unreachable,
}

impl From<RowResult> for &str {
    fn from(result: RowResult) -> Self {
        match result {
            RowResult::Passed => "passed",
            RowResult::NoManifests => "no manifests",
            RowResult::Incomplete => "incomplete",
            RowResult::Denied => "denied",
            RowResult::Failed => "failed",
            RowResult::Unreachable => "unreachable",
        }
    }
}

pub async fn check(
    args: &FleetArgs,
    sources: &Sources,
    strict: bool,
) -> anyhow::Result<FleetReport> {
    let (builder, flags) = (EngineBuilder::new(sources)?, &sources.live.cluster);
    let check = async |it| cluster::check(&builder, &it, flags).await;
    let row = |Member { name, result }| match result {
        Ok(report) => Row::new(report, strict),
        Err(why) => Row::unreachable(name, &why),
    };
    Ok(FleetReport { clusters: args.each(sources, check).await?.into_iter().map(row).collect() })
}

impl Row {
    fn new(report: Report, strict: bool) -> Self {
        // A healthy cluster may never be able to make these checks.
        let usual = [Cause::NotPermitted, Cause::NoRoute, Cause::Inconclusive, Cause::Unsupported]
            .map(Cause::as_str);
        let has_gaps =
            report.has_other_kinds || report.unchecked.iter().any(|it| !usual.contains(&it.cause));
        let status = report.status(strict);
        let result = match status {
            Status::Success if !has_gaps && report.summary.objects > 0 => RowResult::Passed,
            Status::Success | Status::Incomplete => RowResult::Incomplete,
            Status::Fault => RowResult::Denied,
            Status::Error => RowResult::Failed,
        };
        Self { result, status, report }
    }

    fn unreachable(cluster: ClusterName, why: &str) -> Self {
        let mut report = Report::default();
        report.cluster = cluster;
        report.errors.push(ReadError::new(CLUSTER_NAME, None, why));
        Self { result: RowResult::Unreachable, status: Status::Error, report }
    }

    /// What goes before each message, where those of all clusters are mixed.
    pub fn label(&self) -> String {
        let cluster = &self.report.cluster;
        if cluster.is_unknown() { String::new() } else { format!("{cluster}: ") }
    }

    fn because(&self) -> String {
        let Report { errors, findings, unchecked, stale_inventories, readiness, .. } = &self.report;
        let mut denied = Vec::from_iter(
            findings.iter().filter(|it| it.action == Action::Deny).map(|it| &it.rule),
        );
        denied.sort();
        denied.dedup();
        let rows = readiness.iter().flat_map(|it| &it.rows);
        let doubt =
            rows.filter(|row| row.can_launch > Answer::Probably).max_by_key(|row| row.can_launch);
        let gap = unchecked.iter().map(|it| &it.reason).chain(stale_inventories.iter());
        let gap = gap
            .chain(self.report.not_examined.iter().filter(|_| self.report.has_other_kinds))
            .next();
        match (self.result, errors.first(), doubt) {
            (_, Some(error), _) => error.message.clone(),
            (RowResult::Denied, ..) => listed(denied),
            (RowResult::Incomplete, ..) if gap.is_some() || doubt.is_none() => {
                gap.map_or("found no Machine or set", String::as_str).to_owned()
            }
            (_, _, Some(row)) => format!("{}: {}", row.object.name, row.because),
            _ => String::new(),
        }
    }

    fn cells(&self, with_readiness: bool) -> Vec<String> {
        let Report { summary, readiness, .. } = &self.report;
        let count = |count: usize| match self.result {
            RowResult::Unreachable => "-".to_owned(),
            _ => count.to_string(),
        };
        let answers = |it: &Readiness| [it.sets_can_scale, it.master_can_be_replaced];
        let answers = readiness.as_ref().map_or([Answer::Unknown; 2], answers).map(coloured);
        let mut cells = vec![<&str>::from(self.result).to_owned()];
        cells.extend([summary.objects, summary.denials, summary.warnings].map(count));
        cells.extend(answers.into_iter().filter(|_| with_readiness));
        cells.push(one_line(&self.because()).into_owned());
        cells
    }
}

impl FleetReport {
    /// `owned` has the manifests of each cluster that answered, and `rest` all else in the files.
    pub fn of_files(
        owned: Vec<Report>,
        unreachable: &[(ClusterName, String)],
        rest: Report,
        strict: bool,
    ) -> Self {
        let is_empty = |it: &Report| {
            it.summary.objects == 0
                && it.unchecked.is_empty()
                && it.errors.is_empty()
                && it.changes.is_empty()
        };
        // With no object anywhere, its row is what fails `--strict`.
        let rest = Some(rest).filter(|rest| !is_empty(rest) || owned.iter().all(is_empty));
        let row = |report| match is_empty(&report) {
            true => Row { result: RowResult::NoManifests, status: Status::Success, report },
            false => Row::new(report, strict),
        };
        let mut clusters = Vec::from_iter(owned.into_iter().map(row));
        clusters.extend(unreachable.iter().map(|(name, why)| Row::unreachable(name.clone(), why)));
        clusters.extend(rest.map(|rest| Row::new(rest, strict)));
        Self { clusters }
    }

    /// The worst.
    pub fn status(&self) -> Status {
        self.clusters.iter().map(|row| row.status).max().unwrap_or(Status::Error)
    }

    fn table(&self) -> String {
        let with_readiness = self.clusters.iter().any(|row| row.report.readiness.is_some());
        let answers = if with_readiness { "SETS SCALE\tNEW MASTER\t" } else { "" };
        let rows = self.clusters.iter().map(|row| (&row.report.cluster, row.cells(with_readiness)));
        fleet::table(&format!("RESULT\tOBJECTS\tDENIALS\tWARNINGS\t{answers}BECAUSE"), rows)
    }

    fn conclusion(&self) -> String {
        let (clusters, rest): (Vec<_>, Vec<_>) =
            self.clusters.iter().partition(|row| row.report.cluster.context.is_some());
        let mut results = Vec::from_iter(clusters.iter().map(|row| row.result));
        results.sort();
        let tally = results.chunk_by(PartialEq::eq).filter_map(|same| {
            let result = *same.first()?;
            let with = if result == RowResult::NoManifests { "with " } else { "" };
            Some(format!("{} {with}{}", same.len(), <&str>::from(result)))
        });
        let rest =
            rest.iter().map(|row| format!(" Outside them: {}", text::conclusion(&row.report)));
        let tally = Vec::from_iter(tally).join(", ");
        format!("{}: {tally}.{}", counted(clusters.len(), "cluster"), String::from_iter(rest))
    }

    pub fn to_github(&self) -> String {
        let annotations =
            self.clusters.iter().map(|row| github::annotations(&row.report, &row.label()));
        let table = anstream::adapter::strip_str(&self.table()).to_string();
        // A line that began with a context's name could be a workflow command.
        let table = table.lines().map(|line| format!("| {line}\n"));
        annotations.chain(table).chain([self.conclusion() + "\n"]).collect()
    }

    pub fn to_sarif(&self) -> Value {
        let reports = Vec::from_iter(self.clusters.iter().map(|row| (&row.report, row.label())));
        let row = |Row { result, report, .. }: &Row| json!({"cluster": report.cluster, "result": result, "summary": report.summary});
        let rows = Vec::from_iter(self.clusters.iter().map(row));
        sarif::log(&reports, Some(json!({"clusters": rows})))
    }
}

/// With colours.
impl fmt::Display for FleetReport {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Row { report, .. } in &self.clusters {
            let findings = fmt::from_fn(|out| text::write_findings(out, report)).to_string();
            if !findings.is_empty() {
                write!(out, "{BOLD}{}{BOLD:#}\n\n{findings}", report.cluster.heading())?;
            }
        }
        writeln!(out, "{}\n{BOLD}{}{BOLD:#}", self.table(), self.conclusion())
    }
}
