use super::names::Name;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-key-pair-not-found",
    action: Action::Deny,
    what: "The key pair does not exist in the region. Where no object names one, Cluster API \
        uses the key pair `default`.",
    why: "EC2 refuses the launch, and the Machine goes Failed. See KeyName under RunInstances in \
        the EC2 API Reference.",
    remedy: "Import the key pair, name another, or launch without one.",
    example: Example {
        bad: "keyName: opps",
        field: "keyName",
        good: "keyName: ops",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::Aws(check),
};

fn check(plan: &aws::Plan, cx: &mut PlanContext<'_>) -> Checked {
    if !Name::KeyPair.allows(&plan.key_pair.value) {
        return Ok(());
    }
    let Field { path, value: name } = &plan.key_pair;
    if !plan.is_default_key_pair {
        return super::lookup::require_listed(&plan.key_pair, "key pair", aws::KeyPairs, cx);
    }
    if !cx.need(path, aws::KeyPairs)?.contains(name) {
        let (key, place) = (quoted(name), cx.place());
        let message =
            format!("is not set, so the provider uses key pair {key}, which {place} lacks");
        cx.report(path, name, message)
            .remedy(r#"Name a key pair of the region, or give the name "" to launch without one."#);
    }
    Ok(())
}
