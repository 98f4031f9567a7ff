//! The rule manual, generated from the rules themselves.

use crate::Rule;

const PREAMBLE: &str = "\
# Rules

<!-- Generated from src/rules by `machineguard rules -o markdown`. -->

This page lists every built-in rule: what it finds, why that matters, and what to do about it. Look
up the id that a finding gives in square brackets. `machineguard explain RULE` prints the same text.

Each rule has a default action, which [a policy](machinepolicy.md) can change. `deny` refuses the
request, `warn` admits it with a warning, and `audit` only records the finding. Some requests are
[never denied](../explanation/never-denied.md), whatever the action.

Each example is a merge patch on a valid object. The tests run it against `examples/inventory.yaml`.

| Rule | Default | Finds |
|---|---|---|
";

/// One rule's section, in Markdown that also reads well on a terminal.
pub fn explain(rule: &Rule) -> String {
    let Rule { id, what, why, remedy, example, .. } = rule;
    format!(
        "## {id}\n\n{what} Default: `{action}`.\n\n{why}\n\n{remedy}\n\n{scenario} ({platform}):\n\n\
         ```yaml\n# Bad\n{bad}\n---\n# Good\n{good}\n```\n",
        action = rule.action.as_str(),
        scenario = example.scenario.describe(),
        platform = example.platform,
        bad = example.bad,
        good = example.good,
    )
}

/// The text of `docs/reference/rules.md`.
pub fn manual() -> String {
    let rows = crate::all().map(|rule| {
        format!("| [{0}](#{0}) | {1} | {2} |\n", rule.id, rule.action.as_str(), rule.what)
    });
    let sections = crate::all().map(|rule| format!("\n{}", explain(rule)));
    [PREAMBLE.to_owned()].into_iter().chain(rows).chain(sections).collect()
}
