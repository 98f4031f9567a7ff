//! Runs the policies' validations on one object.

use std::collections::HashSet;

use cel::ExecutionError;
use machineguard_model::cluster_api::Idle;
use machineguard_model::facts::Facts;
use machineguard_model::text::shortened;
use machineguard_model::{Action, Launch, Plan, ProviderSpec};
use machineguard_rules::{
    Change, Checked, Context, ObjectContext, Outcome, ReviewInput, Unevaluated,
};
use serde_json::Value;

use crate::policy::Policies;
use crate::policy::cel::{Budget, Evaluator, RunError};
use crate::policy::compile::Validation;
use crate::policy::variables::{OF_A_LAUNCH, Requester, Variables};

const MAX_MESSAGE_CHARS: usize = 500;

/// Serves one request. However often that is judged while its facts arrive, an expression runs
/// once on the same values, and all of them share one budget.
pub struct Validator<'a> {
    policies: &'a Policies,
    user: &'a str,
    pub requester: &'a Requester,
    evaluator: Evaluator,
}

impl<'a> Validator<'a> {
    pub fn new(policies: &'a Policies, user: &'a str) -> Self {
        Self { policies, user, requester: Requester::NOBODY, evaluator: Evaluator::default() }
    }

    pub fn budget(&mut self) -> &mut Budget {
        &mut self.evaluator.budget
    }

    /// Runs the validations that match the object, and whose rule id is `wanted`.
    pub fn validate(
        &mut self,
        input: ReviewInput<'_>,
        wanted: impl Fn(&str) -> bool,
        facts: &mut dyn Facts,
    ) -> Outcome {
        let (object, mut outcome) = (input.object, Outcome::default());
        let mut run = Run {
            variables: Variables::new(input, self.user, self.requester),
            evaluator: &mut self.evaluator,
        };
        let validations = self.policies.validations(object);
        for (policy, validation) in validations.filter(|(_, validation)| wanted(&validation.id)) {
            let on_unknown = policy.spec.on_unknown.unwrap_or(Action::Warn);
            for planned in launches_for(validation, input) {
                let rule = (validation.id.clone().into(), validation.action);
                let launch = planned.map(|(launch, _)| launch);
                let mut cx = Context::new(rule, &input, launch, facts, &mut outcome);
                let planned = planned.map(|(launch, plan)| (&launch.spec, plan));
                // `Undecided` only cuts a check short, and needs no handling.
                run.check(validation, on_unknown, planned, &mut cx).ok();
            }
        }
        // Failure domains share most of a spec, and so most of its faults.
        let mut seen = HashSet::new();
        outcome.faults.retain(|fault| {
            let finding = &fault.finding;
            seen.insert((finding.rule.clone(), finding.field.clone(), finding.value.clone()))
        });
        outcome
    }
}

/// What a validation runs on. `None` is the object alone, which is judged even while its links are
/// broken, so that the order of a file's objects gets nothing past a policy.
fn launches_for<'a>(
    validation: &Validation,
    input: ReviewInput<'a>,
) -> Vec<Option<(&'a Launch, &'a Plan)>> {
    let object = input.object;
    let expressions = [&validation.expression].into_iter().chain(&validation.message_expression);
    let reads_launch = !validation.field.is_empty()
        || expressions.flat_map(|it| it.variables()).any(|name| OF_A_LAUNCH.contains(name));
    let has_links = object.cluster_api().is_some_and(|view| view.platform.is_some());
    if has_links
        && object.idle() != Some(Idle::Placeholder)
        && (!reads_launch || object.launches.is_empty())
    {
        return vec![None];
    }
    object.launches.iter().zip(input.plans()).map(Some).collect()
}

struct Run<'a> {
    variables: Variables<'a>,
    evaluator: &'a mut Evaluator,
}

impl Run<'_> {
    fn check(
        &mut self,
        validation: &Validation,
        on_unknown: Action,
        launch: Option<(&ProviderSpec, &Plan)>,
        cx: &mut ObjectContext<'_>,
    ) -> Checked {
        let Validation { action, field, expression, .. } = validation;
        let field = if launch.is_some() { field } else { "spec" };
        let bound = self.variables.bind(expression.variables(), launch, cx)?;
        match self.evaluator.is_true(expression, bound) {
            Ok(true) => {}
            // Nobody asks for a stored object, and its author may well have been allowed.
            _ if matches!(cx.input.change, Change::None) && expression.reads_user() => {
                let fault =
                    cx.report(field, "", "not checked: it depends on who makes the request");
                fault.finding.action = Action::Audit;
            }
            Ok(false) => {
                let message = cx.without_evidence(|cx| self.message(validation, launch, cx));
                let value = match launch {
                    Some((_, plan)) if field.is_empty() => {
                        facts_named(plan, expression.variables())
                    }
                    Some((spec, _)) => scalar_at(spec, field),
                    None => String::new(),
                };
                cx.report(field, value, message);
            }
            Err(error) => {
                let cause = error.to_string();
                let message =
                    format!("could not be evaluated: {}", shortened(&cause, MAX_MESSAGE_CHARS));
                let (why, value) = match error {
                    RunError::TooCostly | RunError::Late => {
                        (Unevaluated::OutOfBudget, "out of budget")
                    }
                    _ => (Unevaluated::Failed, "error"),
                };
                let fault = cx.report(field, value, message);
                fault.unevaluated = Some(why);
                fault.remedy(remedy(validation, &error));
                fault.finding.action = on_unknown.min(*action);
            }
        }
        Ok(())
    }

    fn message(
        &mut self,
        validation: &Validation,
        launch: Option<(&ProviderSpec, &Plan)>,
        cx: &mut ObjectContext<'_>,
    ) -> String {
        let computed = validation.message_expression.as_ref().and_then(|expression| {
            let bound = self.variables.bind(expression.variables(), launch, cx).ok()?;
            self.evaluator.text(expression, bound).filter(|text| !text.trim().is_empty())
        });
        let message = computed.as_ref().unwrap_or(&validation.message);
        shortened(message.trim(), MAX_MESSAGE_CHARS).into_owned()
    }
}

/// A guard is advised only for a field that exists. Around a slip, it would hide the slip for good.
fn remedy(validation: &Validation, error: &RunError) -> String {
    let slip = validation.faults.iter().find(|fault| fault.field.ends_with(".expression"));
    match (error, slip) {
        (RunError::TooCostly, _) => "Simplify the expression, or narrow its match.".to_owned(),
        (RunError::Late, _) => "Try again, or simplify the policies' expressions.".to_owned(),
        (_, Some(slip)) => format!("Correct the policy: {}", slip.message),
        (RunError::Failed(ExecutionError::NoSuchKey(_)), None) => {
            "If that key is spelt right and may be unset, guard it with has(), or narrow the \
             validation's match."
                .to_owned()
        }
        _ => "Correct the expression, or narrow its match.".to_owned(),
    }
}

/// The spec's names for the `flavor` and `image` that an expression reads.
fn facts_named(plan: &Plan, variables: &[&str]) -> String {
    let named =
        [("flavor", plan.flavor().value.clone()), ("image", plan.image().value)].into_iter();
    Vec::from_iter(named.filter(|(name, _)| variables.contains(name)).map(|(_, value)| value))
        .join(", ")
}

/// Makes one forbidden value in place of another a new fault. A list or a map gives nothing, as
/// most edits of one have no bearing on the fault.
fn scalar_at(spec: &ProviderSpec, field: &str) -> String {
    let pointer = format!("/{}", field.replace(['.', '['], "/").replace(']', ""));
    match spec.canonical().pointer(&pointer) {
        Some(Value::String(text)) => text.clone(),
        Some(scalar @ (Value::Bool(_) | Value::Number(_))) => scalar.to_string(),
        _ => String::new(),
    }
}
