//! What a controller's log says about Machines and sets. Pure.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use crate::diagnosis::redacted;

const NIL_MAP: &str = "assignment to entry in nil map";
/// Logged as errors in the ordinary course of things.
const NOISE: [&str; 5] = [
    "It won't reconcile",
    "requeue in: ",
    "eventual-consistency discrepancy",
    "has not been given to the machine yet",
    "the object has been modified",
];
/// The controller has got past its earlier errors.
const SUCCESSES: [&str; 2] = [": created instance, requeuing", ": has no node yet, requeuing"];

#[derive(Debug, Default)]
pub(super) struct Log {
    /// The last one about each object, by its name.
    pub errors: HashMap<String, Error>,
    /// The last one, even if the controller recovered from it.
    pub panic: Option<Panic>,
    /// When a panic last ended a run. The inner one is `None` if the line has no time.
    pub crashed: Option<Option<Timestamp>>,
    /// Why a controller that did not panic may have ended.
    pub last_error: Option<String>,
    /// The object that the controller was last seen to work on. It may be gone by now.
    subject: Option<String>,
}

#[derive(Clone, Debug)]
pub(super) struct Error {
    pub text: String,
    pub time: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Panic {
    pub text: String,
    /// What the controller was working on.
    pub object: Option<String>,
}

impl Panic {
    pub fn is_nil_map(&self) -> bool {
        self.text.contains(NIL_MAP)
    }
}

impl Log {
    /// Errors are kept only for `names`, which bounds the memory.
    pub fn add(&mut self, line: &str, names: &HashSet<&str>) {
        let (first, rest) = line.split_once(' ').unwrap_or_default();
        let time: Option<Timestamp> = first.parse().ok();
        let line = if time.is_some() { rest } else { line }.trim_end();
        let (severity, message) = klog_line(line).unwrap_or((' ', line));
        let subject = subject(message).filter(|_| severity != ' ');
        let is_fatal = message.starts_with("panic: ") || message.starts_with("fatal error: ");
        let is_panic = is_fatal || message.contains("Observed a panic");
        if is_fatal {
            self.crashed = Some(time);
        }
        if is_panic {
            let object = subject.map(str::to_owned).or_else(|| self.subject.clone());
            self.panic = Some(Panic { text: panic_text(message), object });
        }
        if let Some(subject) = subject {
            self.subject = Some(subject.to_owned());
        }
        if matches!(severity, 'E' | 'F') && !is_panic {
            self.last_error = Some(redacted(message));
        }
        if matches!(severity, 'W' | 'E' | 'F') {
            if is_panic || NOISE.iter().any(|noise| message.contains(noise)) {
                return;
            }
            let text = redacted(structured_error(message).unwrap_or(message));
            for name in words(message).filter(|word| names.contains(word)) {
                self.errors.insert(name.to_owned(), Error { text: text.clone(), time });
            }
        } else if let Some(name) = SUCCESSES.iter().find_map(|it| message.strip_suffix(it)) {
            self.errors.remove(name);
        }
    }

    /// Takes in the log of a later run.
    pub fn append(&mut self, later: Self) {
        self.errors.extend(later.errors);
        self.panic = later.panic.or(self.panic.take());
        self.crashed = later.crashed.or(self.crashed);
        self.last_error = later.last_error.or(self.last_error.take());
    }
}

/// `E0102 15:04:05.000000       1 file.go:10] message`.
fn klog_line(line: &str) -> Option<(char, &str)> {
    let (header, message) = line.split_once("] ")?;
    let severity = header.chars().next().filter(|it| "IWEF".contains(*it))?;
    header.get(1..5)?.bytes().all(|it| it.is_ascii_digit()).then_some((severity, message))
}

/// The Machine API starts a line with `NAME: `, and controller-runtime adds the name as a field.
fn subject(message: &str) -> Option<&str> {
    let field = [r#" name=""#, r#""name"=""#, r#""Name":""#]
        .iter()
        .find_map(|key| message.split_once(key)?.1.split('"').next());
    let prefix = || message.split_once(": ").map(|(name, _)| name).filter(|it| *it != "panic");
    let quoted = || message.strip_prefix("Reconciling Machine \"")?.split('"').next();
    field.or_else(prefix).or_else(quoted).filter(|it| !it.is_empty() && it.chars().all(is_of_name))
}

/// The error of controller-runtime's `Reconciler error`, without the fields around it.
fn structured_error(message: &str) -> Option<&str> {
    [r#" err=""#, r#""error"=""#].iter().find_map(|key| quoted_value(message, key))
}

fn panic_text(message: &str) -> String {
    let Some(value) = quoted_value(message, r#" panic=""#) else { return redacted(message) };
    redacted(&format!("panic: {value}"))
}

fn quoted_value<'a>(message: &'a str, key: &str) -> Option<&'a str> {
    let (_, rest) = message.split_once(key)?;
    let mut values = rest.match_indices('"').filter_map(|(end, _)| rest.get(..end));
    values.find(|value| !value.ends_with('\\'))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_of_name(c)).map(|word| word.trim_end_matches('.'))
}

fn is_of_name(c: char) -> bool {
    c.is_ascii_lowercase() || c.is_ascii_digit() || "-.".contains(c)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(lines: &[(char, &str)]) -> Log {
        let (mut log, names) = (Log::default(), HashSet::from(["w-1", "w-10"]));
        for (severity, message) in lines {
            let header = format!("{severity}0102 15:04:05.000000       1 controller.go:9] ");
            let header = if *severity == ' ' { "" } else { &header };
            log.add(&format!("2024-01-02T15:04:05.1Z {header}{message}\n"), &names);
        }
        log
    }

    fn culprit(lines: &[(char, &str)]) -> Option<String> {
        read(lines).panic.filter(Panic::is_nil_map).unwrap().object
    }

    #[test]
    fn an_old_controller_names_its_machine_before_it_panics() {
        let lines = [
            ('I', "w-10: reconciling Machine"),
            ('I', "gone-since: deleting machine"),
            ('I', "Cleaning up extraneous instance for machine: i-0a, state: running"),
            ('E', r#"Observed a panic: "assignment to entry in nil map" (assignment to …)"#),
            (' ', "goroutine 310 [running]:"),
            (' ', "panic: assignment to entry in nil map [recovered]"),
        ];
        assert_eq!(culprit(&lines).as_deref(), Some("gone-since"));
        assert_eq!(culprit(&lines[3..]), None);
    }

    #[test]
    fn a_newer_controller_names_it_in_the_panic_while_it_works_on_others() {
        let other = ('I', "w-10: reconciling Machine");
        let fatal = r#""msg"="Observed a panic in reconciler: assignment to entry in nil map" "controller"="machine-controller" "name"="w-1" "namespace"="n""#;
        let end = (' ', "panic: assignment to entry in nil map [recovered]");
        assert_eq!(culprit(&[other, ('I', fatal), end]).as_deref(), Some("w-1"));
        let recovered = r#""Observed a panic" panic="assignment to entry in nil map" stacktrace=< controller="machine-controller" namespace="n" name="w-1""#;
        assert_eq!(culprit(&[other, ('E', recovered)]).as_deref(), Some("w-1"));
    }

    #[test]
    fn the_last_error_is_kept_for_the_whole_name_until_a_success() {
        let failure = ('W', "w-10: failed to create machine: no room");
        let retried = r#""Reconciler error" err="no \"room\" yet" namespace="n" name="w-10""#;
        let log = read(&[failure, ('E', retried), ('E', "w-10: requeue in: 20s"), ('E', "w-2: x")]);
        assert_eq!(Vec::from_iter(log.errors.keys()), ["w-10"]);
        assert_eq!(log.errors["w-10"].text, r#"no \"room\" yet"#);
        assert!(read(&[failure, ('I', "w-10: created instance, requeuing")]).errors.is_empty());
    }
}
