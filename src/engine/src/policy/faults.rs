//! What keeps a policy that compiles from doing what it says.

use machineguard_model::text::{is_misspelling, quoted};
use machineguard_model::{Action, Family, Finding, Kind, Platform};
use serde_json::Value;

use crate::policy::api::{Match, Role};
use crate::policy::{Policy, Problem, default_faults, overlap};

/// The rule id of a [`Problem`].
pub const POLICY_INVALID: &str = "policy-invalid";

const ACCOUNT_PREFIX: &str = "system:serviceaccount:";
const ACCOUNT_GROUP: &str = "system:serviceaccounts";

impl Policy {
    /// Compiles a policy that is not stored yet, and refuses it for any fault.
    pub fn accept(object: &Value) -> Result<Self, Vec<Problem>> {
        let policy = Self::compile(object)?;
        let faults = policy.faults();
        if faults.is_empty() { Ok(policy) } else { Err(faults) }
    }

    /// Any of these refuses the policy when it is checked or applied. One that is already stored
    /// stays in force, and its status names them.
    pub fn faults(&self) -> Vec<Problem> {
        let spec = &self.spec;
        let mut faults = Vec::from_iter(self.validations.iter().flat_map(|it| it.faults.clone()));
        let own_faults = |parent: &str, matching| {
            [pattern_faults(parent, matching), kind_faults(parent, &spec.matching, matching)]
                .concat()
        };
        faults.extend(own_faults("spec", &spec.matching));
        for (index, validation) in spec.validations.iter().enumerate() {
            let field = format!("spec.validations[{index}]");
            faults.extend(own_faults(&field, &validation.matching));
        }
        for (index, exception) in spec.exceptions.iter().enumerate() {
            let field = format!("spec.exceptions[{index}]");
            faults.extend(own_faults(&field, &exception.matching));
        }
        match contradiction("spec", &[&spec.matching], "") {
            Some(fault) => faults.push(fault),
            None => faults.extend(self.unreachable_parts()),
        }
        for (index, pattern) in spec.controllers.iter().enumerate() {
            let field = format!("spec.controllers[{index}]");
            faults.extend(user_fault(pattern).map(|message| Problem { field, message }));
        }
        faults.extend(default_faults::of(spec));
        faults
    }

    /// The parts that apply to none of the objects that the policy matches.
    fn unreachable_parts(&self) -> Vec<Problem> {
        let (spec, outer, mut faults) = (&self.spec, &self.spec.matching, Vec::new());
        for (index, rule) in spec.rules.iter().enumerate() {
            let field = format!("spec.rules[{index}].id");
            faults.extend(unreachable_rule(field, &rule.id, &[outer]));
        }
        for (index, validation) in self.validations.iter().enumerate() {
            let field = format!("spec.validations[{index}]");
            faults.extend(contradiction(&field, &[outer, &validation.matching], "spec.match"));
        }
        for (index, exception) in self.exceptions.iter().enumerate() {
            let (field, both) = (format!("spec.exceptions[{index}]"), [outer, &exception.matching]);
            let of_its_rule = || match self.validations.iter().find(|it| it.id == exception.rule) {
                Some(own) => {
                    let all = [outer, &own.matching, &exception.matching];
                    contradiction(&field, &all, "the match of its validation")
                }
                None => unreachable_rule(format!("{field}.rule"), &exception.rule, &both),
            };
            faults.extend(contradiction(&field, &both, "spec.match").or_else(of_its_rule));
        }
        let clouds = [
            ("aws", Platform::Aws, &spec.defaults.aws),
            ("openstack", Platform::OpenStack, &spec.defaults.openstack),
        ];
        for (key, platform, _) in clouds.iter().filter(|(.., it)| !it.is_empty()) {
            faults.extend(other_platform(
                format!("spec.defaults.{key}"),
                Some(*platform),
                &[outer],
            ));
        }
        let unmatched = if outer.families.contains(&Family::MachineApi) {
            matches_no_worker(outer).then_some("workers")
        } else {
            Some("objects of the Machine API")
        };
        if let Some(unmatched) = unmatched.filter(|_| clouds.iter().any(|(.., it)| !it.is_empty()))
        {
            let message = format!("are added only to {unmatched}, and the policy matches none");
            faults.push(Problem { field: "spec.defaults".to_owned(), message });
        }
        faults
    }

    /// The faults that replacing `old` with this policy introduces, and those that it inherits.
    pub fn faults_since(&self, old: impl FnOnce() -> Option<Self>) -> (Vec<Problem>, Vec<Problem>) {
        let faults = self.faults();
        let old = if faults.is_empty() { None } else { old() };
        let earlier = old.map(|old| old.faults()).unwrap_or_default();
        let mut earlier = Vec::from_iter(earlier.iter().map(Problem::identity));
        faults.into_iter().partition(|fault| {
            let identity = fault.identity();
            let inherited = earlier.iter().position(|old| *old == identity);
            inherited.map(|index| earlier.swap_remove(index)).is_none()
        })
    }
}

impl Problem {
    pub fn into_finding(self, action: Action) -> Finding {
        let Self { field, message } = self;
        let remedy = match action {
            Action::Deny => "",
            _ => "The stored policy stays in force, but a new one would be refused. Correct it.",
        };
        let (rule, value) = (POLICY_INVALID.into(), String::new());
        Finding { rule, action, field, value, message, remedy: remedy.into(), source: None }
    }

    /// Without its indexes, line and column, which an edit of something else shifts.
    fn identity(&self) -> String {
        let mut identity = self.field.replace(|c: char| c.is_ascii_digit(), "");
        let mut previous = "";
        for word in self.message.split(' ') {
            if !matches!(previous, "line" | "column") {
                identity.push_str(word);
            }
            previous = word;
        }
        identity
    }
}

fn pattern_faults(parent: &str, matching: &Match) -> Vec<Problem> {
    let lists = [("names", &matching.names), ("namespaces", &matching.namespaces)];
    let faults = lists.into_iter().flat_map(|(key, patterns)| {
        let unmatchable = patterns.iter().enumerate().filter(|(_, it)| !can_match_a_name(it));
        unmatchable.map(move |(index, pattern)| Problem {
            field: format!("{parent}.match.{key}[{index}]"),
            message: format!(
                "{} can match no name: names have lower-case letters and digits with - or . \
                 between them, and * is the only wildcard",
                quoted(pattern)
            ),
        })
    });
    faults.collect()
}

/// The kinds that `matching` lists, and that no family of it and of the policy has.
fn kind_faults(parent: &str, policy: &Match, matching: &Match) -> Vec<Problem> {
    let families = overlap::families(&[policy, matching]);
    let faults = matching.kinds.iter().enumerate().filter_map(|(index, name)| {
        let named = || Kind::reviewed().filter(|kind| name == kind);
        let kind = named().next().filter(|_| named().all(|it| !families.contains(&it.family())))?;
        let (name, family) = (kind.as_str(), kind.family().as_str());
        Some(Problem {
            field: format!("{parent}.match.kinds[{index}]"),
            message: format!("{name} is a kind of {family}, which match.families leaves out"),
        })
    });
    faults.collect()
}

fn can_match_a_name(pattern: &str) -> bool {
    let is_letter = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '*';
    pattern.split('.').all(|label| {
        label.starts_with(is_letter)
            && label.ends_with(is_letter)
            && label.chars().all(|c| is_letter(c) || c == '-')
    })
}

/// Only a service account's name has a known form.
fn user_fault(pattern: &str) -> Option<String> {
    let is_account = |rest: &str| match rest.split_once(':') {
        Some((namespace, name)) => can_match_a_name(namespace) && can_match_a_name(name),
        None => rest.contains('*') && can_match_a_name(rest),
    };
    let start = Vec::from_iter(pattern.split([':', '/']).take(2)).join(":");
    let is_misspelt = !pattern.starts_with(ACCOUNT_PREFIX)
        && !start.contains('*')
        && is_misspelling(&start, ACCOUNT_PREFIX.trim_end_matches(':'));
    let is_impossible = pattern.is_empty()
        || is_misspelt
        || pattern.starts_with(ACCOUNT_GROUP)
        || pattern.strip_prefix(ACCOUNT_PREFIX).is_some_and(|rest| !is_account(rest));
    is_impossible.then(|| {
        format!(
            "{} can match no user: a service account is {ACCOUNT_PREFIX}NAMESPACE:NAME, and * is \
             the only wildcard",
            quoted(pattern)
        )
    })
}

/// The last of `matches` is that of `parent`. It can only narrow those before it, named `others`.
fn contradiction(parent: &str, matches: &[&Match], others: &str) -> Option<Problem> {
    let key = overlap::conflict(matches)?;
    let cause = if let ("roles", Some(kind)) = (key, overlap::control_plane_as_worker(matches)) {
        format!("a {} is never a Worker", kind.as_str())
    } else if overlap::conflict(&[matches.last()?]).is_some() {
        "contradicts itself".to_owned()
    } else {
        format!("has nothing in common with {others}")
    };
    let message = format!("{cause}, so no object matches");
    Some(Problem { field: format!("{parent}.match.{key}"), message })
}

fn unreachable_rule(field: String, id: &str, matches: &[&Match]) -> Option<Problem> {
    let rule = machineguard_rules::find(id)?;
    if overlap::families(matches).into_iter().any(|family| rule.applies_to(family)) {
        return other_platform(field, platform_of(id), matches);
    }
    let needed = Family::ALL.into_iter().filter(|family| rule.applies_to(*family));
    let needed = Vec::from_iter(needed.map(Family::as_str)).join(" and ");
    let message = format!("applies only to {needed}, which match.families leaves out");
    Some(Problem { field, message })
}

/// The only one on which a built-in rule has findings.
fn platform_of(id: &str) -> Option<Platform> {
    match machineguard_rules::find(id)?.id.split_once('-')?.0 {
        "aws" => Some(Platform::Aws),
        "openstack" => Some(Platform::OpenStack),
        _ => None,
    }
}

fn other_platform(field: String, needed: Option<Platform>, matches: &[&Match]) -> Option<Problem> {
    let needed = needed.filter(|it| !overlap::platforms(matches).contains(it))?;
    let message = format!("applies only on {needed}, which match.platforms leaves out");
    Some(Problem { field, message })
}

fn matches_no_worker(Match { kinds, roles, .. }: &Match) -> bool {
    (!roles.is_empty() && !roles.contains(&Role::Worker))
        || (!kinds.is_empty() && kinds.iter().all(|kind| *kind == Kind::ControlPlaneMachineSet))
}
