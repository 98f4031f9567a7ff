//! Decides what findings do to a request, so that machineguard is never the outage. Pure.

use machineguard_model::decode::is_unset;
use machineguard_model::facts::{Cause, FactId, Facts, Unknown};
use machineguard_model::{Action, Finding, Object};
use machineguard_rules::{self as rules, Change, Fault, Gap, Outcome, Rule, Situation};

use crate::blame::{excuse_old_faults, same_setting};
use crate::policy::{Policies, Validator};

pub(crate) struct Judgement {
    pub findings: Vec<Finding>,
    pub gaps: Vec<Gap>,
    /// The validations that gave no result. Each has a finding of its own.
    pub unevaluated: Vec<Gap>,
    /// The facts behind every fault that is certain to fail, denied or not.
    pub evidence: Vec<FactId>,
    /// Those behind the faults that are denied.
    pub denial_evidence: Vec<FactId>,
}

/// Whether the request is worth a cloud call. The ways out of trouble never are.
pub(crate) fn may_wait(situation: &Situation<'_>) -> bool {
    let object = situation.object;
    let asks_for_a_launch = match situation.change {
        Change::Create | Change::None => true,
        Change::Delete => false,
        Change::Update { old } => {
            object.launches != old.launches
                || situation.added_machines() > 0
                || (object.active && !old.active)
        }
    };
    asks_for_a_launch && !situation.by_controller && !object.is_deleting()
}

/// Which checks a request gets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    Spelling,
    Everything,
}

pub(crate) struct Judge<'a> {
    pub scope: Scope,
    pub policies: &'a Policies,
    pub validator: Validator<'a>,
    pub warn_only: bool,
}

impl Judge<'_> {
    pub fn judge(&mut self, situation: Situation<'_>, facts: &mut dyn Facts) -> Judgement {
        let Outcome { mut faults, mut gaps } = self.evaluate(situation, facts);
        let mut evidence = evidence_for_denials(&faults);
        for fault in &mut faults {
            self.policies.settle(&mut fault.finding, situation.object, situation.now);
        }
        evidence.extend(evidence_for_denials(&faults));
        gaps.retain(|gap| !faults.iter().any(|fault| explains(fault, gap)));
        // A region that cannot be asked is the fault, and no failure to look.
        if faults
            .iter()
            .any(|fault| denies(fault) && fault.finding.rule == rules::REGION_MALFORMED.id)
        {
            gaps.clear();
        }
        if let Some(old) = situation.old().filter(|_| faults.iter().any(denies)) {
            let before = self.evaluate_old(situation, old, &faults, facts);
            excuse_old_faults(&mut faults, &before, situation.object, old);
            self.excuse_dropped_default_tags(situation, old, &mut faults, facts);
        }
        for fault in faults.iter_mut().filter(|fault| denies(fault)) {
            fault.certain_if(!self.warn_only && !is_exempt(fault, &situation));
        }
        let denial_evidence = evidence_for_denials(&faults);
        let unevaluated = faults.iter().filter_map(unevaluated_gap).collect();
        let mut findings: Vec<Finding> = faults.into_iter().map(|fault| fault.finding).collect();
        findings.extend(self.findings_for_gaps(&situation, &gaps));
        findings.retain(|finding| finding.action != Action::Off);
        Judgement { findings, gaps, unevaluated, evidence, denial_evidence }
    }

    fn evaluate(&mut self, situation: Situation<'_>, facts: &mut dyn Facts) -> Outcome {
        if self.scope == Scope::Spelling {
            return rules::evaluate(rules::about_spelling(), situation, facts);
        }
        if matches!(situation.change, Change::Delete) {
            return rules::evaluate(
                rules::all().filter(|rule| rules::concerns_deletion(rule.id)),
                situation,
                facts,
            );
        }
        let runs = |rule: &&Rule| !self.policies.switch_off(rule.id, situation.object);
        let built_in = rules::evaluate(rules::all().filter(runs), situation, facts);
        joined(built_in, self.validator.validate(situation, |_| true, facts))
    }

    /// What the rules that deny an update say of the object before it.
    fn evaluate_old(
        &mut self,
        situation: Situation<'_>,
        old: &Object,
        faults: &[Fault],
        facts: &mut dyn Facts,
    ) -> Outcome {
        let denying =
            |id: &str| faults.iter().any(|fault| denies(fault) && fault.finding.rule == id);
        let stored = situation.stored(old);
        let built_in = rules::evaluate(rules::all().filter(|rule| denying(rule.id)), stored, facts);
        // A cap that is already exceeded is no excuse for more Machines.
        let grows = situation.added_machines() > 0;
        let excusable = |id: &str| denying(id) && !(grows && self.policies.counts_machines(id));
        // An expression can see the operation, so it is asked about an update that changes nothing.
        let unchanged = Situation { change: Change::Update { old }, ..stored };
        self.validator.turn_to_stored();
        joined(built_in, self.validator.validate(unchanged, excusable, facts))
    }

    /// The user never wrote those tags, and is not denied for leaving them out.
    fn excuse_dropped_default_tags(
        &mut self,
        situation: Situation<'_>,
        old: &Object,
        faults: &mut [Fault],
        facts: &mut dyn Facts,
    ) {
        let Situation { object, cluster, .. } = situation;
        let by_validation =
            |fault: &Fault| denies(fault) && rules::find(&fault.finding.rule).is_none();
        let tagged = || {
            rules::defaults::with_dropped_tags(object, old, cluster, self.policies.defaults(object))
        };
        let Some(tagged) = faults.iter().any(by_validation).then(tagged).flatten() else { return };
        let denying = |id: &str| faults.iter().any(|it| by_validation(it) && it.finding.rule == id);
        let left =
            self.validator.validate(Situation { object: &tagged, ..situation }, denying, facts);
        for fault in faults.iter_mut().filter(|fault| by_validation(fault)) {
            let remains = left.faults.iter().any(|left| left.finding.rule == fault.finding.rule);
            fault.certain_if(remains);
        }
    }

    fn findings_for_gaps(&self, situation: &Situation<'_>, gaps: &[Gap]) -> Vec<Finding> {
        // Who does not wait for the cloud is not told that it did not answer.
        if gaps.is_empty() || !may_wait(situation) {
            return Vec::new();
        }
        let object = situation.object;
        // A policy may deny what is unknown, but only where the request brings a new spec.
        let new_spec = situation.old().is_none_or(|old| old.launches != object.launches);
        let strictest = if new_spec && !self.warn_only && !object.is_paused() {
            Action::Deny
        } else {
            Action::Warn
        };
        let (deniable, others): (Vec<_>, Vec<_>) =
            gaps.iter().cloned().partition(|gap| may_deny(gap, situation));
        let mut findings = Vec::new();
        for (gaps, strictest) in [(deniable, strictest), (others, Action::Warn)] {
            for mut finding in rules::findings_for_gaps(object.kind, &gaps) {
                self.policies.settle(&mut finding, object, situation.now);
                finding.action = finding.action.min(strictest);
                findings.push(finding);
            }
        }
        findings
    }
}

/// `onUnknown` is about the spec's cloud, not about our view of the other Machines. Nor does it
/// lock a stored object over a setting that can never be checked.
fn may_deny(gap: &Gap, situation: &Situation<'_>) -> bool {
    let is_inherited = || {
        gap.unknown.cause == Cause::NotCovered
            && situation.old().is_some_and(|old| same_setting(situation.object, old, &gap.field))
    };
    rules::concerns_launch(&gap.rule) && !is_inherited()
}

/// Whether a validation lacks an image or flavor only because of a fault that the user is told of.
fn explains(Fault { finding, .. }: &Fault, gap: &Gap) -> bool {
    let within = gap.field.strip_prefix(&finding.field);
    gap.unknown.cause == Cause::NotCovered
        && finding.action >= Action::Warn
        && within.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        && rules::find(&finding.rule).is_some_and(|rule| rule.action == Action::Deny)
        && rules::find(&gap.rule).is_none()
}

fn unevaluated_gap(fault: &Fault) -> Option<Gap> {
    let Finding { rule, action, field, message, .. } = &fault.finding;
    (fault.unevaluated.is_some() && *action > Action::Audit).then(|| Gap {
        rule: rule.clone(),
        field: field.clone(),
        unknown: Unknown::new(Cause::NotCovered, format!("validation {rule} {message}")),
    })
}

fn joined(mut outcome: Outcome, more: Outcome) -> Outcome {
    outcome.faults.extend(more.faults);
    outcome.gaps.extend(more.gaps);
    outcome
}

/// Whether an update only scales down, or only removes finalizers or lifecycle hooks.
pub fn is_way_out(object: &Object, old: &Object) -> bool {
    let hooks = |object: &Object| {
        object.machine.lifecycle_hooks.pre_drain.len()
            + object.machine.lifecycle_hooks.pre_terminate.len()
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
fn launches_nothing(situation: &Situation<'_>) -> bool {
    let object = situation.object;
    match situation.change {
        Change::Create => situation.was_launched(),
        Change::Update { old } => {
            old.has_instance() && (object.allows_live_edits() || rules::takes_back_edit(situation))
        }
        Change::Delete | Change::None => false,
    }
}

fn is_exempt(fault: &Fault, situation: &Situation<'_>) -> bool {
    let object = situation.object;
    let is_policys_choice =
        || rules::find(&fault.finding.rule).is_none_or(|rule| rule.action != Action::Deny);
    situation.by_controller
        || matches!(situation.change, Change::Delete)
        || (object.is_deleting() && !rules::binds_while_deleting(&fault.finding.rule))
        || object.is_paused()
        || (is_policys_choice() && situation.old().is_some_and(|old| is_way_out(object, old)))
        // Without waiting, a cached fact cannot be confirmed.
        || (!fault.evidence.is_empty() && !may_wait(situation))
        // A requester can claim an instance, so that claim lifts no policy.
        || (!fault.evidence.is_empty() && launches_nothing(situation) && !is_policys_choice())
}
