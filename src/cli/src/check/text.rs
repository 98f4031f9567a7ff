//! The report for people. Text from files and clouds passes through `one_line` on its way out.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::hash::Hash;

use annotate_snippets::{AnnotationKind, Element, Group, Level, Origin, Renderer, Snippet};
use anstyle::Style;
use machineguard_model::Action;
use machineguard_model::documents::Excerpt;
use machineguard_model::text::{counted, listed, one_line, shortened};

use super::finding::{ObjectField, ReportedFinding};
use super::report::{Report, Unchecked, UncheckedGroup};
use super::table;
use crate::manifests::input::CLOUD_NAME;
use crate::manifests::{FilePosition, ReadError};

const BOLD: Style = Style::new().bold();
/// A templated name can run to hundreds.
const MAX_NAME_CHARS: usize = 80;
/// Wide enough that no excerpt is cut.
const RENDERER: Renderer = Renderer::styled().term_width(400);

pub fn render_error(label: &str, error: &ReadError) -> String {
    let error = format!("{label}{error}");
    RENDERER.render(&[Group::with_title(Level::ERROR.primary_title(one_line(&error)))])
}

/// With colours.
impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_findings(out, self)?;
        out.write_str(&self.cluster.line())?;
        if let Some(readiness) = &self.readiness {
            out.write_str(&table::render(readiness))?;
        }
        if !self.audited.is_empty() {
            let findings = counted(self.audited.len(), "finding");
            writeln!(out, "Only audited, and listed by `-o json`: {findings}.")?;
        }
        if self.summary.secrets_skipped {
            writeln!(out, "Secrets are not checked without a cluster.")?;
        }
        if self.summary.linked > 0 {
            let objects = counted(self.summary.linked, "more object");
            writeln!(out, "Read {objects} only to follow links.")?;
        }
        write_skipped(out, &self.summary.skipped)?;
        writeln!(out, "{BOLD}{}{BOLD:#}", conclusion(self))
    }
}

pub fn write_findings(out: &mut fmt::Formatter<'_>, report: &Report) -> fmt::Result {
    // A set's finding shows its template's line, so the template's own is folded into it.
    let all = || report.findings.iter();
    let of_sources: HashSet<_> =
        all().filter_map(|it| Some(fault(it, it.source.as_ref()?))).collect();
    let own: HashSet<_> =
        all().filter(|it| it.source.is_none()).map(|it| fault(it, &it.place)).collect();
    for finding in
        all().filter(|it| it.source.is_some() || !of_sources.contains(&fault(it, &it.place)))
    {
        let is_shared = finding.source.as_ref().is_some_and(|it| own.contains(&fault(finding, it)));
        writeln!(out, "{}\n", render(finding, is_shared))?;
    }
    for UncheckedGroup { reason, fields, objects } in report.unchecked_by_reason() {
        writeln!(out, "{BOLD}Not checked:{BOLD:#} {}", one_line(reason))?;
        writeln!(out, "  fields:  {}", one_line(&fields))?;
        writeln!(out, "  objects: {}\n", one_line(&objects))?;
    }
    write_unjudged(out, report)?;
    for what in &report.not_examined {
        writeln!(out, "{BOLD}Not examined:{BOLD:#} {}\n", one_line(what))?;
    }
    for change in &report.changes {
        writeln!(out, "{}\n", change.lines().join("\n  "))?;
    }
    Ok(())
}

/// What `finding` says, as said of `place`.
fn fault<'a>(finding: &'a ReportedFinding, place: &'a ObjectField) -> impl Eq + Hash + use<'a> {
    let at = place.position.as_ref().map(|at| (&at.file, at.line, &at.rendered_from));
    (&finding.rule, finding.action, &finding.message, &place.object, &place.field, at)
}

/// `is_shared` is whether its source has the same finding.
fn render(finding: &ReportedFinding, is_shared: bool) -> String {
    let ReportedFinding { place, message, remedy, .. } = finding;
    let level = if finding.action == Action::Deny { Level::ERROR } else { Level::WARNING };
    let title = format!("{}: {message}", finding.short_field());
    let object = place.in_words();
    let position = place.position.as_ref();
    let rendered_from =
        position.and_then(|at| at.rendered_from.as_ref().filter(|it| **it != at.file));
    let rendered_from =
        rendered_from.map(|source| one_line(&format!("as rendered from {source}")).into_owned());

    let group = level
        .primary_title(one_line(&title))
        .id(&finding.rule)
        .elements(position.map(source))
        .element(Level::NOTE.message(one_line(&object)))
        .elements(rendered_from.map(|note| Level::NOTE.message(note)));
    let help = (!remedy.is_empty()).then(|| Level::HELP.message(one_line(remedy)));
    let Some(edited) = &finding.source else { return RENDERER.render(&[group.elements(help)]) };
    let also = if is_shared { ", which has this finding too" } else { "" };
    let title = one_line(&format!("the source is {}{also}", edited.in_words())).into_owned();
    let edited = Level::NOTE.secondary_title(title).elements(edited.position.as_ref().map(source));
    RENDERER.render(&[group, edited.elements(help)])
}

/// The place, with its line of the file if that can be shown.
fn source(place: &FilePosition) -> Element<'_> {
    let path = one_line(&place.file);
    let Some(Excerpt { before, field, after }) = &place.excerpt else {
        return Origin::path(path).line(place.line).char_column(place.column).into();
    };
    let [before, field, after] =
        [before, field, after].map(|part| one_line(&part.replace('\t', " ")).into_owned());
    let mark = AnnotationKind::Primary.span(before.len()..before.len() + field.len());
    Snippet::source([before, field, after].concat())
        .path(path)
        .line_start(place.line)
        .annotation(mark)
        .into()
}

/// Every one, since no other line of the report tells of it.
fn write_unjudged(out: &mut fmt::Formatter<'_>, report: &Report) -> fmt::Result {
    let mut by_reason: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for Unchecked { place, reason, .. } in report.unjudged() {
        by_reason.entry(reason).or_default().push(place);
    }
    for (reason, places) in by_reason {
        writeln!(out, "{BOLD}Not checked:{BOLD:#} {}", one_line(reason))?;
        for place in places {
            let at = place.position.as_ref().map(|at| format!("{}:{}", at.file, at.line));
            let at = at.unwrap_or_else(|| place.object.namespace.clone());
            let name = shortened(place.object.shown(), MAX_NAME_CHARS);
            let line = format!("{at}: {} {name}", place.object.shown_kind());
            writeln!(out, "  {}", one_line(&line))?;
        }
        writeln!(out)?;
    }
    Ok(())
}

fn write_skipped(out: &mut fmt::Formatter<'_>, skipped: &BTreeMap<String, usize>) -> fmt::Result {
    if skipped.is_empty() {
        return Ok(());
    }
    let total = counted(skipped.values().sum(), "other document");
    let kinds = listed(skipped.iter().map(|(kind, count)| format!("{count} {kind}")));
    writeln!(out, "Skipped {total}: {}.", one_line(&kinds))
}

pub fn conclusion(report: &Report) -> String {
    let summary = &report.summary;
    let errors = report.errors.iter().filter(|error| error.file != CLOUD_NAME).count();
    let source = match report.readiness {
        Some(_) => "the cluster".to_owned(),
        None => counted(summary.files, "file"),
    };
    let updates = match (summary.updates, &report.base) {
        (0, _) => String::new(),
        (count, Some(base)) => format!(" ({} from {})", counted(count, "update"), one_line(base)),
        (count, None) => format!(" ({} of what the cluster has)", counted(count, "update")),
    };
    let unjudged = report.unjudged().count();
    let found = if summary.objects == 0 && errors + unjudged > 0 {
        "Checked nothing.".to_owned()
    } else if summary.objects == 0 {
        format!("Found no Machine, set, template or NodePool to check in {source}.")
    } else {
        format!(
            "Checked {} in {source}{updates}: {}, {}.",
            counted(summary.objects, "object"),
            counted(summary.denials, "denial"),
            counted(summary.warnings, "warning"),
        )
    };
    let unjudged =
        (unjudged > 0).then(|| format!(" {} could not be checked.", counted(unjudged, "object")));
    let unread = (errors > 0).then(|| format!(" {} could not be read.", counted(errors, "input")));
    let unasked = (errors < report.errors.len())
        .then(|| " The check is incomplete: the cloud could not be asked.".to_owned());
    [found].into_iter().chain(unjudged).chain(unread).chain(unasked).collect()
}
