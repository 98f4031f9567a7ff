use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-image-duplicated",
    action: Action::Deny,
    what: "More than one image has the name, and the tags if any are given.",
    why: "Glance allows it, but the provider needs exactly one, and fails the Machine.",
    remedy: "Delete, hide or rename all but one.",
    example: Example {
        bad: "image: rhcos-nightly",
        field: "image",
        good: "image: rhcos-4.5",
        ..Example::NEW_OPENSTACK_SPEC
    },
    check: Check::OpenStack(check),
};

fn check(plan: &os::Plan, cx: &mut PlanContext<'_>) -> Checked {
    let images = plan.find_images(cx)?;
    if images.len() > 1 {
        let Field { path: field, value: name } = &plan.image;
        let message = format!(
            "{} images in {} are {}: {}",
            images.len(),
            cx.place(),
            super::lookup::image_wanted(plan),
            listed(images.iter().map(|image| &image.id))
        );
        let recorded = already_runs_on(Setting::Image, cx);
        cx.report(field, name, message).certain_if(!recorded);
    }
    Ok(())
}
