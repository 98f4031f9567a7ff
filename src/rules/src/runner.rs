//! Runs rules on one object.

use std::cell::LazyCell;

use machineguard_model::facts::{Cause, Facts};
use machineguard_model::{Kind, Launch, Plan, ProviderSpec};

use crate::catalog::{about_spelling, for_review_of};
use crate::machine_api::aws::older_providers;
use crate::machine_api::live;
use crate::machine_api::openstack::credentials_unusable;
use crate::{Check, Context, Fault, MAX_FAULTS_PER_RULE, Outcome, PlanInput, ReviewInput, Rule};

/// Runs the `wanted` rules. Every fault has its rule's default action, or a milder one.
pub fn evaluate(
    wanted: impl Fn(&Rule) -> bool,
    input: ReviewInput<'_>,
    facts: &mut dyn Facts,
) -> Outcome {
    run(&mut for_review_of(input.object).filter(|rule| wanted(rule)), input, facts)
}

/// Runs the rules [about spelling](about_spelling).
pub fn evaluate_spelling(input: ReviewInput<'_>, facts: &mut dyn Facts) -> Outcome {
    run(&mut about_spelling(), input, facts)
}

/// Has the cloud try each of the object's launches.
pub fn dry_run(input: ReviewInput<'_>, facts: &mut dyn Facts) -> Outcome {
    run(&mut [&crate::LAUNCH_REFUSED].into_iter(), input, facts)
}

fn run(
    rules: &mut dyn Iterator<Item = &'static Rule>,
    input: ReviewInput<'_>,
    facts: &mut dyn Facts,
) -> Outcome {
    // The mutating endpoint runs no rule that needs them.
    let plan_inputs = LazyCell::new(|| plan_inputs(input));
    let mut outcome = Outcome::default();
    for rule in rules {
        let (first, mut failing) = (outcome.faults.len(), None);
        let id = || (rule.id.into(), rule.action);
        // `Undecided` only cuts a rule short, and needs no handling.
        if let Check::AnyObject(check) | Check::Object(check) = rule.check {
            check(input.object, &mut Context::new(id(), &input, None, facts, &mut outcome)).ok();
        } else {
            for (index, launch) in input.object.launches.iter().enumerate() {
                let earlier = outcome.faults.len();
                let cx = Context::new(id(), &input, Some(launch), facts, &mut outcome);
                run_on_launch(rule.check, launch, || plan_inputs.get(index), cx);
                let Some(faults @ [_, ..]) = outcome.faults.get_mut(earlier..) else { continue };
                if let (
                    Check::Aws(_) | Check::AwsSpec(_) | Check::AwsSpecs(..),
                    ProviderSpec::Aws(spec),
                ) = (rule.check, &launch.spec)
                {
                    older_providers::excuse(faults, spec, input);
                }
                let fails = faults.iter().any(|it| it.finding.action == rule.action);
                *failing.get_or_insert(0) += usize::from(fails);
            }
        }
        if outcome.faults.len() > first {
            conclude(rule, &mut outcome.faults, first, failing, input);
        }
    }
    credentials_unusable::explain_unchecked(&mut outcome);
    if input.object.cluster_api().is_some() {
        keep_missing_credentials_visible(&mut outcome);
    }
    outcome
}

/// The faults from `first` on are `rule`'s. If it judges launches, `failing` of them fail.
fn conclude(
    rule: &Rule,
    faults: &mut Vec<Fault>,
    first: usize,
    failing: Option<usize>,
    input: ReviewInput<'_>,
) {
    if let Some(failing) = failing {
        for fault in faults.iter_mut().skip(first) {
            fault.certain_if(failing > input.object.spare_launches());
        }
    }
    keep_distinct(faults, first, rule);
    if matches!(rule.check, Check::Aws(_) | Check::OpenStack(_)) {
        live::advise_replacement(faults.get_mut(first..).unwrap_or_default(), input);
    }
}

/// Only the Machine API has a rule for each way in which a spec can lead to no cloud.
fn keep_missing_credentials_visible(outcome: &mut Outcome) {
    if !outcome.faults.iter().any(|fault| crate::concerns_secret(&fault.finding.rule)) {
        let causes = outcome.unchecked.iter_mut().map(|it| &mut it.unknown.cause);
        for cause in causes.filter(|cause| **cause == Cause::NoCredentials) {
            *cause = Cause::Credentials;
        }
    }
}

fn run_on_launch<'a>(
    check: Check,
    launch: &Launch,
    plan_input: impl FnOnce() -> Option<&'a PlanInput<'a>>,
    mut cx: Context<'a, ReviewInput<'a>>,
) -> Option<()> {
    match (check, &launch.spec) {
        (Check::Launch(check) | Check::AnyLaunch(check), _) => check(launch, &mut cx).ok(),
        (Check::AwsSpecs(_, check), ProviderSpec::Capa(spec)) => {
            check(spec, &mut cx);
            Some(())
        }
        (
            Check::AwsSpec(check) | Check::AwsSpecs(check, _) | Check::DryRun(check),
            ProviderSpec::Aws(spec),
        ) => check(spec, &mut cx).ok(),
        (Check::OpenStackSpec(check), ProviderSpec::OpenStack(spec)) => check(spec, &mut cx).ok(),
        (Check::Aws(_) | Check::OpenStack(_), _) => {
            let input = plan_input()?;
            match (check, input.plan) {
                (Check::Aws(check), Plan::Aws(plan)) => check(plan, &mut cx.for_plan(*input)).ok(),
                (Check::OpenStack(check), Plan::OpenStack(plan)) => {
                    check(plan, &mut cx.for_plan(*input)).ok()
                }
                _ => None,
            }
        }
        _ => None,
    }
}

fn plan_inputs(input: ReviewInput<'_>) -> Vec<PlanInput<'_>> {
    let (object, was_launched, instance) =
        (input.object, input.was_launched(), live::instance(&input));
    let adopts_masters = object.kind == Kind::ControlPlaneMachineSet && input.old().is_none();
    let plan_input = |(index, plan)| PlanInput {
        plan,
        now: input.now,
        was_launched,
        instance,
        wanted_machines: object.wanted_machines(),
        // Failure domains share a quota, so the first counts for all.
        added_machines: if index == 0 && !adopts_masters { input.added_machines() } else { 0 },
        replicas_field: object.replicas_field(),
    };
    input.plans().iter().enumerate().map(plan_input).collect()
}

/// Failure domains share most of a spec, and so most of its faults. Those from `first` on are
/// `rule`'s, and get its remedy unless they have their own.
fn keep_distinct(faults: &mut Vec<Fault>, first: usize, rule: &Rule) {
    for mut fault in faults.split_off(first) {
        let mut kept = faults.iter().skip(first).map(|kept| &kept.finding);
        let new = &mut fault.finding;
        if kept.len() < MAX_FAULTS_PER_RULE
            && !kept.any(|it| {
                (&it.field, &it.value, &it.source) == (&new.field, &new.value, &new.source)
            })
        {
            if new.remedy.is_empty() {
                new.remedy = rule.remedy.into();
            }
            faults.push(fault);
        }
    }
}
