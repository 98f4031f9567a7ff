//! The demo's layout: headings, paragraphs, and indented results.

use std::fmt::{self, Display};

use anstyle::{AnsiColor, Style};
use machineguard_model::Finding;
use textwrap::Options;

const WIDTH: usize = 88;
const INDENT: &str = "    ";

#[derive(Default)]
pub struct Screen {
    blocks: Vec<String>,
}

impl Screen {
    pub fn heading(&mut self, title: &str) {
        let style = Style::new().bold();
        self.blocks.push(format!("{style}{title}{style:#}"));
    }

    pub fn text(&mut self, paragraph: &str) {
        self.blocks.push(textwrap::fill(paragraph, wrapping(WIDTH)));
    }

    pub fn result(&mut self, lines: &str) {
        let style = AnsiColor::Cyan.on_default();
        self.blocks.push(format!("{style}{}{style:#}", textwrap::indent(lines.trim_end(), INDENT)));
    }

    /// `label` says what becomes of it.
    pub fn finding(&mut self, label: &str, finding: &Finding) {
        let options = wrapping(WIDTH - INDENT.len());
        let explanation = textwrap::fill(&finding.explanation(), options);
        self.result(&format!("{label} [{}] {}\n{explanation}", finding.rule, finding.field));
    }
}

/// Names and ids stay whole.
fn wrapping(width: usize) -> Options<'static> {
    Options::new(width).break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation)
}

impl Display for Screen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.blocks.join("\n\n"))
    }
}
