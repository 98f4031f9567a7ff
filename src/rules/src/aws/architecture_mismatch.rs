use super::lookup;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-architecture-mismatch",
    action: Action::Deny,
    what: "The AMI and the instance type have different processor architectures. A NodePool \
        that names no AMI gets one for its `spec.arch`. Cluster API launches only x86_64 and arm64 \
        types.",
    why: "Both exist, but EC2 refuses the pair. See ProcessorInfo and Image in the EC2 API \
        Reference.",
    remedy: "Use an AMI and an instance type of one architecture.",
    example: Example {
        bad: "instanceType: m6g.large",
        field: "instanceType",
        good: "instanceType: m6g.large\nami: {id: ami-0a64a64a64a64a640}",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::Aws(check),
};

fn check(plan: &aws::Plan, cx: &mut PlanContext<'_>) -> Checked {
    if !plan.architectures.is_empty()
        && let Some(kind) = lookup::instance_type(plan, cx)?
        && let Some((fault, remedy)) = fault_without_image(&kind, plan)
    {
        let fault = format!("runs {}, but {fault}", listed(&kind.architectures));
        let message = format!("{} {fault}", quoted(&kind.name));
        cx.report(&plan.instance_type.path, &message, &message).remedy(remedy);
        return Ok(());
    }
    if matches!(plan.image.value, aws::ImageSource::Release { .. }) {
        return Ok(());
    }
    let (image, kind) = lookup::ami_and_type(plan, cx)?;
    if !image.suits_architecture_of(&kind) {
        let message = format!(
            "{} runs {}, but AMI {} is {}",
            quoted(&kind.name),
            listed(&kind.architectures),
            quoted(&image.id),
            image.architecture
        );
        cx.report(
            &plan.instance_type.path,
            format!("{} {}", kind.name, image.architecture),
            message,
        );
    }
    Ok(())
}

/// With its remedy.
fn fault_without_image(
    kind: &aws::InstanceType,
    plan: &aws::Plan,
) -> Option<(String, &'static str)> {
    match plan.image.value {
        _ if kind.architectures.is_empty() => None,
        _ if plan.architecture_of(kind).is_none() => Some((
            format!("the provider launches only {}", plan.architectures.join(" and ")),
            "Use another instance type.",
        )),
        aws::ImageSource::Release { architecture: booted }
            if !booted.is_empty() && !kind.architectures.iter().any(|it| it == booted) =>
        {
            Some((
                format!("the pool's architecture makes it boot the release's {booted} AMI"),
                "Use an instance type of that architecture, or create a pool with another spec.arch.",
            ))
        }
        _ => None,
    }
}
