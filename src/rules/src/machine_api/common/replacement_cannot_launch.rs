use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "replacement-cannot-launch",
    action: Action::Warn,
    what: "A Machine is deleted whose replacement could not launch: the owning set's template, \
        or the Machine's own spec if it has no owner, has a fault.",
    why: "The capacity would not come back. A deletion never waits for the cloud, so only \
        cached facts are used.",
    remedy: "Mend that before you rely on a new Machine.",
    example: Example {
        platform: Platform::OpenStack,
        scenario: Scenario::MachineDeletion,
        bad: "image: rhcos-lab",
        field: "image",
        good: "image: rhcos-4.5",
    },
    check: Check::Object(check),
};

fn check(object: &Object, cx: &mut Context<'_>) -> Checked {
    if !matches!(cx.input.change, Change::Delete) || object.kind != Kind::Machine {
        return Ok(());
    }
    let owner = object.owner().map(|(kind, name)| {
        cx.facts()
            .sets(&object.metadata.namespace)
            .into_iter()
            .find(|set| set.kind == kind && set.name() == name)
    });
    let template = match &owner {
        None => object,
        Some(Some(set)) if !set.is_deleting() && set.wanted_machines() > 0 => set,
        Some(_) => return Ok(()),
    };
    let rules = |rule: &Rule| crate::concerns_launch(rule.id);
    let outcome =
        crate::evaluate(rules, cx.input.stored(template, &Default::default()), cx.facts_mut());
    let findings = outcome.faults.iter().map(|fault| &fault.finding);
    for finding in
        findings.filter(|it| it.action == Action::Deny || crate::concerns_secret(&it.rule))
    {
        let source = format!("{} {}", template.kind.as_str(), quoted(template.name()));
        let message = format!(
            "a replacement from {source} would fail ({}): {}",
            finding.rule, finding.message
        );
        cx.report(&finding.field, &finding.value, message);
    }
    Ok(())
}
