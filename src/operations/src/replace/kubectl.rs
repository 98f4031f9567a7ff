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
        let kind = format!("{}.{}", object.kind.plural(), object.kind.group());
        self.line(&[verb, &kind, object.name(), "-n", &object.metadata.namespace])
    }

    /// Shows the log of one of the stock controllers.
    pub fn controller_log(&self, container: &str, namespace: &str) -> String {
        let deployment = format!("deployment/{}", names::CONTROLLERS_DEPLOYMENT);
        self.line(&["logs", &deployment, "-c", container, "-n", namespace])
    }

    /// Each argument is quoted for the shell.
    pub fn line(&self, arguments: &[&str]) -> String {
        let words: Vec<_> = arguments.iter().map(|argument| shell_word(argument)).collect();
        self.aimed(&format!("kubectl {}", words.join(" ")))
    }

    /// Aims the command with which a finding's remedy may end.
    pub fn aimed_remedy(&self, remedy: &str) -> String {
        let mut splits = remedy.match_indices(": ").map(|(at, it)| remedy.split_at(at + it.len()));
        // The quoted reason of an expired exception comes first, and may name a command too.
        match splits.find(|(advice, rest)| takes_a_cluster(rest) && !ends_inside_quotes(advice)) {
            Some((advice, command)) => format!("{advice}{}", self.aimed(command)),
            None => remedy.to_owned(),
        }
    }

    /// Points a command of kubectl or machineguard at the cluster. Any other stays as it is.
    pub fn aimed(&self, command: &str) -> String {
        if takes_a_cluster(command) {
            format!("{}{command}{}", self.environment, self.flags)
        } else {
            command.to_owned()
        }
    }
}

fn takes_a_cluster(command: &str) -> bool {
    matches!(command.split_once(' '), Some(("kubectl" | "machineguard", _)))
}

fn ends_inside_quotes(text: &str) -> bool {
    text.replace(r"\\", "").replace(r#"\""#, "").matches('"').count() % 2 == 1
}

#[cfg(test)]
mod tests {
    use machineguard_model::text::quoted;

    use super::*;

    #[test]
    fn only_the_command_that_ends_a_remedy_is_aimed() {
        let kubectl = Kubectl::new(&["a".into(), "b".into()], Some("prod"));
        let expired = format!("It expired: {}.", quoted(r#"a 5" disk: kubectl drain C:\"#));
        for start in ["", &expired] {
            for command in ["kubectl delete it", "machineguard replace it --set 'a=b: kubectl c'"] {
                assert_eq!(
                    kubectl.aimed_remedy(&format!("{start} Run: {command}")),
                    format!("{start} Run: KUBECONFIG=a:b {command} --context prod")
                );
            }
            for rest in ["Raise the quota.", "Start it: openstack server start 1"] {
                let remedy = format!("{start} {rest}");
                assert_eq!(kubectl.aimed_remedy(&remedy), remedy);
            }
        }
    }
}
