//! Builds nodes from the parser's events, within the limits.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;
use serde_saphyr::granit_parser::{
    self, ErrorKind, Event, Parser, ScalarStyle, ScanError, StrInput, Tag,
};

use crate::documents::diagnosis::{likely_cause, syntax_problem};
use crate::documents::limits::{MAX_ALIAS_BYTES, MAX_DEPTH, MAX_VALUES};
use crate::documents::node::{Child, Content, Node};
use crate::documents::source::Source;
use crate::documents::tabs::Tabs;
use crate::documents::{Error, Problem, scalar};

type Spanned<'a> = (Event<'a>, Range<usize>);

/// Reads the YAML streams of one file, which share its limits.
pub(crate) struct Builder<'a> {
    source: &'a Source,
    parser: Parser<'a, StrInput<'a>>,
    /// Where the parser's stream begins in the file.
    base: usize,
    tabs: Tabs<'a>,
    anchors: HashMap<usize, Arc<Node>>,
    values: usize,
    alias_bytes: usize,
}

impl<'a> Builder<'a> {
    pub fn new(source: &'a Source) -> Self {
        Self {
            source,
            parser: Parser::new_from_str(""),
            base: 0,
            tabs: Tabs::new(source),
            anchors: HashMap::new(),
            values: 0,
            alias_bytes: 0,
        }
    }

    /// The root of each document in a part of the file, without the empty ones.
    pub fn read(&mut self, stream: Range<usize>) -> Result<Vec<Child>, Error> {
        let options = granit_parser::options! { emit_comments: false };
        self.base = stream.start;
        self.parser = Parser::new_from_str_with_options(self.source.slice(stream), options);
        let mut roots = Vec::new();
        loop {
            match self.next()? {
                (Event::StreamEnd, _) => return Ok(roots),
                event if event.0.is_node() => {
                    let root = self.child(event, 0)?;
                    if !matches!(root.node.content, Content::Scalar(Value::Null)) {
                        roots.push(root);
                    }
                }
                _ => self.anchors.clear(),
            }
        }
    }

    fn next(&mut self) -> Result<Spanned<'a>, Error> {
        let Some(next) = self.parser.next() else {
            return Ok((Event::StreamEnd, self.base..self.base));
        };
        let (event, span) = next.map_err(|error| self.syntax_error(&error))?;
        let bytes = span.byte_range().unwrap_or_default();
        let span = self.base + bytes.start..self.base + bytes.end;
        self.tabs.check_before(&event, &span)?;
        Ok((event, span))
    }

    /// The event that opens the next element, or `None` at the end of the list or map.
    fn next_element(&mut self) -> Result<Option<Spanned<'a>>, Error> {
        Ok(Some(self.next()?).filter(|(event, _)| event.is_node()))
    }

    /// Reads the value that `event` opens, inside `depth` lists and maps.
    fn child(&mut self, (event, span): Spanned<'a>, depth: usize) -> Result<Child, Error> {
        let source = self.source;
        let here = |problem| source.error(problem, span.start);
        self.values += 1;
        if self.values > MAX_VALUES {
            return Err(here(Problem::TooManyValues));
        }
        let content = match &event {
            Event::Alias(anchor) => {
                let node = self.alias(*anchor, depth).map_err(here)?;
                return Ok(Child { span, node });
            }
            Event::Scalar(text, style, _, tag) => {
                Content::Scalar(scalar_value(text, *style, tag.as_deref()).map_err(here)?)
            }
            _ if depth >= MAX_DEPTH => return Err(here(Problem::TooDeep)),
            Event::SequenceStart(..) => Content::List(self.list(depth + 1)?),
            _ => Content::Map(self.map(depth + 1)?),
        };
        let node = Arc::new(Node::new(content, span.clone()));
        if let Some(anchor) = event.anchor_id() {
            self.anchors.insert(anchor, Arc::clone(&node));
        }
        Ok(Child { span, node })
    }

    fn alias(&mut self, anchor: usize, depth: usize) -> Result<Arc<Node>, Problem> {
        // The parser has seen the anchor, so one that is missing here is still being read.
        let node = self.anchors.get(&anchor).ok_or(Problem::CircularAlias)?;
        self.alias_bytes += node.weight;
        if self.alias_bytes > MAX_ALIAS_BYTES {
            Err(Problem::TooManyAliases)
        } else if depth + node.depth > MAX_DEPTH {
            Err(Problem::TooDeep)
        } else {
            Ok(Arc::clone(node))
        }
    }

    fn list(&mut self, depth: usize) -> Result<Vec<Child>, Error> {
        let mut items = Vec::new();
        while let Some(event) = self.next_element()? {
            items.push(self.child(event, depth)?);
        }
        Ok(items)
    }

    fn map(&mut self, depth: usize) -> Result<BTreeMap<String, Child>, Error> {
        let mut entries = BTreeMap::<String, Child>::new();
        // Where each key was written. Until there is a merge, `entries` says so.
        let mut written: Option<HashMap<String, usize>> = None;
        while let Some(event) = self.next_element()? {
            let is_merge = event.0.scalar() == Some(("<<", ScalarStyle::Plain));
            let (key, key_span) = self.key(event, depth)?;
            let event = self.next()?;
            let value = self.child(event, depth)?;
            if is_merge {
                let starts = entries.iter().map(|(key, it)| (key.clone(), it.span.start));
                written.get_or_insert_with(|| starts.collect());
                merge(&mut entries, &value.node)
                    .map_err(|problem| self.source.error(problem, key_span.start))?;
                continue;
            }
            let earlier = match &mut written {
                Some(written) => written.insert(key.clone(), key_span.start),
                None => entries.get(&key).map(|it| it.span.start),
            };
            if let Some(first) = earlier {
                let first_line = self.source.position(first).line;
                let name = Some(key).filter(|key| is_field_name(key));
                return Err(self
                    .source
                    .error(Problem::DuplicateKey { name, first_line }, key_span.start));
            } else {
                let shows_value = value.node.depth == 0 && !value.span.is_empty();
                let end = if shows_value { value.span.end } else { key_span.end };
                entries.insert(key, Child { span: key_span.start..end, node: value.node });
            }
        }
        Ok(entries)
    }

    fn key(&mut self, event: Spanned<'a>, depth: usize) -> Result<(String, Range<usize>), Error> {
        let Child { span, node } = self.child(event, depth)?;
        match &node.content {
            Content::Scalar(Value::String(text)) => Ok((text.clone(), span)),
            Content::Scalar(value) if !value.is_null() => Ok((value.to_string(), span)),
            // To YAML, an unquoted `{{ name }}` is a map whose key is a map.
            _ => Err(self.explain(Problem::InvalidKey, span.start)),
        }
    }

    fn syntax_error(&self, error: &ScanError) -> Error {
        let offset = self.base + error.marker().byte_offset().unwrap_or_default();
        match error.kind() {
            ErrorKind::RecursionLimitExceeded => self.source.error(Problem::TooDeep, offset),
            kind => self.explain(syntax_problem(kind), offset),
        }
    }

    /// `problem`, unless a known mistake nearby accounts for it.
    fn explain(&self, problem: Problem, offset: usize) -> Error {
        likely_cause(self.source, offset).unwrap_or_else(|| self.source.error(problem, offset))
    }
}

fn scalar_value(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, Problem> {
    let is_typed = match tag {
        Some(tag) => matches!(tag.core_suffix(), Some("bool" | "float" | "int" | "null")),
        None => style == ScalarStyle::Plain,
    };
    if is_typed { scalar::resolve(text) } else { Ok(text.into()) }
}

/// As in kubectl, and unlike the YAML specification, a merge overrides the keys written above it.
fn merge(entries: &mut BTreeMap<String, Child>, merged: &Node) -> Result<(), Problem> {
    let maps = match &merged.content {
        // Of several maps the first wins.
        Content::List(items) => items.iter().rev().map(|item| &*item.node).collect(),
        _ => vec![merged],
    };
    for map in maps {
        let Content::Map(more) = &map.content else {
            return Err(Problem::InvalidMerge);
        };
        entries.extend(more.clone());
    }
    Ok(())
}

/// Whether a key is safe to name in a message: a short word, unlike a pasted token.
fn is_field_name(key: &str) -> bool {
    key.len() <= 63
        && key.chars().all(|c| c.is_ascii_alphabetic() || matches!(c, '_' | '-' | '.' | '/'))
}
