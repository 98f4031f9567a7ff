//! Checks a MachinePolicy and compiles its expressions, once.

use std::collections::BTreeSet;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use machineguard_model::decode::{DecodeIssueKind, Dialect, decode, entry_in_any_case};
use machineguard_model::text::{did_you_mean, quoted, shortened};
use machineguard_model::{Action, Family, Kind, machine_api};
use machineguard_rules as rules;
use serde_json::{Map, Value};

use crate::policy::api::{self, MachinePolicySpec, Match};
use crate::policy::cel::{CompileError, Expression, Purpose, Schema};
use crate::policy::overlap;

const MAX_VALIDATIONS: usize = 64;
const MAX_ENTRIES: usize = 1000;

/// Why a policy cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {message}")]
pub struct Problem {
    pub field: String,
    pub message: String,
}

impl Problem {
    /// For a caller that has caught a panic of [`Policy::compile`].
    pub fn uncompilable() -> Self {
        Self { field: "spec".to_owned(), message: "cannot be compiled".to_owned() }
    }
}

pub struct Policy {
    pub name: String,
    pub(crate) spec: MachinePolicySpec,
    pub(crate) validations: Vec<Validation>,
    pub(crate) exceptions: Vec<Exception>,
}

pub(crate) struct Validation {
    pub id: String,
    pub action: Action,
    pub matching: Match,
    pub field: String,
    pub expression: Expression,
    pub message: String,
    pub message_expression: Option<Expression>,
    /// For [`Policy::faults`].
    pub faults: Vec<Problem>,
}

pub(crate) struct Exception {
    pub rule: String,
    pub matching: Match,
    pub reason: String,
    pub expires: Timestamp,
}

impl Policy {
    pub fn spec(&self) -> &MachinePolicySpec {
        &self.spec
    }

    /// Reads a whole MachinePolicy object. A policy with any problem is not used at all: half of
    /// one, such as its rules without its exceptions, could deny what it was meant to admit.
    ///
    /// Parsing CEL takes milliseconds per expression, so keep this off the request threads.
    pub fn compile(object: &Value) -> Result<Self, Vec<Problem>> {
        let mut problems = Problems::default();
        let name = object.pointer("/metadata/name").and_then(Value::as_str).unwrap_or_default();
        problems.require(!name.is_empty(), "metadata.name", || "is required".to_owned());
        for key in object.as_object().into_iter().flat_map(Map::keys) {
            const KEYS: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];
            problems.require(KEYS.contains(&key.as_str()), &shortened(key, 80), || {
                format!("is not a known key{}", did_you_mean(key, KEYS))
            });
        }
        let written = object.get("spec").filter(|spec| !spec.is_null());
        let spec = written.map(|spec| serde_path_to_error::deserialize(normalized(spec)));
        let mut spec: MachinePolicySpec = match spec.transpose() {
            Ok(spec) => spec.unwrap_or_default(),
            Err(error) => {
                let (field, cause) = (format!("spec.{}", error.path()), error.inner().to_string());
                problems.add(shortened(field.trim_end_matches('.'), 200), shortened(&cause, 400));
                return Err(problems.0);
            }
        };
        if spec.matching.families.is_empty() {
            spec.matching.families.push(Family::MachineApi);
        }
        for (field, count, limit) in [
            ("spec.validations", spec.validations.len(), MAX_VALIDATIONS),
            ("spec.rules", spec.rules.len(), MAX_ENTRIES),
            ("spec.exceptions", spec.exceptions.len(), MAX_ENTRIES),
        ] {
            problems.require(count <= limit, field, || format!("has more than {limit} entries"));
        }
        if !problems.0.is_empty() {
            return Err(problems.0);
        }
        problems.check_match("spec", &spec.matching);
        for (index, rule) in spec.rules.iter().enumerate() {
            problems.check_rule_id(&format!("spec.rules[{index}].id"), &rule.id, []);
        }
        problems.check_defaults::<machine_api::aws::Spec>("aws", &spec.defaults.aws);
        problems
            .check_defaults::<machine_api::openstack::Spec>("openstack", &spec.defaults.openstack);
        let validations = problems.validations(name, &spec);
        let exceptions = spec
            .exceptions
            .iter()
            .enumerate()
            .filter_map(|(index, exception)| problems.exception(name, &spec, index, exception))
            .collect();
        if problems.0.is_empty() {
            Ok(Self { name: name.to_owned(), spec, validations, exceptions })
        } else {
            Err(problems.0)
        }
    }
}

/// The API server drops nulls before we see a policy, and a file must mean the same.
/// An unquoted `Off` is `false` to kubectl.
fn normalized(value: &Value) -> Value {
    let entry = |(key, value): (&String, &Value)| match value {
        Value::Bool(false) if api::ACTION_KEYS.contains(&key.as_str()) => {
            (key.clone(), "Off".into())
        }
        _ => (key.clone(), normalized(value)),
    };
    match value {
        Value::Object(map) => map.iter().filter(|(_, value)| !value.is_null()).map(entry).collect(),
        Value::Array(items) => items.iter().map(normalized).collect(),
        scalar => scalar.clone(),
    }
}

/// Why `expression` cannot run on each of `kinds`. The families spell a machine's spec differently.
fn foreign_variable(expression: &Expression, kinds: &[Kind]) -> Option<&'static str> {
    let names = |variable| expression.variables().contains(&variable);
    kinds.iter().find_map(|kind| match kind.family() {
        Family::MachineApi => names("machineSpec").then_some(
            "the Machine API has no machineSpec; use providerSpec, or leave MachineAPI out of \
             match.families",
        ),
        Family::ClusterApi | Family::HyperShift => names("providerSpec").then_some(
            "only the Machine API has a providerSpec; use machineSpec, or give the validation \
             match.families: [MachineAPI]",
        ),
    })
}

#[derive(Default)]
struct Problems(Vec<Problem>);

impl Problems {
    fn add(&mut self, field: impl Into<String>, message: impl Into<String>) {
        self.0.push(Problem { field: field.into(), message: message.into() });
    }

    fn require(&mut self, holds: bool, field: &str, message: impl FnOnce() -> String) {
        if !holds {
            self.add(field, message());
        }
    }

    fn check_match(&mut self, parent: &str, matching: &Match) {
        if let Some(fault) = matching.selector.fault() {
            self.add(format!("{parent}.match.selector"), fault);
        }
    }

    fn check_rule_id<'a>(&mut self, field: &str, id: &str, own: impl IntoIterator<Item = &'a str>) {
        let known = rules::all().map(|rule| -> &'a str { rule.id }).chain(own);
        self.require(rules::find(id).is_some(), field, || {
            format!("there is no rule {}{}", quoted(id), did_you_mean(id, known))
        });
    }

    fn check_defaults<S: Default + serde::Serialize + serde::de::DeserializeOwned>(
        &mut self,
        cloud: &str,
        defaults: &Map<String, Value>,
    ) {
        let defaults = Value::Object(defaults.clone());
        let (spec, decode_issues) = decode::<S>(&defaults, Dialect::ProviderSpec);
        let proper = serde_json::to_value(spec).unwrap_or_default();
        self.check_letter_case(&format!("spec.defaults.{cloud}"), &defaults, &proper);
        for issue in decode_issues {
            let message = match issue.kind {
                DecodeIssueKind::UnknownKey { key, known } => {
                    format!("is not a known key{}", did_you_mean(&key, known.iter().copied()))
                }
                DecodeIssueKind::Unquoted { text } => {
                    format!("must be a string, not {text}; put it in quotes")
                }
                DecodeIssueKind::WrongType { expected, found } => {
                    format!("must be {expected}, not {found}")
                }
            };
            self.add(format!("spec.defaults.{cloud}.{}", issue.path), message);
        }
    }

    /// Two defaults that spelt one key differently would both be added, and either might win.
    fn check_letter_case(&mut self, parent: &str, written: &Value, proper: &Value) {
        let (Value::Object(written), Value::Object(proper)) = (written, proper) else { return };
        for (key, value) in written {
            let field = format!("{parent}.{key}");
            if let Some(proper) = proper.get(key) {
                self.check_letter_case(&field, value, proper);
            } else if let Some((spelt, _)) = entry_in_any_case(proper, key) {
                self.add(field, format!("must be spelt {}", quoted(spelt)));
            }
        }
    }

    fn validations(&mut self, policy: &str, spec: &MachinePolicySpec) -> Vec<Validation> {
        let mut names = BTreeSet::new();
        let compile = |(index, validation): (usize, &api::Validation)| {
            let (field, name) = (format!("spec.validations[{index}]"), &validation.name);
            let plain = (1..=63).contains(&name.len())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
            self.require(plain, &format!("{field}.name"), || {
                format!("{} is not 1 to 63 letters, digits and -_.", quoted(name))
            });
            self.require(names.insert(name.clone()), &format!("{field}.name"), || {
                format!("{} is used twice", quoted(name))
            });
            self.check_match(&field, &validation.matching);
            let target = validation.field.clone().unwrap_or_default();
            self.require(
                target.len() <= 200 && !target.contains(char::is_whitespace),
                &format!("{field}.field"),
                || "is not a field path".to_owned(),
            );
            let matches = [&spec.matching, &validation.matching];
            let kinds = overlap::kinds(&matches);
            let schema = Schema::new(&kinds, &overlap::platforms(&matches));
            let problem = |key: &str, cause: String| Problem {
                field: format!("{field}.{key}"),
                message: format!("validation {}: {cause}", quoted(name)),
            };
            let mut faults =
                Vec::from_iter(schema.path_fault(&target).map(|it| problem("field", it)));
            let mut expression = |key: &str, source: &str, purpose| {
                let report = |error: CompileError| problem(key, error.to_string());
                let compiled = Expression::compile(source, purpose, &schema);
                let (expression, found) =
                    compiled.map_err(|error| self.0.push(report(error))).ok()?;
                self.0.extend(
                    foreign_variable(&expression, &kinds).map(|it| problem(key, it.into())),
                );
                faults.extend(found.into_iter().map(report));
                Some(expression)
            };
            let message_expression = (validation.message_expression.as_ref())
                .and_then(|source| expression("messageExpression", source, Purpose::Message));
            let default_message = || format!("fails {}", quoted(validation.expression.trim()));
            Some(Validation {
                id: format!("{policy}/{name}"),
                action: validation.action.unwrap_or(Action::Deny),
                matching: validation.matching.clone(),
                field: target,
                expression: expression("expression", &validation.expression, Purpose::Condition)?,
                message: validation.message.clone().unwrap_or_else(default_message),
                message_expression,
                faults,
            })
        };
        spec.validations.iter().enumerate().filter_map(compile).collect()
    }

    fn exception(
        &mut self,
        policy: &str,
        spec: &MachinePolicySpec,
        index: usize,
        exception: &api::Exception,
    ) -> Option<Exception> {
        let api::Exception { rule, matching, reason, expires } = exception;
        let field = format!("spec.exceptions[{index}]");
        let own = || spec.validations.iter().map(|validation| validation.name.as_str());
        let short = rule.strip_prefix(&format!("{policy}/")).unwrap_or(rule);
        let is_own = own().any(|name| name == short);
        // Another policy's validation cannot be checked: that policy may be applied later.
        if !is_own && !short.contains('/') {
            self.check_rule_id(&format!("{field}.rule"), short, own());
        }
        self.check_match(&field, matching);
        self.require(!reason.trim().is_empty(), &format!("{field}.reason"), || {
            "is empty".to_owned()
        });
        let start_of_day = || {
            let date = expires.parse::<Date>().ok().filter(|_| !expires.contains(':'))?;
            Some(date.to_zoned(TimeZone::UTC).ok()?.timestamp())
        };
        let parsed = expires.parse().ok().or_else(start_of_day);
        self.require(parsed.is_some(), &format!("{field}.expires"), || {
            format!("{} is not like 2027-03-31 or 2027-03-31T12:00:00Z", quoted(expires))
        });
        let rule = if is_own { format!("{policy}/{short}") } else { short.to_owned() };
        Some(Exception {
            rule,
            matching: matching.clone(),
            reason: reason.clone(),
            expires: parsed?,
        })
    }
}
