//! Commands to paste.

use std::path::PathBuf;

use machineguard_model::text::json_escaped;
use machineguard_model::{Kind, Object, names};
use machineguard_rules::shell_word;
use serde_json::Value;

/// Writes commands for the cluster that was examined, whichever is the shell's current one.
#[derive(Clone, Debug, Default)]
pub struct Kubectl {
    environment: String,
    flags: String,
}

impl Kubectl {
    /// kubectl merges several `kubeconfigs` only if they are in the variable.
    pub fn new(kubeconfigs: &[PathBuf], context: Option<&str>) -> Self {
        let paths: Vec<_> = kubeconfigs.iter().map(|path| path.to_string_lossy()).collect();
        let mut kubectl = Self::default();
        match &paths[..] {
            [] => {}
            [path] => kubectl.flags = format!(" --kubeconfig {}", shell_word(path)),
            _ => kubectl.environment = format!("KUBECONFIG={} ", shell_word(&paths.join(":"))),
        }
        kubectl.flags.extend(context.map(|name| format!(" --context {}", shell_word(name))));
        kubectl
    }

    pub(super) fn delete(&self, machine: &Object) -> String {
        self.command("delete", machine)
    }

    /// One line that makes `set` into `changed`, and deletes `old` only if that worked.
    pub(super) fn replace_through(&self, set: &Object, changed: &Object, old: &Object) -> String {
        let patch = json_patch::diff(&set.raw, &changed.raw);
        let mut commands = Vec::new();
        if !patch.is_empty() {
            let (command, patch) = (self.command("patch", set), patch.to_string());
            commands
                .push(format!("{command} --type json -p {}", shell_word(&json_escaped(&patch))));
        }
        let strategy = set.raw.pointer("/spec/strategy/type").and_then(Value::as_str);
        let rolls_out = set.kind == Kind::ControlPlaneMachineSet && strategy != Some("OnDelete");
        if patch.is_empty() || !rolls_out {
            commands.push(self.delete(old));
        }
        commands.join(" && ")
    }

    /// `kubectl VERB KIND NAME -n NAMESPACE`.
    pub fn command(&self, verb: &str, object: &Object) -> String {
        // Cluster API has kinds of the same names.
        let kind = format!("{}.{}", object.kind.plural(), names::API_GROUP);
        self.line(&[verb, &kind, object.name(), "-n", &object.metadata.namespace])
    }

    /// Each argument is quoted for the shell.
    pub fn line(&self, arguments: &[&str]) -> String {
        let words: Vec<_> = arguments.iter().map(|argument| shell_word(argument)).collect();
        self.aimed(&format!("kubectl {}", words.join(" ")))
    }

    /// Aims the command with which a finding's remedy may end.
    pub fn aimed_remedy(&self, remedy: &str) -> String {
        let starts = [": kubectl ", ": machineguard "].map(|it| Some(remedy.find(it)? + 2));
        let start = starts.into_iter().flatten().min().unwrap_or(remedy.len());
        let (advice, command) = remedy.split_at(start);
        format!("{advice}{}", self.aimed(command))
    }

    /// Points a command of kubectl or machineguard at the cluster. Any other stays as it is.
    pub fn aimed(&self, command: &str) -> String {
        match command.split_once(' ') {
            Some(("kubectl" | "machineguard", _)) => {
                format!("{}{command}{}", self.environment, self.flags)
            }
            _ => command.to_owned(),
        }
    }
}
