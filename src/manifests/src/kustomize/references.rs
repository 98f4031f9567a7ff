//! What a kustomization, or the configuration of one of its plug-ins, refers to. Pure.

use machineguard_model::documents;
use serde_json::Value;

/// Plug-ins whose output holds no machines, other than those in the files that they name.
const TRANSPARENT_PLUGINS: [&str; 3] = ["PolicyGenerator", "ksops", "SopsSecretGenerator"];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    /// Its objects come out.
    Resource,
    /// It configures a generator, a transformer or a validator.
    Plugin,
    /// It changes objects, or is data for one.
    Patch,
}

/// Why `kubectl kustomize` is not run, or cannot tell everything.
#[derive(Clone)]
pub struct Obstacle {
    pub cause: Cause,
    pub subject: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Plugin { is_transparent: bool },
    Missing,
    Remote,
    Unreadable,
}

#[derive(Default)]
pub struct References {
    pub paths: Vec<(String, Role)>,
    pub obstacles: Vec<Obstacle>,
    /// Whether the plug-in that is being read is a text in another document.
    is_inline: bool,
}

impl References {
    pub fn add_kustomization(&mut self, kustomization: &Value) {
        self.collect(kustomization, None, Role::Patch);
        let home = text(kustomization, "/helmGlobals/chartHome").unwrap_or("charts");
        let charts =
            ["helmCharts", "helmChartInflationGenerator"].map(|key| kustomization.get(key));
        for chart in charts.into_iter().flatten().filter_map(Value::as_array).flatten() {
            let name = text(chart, "/name").unwrap_or_default();
            let is_local = !name.is_empty() && chart.get("repo").is_none();
            if is_local {
                self.paths.push((format!("{home}/{name}"), Role::Resource));
            }
            self.obstruct(Cause::Plugin { is_transparent: is_local }, "Helm");
        }
    }

    pub fn add_plugin(&mut self, config: &Value) {
        let kind = text(config, "/kind").unwrap_or("a plug-in");
        if text(config, "/apiVersion") != Some("builtin") || kind.starts_with("Helm") {
            let is_transparent = TRANSPARENT_PLUGINS.contains(&kind);
            self.obstruct(Cause::Plugin { is_transparent }, kind);
        }
        let role = if kind == "PolicyGenerator" { Role::Resource } else { Role::Patch };
        self.collect(config, None, role);
    }

    /// For a kustomization that does not parse, whatever in it could be a path.
    pub fn guess(&mut self, text: &str) {
        let entries = text.lines().filter(|line| !line.trim_start().starts_with('#'));
        if entries.flat_map(str::split_whitespace).any(is_remote) {
            self.obstruct(Cause::Remote, "");
        }
        let words = text.split(|c: char| c.is_whitespace() || "[]{},:'\"".contains(c));
        let paths =
            words.filter(|word| word.contains(char::is_alphanumeric) && !word.starts_with('/'));
        self.paths.extend(paths.map(|path| (path.to_owned(), Role::Resource)));
    }

    pub fn obstruct(&mut self, cause: Cause, subject: &str) {
        self.obstacles.push(Obstacle { cause, subject: subject.to_owned() });
    }

    /// `role` is that of the strings in `value`, and `role_of_path` that of a `path` further in.
    fn collect(&mut self, value: &Value, role: Option<Role>, role_of_path: Role) {
        match (value, role) {
            (Value::String(text), Some(role)) => self.add_reference(text, role),
            (Value::Array(items), _) => {
                items.iter().for_each(|item| self.collect(item, role, role_of_path));
            }
            (Value::Object(map), _) => {
                for (key, child) in map {
                    // Go reads keys in any case.
                    let role = match key.to_lowercase().as_str() {
                        // Their keys are the user's own.
                        "valuesinline" | "metadata" | "labels" | "annotations" | "commonlabels"
                        | "commonannotations" => continue,
                        "resources" | "bases" | "components" => Some(Role::Resource),
                        "generators" | "transformers" | "validators" => Some(Role::Plugin),
                        "path" => Some(role_of_path),
                        "patchesstrategicmerge"
                        | "patches"
                        | "paths"
                        | "files"
                        | "env"
                        | "envs"
                        | "crds"
                        | "configurations"
                        | "targetfilepath" => Some(Role::Patch),
                        _ => None,
                    };
                    self.collect(child, role, role_of_path);
                }
            }
            _ => {}
        }
    }

    fn add_reference(&mut self, text: &str, role: Role) {
        // A URL can parse as a map, but it has one line.
        if !text.trim().contains('\n') && is_remote(text) {
            return self.obstruct(Cause::Remote, "");
        }
        let inline = text.contains(':').then(|| documents::parse(text).ok()).flatten();
        match inline.filter(|all| all.iter().any(|document| document.value.is_object())) {
            // Texts could hold one another without end.
            Some(_) if role == Role::Plugin && self.is_inline => {
                self.obstruct(Cause::Plugin { is_transparent: false }, "a plug-in");
            }
            Some(all) if role == Role::Plugin => {
                self.is_inline = true;
                all.iter().for_each(|it| self.add_plugin(&it.value));
                self.is_inline = false;
            }
            Some(_) => {}
            None => self.paths.push((text.to_owned(), role)),
        }
    }
}

/// kustomize has no flag against fetching, so every form that it takes for a URL is known here.
fn is_remote(reference: &str) -> bool {
    let reference = reference.to_lowercase();
    let user = reference.split_once('@').map(|(user, _)| user);
    reference.contains("://")
        || ["git::", "github.com"].iter().any(|start| reference.starts_with(start))
        || user.is_some_and(|user| !user.is_empty() && !user.contains(['/', '.']))
}

fn text<'a>(value: &'a Value, pointer: &str) -> Option<&'a str> {
    value.pointer(pointer)?.as_str()
}

impl Obstacle {
    /// Whether there may be machines that no file shows.
    pub fn hides_objects(&self) -> bool {
        !matches!(self.cause, Cause::Plugin { is_transparent: true } | Cause::Unreadable)
    }

    pub fn reason(&self) -> String {
        let subject = &self.subject;
        match self.cause {
            Cause::Plugin { .. } => {
                format!("the kustomization needs {subject}, and `check` runs no plug-ins")
            }
            Cause::Missing => format!("the kustomization names {subject}, which does not exist"),
            Cause::Unreadable => format!("the kustomization cannot be read: {subject}"),
            Cause::Remote => {
                "the kustomization has a remote base, which only --remote-bases fetches".to_owned()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_plugin_in_the_text_of_another_is_an_obstacle_and_is_not_read() {
        let plugin = |more| json!({"apiVersion": "builtin", "path": "a", "generators": more});
        let outer = plugin(json!([plugin(json!([])).to_string()])).to_string();
        let mut references = References::default();
        references.add_kustomization(&json!({"generators": [outer, outer]}));
        assert_eq!(references.paths.len(), 2);
        assert_eq!(references.obstacles.iter().filter(|it| it.hides_objects()).count(), 2);
    }
}
