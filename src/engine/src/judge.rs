//! Decides what findings do to a request, so that machineguard is never the outage. Pure.

use std::sync::OnceLock;

use machineguard_model::cluster_api::Idle;
use machineguard_model::decode::is_unset;
use machineguard_model::facts::{Cause, FactId, Facts, Unknown};
use machineguard_model::{Action, Finding, Object};
use machineguard_rules::{
    self as rules, Change, Fault, Outcome, ReviewInput, Rule, UncheckedField,
};

use crate::default_origin::name_policies;
use crate::policy::{Policies, Validator};
use crate::preexisting::{excuse_old_faults, same_setting};

pub(crate) struct Judgement {
    pub findings: Vec<Finding>,
    pub unchecked: Vec<UncheckedField>,
    /// The validations that gave no result. Each has a finding of its own, unless that is off.
    pub unevaluated: Vec<UncheckedField>,
    /// The facts behind every fault that is certain to fail, denied or not.
    pub evidence: Vec<FactId>,
    /// Those behind the faults that are denied.
    pub denial_evidence: Vec<FactId>,
}

/// Whether the request is worth a cloud call. The ways out of trouble never are.
pub(crate) fn may_wait(input: &ReviewInput<'_>) -> bool {
    let object = input.object;
    let asks_for_a_launch = match input.change {
        Change::Create | Change::None => true,
        Change::Delete => false,
        Change::Update { old } => {
            object.launches != old.launches
                || input.added_machines() > 0
                || (object.machine_api().active && !old.machine_api().active)
        }
    };
    // `clusterctl move` creates paused objects one by one, and should not wait on each.
    let is_moved = input.is_admission && object.cluster_api().is_some() && object.is_paused();
    asks_for_a_launch && !input.by_controller && !object.is_deleting() && !is_moved
}

/// Which checks a request gets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    Spelling,
    Everything,
    DryRun,
}

pub(crate) struct Judge<'a> {
    pub scope: Scope,
    pub policies: &'a Policies,
    pub validator: Validator<'a>,
}

impl Judge<'_> {
    pub fn judge(&mut self, input: ReviewInput<'_>, facts: &mut dyn Facts) -> Judgement {
        let Outcome { mut faults, mut unchecked } = self.evaluate(input, facts);
        let mut evidence = evidence_for_denials(&faults);
        for fault in &mut faults {
            self.policies.settle(&mut fault.finding, input.object, input.now);
        }
        evidence.extend(evidence_for_denials(&faults));
        unchecked.retain(|it| !faults.iter().any(|fault| explains(fault, it)));
        // A region that cannot be asked is the fault, and no failure to look.
        if faults
            .iter()
            .any(|fault| denies(fault) && fault.finding.rule == rules::REGION_MALFORMED.id)
        {
            unchecked.clear();
        }
        if let Some(old) = input.old().filter(|_| faults.iter().any(denies)) {
            let before = self.evaluate_old(input, old, &faults, facts);
            excuse_old_faults(&mut faults, &before, input.object, old);
            self.excuse_dropped_default_tags(input, old, &mut faults, facts);
        }
        for fault in faults.iter_mut().filter(|fault| denies(fault)) {
            fault.certain_if(!is_exempt(fault, &input));
        }
        name_policies(&mut faults, self.policies, input, facts);
        let denial_evidence = evidence_for_denials(&faults);
        let unevaluated = faults.iter().filter_map(as_unchecked).collect();
        let mut findings: Vec<Finding> = faults.into_iter().map(|fault| fault.finding).collect();
        findings.extend(self.findings_for_unchecked(&input, &unchecked));
        findings.retain(|finding| finding.action != Action::Off);
        Judgement { findings, unchecked, unevaluated, evidence, denial_evidence }
    }

    fn evaluate(&mut self, input: ReviewInput<'_>, facts: &mut dyn Facts) -> Outcome {
        if self.scope == Scope::Spelling {
            return rules::evaluate_spelling(input, facts);
        }
        if self.scope == Scope::DryRun {
            return rules::dry_run(input, facts);
        }
        if matches!(input.change, Change::Delete) {
            return rules::evaluate(|rule| rules::concerns_deletion(rule.id), input, facts);
        }
        let runs = |rule: &Rule| !self.policies.switch_off(rule.id, input.object);
        let built_in = rules::evaluate(runs, input, facts);
        joined(built_in, self.validator.validate(input, |_| true, facts))
    }

    /// What the rules that deny an update say of the object before it.
    fn evaluate_old(
        &mut self,
        input: ReviewInput<'_>,
        old: &Object,
        faults: &[Fault],
        facts: &mut dyn Facts,
    ) -> Outcome {
        let denying =
            |id: &str| faults.iter().any(|fault| denies(fault) && fault.finding.rule == id);
        let plans = OnceLock::new();
        let stored = input.stored(old, &plans);
        let built_in = rules::evaluate(|rule| denying(rule.id), stored, facts);
        // A cap that is already exceeded is no excuse for more Machines.
        let grows = input.added_machines() > 0;
        let excusable = |id: &str| denying(id) && !(grows && self.policies.counts_machines(id));
        // An expression can see the operation, so it is asked about an update that changes nothing.
        let unchanged = ReviewInput { change: Change::Update { old }, ..stored };
        // The new object may have spent them all.
        self.validator.budget().renew_units();
        joined(built_in, self.validator.validate(unchanged, excusable, facts))
    }

    /// The user never wrote those tags, and is not denied for leaving them out.
    fn excuse_dropped_default_tags(
        &mut self,
        input: ReviewInput<'_>,
        old: &Object,
        faults: &mut [Fault],
        facts: &mut dyn Facts,
    ) {
        let ReviewInput { object, cluster, .. } = input;
        let by_validation =
            |fault: &Fault| denies(fault) && rules::find(&fault.finding.rule).is_none();
        let tagged = || {
            rules::defaults::with_dropped_tags(object, old, cluster, self.policies.defaults(object))
        };
        let Some(tagged) = faults.iter().any(by_validation).then(tagged).flatten() else { return };
        let denying = |id: &str| faults.iter().any(|it| by_validation(it) && it.finding.rule == id);
        let left = self.validator.validate(
            ReviewInput { object: &tagged, plans: &OnceLock::new(), ..input },
            denying,
            facts,
        );
        for fault in faults.iter_mut().filter(|fault| by_validation(fault)) {
            let remains = left.faults.iter().any(|left| left.finding.rule == fault.finding.rule);
            fault.certain_if(remains);
        }
    }

    fn findings_for_unchecked(
        &self,
        input: &ReviewInput<'_>,
        unchecked: &[UncheckedField],
    ) -> Vec<Finding> {
        // Who does not wait for the cloud is not told that it did not answer.
        if unchecked.is_empty() || !may_wait(input) {
            return Vec::new();
        }
        let object = input.object;
        // A policy may deny what is unknown, but only where the request brings a new spec.
        let new_spec = input.old().is_none_or(|old| old.launches != object.launches);
        let strictest = if new_spec && !is_dormant(object) { Action::Deny } else { Action::Warn };
        let (deniable, others): (Vec<_>, Vec<_>) =
            unchecked.iter().cloned().partition(|it| may_deny(it, input));
        let mut findings = Vec::new();
        for (unchecked, strictest) in [(deniable, strictest), (others, Action::Warn)] {
            for mut finding in rules::findings_for_unchecked(object.kind, &unchecked) {
                self.policies.settle(&mut finding, object, input.now);
                finding.action = finding.action.min(strictest);
                findings.push(finding);
            }
        }
        findings
    }
}

/// `onUnknown` is about the spec's cloud, not about our view of the other Machines. Nor does it
/// lock a stored object over a setting that can never be checked.
fn may_deny(it: &UncheckedField, input: &ReviewInput<'_>) -> bool {
    let is_inherited = || {
        it.unknown.cause == Cause::NotCovered
            && input.old().is_some_and(|old| same_setting(input.object, old, &it.field))
    };
    rules::concerns_launch(&it.rule) && !rules::concerns_links(&it.rule) && !is_inherited()
}

/// Whether a validation lacks an image or flavor only because of a fault that the user is told of.
fn explains(Fault { finding, .. }: &Fault, it: &UncheckedField) -> bool {
    let within = it.field.strip_prefix(&finding.field);
    it.unknown.cause == Cause::NotCovered
        && finding.action >= Action::Warn
        && within.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        && rules::find(&finding.rule).is_some_and(|rule| rule.action == Action::Deny)
        && rules::find(&it.rule).is_none()
}

fn as_unchecked(fault: &Fault) -> Option<UncheckedField> {
    let Finding { rule, field, message, .. } = &fault.finding;
    fault.unevaluated.is_some().then(|| UncheckedField {
        rule: rule.clone(),
        field: field.clone(),
        unknown: Unknown::new(Cause::NotCovered, format!("validation {rule} {message}")),
    })
}

fn joined(mut outcome: Outcome, more: Outcome) -> Outcome {
    outcome.faults.extend(more.faults);
    outcome.unchecked.extend(more.unchecked);
    outcome
}

/// Whether an update only scales down, or only removes finalizers or lifecycle hooks.
pub fn only_removes(object: &Object, old: &Object) -> bool {
    let hooks = |object: &Object| {
        object.machine_api().machine.lifecycle_hooks.pre_drain.len()
            + object.machine_api().machine.lifecycle_hooks.pre_terminate.len()
    };
    let sheds = object.wanted_machines() < old.wanted_machines()
        || object.metadata.finalizers.len() < old.metadata.finalizers.len()
        || hooks(object) < hooks(old);
    let same_for_nodes = |path: &str| {
        let pointer: String =
            object.kind.machine_keys().iter().flat_map(|key| ["/", key]).collect();
        let [new, old] = [object, old].map(|object| {
            object.raw.pointer(&format!("{pointer}{path}")).filter(|value| !is_unset(value))
        });
        new == old
    };
    sheds
        && ["/spec/taints", "/spec/metadata/labels"].into_iter().all(same_for_nodes)
        && object.metadata.labels == old.metadata.labels
        && object.wanted_machines() <= old.wanted_machines()
        && object.launches == old.launches
        && object.machine_metadata().labels == old.machine_metadata().labels
}

fn denies(fault: &Fault) -> bool {
    fault.finding.action == Action::Deny
}

fn evidence_for_denials(faults: &[Fault]) -> Vec<FactId> {
    faults.iter().filter(|fault| denies(fault)).flat_map(|fault| &fault.evidence).copied().collect()
}

/// A Machine launches nothing when it is restored with its instance, is edited under the override,
/// or has an edit taken back.
fn launches_nothing(input: &ReviewInput<'_>) -> bool {
    let object = input.object;
    match input.change {
        Change::Create => input.was_launched(),
        Change::Update { old } => {
            old.has_instance() && (object.allows_live_edits() || rules::takes_back_edit(input))
        }
        Change::Delete | Change::None => false,
    }
}

/// Whether nothing launches from the object, and nothing was launched.
fn is_dormant(object: &Object) -> bool {
    object.idle().is_some_and(|idle| idle != Idle::Launched)
}

fn is_exempt(fault: &Fault, input: &ReviewInput<'_>) -> bool {
    let object = input.object;
    let is_policys_choice =
        || rules::find(&fault.finding.rule).is_none_or(|rule| rule.action != Action::Deny);
    input.by_controller
        || matches!(input.change, Change::Delete)
        || (object.is_deleting() && !rules::binds_while_deleting(&fault.finding.rule))
        || is_dormant(object)
        // What is missing may yet arrive paused. A launched machine is never launched again.
        || (!is_policys_choice() && (object.idle().is_some() || !object.broken_links().is_empty()))
        || (rules::concerns_links(&fault.finding.rule) && input.is_admission)
        || (is_policys_choice() && input.old().is_some_and(|old| only_removes(object, old)))
        // Without waiting, a cached fact cannot be confirmed.
        || (!fault.evidence.is_empty() && !may_wait(input))
        // A requester can claim an instance, so that claim lifts no policy.
        || (!fault.evidence.is_empty() && launches_nothing(input) && !is_policys_choice())
}
