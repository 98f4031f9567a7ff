//! Whether one object can meet several matches. In doubt, it can.

use machineguard_model::{Family, Kind, Platform, Selector};

use crate::policy::api::{Match, Role, matches_pattern};

/// Comparing takes quadratic time, so anything longer is taken to overlap.
const MAX_ENTRIES: usize = 32;
const MAX_PATTERN_BYTES: usize = 253;

/// The key on which no object can meet all of `matches`.
pub(super) fn conflict(matches: &[&Match]) -> Option<&'static str> {
    let kinds = kinds(matches);
    let has_other_names =
        kinds.iter().any(|it| *it == Kind::Machine || it.family() == Family::ClusterApi);
    let roles = common(&[Role::ControlPlane, Role::Worker], matches, |it| &it.roles);
    let apart = |patterns: fn(&Match) -> &[String]| {
        matches.iter().any(|a| matches.iter().any(|b| are_apart(patterns(a), patterns(b))))
    };
    [
        ("families", families(matches).is_empty()),
        ("kinds", kinds.is_empty()),
        ("platforms", platforms(matches).is_empty()),
        ("roles", roles.is_empty() || control_plane_as_worker(matches).is_some()),
        ("namespaces", apart(|it| &it.namespaces)),
        // A Machine can meet one by its own name, and another by that of its set.
        ("names", !has_other_names && apart(|it| &it.names)),
        ("selector", selectors_conflict(matches)),
    ]
    .into_iter()
    .find_map(|(key, conflicts)| conflicts.then_some(key))
}

pub(super) fn families(matches: &[&Match]) -> Vec<Family> {
    common(&Family::ALL, matches, |it| &it.families)
}

pub(super) fn kinds(matches: &[&Match]) -> Vec<Kind> {
    let families = families(matches);
    let of_families = Vec::from_iter(Kind::reviewed().filter(|it| families.contains(&it.family())));
    common(&of_families, matches, |it| &it.kinds)
}

pub(super) fn platforms(matches: &[&Match]) -> Vec<Platform> {
    common(&Platform::ALL, matches, |it| &it.platforms)
}

/// A kind of control plane, if only such kinds and only workers are matched.
pub(super) fn control_plane_as_worker(matches: &[&Match]) -> Option<Kind> {
    let kinds = kinds(matches);
    let is_control_plane =
        |kind: &Kind| matches!(kind, Kind::ControlPlaneMachineSet | Kind::KubeadmControlPlane);
    let roles = common(&[Role::ControlPlane, Role::Worker], matches, |it| &it.roles);
    kinds.first().copied().filter(|_| roles == [Role::Worker] && kinds.iter().all(is_control_plane))
}

fn common<T: Copy, Name: PartialEq<T>>(
    all: &[T],
    matches: &[&Match],
    list: fn(&Match) -> &[Name],
) -> Vec<T> {
    let is_met = |it: &T| {
        matches.iter().all(|m| list(m).is_empty() || list(m).iter().any(|name| name == it))
    };
    all.iter().copied().filter(is_met).collect()
}

fn are_apart(a: &[String], b: &[String]) -> bool {
    let is_compared = |list: &[String]| {
        (1..=MAX_ENTRIES).contains(&list.len())
            && list.iter().all(|it| it.len() <= MAX_PATTERN_BYTES)
    };
    is_compared(a) && is_compared(b) && !a.iter().any(|a| b.iter().any(|b| share_a_name(a, b)))
}

fn share_a_name(a: &str, b: &str) -> bool {
    fn ends(pattern: &str) -> Option<(&str, &str)> {
        Some((pattern.split_once('*')?.0, pattern.rsplit_once('*')?.1))
    }
    match (ends(a), ends(b)) {
        // The wildcards of each can take whatever the other has between its ends.
        (Some((a_start, a_end)), Some((b_start, b_end))) => {
            (a_start.starts_with(b_start) || b_start.starts_with(a_start))
                && (a_end.ends_with(b_end) || b_end.ends_with(a_end))
        }
        _ => matches_pattern(a, b) || matches_pattern(b, a),
    }
}

/// Whether the labels that `matchLabels` asks for fail a selector, whatever the other labels are.
fn selectors_conflict(matches: &[&Match]) -> bool {
    let is_compared =
        |it: &&Selector| it.match_labels.len() + it.match_expressions.len() <= MAX_ENTRIES;
    let selectors = || matches.iter().map(|it| &it.selector).filter(is_compared);
    let labels = selectors().flat_map(|it| it.match_labels.clone()).collect();
    selectors().any(|selector| {
        let mut decided = selector.clone();
        let is_asked_for = |key| selectors().any(|it| it.match_labels.contains_key(key));
        let expressions = selector.match_expressions.iter().filter(|it| is_asked_for(&it.key));
        decided.match_expressions = expressions.cloned().collect();
        !decided.is_empty() && !decided.matches(&labels)
    })
}
