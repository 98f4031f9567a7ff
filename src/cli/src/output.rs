//! Printing a report for people or for scripts.

use std::fmt::Display;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use anyhow::Context;
use jiff::SignedDuration;
use machineguard_model::text::{json_escaped, one_line};
use machineguard_operations::audit::Answer;
use serde::Serialize;
use tabwriter::TabWriter;

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

impl Format {
    pub fn print(self, report: &(impl Display + Serialize)) -> anyhow::Result<()> {
        match self {
            Self::Text => print_styled(report),
            Self::Json => print_json(report),
        }
    }

    /// Before the work starts. With JSON, standard output is for the one final document.
    pub fn print_plan(self, plan: &str) -> anyhow::Result<()> {
        match self {
            Self::Text => print(plan)?,
            Self::Json => eprint!("{plan}"),
        }
        Ok(())
    }
}

pub fn print(text: &(impl Display + ?Sized)) -> anyhow::Result<()> {
    write(io::stdout(), &text.to_string())
}

/// Keeps the colours only on a terminal, and unless `NO_COLOR` is set.
pub fn print_styled(text: &impl Display) -> anyhow::Result<()> {
    write(anstream::stdout(), &text.to_string())
}

pub fn print_json(report: &impl Serialize) -> anyhow::Result<()> {
    write(io::stdout(), &json_escaped(&(serde_json::to_string_pretty(report)? + "\n")))
}

/// On standard error, and on one line whatever `text` quotes.
pub fn eprint_line(text: impl AsRef<str>) {
    anstream::eprintln!("{}", one_line(text.as_ref()));
}

pub fn error(error: impl Display) {
    eprint_line(format!("error: {error}"));
}

pub fn warn(warning: impl Display) {
    // A server's standard error is its log, in which every line is JSON.
    if tracing::dispatcher::has_been_set() {
        tracing::warn!("{warning}");
    } else {
        eprint_line(format!("warning: {warning}"));
    }
}

/// Indented lines under a title, or nothing if there are none.
pub fn section(title: &str, lines: impl IntoIterator<Item = impl ToString>) -> String {
    let indent = |line: String| format!("  {}\n", one_line(&line));
    let body: String = lines.into_iter().map(|line| indent(line.to_string())).collect();
    if body.is_empty() { body } else { format!("{title}:\n{body}\n") }
}

/// Aligned columns. The titles in `header` are separated by tabs, which no cell may hold.
pub fn table(header: &str, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let lines = String::from_iter(rows.into_iter().map(|cells| cells.join("\t") + "\n"));
    let mut table = TabWriter::new(Vec::new()).ansi(true);
    // Writing to memory cannot fail.
    write!(table, "{header}\n{lines}").ok();
    let table = table.into_inner().unwrap_or_default();
    String::from_utf8_lossy(&table).lines().map(|it| it.trim_end().to_owned() + "\n").collect()
}

pub fn coloured(answer: Answer) -> String {
    let style = match answer {
        Answer::Yes => AnsiColor::Green.on_default(),
        Answer::Probably => Style::new(),
        Answer::Unknown => AnsiColor::Yellow.on_default().bold(),
        Answer::No => AnsiColor::Red.on_default().bold(),
    };
    format!("{style}{}{style:#}", answer.as_str())
}

/// `3h 5m old`.
pub fn age(seconds: Option<u64>) -> String {
    let Some(seconds) = seconds else { return "of unknown age".to_owned() };
    let rounded = if seconds < 60 { seconds } else { seconds - seconds % 60 };
    format!("{:#} old", SignedDuration::from_secs(rounded.try_into().unwrap_or(i64::MAX)))
}

fn write(mut out: impl Write, text: &str) -> anyhow::Result<()> {
    match out.write_all(text.as_bytes()) {
        // Whoever closed the pipe has read enough, and the exit status is still owed.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}
