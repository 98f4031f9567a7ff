//! Finds the objects that another object carries, such as the sets in an ACM Policy. Pure.

use machineguard_model::documents::Document;
use serde_json::Value;

use super::ObjectId;
use super::entry::{self, Content, Entry, TEMPLATED};
use super::kinds::{Class, TypeMeta, may_concern_machines};
use super::outline;

/// Where an ACM ConfigurationPolicy keeps its objects as text.
const RAW_TEMPLATES: &str = "object-templates-raw";

/// Each such text is parsed anew, and could hold another without end.
const MAX_RAW_DEPTH: usize = 2;

const PATCH: &str = "it is a patch";

const POLICY_TEST: &str = "PolicyTest.test.machineguard.io";

/// The kinds that apply the objects inside them as they are written.
const CARRIERS: [&str; 6] = [
    "ConfigurationPolicy.policy.open-cluster-management.io",
    "ManifestWork.work.open-cluster-management.io",
    "ManifestWorkReplicaSet.work.open-cluster-management.io",
    "SelectorSyncSet.hive.openshift.io",
    "SyncSet.hive.openshift.io",
    "Template.template.openshift.io",
];

/// What the surroundings of an object make of it.
#[derive(Clone, Copy)]
enum Carrier<'a> {
    Applies,
    /// ACM's `musthave` and `mustonlyhave`, which may name only the fields that matter.
    Merges,
    /// ACM's `mustnothave`.
    Forbids,
    /// With its kind.
    Unknown(&'a str),
}

pub fn find(document: &Document, entries: &mut Vec<Entry>) {
    // The manifests of a test are examples, which nothing applies.
    if TypeMeta::of(&document.value).qualified() == POLICY_TEST {
        return;
    }
    Search { document, entries, raw_depth: 0 }.visit(&document.value, "", Carrier::Unknown("file"));
}

struct Search<'a> {
    document: &'a Document,
    entries: &'a mut Vec<Entry>,
    /// In how many [`RAW_TEMPLATES`] the document lies.
    raw_depth: usize,
}

impl Search<'_> {
    fn visit(&mut self, value: &Value, field: &str, carrier: Carrier<'_>) {
        match value {
            Value::String(text) if may_concern_machines(text) => self.in_text(text, field, carrier),
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.visit(item, &format!("{field}[{index}]"), carrier);
                }
            }
            Value::Object(map) => {
                if let Some(target) = map.get("target").filter(|_| map.contains_key("patch"))
                    && !matches!(TypeMeta::of(target).classify_object(), Class::Other)
                {
                    return self.add_patch(target, &format!("{field}.target"));
                }
                let stated = TypeMeta::of(value);
                let is_object =
                    ["metadata", "spec", "patch"].iter().any(|it| map.contains_key(*it));
                match stated.classify_object() {
                    Class::Other if !stated.is_autoscaler() || field.is_empty() => {}
                    _ if !is_object => {}
                    class => return self.add(value, field, &stated, class, carrier),
                }
                let inner = carrier.within(value, &stated);
                // Annotations hold examples and earlier versions, which nothing applies.
                for (key, child) in map.iter().filter(|(key, _)| *key != "annotations") {
                    let dot = if field.is_empty() { "" } else { "." };
                    self.visit(child, &format!("{field}{dot}{key}"), inner);
                }
            }
            _ => {}
        }
    }

    fn in_text(&mut self, text: &str, field: &str, carrier: Carrier<'_>) {
        let is_raw = field.ends_with(RAW_TEMPLATES) && self.raw_depth < MAX_RAW_DEPTH;
        // A template's actions can add or drop any line, even where they parse.
        let is_plain = is_raw && !text.contains("{{");
        if let Some(inner) = is_plain.then(|| self.document.inner(field)).flatten() {
            let raw_depth = self.raw_depth + 1;
            let mut search = Search { document: &inner, entries: self.entries, raw_depth };
            return search.visit(&inner.value, "", Carrier::Merges);
        }
        for block in outline::machines(text) {
            let content = match carrier {
                _ if is_plain => Content::Invalid(format!("{RAW_TEMPLATES} is not valid YAML")),
                _ if is_raw => Content::NotChecked(TEMPLATED.to_owned()),
                Carrier::Unknown(kind) => Content::NotChecked(format!("it is text in a {kind}")),
                _ => Content::NotChecked("it is text in another object".to_owned()),
            };
            let (line, index) = block.line;
            let location = self.document.locate_line(field, index, line);
            self.entries.push(Entry::outlined(&block, Some(location), content));
        }
    }

    /// As Flux and Argo CD give kustomize patches of their own.
    fn add_patch(&mut self, target: &Value, field: &str) {
        self.entries.push(Entry {
            id: ObjectId::written_in(target, &TypeMeta::of(target)),
            location: self.document.locate(&format!("{field}.kind")),
            content: Content::NotChecked(PATCH.to_owned()),
        });
    }

    fn add(
        &mut self,
        value: &Value,
        field: &str,
        stated: &TypeMeta,
        class: Class,
        carrier: Carrier<'_>,
    ) {
        let mut entry = entry::of_object(self.document.part(field), stated, class);
        let obstacle = match carrier {
            _ if has_placeholder(value) => Some(TEMPLATED.to_owned()),
            _ if value.get("patch").is_some() => Some(PATCH.to_owned()),
            Carrier::Unknown(kind) => {
                Some(format!("it is inside a {kind}, and `check` cannot tell how that applies it"))
            }
            Carrier::Forbids => Some("its ACM policy forbids it, and applies nothing".to_owned()),
            Carrier::Merges if entry.is_partial() => {
                Some("its ACM policy gives only some of its fields".to_owned())
            }
            Carrier::Merges | Carrier::Applies => None,
        };
        if let Content::Checked { is_merged, .. } = &mut entry.content {
            *is_merged = matches!(carrier, Carrier::Merges);
        }
        if let Some(reason) = obstacle {
            entry.location = self.document.locate(&format!("{field}.kind"));
            entry.leave_unchecked(&reason);
        }
        self.entries.push(entry);
    }
}

impl<'a> Carrier<'a> {
    /// For what lies inside the map `value`.
    fn within(self, value: &'a Value, stated: &'a TypeMeta) -> Self {
        if value.get("objectDefinition").is_some() {
            let compliance = value.get("complianceType").and_then(Value::as_str);
            let forbids = compliance.is_some_and(|it| it.eq_ignore_ascii_case("mustnothave"));
            return if forbids { Self::Forbids } else { Self::Merges };
        }
        // `oc process` still takes a Template of the core group.
        match stated.qualified().as_str() {
            _ if stated.kind.is_empty() || stated.kind == "List" => self,
            kind if kind == "Template" || CARRIERS.contains(&kind) => Self::Applies,
            _ => Self::Unknown(&stated.kind),
        }
    }
}

/// `{{ x }}`, `${X}`, or a manual's `<x>`.
fn has_placeholder(value: &Value) -> bool {
    let in_text = |text: &str| {
        text.contains("{{") || text.contains("${") || (text.contains('<') && text.contains('>'))
    };
    match value {
        Value::String(text) => in_text(text),
        Value::Array(items) => items.iter().any(has_placeholder),
        Value::Object(map) => map.iter().any(|(key, child)| {
            // These are free text, and only their keys can be wrong.
            let is_free = key == "annotations" || key == "validations";
            in_text(key) || (!is_free && has_placeholder(child))
        }),
        _ => false,
    }
}
