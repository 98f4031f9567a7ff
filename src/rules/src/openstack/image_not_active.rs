use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-image-not-active",
    action: Action::Deny,
    what: "The image is queued, still uploading or deactivated.",
    why: "The provider finds it, but Nova and Cinder refuse it, and the Machine stays in \
        Provisioning.",
    remedy: "Finish the upload or reactivate the image.",
    example: Example {
        bad: "image: rhcos-4.4",
        field: "image",
        good: "image: rhcos-4.5",
        ..Example::NEW_OPENSTACK_SPEC
    },
    check: Check::OpenStack(check),
};

fn check(plan: &os::Plan, cx: &mut PlanContext<'_>) -> Checked {
    let image = super::lookup::boot_image(plan, cx)?;
    if !image.is_active() {
        let Field { path: field, value: name } = &plan.image;
        let shown = if plan.image_source == os::ImageSource::Name { name } else { &image.name };
        let message = format!(
            "image {} ({}) in {} is {}, not active",
            quoted(shown),
            image.id,
            cx.place(),
            image.status
        );
        let recorded = already_runs_on(Setting::Image, cx);
        cx.report(field, name, message).certain_if(!recorded);
    }
    Ok(())
}
