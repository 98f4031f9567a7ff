//! Warnings about policies that are in force: what in them no longer does anything, and why.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use machineguard_model::text::{did_you_mean, quoted};
use machineguard_model::{Action, Finding, Object};
use machineguard_rules as rules;
use serde_json::Value;

use crate::policy::{Policies, Policy};

pub const EXCEPTION_EXPIRED: &str = "policy-exception-expired";
pub const EXCEPTION_EXPIRING: &str = "policy-exception-expiring";
pub const EXCEPTION_RULE_UNKNOWN: &str = "policy-exception-rule-unknown";
pub const EXCEPTION_UNMATCHED: &str = "policy-exception-unmatched";
pub const NOT_APPLIED: &str = "policy-not-applied";
pub const DEFAULT_TAG_DRIFTS: &str = "policy-default-tag-drifts";

const NOTICE_PERIOD: SignedDuration = SignedDuration::from_hours(14 * 24);

impl Policy {
    pub fn is_same_as(&self, other: &Self) -> bool {
        let spec = |policy: &Self| serde_json::to_value(&policy.spec).ok();
        self.name == other.name && spec(self) == spec(other)
    }

    pub fn has_exceptions(&self) -> bool {
        !self.exceptions.is_empty()
    }

    /// What can be said of its exceptions without any object. `known` are the policies whose
    /// validations they may name.
    pub fn exception_notices(&self, known: &Policies, now: Timestamp) -> Vec<Finding> {
        let ids = || known.iter().flat_map(|it| &it.validations).chain(&self.validations);
        let ids = || ids().map(|validation| validation.id.as_str());
        let mut notices = Vec::new();
        for (index, exception) in self.exceptions.iter().enumerate() {
            let (rule, expires) = (&exception.rule, exception.expires);
            let (named, reason) = (quoted(rule), quoted(&exception.reason));
            let field = |key: &str| format!("spec.exceptions[{index}].{key}");
            if expires <= now {
                let message = format!("the exception for {named} expired at {expires}: {reason}");
                let remedy = "Remove it, or give it a later date.";
                notices.push(warning(EXCEPTION_EXPIRED, field("expires"), rule, message, remedy));
                continue;
            }
            if now.duration_until(expires) <= NOTICE_PERIOD {
                let message = format!("the exception for {named} expires at {expires}: {reason}");
                let remedy = "Correct the objects that need it, or give it a later date.";
                notices.push(warning(EXCEPTION_EXPIRING, field("expires"), rule, message, remedy));
            }
            if rules::find(rule).is_none() && !ids().any(|id| id == rule) {
                let hint = did_you_mean(rule, ids());
                let message = format!("{named} is a validation of no known policy{hint}");
                let remedy = "Correct the name, or add the policy that has this validation.";
                notices.push(warning(EXCEPTION_RULE_UNKNOWN, field("rule"), rule, message, remedy));
            }
        }
        notices
    }
}

/// Finds the exceptions that match none of a stream of objects.
#[derive(Default)]
pub struct ExceptionUse {
    /// Each exception by its policy and its index.
    unmatched: Vec<(Arc<Policy>, usize)>,
}

impl ExceptionUse {
    /// Leaves out those that have expired, which have a notice already.
    pub fn new(policies: &Policies, now: Timestamp) -> Self {
        let unmatched = policies.iter().flat_map(|policy| {
            let holding = policy.exceptions.iter().enumerate().filter(|(_, it)| now < it.expires);
            holding.map(|(index, _)| (Arc::clone(policy), index))
        });
        Self { unmatched: unmatched.collect() }
    }

    pub fn observe(&mut self, object: &Object) {
        self.unmatched.retain(|(policy, index)| {
            let matches =
                policy.exceptions.get(*index).is_some_and(|it| it.matching.matches(object));
            !(matches && policy.spec.matching.matches(object))
        });
    }

    /// Whether no further object can change the result.
    pub fn is_settled(&self) -> bool {
        self.unmatched.is_empty()
    }

    /// For the policy of that name. `among` says what was observed, such as `in the cluster`.
    pub fn notices(&self, policy: &str, among: &str) -> Vec<Finding> {
        let own = self.unmatched.iter().filter(|(it, _)| it.name == policy);
        let notices = own.filter_map(|(policy, index)| {
            let rule = &policy.exceptions.get(*index)?.rule;
            let field = format!("spec.exceptions[{index}].match");
            let message = format!("the exception for {} matches no object {among}", quoted(rule));
            let remedy = "Correct its match, or remove it if its objects are gone.";
            Some(warning(EXCEPTION_UNMATCHED, field, rule, message, remedy))
        });
        notices.collect()
    }
}

impl Policies {
    /// The default tags that `stored` has, and that applying `written` again would remove.
    pub fn drifting_tags(&self, written: &Object, stored: &Object) -> Vec<Finding> {
        let mut reported: Vec<&Value> = Vec::new();
        let mut findings = Vec::new();
        for (policy, defaults) in self.named_defaults(stored) {
            let mut tags = rules::defaults::tags_left_out(written, stored, defaults);
            tags.retain(|tag| !reported.contains(tag));
            if tags.is_empty() {
                continue;
            }
            // JSON is YAML too, and can be pasted into either.
            let listed = Vec::from_iter(tags.iter().map(ToString::to_string)).join(", ");
            let message = format!(
                "policy {policy} adds {listed}, which `kubectl diff` will show as drift and the \
                 next apply will remove"
            );
            let (field, remedy) =
                (written.kind.provider_field("tags"), format!("Add {listed} to this list."));
            let finding = warning(DEFAULT_TAG_DRIFTS, field, &listed, message, "");
            findings.push(Finding { remedy: remedy.into(), ..finding });
            reported.extend(tags);
        }
        findings
    }
}

fn warning(
    rule: &'static str,
    field: String,
    value: &str,
    message: String,
    remedy: &'static str,
) -> Finding {
    let (rule, value, remedy) = (rule.into(), value.to_owned(), remedy.into());
    Finding { rule, action: Action::Warn, field, value, message, remedy, source: None }
}
