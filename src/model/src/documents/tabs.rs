//! Tabs on blank lines and before comments, which YAML allows and kubectl's parser does not.

use std::ops::Range;

use serde_saphyr::granit_parser::{Event, ScalarStyle, StructureStyle};

use crate::documents::source::Source;
use crate::documents::{Error, Problem};

/// Follows the parser's events, and looks at the text between the values.
pub(crate) struct Tabs<'a> {
    source: &'a Source,
    /// kubectl reads JSON with another parser, and most files have no tab.
    applies: bool,
    /// Where the last value ended.
    end: usize,
    /// Where it began, if it was an unquoted scalar.
    plain_start: Option<usize>,
    /// The brackets and braces that are open.
    flow_depth: usize,
}

impl<'a> Tabs<'a> {
    pub fn new(source: &'a Source) -> Self {
        let text = source.text();
        let applies = text.contains('\t') && !text.trim_start().starts_with(['{', '[']);
        Self { source, applies, end: 0, plain_start: None, flow_depth: 0 }
    }

    pub fn check_before(&mut self, event: &Event<'_>, span: &Range<usize>) -> Result<(), Error> {
        if !self.applies {
            return Ok(());
        }
        let in_flow = self.flow_depth > 0;
        let (span, is_plain) = match event {
            Event::SequenceStart(style, ..) | Event::MappingStart(style, ..)
                if in_flow || *style == StructureStyle::Flow =>
            {
                self.flow_depth += 1;
                (span.clone(), false)
            }
            Event::SequenceEnd | Event::MappingEnd if in_flow => {
                self.flow_depth -= 1;
                // The span of a closing bracket may take in what follows it.
                (span.start..span.start, false)
            }
            Event::Scalar(_, style, ..) if !span.is_empty() => {
                (span.clone(), *style == ScalarStyle::Plain)
            }
            Event::Alias(_) => (span.clone(), false),
            Event::StreamEnd => (self.source.text().len()..self.source.text().len(), false),
            _ => return Ok(()),
        };
        if !in_flow && let Some(offset) = self.first_before(span.start) {
            return Err(self.source.error(Problem::TabOnEmptyLine, offset));
        }
        (self.end, self.plain_start) = (span.end, is_plain.then_some(span.start));
        Ok(())
    }

    fn first_before(&self, limit: usize) -> Option<usize> {
        // An unquoted scalar may go on in lines that are indented further, until a comment.
        let mut continuing = self.plain_start;
        let mut offset = self.end;
        for line in self.source.slice(self.end..limit).split_inclusive('\n') {
            let indent = line.len() - line.trim_start_matches(' ').len();
            let content = line.trim_start();
            let starts_line = offset == 0 || self.source.slice(offset - 1..offset) == "\n";
            if starts_line
                && line.get(indent..).is_some_and(|rest| rest.starts_with('\t'))
                && (content.starts_with('#') || content.is_empty())
                && (line.ends_with('\n') || limit == self.source.text().len())
                && continuing.is_none_or(|start| indent <= self.parent_indent(start))
            {
                return Some(offset + indent);
            }
            continuing = continuing.filter(|_| content.is_empty());
            offset += line.len();
        }
        None
    }

    /// The column of the key or dash before a scalar, or 0 if that is on another line.
    fn parent_indent(&self, scalar: usize) -> usize {
        let line = self.source.line(self.source.position(scalar).line);
        let before = self.source.slice(line.start..scalar);
        before.find(|c| c != ' ' && c != '-').or_else(|| before.rfind('-')).unwrap_or(0)
    }
}
