use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-image-duplicated",
    action: Action::Deny,
    what: "More than one image has the name.",
    why: "Glance allows it, but the provider needs exactly one, and fails the Machine.",
    remedy: "Delete, hide or rename all but one.",
    example: Example {
        platform: Platform::OpenStack,
        scenario: Scenario::NewSpec,
        bad: "image: rhcos-nightly",
        field: "image",
        good: "image: rhcos-4.5",
    },
    check: Check::OpenStack(check),
};

fn check(spec: &machine_api::openstack::Spec, cx: &mut Context<'_>) -> Checked {
    let images = super::resolve::boot_images(spec, cx)?;
    if images.len() > 1 {
        let (field, name) = spec.boot_image();
        let message = format!(
            "{} images in {} are called {}: {}",
            images.len(),
            cx.place(),
            quoted(name),
            listed(images.iter().map(|image| &image.id))
        );
        let recorded = already_runs_on(Effect::Image, cx);
        cx.report(field, name, message).certain_if(!recorded);
    }
    Ok(())
}
