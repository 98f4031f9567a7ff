//! How one run of one rule asks the cloud and reports.

use std::borrow::Cow;
use std::sync::Arc;

use machineguard_model::facts::{Answer, CloudFacts, FactId, Facts, Question, Unknown};
use machineguard_model::text::{did_you_mean, quoted};
use machineguard_model::{Action, Field, Finding, Kind, Launch, Plan};

use crate::{
    Checked, Fault, MAX_FAULTS_PER_RULE, Outcome, PlanInput, ReviewInput, UncheckedField, Undecided,
};

const MAX_UNCHECKED_PER_RULE: usize = 40;

pub type ObjectContext<'a> = Context<'a, ReviewInput<'a>>;
/// Gives no way to reach an object, and so none to read a providerSpec.
pub type PlanContext<'a> = Context<'a, PlanInput<'a>>;

pub struct Context<'a, Input> {
    pub input: Input,
    review: &'a ReviewInput<'a>,
    /// Fields are relative to its spec, and questions go to its account.
    launch: Option<&'a Launch>,
    facts: &'a mut dyn Facts,
    outcome: &'a mut Outcome,
    rule: Cow<'static, str>,
    action: Action,
    evidence: Vec<FactId>,
}

impl<'a> ObjectContext<'a> {
    pub fn new(
        (rule, action): (Cow<'static, str>, Action),
        review: &'a ReviewInput<'a>,
        launch: Option<&'a Launch>,
        facts: &'a mut dyn Facts,
        outcome: &'a mut Outcome,
    ) -> Self {
        Self { input: *review, review, launch, facts, outcome, rule, action, evidence: Vec::new() }
    }

    pub(crate) fn for_plan(self, input: PlanInput<'a>) -> PlanContext<'a> {
        let Self { review, launch, facts, outcome, rule, action, evidence, .. } = self;
        Context { input, review, launch, facts, outcome, rule, action, evidence }
    }

    pub(crate) fn facts(&self) -> &dyn Facts {
        self.facts
    }

    pub(crate) fn facts_mut(&mut self) -> &mut dyn Facts {
        self.facts
    }

    pub(crate) fn launch(&self) -> Option<&'a Launch> {
        self.launch
    }

    /// Reports a field that must be set and is not.
    pub(crate) fn require(&mut self, field: &str, value: &str) {
        if value.is_empty() {
            self.report(field, "", "is required but not set");
        }
    }
}

impl PlanContext<'_> {
    /// Of every set in the namespace, for suggestions.
    pub(crate) fn plans_of_sets(&self) -> Vec<Plan> {
        self.plans_of(|_, _| true)
    }

    pub(crate) fn plans_of_other_worker_sets(&self) -> Vec<Plan> {
        self.plans_of(|kind, name| kind == Kind::MachineSet && name != self.review.object.name())
    }

    fn plans_of(&self, is_wanted: impl Fn(Kind, &str) -> bool) -> Vec<Plan> {
        let sets = self.facts.sets(&self.review.object.metadata.namespace);
        let wanted = sets.iter().filter(|set| is_wanted(set.kind, set.name()));
        wanted.flat_map(|set| set.plans(self.review.cluster)).collect()
    }
}

impl<Input> Context<'_, Input> {
    fn real_field(&self, field: &str) -> String {
        self.launch.map_or_else(
            || field.to_owned(),
            |launch| launch.real_field(self.review.object.kind, field),
        )
    }

    pub fn report(
        &mut self,
        field: &str,
        value: impl ToString,
        message: impl Into<String>,
    ) -> &mut Fault {
        let finding = Finding {
            rule: self.rule.clone(),
            action: self.action,
            field: self.real_field(field),
            value: value.to_string(),
            message: message.into(),
            remedy: Cow::default(),
            source: self.launch.and_then(|launch| launch.source(field)),
        };
        // Past this, each fault takes the place of the last, so that memory stays bounded.
        let first_kept = self.outcome.faults.len().checked_sub(10 * MAX_FAULTS_PER_RULE);
        if first_kept
            .and_then(|index| self.outcome.faults.get(index))
            .is_some_and(|fault| fault.finding.rule == self.rule)
        {
            self.outcome.faults.pop();
        }
        self.outcome.faults.push_mut(Fault {
            finding,
            evidence: self.evidence.clone(),
            unevaluated: None,
        })
    }

    /// Reports a value in a message that starts with it, such as `"x" is not an IP address`.
    pub(crate) fn refuse(&mut self, field: &str, value: &str, fault: &str) -> &mut Fault {
        self.report(field, value, format!("{} {fault}", quoted(value)))
    }

    /// Reports a value that is set, and is none of `allowed`.
    pub(crate) fn require_one_of(&mut self, field: &str, value: &str, allowed: &[&str]) {
        if !value.is_empty() && !allowed.contains(&value) {
            let hint = did_you_mean(value, allowed.iter().copied());
            self.refuse(field, value, &format!("is not one of {}{hint}", allowed.join(", ")));
        }
    }

    /// Asks the spec's cloud, leaving it to the caller to report an unknown answer.
    pub fn ask<Q: Question>(&mut self, question: Q) -> Result<Option<Arc<Q::Answer>>, Unknown> {
        let Some(launch) = self.launch else { return Ok(None) };
        let (id, answer) = self.facts.ask(&launch.account, question.into());
        if !self.evidence.contains(&id) {
            self.evidence.push(id);
        }
        answer.and_then(Answer::to::<Q>)
    }

    /// An answer that only improves a message.
    pub fn hint<Q: Question<Answer: Default>>(&mut self, question: Q) -> Arc<Q::Answer> {
        self.ask(question).ok().flatten().unwrap_or_default()
    }

    /// For facts that were read only to word a message.
    pub fn without_evidence<T>(&mut self, look_up: impl FnOnce(&mut Self) -> T) -> T {
        let evidence = std::mem::take(&mut self.evidence);
        let found = look_up(self);
        self.evidence = evidence;
        found
    }

    /// Where the spec's cloud was searched.
    pub fn place(&mut self) -> String {
        self.launch.map(|launch| self.facts.place(&launch.account)).unwrap_or_default()
    }

    /// Reports that the `noun` of that name does not exist, with the nearest of `existing`.
    pub(crate) fn not_found<'n>(
        &mut self,
        Field { path, value: name }: &Field,
        noun: &str,
        existing: impl IntoIterator<Item = &'n str>,
    ) -> &mut Fault {
        let message = format!(
            "{noun} {} does not exist in {}{}",
            quoted(name),
            self.place(),
            did_you_mean(name, existing)
        );
        self.report(path, name, message)
    }
}

impl<Input> CloudFacts for Context<'_, Input> {
    type Error = Undecided;

    fn find<Q: Question>(&mut self, field: &str, question: Q) -> Checked<Option<Arc<Q::Answer>>> {
        self.ask(question).map_err(|unknown| self.leave_unchecked(field, unknown))
    }

    fn leave_unchecked(&mut self, field: &str, unknown: Unknown) -> Undecided {
        let recorded =
            self.outcome.unchecked.iter().rev().take_while(|it| it.rule == self.rule).count();
        if recorded < MAX_UNCHECKED_PER_RULE {
            self.outcome.unchecked.push(UncheckedField {
                rule: self.rule.clone(),
                field: self.real_field(field),
                unknown,
            });
        }
        Undecided::Unknown
    }
}
