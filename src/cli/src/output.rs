//! Printing a report for people or for scripts.

use std::fmt::Display;
use std::io::{self, Write};

use anyhow::Context;
use machineguard_model::text::json_escaped;
use serde::Serialize;

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

impl Format {
    pub fn print(self, report: &(impl Display + Serialize)) -> anyhow::Result<()> {
        match self {
            Self::Text => print(report),
            Self::Json => print_json(report),
        }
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

fn write(mut out: impl Write, text: &str) -> anyhow::Result<()> {
    match out.write_all(text.as_bytes()) {
        // Whoever closed the pipe has read enough, and the exit status is still owed.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}
