//! A parsed value together with its place. An alias shares the node of its anchor.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;

/// In a larger map, a key that is spelt exactly is found without a look at every other.
const MAX_SCANNED_KEYS: usize = 64;

pub(crate) struct Node {
    pub content: Content,
    /// The bytes of a scalar, or the start of a list or map.
    pub span: Range<usize>,
    /// The levels of lists and maps, this one included.
    pub depth: usize,
    /// Roughly the bytes that [`Node::to_value`] allocates.
    pub weight: usize,
}

pub(crate) enum Content {
    Scalar(Value),
    List(Vec<Child>),
    Map(BTreeMap<String, Child>),
}

#[derive(Clone)]
pub(crate) struct Child {
    /// What to point at: the key if there is one, and the value if it is a scalar.
    pub span: Range<usize>,
    pub node: Arc<Node>,
}

impl Node {
    pub fn new(content: Content, span: Range<usize>) -> Self {
        let (own_depth, text) = match &content {
            Content::Scalar(value) => (0, value.as_str().map_or(0, str::len)),
            Content::List(_) => (1, 0),
            Content::Map(entries) => {
                (1, entries.keys().map(|key| size_of::<String>() + key.len()).sum())
            }
        };
        let (mut depth, mut weight) = (own_depth, size_of::<Value>() + text);
        for Child { node, .. } in content.children() {
            (depth, weight) = (depth.max(own_depth + node.depth), weight + node.weight);
        }
        Self { content, span, depth, weight }
    }

    pub fn to_value(&self) -> Value {
        match &self.content {
            Content::Scalar(value) => value.clone(),
            Content::List(items) => items.iter().map(|item| item.node.to_value()).collect(),
            Content::Map(entries) => {
                entries.iter().map(|(key, child)| (key.clone(), child.node.to_value())).collect()
            }
        }
    }

    /// Follows the first `.key`, `[key]` or `[index]` of a path, and returns the rest.
    pub fn step<'p>(&self, path: &'p str) -> Option<(&Child, &'p str)> {
        match &self.content {
            Content::Scalar(_) => None,
            Content::List(items) => {
                let (index, rest) = path.strip_prefix('[')?.split_once(']')?;
                Some((items.get(index.parse::<usize>().ok()?)?, rest))
            }
            Content::Map(entries)
                if entries.len() > MAX_SCANNED_KEYS
                    && let Some(step) = exact_step(entries, path) =>
            {
                Some(step)
            }
            // Keys may hold dots and brackets, so the keys that exist decide where the step ends.
            Content::Map(entries) => entries
                .iter()
                .filter_map(|(key, child)| {
                    let (written, rest) = split_key(path, key.len())?;
                    written
                        .eq_ignore_ascii_case(key)
                        .then_some(((key.len(), written == key), (child, rest)))
                })
                .max_by_key(|(fit, _)| *fit)
                .map(|(_, step)| step),
        }
    }
}

impl Content {
    pub fn children(&self) -> impl Iterator<Item = &Child> {
        let (items, entries) = match self {
            Self::Scalar(_) => Default::default(),
            Self::List(items) => (items.iter(), Default::default()),
            Self::Map(entries) => (Default::default(), entries.values()),
        };
        items.chain(entries)
    }
}

/// To the longest key with which `path` begins.
fn exact_step<'e, 'p>(
    entries: &'e BTreeMap<String, Child>,
    path: &'p str,
) -> Option<(&'e Child, &'p str)> {
    let mut keys = (0..path.len()).rev().filter_map(|length| split_key(path, length));
    keys.find_map(|(key, rest)| Some((entries.get(key)?, rest)))
}

/// The first key of `path` and what follows it, if that key can be `length` bytes long.
fn split_key(path: &str, length: usize) -> Option<(&str, &str)> {
    let (key, rest) = path.strip_prefix(['.', '['])?.split_at_checked(length)?;
    let rest = if path.starts_with('[') { rest.strip_prefix(']')? } else { rest };
    (rest.is_empty() || rest.starts_with(['.', '['])).then_some((key, rest))
}
