//! Several policies together. The strictest action wins, any exception holds, and of two
//! defaults for one field the policy that sorts first.

use std::sync::Arc;

use jiff::Timestamp;
use machineguard_model::text::quoted;
use machineguard_model::{Action, Finding, Object, Platform};
use machineguard_rules as rules;
use serde_json::{Map, Value};

use crate::policy::Policy;
use crate::policy::api::matches_pattern;
use crate::policy::compile::Validation;

#[derive(Clone, Default)]
pub struct Policies(Vec<Arc<Policy>>);

impl FromIterator<Arc<Policy>> for Policies {
    fn from_iter<I: IntoIterator<Item = Arc<Policy>>>(policies: I) -> Self {
        let mut policies: Vec<_> = policies.into_iter().collect();
        policies.sort_by(|a, b| a.name.cmp(&b.name));
        Self(policies)
    }
}

impl Policies {
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Policy>> {
        self.0.iter()
    }

    pub(crate) fn about<'a>(&'a self, object: &'a Object) -> impl Iterator<Item = &'a Arc<Policy>> {
        self.iter().filter(|policy| policy.spec.matching.matches(object))
    }

    pub(crate) fn validations<'a>(
        &'a self,
        object: &'a Object,
    ) -> impl Iterator<Item = (&'a Policy, &'a Validation)> {
        let all = self.about(object).flat_map(|policy| {
            policy.validations.iter().map(move |validation| (&**policy, validation))
        });
        all.filter(|(_, validation)| {
            // A template has no replicas of its own.
            let counts = || validation.expression.variables().contains(&"replicas");
            validation.action != Action::Off
                && validation.matching.matches(object)
                && !(object.kind.is_template() && counts())
        })
    }

    pub fn has_validations(&self, object: &Object) -> bool {
        self.validations(object).next().is_some()
    }

    pub fn is_controller(&self, user: &str, object: &Object) -> bool {
        !user.is_empty()
            && self
                .about(object)
                .flat_map(|policy| &policy.spec.controllers)
                .any(|pattern| matches_pattern(pattern, user))
    }

    /// Parts of a providerSpec, in order of precedence.
    pub fn defaults<'a>(
        &'a self,
        object: &'a Object,
    ) -> impl Iterator<Item = &'a Map<String, Value>> {
        self.named_defaults(object).map(|(_, defaults)| defaults)
    }

    /// The same, each with the name of its policy.
    pub(crate) fn named_defaults<'a>(
        &'a self,
        object: &'a Object,
    ) -> impl Iterator<Item = (&'a str, &'a Map<String, Value>)> {
        self.about(object).filter_map(|policy| {
            let defaults = match object.machine_api().dispatch.platform()? {
                Platform::Aws => &policy.spec.defaults.aws,
                Platform::OpenStack => &policy.spec.defaults.openstack,
            };
            Some((policy.name.as_str(), defaults))
        })
    }

    /// The action that the policies give a built-in rule in place of its own.
    pub fn action_for(&self, id: &str, object: &Object) -> Option<Action> {
        let chosen = self.iter().flat_map(|policy| {
            let listed =
                policy.spec.rules.iter().filter(|rule| rule.id == id).map(|rule| rule.action);
            let actions =
                listed.chain(policy.spec.on_unknown.filter(|_| id == rules::FACT_UNKNOWN));
            actions.filter(|_| policy.spec.matching.matches(object))
        });
        chosen.max()
    }

    /// Whether a built-in rule need not run, nor ask the cloud.
    pub fn switch_off(&self, id: &str, object: &Object) -> bool {
        !self.0.is_empty() && self.action_for(id, object) == Some(Action::Off)
    }

    /// Gives a finding the action that the policies ask for.
    pub fn settle(&self, finding: &mut Finding, object: &Object, now: Timestamp) {
        if let Some(action) = self.action_for(&finding.rule, object) {
            finding.action = with_action(finding, action);
        }
        if finding.action <= Action::Audit {
            return;
        }
        let exceptions = self
            .about(object)
            .flat_map(|policy| policy.exceptions.iter().map(move |exception| (policy, exception)));
        let covering = exceptions
            .filter(|(_, it)| it.rule == finding.rule && it.matching.matches(object))
            .max_by_key(|(_, it)| it.expires);
        let Some((policy, exception)) = covering else { return };
        let (policy, expires, reason) =
            (&policy.name, exception.expires, quoted(&exception.reason));
        if now < expires {
            finding.action = Action::Audit;
            finding.remedy =
                format!("Excepted by policy {policy} until {expires}: {reason}.").into();
        } else {
            let expired =
                format!("The exception in policy {policy} expired at {expires}: {reason}.");
            finding.remedy = format!("{expired} {}", finding.remedy).trim_end().to_owned().into();
        }
    }

    /// Whether `id` is a validation that names `replicas`.
    pub fn counts_machines(&self, id: &str) -> bool {
        self.iter().flat_map(|policy| &policy.validations).any(|validation| {
            validation.id == id && validation.expression.variables().contains(&"replicas")
        })
    }
}

/// A rule that doubts its own finding knows better than a blanket Deny.
pub(super) fn with_action(finding: &Finding, action: Action) -> Action {
    let doubted = rules::find(&finding.rule).is_some_and(|rule| {
        finding.action < rule.action || matches!(rule.check, rules::Check::DryRun(_))
    });
    if doubted { action.min(finding.action) } else { action }
}
