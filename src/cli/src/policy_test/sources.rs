//! Finds the tests, and reads the manifests that they name.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::slice;
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use machineguard_model::cluster_api::Referent;
use machineguard_model::documents::Document;
use machineguard_model::text::quoted;
use machineguard_model::{Family, Kind, Referents, names};
use serde_json::{Value, json};

use crate::manifests::input::Input;
use crate::manifests::policy_test::{FromFile, GROUP, KIND, Source};
use crate::manifests::{self, Filter, Manifest, Manifests, ReadError};

/// A test and the name of its file.
type Found = Result<(String, Document), ReadError>;

/// Each test once, and an error for each path that holds none.
pub fn tests(paths: &[PathBuf]) -> Vec<Found> {
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    for path in paths {
        let mut holds_any = false;
        for input in manifests::find(slice::from_ref(path), &Filter::gitignore()) {
            let tests = tests_in(&input).unwrap_or_else(|error| vec![Err(error)]);
            holds_any |= !tests.is_empty();
            if seen.insert(input.path) {
                found.extend(tests);
            }
        }
        if !holds_any {
            let message = format!("holds no {KIND}");
            found.push(Err(ReadError::new(&path.display().to_string(), None, message)));
        }
    }
    found
}

/// A file that a search comes across need not parse, unless it looks like a test.
fn tests_in(input: &Input) -> Result<Vec<Found>, ReadError> {
    let read = input.read()?;
    let looks_like_one = || [KIND, GROUP].iter().any(|word| read.text.contains(word));
    if !input.is_named && (manifests::is_template(&input.path) || !looks_like_one()) {
        return Ok(Vec::new());
    }
    let all =
        read.documents().map_err(|it| ReadError::new(&input.name, it.position, it.problem))?;
    // Either is enough, so that a slip in the other is reported.
    let is_test = |it: &Document| matches!(type_of(&it.value), (GROUP, _) | (_, KIND));
    Ok(all.into_iter().filter(is_test).map(|it| Ok((input.name.clone(), it))).collect())
}

/// Its kind, its content, and that content before any patch.
pub fn manifest(source: &Source, folder: &Path) -> anyhow::Result<(Kind, Value, Value)> {
    match source {
        Source::Inline(value) => Ok((
            kind_of(value).context("is of no kind that machineguard judges")?,
            value.clone(),
            value.clone(),
        )),
        Source::File(source) => from_file(folder.join(&source.file), source),
    }
}

fn from_file(path: PathBuf, source: &FromFile) -> anyhow::Result<(Kind, Value, Value)> {
    let Manifests { found, errors, .. } = Manifests::of_files(slice::from_ref(&path));
    if let Some(error) = errors.first() {
        bail!("{error}");
    }
    let is_chosen = |Manifest { document, .. }: &Manifest| {
        let name = document.value.pointer("/metadata/name").and_then(Value::as_str);
        source.name.as_deref().is_none_or(|it| Some(it) == name)
    };
    let (mut chosen, path) = (found.into_iter().filter(is_chosen), path.display());
    let Some(mut value) = chosen.next().map(|it| it.document.value) else {
        let named = source.name.as_ref().map(|name| format!(" named {}", quoted(name)));
        let named = named.unwrap_or_default();
        bail!("{path} holds no object{named} of a kind that machineguard judges");
    };
    ensure!(chosen.next().is_none(), "{path} holds several objects; choose one with `name`");
    let unpatched = value.clone();
    json_patch::merge(&mut value, &Value::Object(source.patch.clone()));
    let kind = kind_of(&value).context("`patch` makes it an object of another kind")?;
    if !source.provider_spec.is_empty() {
        ensure!(kind.family() == Family::MachineApi, "it has no providerSpec; use `patch`");
        let machine = json!({"spec": {"providerSpec": {"value": source.provider_spec}}});
        let patch = kind.machine_keys().iter().rfold(machine, |inner, key| json!({ *key: inner }));
        json_patch::merge(&mut value, &patch);
    }
    Ok((kind, value, unpatched))
}

pub fn referents(paths: &[PathBuf]) -> anyhow::Result<Referents> {
    let Manifests { found, linked, errors, .. } = Manifests::of_files(paths);
    if let Some(error) = errors.first() {
        bail!("{error}");
    }
    let read = |Manifest { kind, document, .. }| {
        Arc::new(Referent::read(kind, &document.value, default_namespace(kind)))
    };
    Ok(found.into_iter().chain(linked).map(read).collect())
}

pub fn default_namespace(kind: Kind) -> &'static str {
    if kind.family() == Family::MachineApi { names::DEFAULT_NAMESPACE } else { "default" }
}

/// Its group and its kind.
fn type_of(value: &Value) -> (&str, &str) {
    let text = |key| value.get(key).and_then(Value::as_str).unwrap_or_default();
    (text("apiVersion").split('/').next().unwrap_or_default(), text("kind"))
}

fn kind_of(value: &Value) -> Option<Kind> {
    let (group, kind) = type_of(value);
    Kind::of(group, kind)
}
