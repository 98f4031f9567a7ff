//! The objects in a text, told from its indentation alone. Pure.
//!
//! This serves for templates and broken files, which cannot be parsed, and for unrelated files,
//! which are not worth parsing.

use machineguard_model::names::API_GROUP;

use super::kinds::{Class, TypeMeta};

/// A map of the text.
#[derive(Default)]
pub struct Block<'a> {
    api_version: &'a str,
    kind: &'a str,
    pub name: &'a str,
    pub namespace: &'a str,
    /// The line of `kind`, and how many come before it.
    pub line: (&'a str, usize),
    pub is_top_level: bool,
    /// A map with neither `metadata` nor `spec` only refers to an object.
    has_body: bool,
    indent: usize,
    last_key: &'a str,
}

impl Block<'_> {
    pub fn type_meta(&self) -> TypeMeta {
        TypeMeta { api_version: self.api_version.to_owned(), kind: self.kind.to_owned() }
    }

    fn concerns_machines(&self) -> bool {
        let mut stated = self.type_meta();
        stated.kind = self.kind.strip_suffix("List").unwrap_or(self.kind).to_owned();
        let is_undecided = self.kind.contains("{{") && stated.group() == API_GROUP;
        is_undecided || !matches!(stated.classify_object(), Class::Other)
    }
}

/// The top-level maps.
pub fn documents(text: &str) -> impl Iterator<Item = Block<'_>> {
    blocks(text).into_iter().filter(|block| block.is_top_level)
}

/// The objects that `check` must account for, at any depth and in order.
pub fn machines(text: &str) -> Vec<Block<'_>> {
    let mut found = blocks(text);
    found.retain(|it| {
        (it.has_body || (it.is_top_level && !it.api_version.is_empty())) && it.concerns_machines()
    });
    found.sort_by_key(|block| block.line.1);
    if found.is_empty() { Vec::from_iter(in_flow_style(text)) } else { found }
}

/// Those that are top-level or have a kind.
fn blocks(text: &str) -> Vec<Block<'_>> {
    let (mut open, mut closed) = (Vec::<Block<'_>>::new(), Vec::new());
    let mut close_from = |open: &mut Vec<_>, indent| {
        while let Some(block) = open.pop_if(|block: &mut Block<'_>| block.indent >= indent) {
            if block.is_top_level || !block.kind.is_empty() {
                closed.push(block);
            }
        }
    };
    for (index, line) in text.lines().enumerate() {
        let line = line.trim_start_matches('\u{FEFF}');
        let unindented = line.trim_start();
        let content = unindented.trim_start_matches(['-', ' ']);
        let (indent, is_item) = (line.len() - content.len(), content.len() < unindented.len());
        if line.starts_with("---") {
            close_from(&mut open, 0);
        } else if is_item || content.starts_with('}') {
            close_from(&mut open, line.len() - unindented.len() + 1);
        }
        let Some((key, value)) = key_and_value(content) else { continue };
        close_from(&mut open, indent + 1);
        if open.last().is_none_or(|block| block.indent < indent) {
            let is_top_level = open.is_empty() && !is_item;
            open.push(Block { indent, is_top_level, ..Block::default() });
        }
        match (key, open.as_mut_slice()) {
            ("apiVersion", [.., block]) => block.api_version = value,
            ("kind", [.., block]) => (block.kind, block.line) = (value, (line, index)),
            ("metadata" | "spec", [.., block]) => block.has_body = true,
            ("name", [.., outer, _]) if outer.last_key == "metadata" => outer.name = value,
            ("namespace", [.., outer, _]) if outer.last_key == "metadata" => {
                outer.namespace = value;
            }
            _ => {}
        }
        if let Some(block) = open.last_mut() {
            block.last_key = key;
        }
    }
    close_from(&mut open, 0);
    closed
}

fn key_and_value(content: &str) -> Option<(&str, &str)> {
    // A comment, or a template's own line.
    if content.starts_with(['#', '{', '<', '%']) {
        return None;
    }
    let (key, value) = content.split_once(':')?;
    let value = value.split_once(" #").map_or(value, |(value, _)| value);
    Some((unquoted(key), unquoted(value.trim_end().trim_end_matches(','))))
}

fn unquoted(text: &str) -> &str {
    text.trim().trim_matches(['"', '\''])
}

/// Indentation says nothing of JSON on one line, so a providerSpec has to vouch for the kind.
fn in_flow_style(text: &str) -> Option<Block<'_>> {
    values_of(text, "providerSpec").next()?;
    text.lines().enumerate().find_map(|(index, line)| {
        let block = |kind| Block { kind, line: (line, index), ..Block::default() };
        values_of(line.split_once('{')?.1, "kind").map(block).find(Block::concerns_machines)
    })
}

/// The first word after each place where `key` is a key.
fn values_of<'a>(text: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    const QUOTES: [char; 4] = ['"', '\'', '\\', ' '];
    text.split(key).skip(1).filter_map(|rest| {
        let value = rest.trim_start_matches(QUOTES).strip_prefix(':')?.trim_start_matches(QUOTES);
        value.split(|c: char| !c.is_ascii_alphanumeric()).next()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str) -> Vec<(&str, &str, usize)> {
        machines(text).into_iter().map(|it| (it.kind, it.name, it.line.1 + 1)).collect()
    }

    #[test]
    fn objects_are_found_between_the_lines_of_a_template() {
        let text = "\
{{- range .zones }}
- objectDefinition:
    metadata:
{{ toYaml . | indent 6 }}
      labels:
        name: no
      name: {{ .name }}-gpu # a: b
    kind: 'MachineSet'
- kind: NodePool
  spec: {}
{{- end }}";
        assert_eq!(found(text), [("MachineSet", "{{ .name }}-gpu", 8), ("NodePool", "", 9)]);
    }

    #[test]
    fn a_reference_is_no_object() {
        for text in [
            "kind: MachineAutoscaler\nspec:\n  scaleTargetRef:\n    kind: MachineSet\n    name: a",
            "- kind: MachineSet\n  plural: machinesets\n- metadata: {}",
            "ignore:\n- kind: MachineSet\n  pointer: /spec/providerSpec/value\nspec: {}",
            "# kind: MachineSet\nmetadata: {}",
            "[\n  {\n    \"kind\": \"MachineSet\"\n  },\n  {\n    \"spec\": {}\n  }\n]",
            "apiVersion: kubevirt.io/v1\nkind: VirtualMachine\nspec: {}",
        ] {
            assert_eq!(found(text), [], "{text}");
        }
    }

    #[test]
    fn json_is_found_however_it_is_laid_out() {
        let cut_short = r#"{"kind":"Machine","spec":{"providerSpec":{"value":"#;
        assert_eq!(found(cut_short), [("Machine", "", 1)]);
        let indented = "{\n \"kind\": \"Machine\",\n \"metadata\": {\n  \"name\": \"a\",\n";
        assert_eq!(found(indented), [("Machine", "a", 2)]);
    }
}
