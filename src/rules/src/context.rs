//! What a rule sees, and how it reports.

use std::borrow::Cow;
use std::sync::Arc;

use jiff::Timestamp;
use machineguard_model::facts::{Answer, Cause, FactId, Facts, Question, Unknown};
use machineguard_model::machine_api::{Launch, ProviderSpec};
use machineguard_model::{Action, Behaviour, ClusterInfo, Finding, Kind, Object};
use serde_json::Value;

use crate::{Check, Rule};

/// A spec with thousands of faults gets a reply of readable size.
pub const MAX_FAULTS_PER_RULE: usize = 20;

const MAX_UNCHECKED_PER_RULE: usize = 40;

#[derive(Clone, Copy)]
pub enum Change<'a> {
    Create,
    Update {
        old: &'a Object,
    },
    Delete,
    /// The object as it is stored, with nothing asked of it.
    None,
}

#[derive(Clone, Copy)]
pub struct ReviewInput<'a> {
    pub object: &'a Object,
    pub change: Change<'a>,
    pub cluster: &'a ClusterInfo,
    pub by_controller: bool,
    pub now: Timestamp,
}

impl<'a> ReviewInput<'a> {
    pub fn old(&self) -> Option<&'a Object> {
        match self.change {
            Change::Update { old } => Some(old),
            _ => None,
        }
    }

    /// Whether the object is a Machine that was launched, if only before it was restored. The older
    /// OpenStack provider sets no providerID, and a backup has no status.
    pub fn was_launched(&self) -> bool {
        let object = self.object;
        let is_own = |copy: Value| copy.pointer("/metadata/name") == Some(&object.name().into());
        object.was_provisioned()
            || (self.cluster.may_have(Behaviour::OpenStackDestroysServerOnEdit)
                && object.kind == Kind::Machine
                && object.providers_copy().is_some_and(is_own))
    }

    /// How many more Machines the change asks for.
    pub fn added_machines(&self) -> i64 {
        match self.change {
            Change::Create => self.object.wanted_machines(),
            Change::Update { old } => self.object.wanted_machines() - old.wanted_machines(),
            Change::Delete | Change::None => 0,
        }
        .max(0)
    }

    /// `object` at rest, in the same cluster.
    pub fn stored<'b>(&self, object: &'b Object) -> ReviewInput<'b>
    where
        'a: 'b,
    {
        ReviewInput { object, change: Change::None, ..*self }
    }
}

/// A finding, and the cloud facts that its rule had read.
#[derive(Clone, Debug)]
pub struct Fault {
    pub finding: Finding,
    pub evidence: Vec<FactId>,
    /// Set if the finding only says that a policy's expression gave no result.
    pub unevaluated: Option<Unevaluated>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unevaluated {
    Failed,
    /// It was stopped, and so says nothing of the object.
    OutOfBudget,
}

impl Fault {
    /// For a fault that is likely, but not certain, to fail: it warns at most.
    pub fn certain_if(&mut self, certain: bool) -> &mut Self {
        if !certain {
            self.finding.action = self.finding.action.min(Action::Warn);
        }
        self
    }

    pub fn remedy(&mut self, remedy: impl Into<Cow<'static, str>>) -> &mut Self {
        self.finding.remedy = remedy.into();
        self
    }
}

/// A field that a rule could not check.
#[derive(Clone, Debug)]
pub struct UncheckedField {
    pub rule: Cow<'static, str>,
    pub field: String,
    pub unknown: Unknown,
}

#[derive(Debug, Default)]
pub struct Outcome {
    pub faults: Vec<Fault>,
    pub unchecked: Vec<UncheckedField>,
}

/// Why a check stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Undecided {
    /// For want of a fact. [`Context::leave_unchecked`] has recorded that.
    Unknown,
    /// The spec names no such thing, or none that exists, which is another rule's to report.
    Unresolved,
}

pub type Checked<T = ()> = Result<T, Undecided>;

pub struct Context<'a> {
    pub input: ReviewInput<'a>,
    pub facts: &'a mut dyn Facts,
    rule: Cow<'static, str>,
    action: Action,
    remedy: &'static str,
    launch: Option<&'a Launch>,
    evidence: Vec<FactId>,
    outcome: Outcome,
}

impl<'a> Context<'a> {
    pub fn new(input: ReviewInput<'a>, facts: &'a mut dyn Facts) -> Self {
        let (rule, evidence, outcome) = Default::default();
        Self {
            input,
            facts,
            rule,
            action: Action::Off,
            remedy: "",
            launch: None,
            evidence,
            outcome,
        }
    }

    pub fn finish(self) -> Outcome {
        self.outcome
    }

    /// Starts a check: what follows is reported under `rule`, about `launch` if one is given.
    pub fn begin(&mut self, rule: Cow<'static, str>, action: Action, launch: Option<&'a Launch>) {
        (self.rule, self.action, self.launch, self.remedy) = (rule, action, launch, "");
        self.evidence.clear();
    }

    pub(crate) fn run(&mut self, rule: &'static Rule) {
        let object = self.input.object;
        let first = self.outcome.faults.len();
        let begin = |cx: &mut Self, launch| {
            cx.begin(rule.id.into(), rule.action, launch);
            cx.remedy = rule.remedy;
        };
        // `Undecided` only cuts a rule short, and needs no handling.
        if let Check::Object(check) = rule.check {
            begin(self, None);
            check(object, self).ok();
        }
        for launch in &object.view.launches {
            begin(self, Some(launch));
            let earlier = self.outcome.faults.len();
            match (rule.check, &launch.spec) {
                (Check::Launch(check), _) => check(launch, self).ok(),
                (Check::Aws(check), ProviderSpec::Aws(spec)) => {
                    let checked = check(spec, self).ok();
                    let faults = self.outcome.faults.get_mut(earlier..).unwrap_or_default();
                    crate::aws::older_providers::excuse(faults, spec, self.input);
                    checked
                }
                (Check::OpenStack(check), ProviderSpec::OpenStack(spec)) => check(spec, self).ok(),
                _ => None,
            };
        }
        // Failure domains share most of a spec, and so most of its faults.
        for fault in self.outcome.faults.split_off(first) {
            let mut kept = self.outcome.faults.iter().skip(first);
            let same = |other: &Fault| {
                other.finding.field == fault.finding.field
                    && other.finding.value == fault.finding.value
            };
            if kept.len() < MAX_FAULTS_PER_RULE && !kept.any(same) {
                self.outcome.faults.push(fault);
            }
        }
    }

    /// Lets a rule about the whole object ask the cloud of one of its specs.
    pub fn about<T>(&mut self, launch: &'a Launch, look: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.launch.replace(launch);
        let result = look(self);
        self.launch = outer;
        result
    }

    pub(crate) fn launch(&self) -> Option<&'a Launch> {
        self.launch
    }

    fn real_field(&self, field: &str) -> String {
        self.launch.map_or_else(
            || field.to_owned(),
            |launch| launch.real_field(self.input.object.kind, field),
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
            remedy: self.remedy.into(),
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

    /// Records that `field` could not be checked.
    pub fn leave_unchecked(&mut self, field: &str, unknown: Unknown) -> Undecided {
        let recorded = self
            .outcome
            .unchecked
            .iter()
            .rev()
            .take_while(|skipped| skipped.rule == self.rule)
            .count();
        if recorded < MAX_UNCHECKED_PER_RULE {
            self.outcome.unchecked.push(UncheckedField {
                rule: self.rule.clone(),
                field: self.real_field(field),
                unknown,
            });
        }
        Undecided::Unknown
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

    /// The thing that `field` refers to, or `None` if the cloud says that there is none.
    pub fn find<Q: Question>(
        &mut self,
        field: &str,
        question: Q,
    ) -> Checked<Option<Arc<Q::Answer>>> {
        self.ask(question).map_err(|unknown| self.leave_unchecked(field, unknown))
    }

    /// The answer to a question that always has one, such as a list.
    pub fn need<Q: Question>(&mut self, field: &str, question: Q) -> Checked<Arc<Q::Answer>> {
        let missing = || Unknown::new(Cause::BadResponse, "the cloud gave no answer");
        self.find(field, question)?.ok_or_else(|| self.leave_unchecked(field, missing()))
    }

    /// An answer that only improves a message.
    pub fn hint<Q: Question<Answer: Default>>(&mut self, question: Q) -> Arc<Q::Answer> {
        self.ask(question).ok().flatten().unwrap_or_default()
    }

    /// Where the spec's cloud was searched.
    pub fn place(&mut self) -> String {
        self.launch.map(|launch| self.facts.place(&launch.account)).unwrap_or_default()
    }

    /// Reports that the `noun` called `name` does not exist, with the nearest of `existing`.
    pub(crate) fn not_found<'n>(
        &mut self,
        field: &str,
        noun: &str,
        name: &str,
        existing: impl IntoIterator<Item = &'n str>,
    ) -> &mut Fault {
        use machineguard_model::text::{did_you_mean, quoted};
        let message = format!(
            "{noun} {} does not exist in {}{}",
            quoted(name),
            self.place(),
            did_you_mean(name, existing)
        );
        self.report(field, name, message)
    }

    /// Checks a name, if one is set, against the cloud's complete list of such names.
    pub(crate) fn require_listed(
        &mut self,
        field: &str,
        noun: &str,
        name: &str,
        list: impl Question<Answer = Vec<String>>,
    ) -> Checked {
        if !name.is_empty() {
            let names = self.need(field, list)?;
            if !names.iter().any(|existing| existing == name) {
                self.not_found(field, noun, name, names.iter().map(String::as_str));
            }
        }
        Ok(())
    }

    /// Reports a field that must be set and is not.
    pub(crate) fn require(&mut self, field: &str, value: &str) {
        if value.is_empty() {
            self.report(field, "", "is required but not set");
        }
    }
}
