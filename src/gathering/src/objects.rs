//! The objects in a file. A list of any length is read an item at a time.

use std::io::{self, BufRead, Cursor, Read};
use std::mem::take;

use machineguard_model::documents::{self, read_bounded};
use serde_json::Value;

use crate::layout::{Objects, only_gap, text};
use crate::tree::{Reader, Tree, unreadable};

/// etcd stores no object over 1.5 MiB.
const MAX_OBJECT_BYTES: usize = 4 << 20;
/// A larger list is split before it is parsed.
const MAX_WHOLE_BYTES: usize = 256 << 10;
const CUT_SHORT: &str = "it is cut short";
const TOO_LARGE: &str = "it is larger than the limit of 4 MiB for one object";

/// An item of a list is not parsed unless its text has all of `needles`.
pub fn in_file(tree: &Tree, path: &str, needles: Vec<String>) -> Objects {
    let path = path.to_owned();
    match tree.read(&path).and_then(|file| read(file, needles)) {
        Ok(objects) => Box::new(objects.map(move |it| it.map_err(|why| unreadable(&path, why)))),
        Err(error) => only_gap(unreadable(&path, error)),
    }
}

/// The whole of a small file that is no Kubernetes object.
pub fn document(tree: &Tree, path: &str) -> Result<Value, String> {
    let bytes = tree.read(path).and_then(|file| read_bounded(file, MAX_OBJECT_BYTES));
    let parsed = bytes.map_err(|error| error.to_string()).and_then(|bytes| parse(&bytes));
    let first = parsed.and_then(|it| it.into_iter().next().ok_or_else(|| "it is empty".to_owned()));
    first.map_err(|why| unreadable(path, why))
}

fn read(mut file: Reader, needles: Vec<String>) -> io::Result<Objects> {
    let start = read_bounded(&mut file, MAX_WHOLE_BYTES)?;
    if start.len() <= MAX_WHOLE_BYTES
        && may_have(&start, &needles)
        && let Ok(objects) = whole(&start)
    {
        return Ok(Box::new(objects.into_iter().map(named)));
    }
    // A damaged list is split too, which saves its other items.
    let file = Box::new(Cursor::new(start).chain(file));
    let splitter = Splitter::default();
    Ok(Box::new(Items { file: Some(file), needles, splitter, last: Vec::new().into_iter() }))
}

fn may_have(bytes: &[u8], needles: &[String]) -> bool {
    let has_all = |text: &str| needles.iter().all(|needle| text.contains(needle));
    bytes.len() > MAX_OBJECT_BYTES || str::from_utf8(bytes).ok().is_none_or(has_all)
}

fn parse(bytes: &[u8]) -> Result<Vec<Value>, String> {
    if bytes.len() > MAX_OBJECT_BYTES {
        return Err(TOO_LARGE.to_owned());
    }
    let parsed = documents::decode_text(bytes).and_then(|text| documents::parse(&text));
    Ok(parsed.map_err(|error| error.to_string())?.into_iter().map(|it| it.value).collect())
}

fn whole(bytes: &[u8]) -> Result<Vec<Value>, String> {
    let documents = parse(bytes)?;
    if documents.is_empty() {
        return Err("it is empty".to_owned());
    }
    let ends_in_a_line = !bytes.ends_with(b"\n") && !bytes.trim_ascii_end().ends_with(b"}");
    let mut objects = Vec::new();
    for mut document in documents {
        let is_list = text(&document, "/kind").is_some_and(|kind| kind.ends_with("List"));
        match document.get_mut("items").map(Value::take) {
            // `oc` sorts the keys, so a list's kind follows its items.
            Some(_) if !is_list => return Err(CUT_SHORT.to_owned()),
            Some(Value::Array(items)) => objects.extend(items),
            Some(Value::Null) => {}
            Some(_) => return Err("its `items` is not a list".to_owned()),
            None if lacks_its_end(&document, ends_in_a_line) => return Err(CUT_SHORT.to_owned()),
            None => objects.push(document),
        }
    }
    Ok(objects)
}

/// Most beginnings of a YAML file are valid, and would pass for an object that has no status yet.
fn lacks_its_end(object: &Value, ends_in_a_line: bool) -> bool {
    let (always, near_the_end) = match text(object, "/kind") {
        Some("Machine") => ("/spec", "/status/phase"),
        Some("MachineSet") => ("/spec", "/status/replicas"),
        Some("ControlPlaneMachineSet") => ("/spec", "/status"),
        Some("Node") => ("/spec", "/status/nodeInfo"),
        _ => return false,
    };
    let lacks = |pointer| object.pointer(pointer).is_none_or(Value::is_null);
    lacks(always) || (ends_in_a_line && lacks(near_the_end))
}

fn named(object: Value) -> Result<Value, String> {
    // Insights writes a certificate request with the field names of Go.
    let name = text(&object, "/metadata/name").or_else(|| text(&object, "/ObjectMeta/name"));
    if name.is_some() { Ok(object) } else { Err("it holds something that has no name".to_owned()) }
}

struct Items {
    /// `None` once it has ended.
    file: Option<Reader>,
    needles: Vec<String>,
    splitter: Splitter,
    /// What the end of the file gave.
    last: std::vec::IntoIter<Result<Value, String>>,
}

impl Iterator for Items {
    type Item = Result<Value, String>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut line = Vec::new();
        while let Some(file) = &mut self.file {
            line.clear();
            match read_line(file, &mut line) {
                Ok(()) if !line.is_empty() && self.splitter.rest.len() <= MAX_OBJECT_BYTES => {
                    let item = self.splitter.push(&line);
                    if let Some(item) = item.filter(|item| may_have(&item.text, &self.needles)) {
                        return Some(item.parse());
                    }
                }
                Ok(()) => {
                    (self.file, self.last) = (None, take(&mut self.splitter).finish().into_iter());
                }
                Err(error) => {
                    self.file = None;
                    return Some(Err(error.to_string()));
                }
            }
        }
        self.last.next()
    }
}

/// A line that is too long for an object is cut just past the limit.
fn read_line(file: &mut Reader, line: &mut Vec<u8>) -> io::Result<()> {
    file.take(MAX_OBJECT_BYTES as u64 + 1).read_until(b'\n', line)?;
    if line.len() > MAX_OBJECT_BYTES && !line.ends_with(b"\n") {
        file.skip_until(b'\n')?;
    }
    Ok(())
}

/// Takes the items of a top-level `items:` in block style out of a file's lines.
#[derive(Default)]
struct Splitter {
    lines: usize,
    in_items: bool,
    /// Of the items' dashes.
    indent: Option<usize>,
    item: Option<Item>,
    rest: Vec<u8>,
}

struct Item {
    line: usize,
    text: Vec<u8>,
}

impl Splitter {
    /// Gives the item that ends before this line.
    fn push(&mut self, line: &[u8]) -> Option<Item> {
        self.lines += 1;
        let content = line.trim_ascii_start();
        let indent = line.len() - content.len();
        let has_dash = matches!(content, [b'-', b' ' | b'\r' | b'\n', ..]);
        if self.in_items && has_dash && indent == *self.indent.get_or_insert(indent) {
            return self.item.replace(Item { line: self.lines, text: line.to_vec() });
        }
        let is_top_level = indent == 0 && !content.starts_with(b"#");
        if let Some(item) = self.item.as_mut().filter(|_| !is_top_level) {
            if item.text.len() <= MAX_OBJECT_BYTES {
                item.text.extend_from_slice(line);
            }
            return None;
        }
        if is_top_level {
            (self.in_items, self.indent) = (line.trim_ascii_end() == b"items:", None);
        }
        self.rest.extend_from_slice(line);
        self.item.take()
    }

    /// The last item is sound only if the list is whole.
    fn finish(self) -> Vec<Result<Value, String>> {
        match whole(&self.rest) {
            Ok(objects) => self
                .item
                .map(Item::parse)
                .into_iter()
                .chain(objects.into_iter().map(named))
                .collect(),
            Err(why) => vec![Err(why)],
        }
    }
}

impl Item {
    fn parse(self) -> Result<Value, String> {
        let first = |lists: Vec<Value>| Some(lists.into_iter().next()?.get_mut(0)?.take());
        let object = parse(&self.text).and_then(|lists| named(first(lists).unwrap_or_default()));
        object.map_err(|why| format!("in the item that begins at line {}: {why}", self.line))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ITEMS: &str = "- metadata:\n    name: a\n  message: |\n    - b\n\n    items:\n\
                         # note\n- metadata:\n    name: c\n";

    fn names(file: impl Into<Vec<u8>>, needles: &[&str]) -> Vec<String> {
        let needles = needles.iter().map(ToString::to_string).collect();
        let objects = read(Box::new(Cursor::new(file.into())), needles).unwrap();
        let name = |object: Value| text(&object, "/metadata/name").unwrap().to_owned();
        objects.map(|object| object.map_or_else(|why| why, name)).collect()
    }

    fn list(items: &str) -> String {
        format!("---\napiVersion: v1\nitems:\n{items}kind: EventList\nmetadata: {{}}\n")
    }

    #[test]
    fn a_long_list_is_read_as_a_short_one_is() {
        let padding = format!("#{}\n", " ".repeat(MAX_WHOLE_BYTES));
        let indented = String::from_iter(ITEMS.lines().map(|line| format!("  {line}\n")));
        let kind_first = format!("kind: List\nitems:\n{ITEMS}");
        let json = r#"{"items": [{"metadata": {"name": "a"}}, {"metadata": {"name": "c"}}], "kind": "List"}"#;
        let forms = [list(ITEMS), list(&indented), list(ITEMS).replace('\n', "\r\n"), kind_first];
        for form in forms.iter().map(String::as_str).chain([json]) {
            assert_eq!(names(form, &[]), ["a", "c"], "{form}");
            assert_eq!(names(padding.clone() + form, &[]), ["a", "c"], "{form}");
        }
        assert_eq!(names(padding + &list(ITEMS), &["- b"]), ["a"]);
    }

    #[test]
    fn an_empty_list_is_no_gap_but_an_empty_file_is() {
        for items in ["null", "[]"] {
            assert_eq!(names(format!("items: {items}\nkind: PodList\n"), &[]), [""; 0]);
        }
        assert_eq!(names("", &[]), ["it is empty"]);
    }

    #[test]
    fn no_beginning_of_a_list_passes_for_the_whole() {
        let whole = list(ITEMS);
        for length in 0..whole.find("List").unwrap() {
            let read = names(&whole[..length], &[]);
            assert!(read.last().is_some_and(|last| last.len() > 1), "{length}: {read:?}");
        }
        assert_eq!(names(&whole[..whole.find("kind").unwrap()], &[]), ["a", CUT_SHORT]);
    }

    #[test]
    fn a_bad_item_is_named_and_the_others_are_kept() {
        let huge = format!("- message: {}\n", "x".repeat(MAX_OBJECT_BYTES));
        for bad in ["- metadata: [\n", &huge] {
            let read = names(list(&format!("{bad}{ITEMS}")), &[]);
            assert!(read[0].starts_with("in the item that begins at line 4: "), "{read:?}");
            assert_eq!(read[1..], ["a", "c"]);
        }
        let read = names(list(&format!("- 7\n{ITEMS}")), &[]);
        assert_eq!(read, ["it holds something that has no name", "a", "c"]);
    }

    #[test]
    fn a_machine_that_ends_before_its_status_is_cut_short() {
        let machine = "kind: Machine\nmetadata:\n  name: a\nspec:\n  providerID: x\nstatus:\n  phase: Running";
        assert_eq!(names(machine, &[]), ["a"]);
        for end in ["spec", "\nstatus"] {
            assert_eq!(names(&machine[..machine.find(end).unwrap()], &[]), [CUT_SHORT]);
        }
    }
}
