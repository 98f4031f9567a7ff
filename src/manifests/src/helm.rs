//! Helm's templates, and the way back to them from what `helm template` prints.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::WalkBuilder;
use machineguard_model::documents::{self, Location, Position};
use serde_json::Value;

use super::input::Input;
use super::kinds::mentions;

pub const UNRENDERED: &str =
    "it is an unrendered template of a Helm chart; check the output of `helm template`";

const CHART_FILE: &str = "Chart.yaml";
const SOURCE_COMMENT: &str = "# Source: ";
/// How far below the working folder a chart is looked for.
const MAX_CHART_DEPTH: usize = 5;

pub fn is_template(path: &Path) -> bool {
    let mut folders = path.ancestors().filter(|folder| folder.ends_with("templates"));
    folders.any(|templates| templates.with_file_name(CHART_FILE).is_file())
}

/// The `# Source:` comments of a text.
pub struct Sources<'a> {
    /// From each line on, the template that the text comes from.
    starts: Vec<(usize, Option<&'a str>)>,
    /// The folders of the charts, by their name.
    charts: OnceCell<HashMap<String, Vec<PathBuf>>>,
    files: HashMap<&'a str, Arc<TemplateFile>>,
}

/// The template that a document was rendered from.
#[derive(Clone)]
pub struct Template {
    file: Arc<TemplateFile>,
    /// The line of the comment in the rendered text.
    comment_line: usize,
}

struct TemplateFile {
    name: String,
    /// `None` if it is not on disk.
    line_count: Option<usize>,
    lines_by_key: HashMap<String, Vec<usize>>,
}

impl<'a> Sources<'a> {
    pub fn of(text: &'a str) -> Self {
        let lines = mentions(text, SOURCE_COMMENT).then(|| text.lines().zip(1..));
        let starts = lines.into_iter().flatten().filter_map(|(line, number)| {
            let source = line.strip_prefix(SOURCE_COMMENT).map(str::trim);
            (source.is_some() || line.starts_with("---")).then_some((number, source))
        });
        Self { starts: starts.collect(), charts: OnceCell::new(), files: HashMap::new() }
    }

    pub fn at(&mut self, line: usize) -> Option<Template> {
        let index = self.starts.partition_point(|(start, _)| *start <= line).checked_sub(1)?;
        let (comment_line, source) = *self.starts.get(index)?;
        let source = source?;
        let file = self.files.entry(source).or_insert_with(|| {
            Arc::new(TemplateFile::find(source, self.charts.get_or_init(charts)))
        });
        Some(Template { file: Arc::clone(file), comment_line })
    }
}

impl TemplateFile {
    /// Helm begins the path with the chart's name, wherever the chart's folder is.
    fn find(source: &str, charts: &HashMap<String, Vec<PathBuf>>) -> Self {
        let on_disk = source.split_once('/').and_then(|(chart, rest)| {
            let [folder] = charts.get(chart)?.as_slice() else { return None };
            let path = folder.strip_prefix(".").unwrap_or(folder).join(rest);
            Some((path.display().to_string(), read(&path)?))
        });
        let mut lines_by_key: HashMap<_, Vec<_>> = HashMap::new();
        for (line, number) in on_disk.iter().flat_map(|(_, text)| text.lines()).zip(1..) {
            lines_by_key.entry(key_of(line).to_owned()).or_default().push(number);
        }
        let line_count = on_disk.as_ref().map(|(_, text)| text.lines().count());
        Self { name: on_disk.map_or(source.to_owned(), |(name, _)| name), line_count, lines_by_key }
    }
}

fn key_of(line: &str) -> &str {
    line.trim_start_matches([' ', '-']).split(':').next().unwrap_or_default()
}

fn charts() -> HashMap<String, Vec<PathBuf>> {
    let walk = WalkBuilder::new(".").max_depth(Some(MAX_CHART_DEPTH)).build().flatten();
    let mut charts: HashMap<_, Vec<_>> = HashMap::new();
    for file in walk.filter(|entry| entry.file_name() == CHART_FILE) {
        let chart = read(file.path()).and_then(|text| documents::parse(&text).ok()?.pop());
        if let Some(Value::String(name)) = chart.and_then(|chart| chart.get("name")) {
            charts.entry(name).or_default().push(file.path().with_file_name(""));
        }
    }
    charts
}

fn read(path: &Path) -> Option<String> {
    path.is_file().then(|| Some(Input::found(path, Ok(())).read().ok()?.text))?
}

impl Template {
    pub fn name(&self) -> &str {
        &self.file.name
    }

    /// The nearest line of the template that has the rendered line's key. Loops and includes move
    /// the lines, so this is an estimate.
    pub fn position_of(&self, rendered: &Location) -> Position {
        let Position { line, column } = rendered.position;
        let last = self.file.line_count.unwrap_or(usize::MAX);
        let estimate = line.saturating_sub(self.comment_line).min(last).max(1);
        let lines =
            rendered.excerpt.as_ref().and_then(|it| self.file.lines_by_key.get(key_of(&it.field)));
        let nearest = lines.and_then(|lines| {
            let after = lines.partition_point(|line| *line < estimate);
            let around = lines.iter().skip(after.saturating_sub(1)).take(2);
            around.copied().min_by_key(|line| estimate.abs_diff(*line))
        });
        Position { line: nearest.unwrap_or(estimate), column }
    }
}
