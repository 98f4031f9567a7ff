use std::collections::HashMap;

use machineguard_model::openstack::Unlisted;

use super::flavor_too_small::shortfalls;
use super::lookup;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-image-not-found",
    action: Action::Deny,
    what: "The provider's look-up by name, tags or id finds no image. The message says so if one \
        of that name exists but is hidden, is another project's community image, or is shared \
        and not accepted. Those are found only by id.",
    why: "The Machine goes Failed, or stays in Provisioning. In the Machine API, \
        `rootVolume.sourceUUID` is a name too; before OpenShift 4.11, only with `sourceType: \
        image`.",
    remedy: "Upload the image, or name one that exists.",
    example: Example {
        bad: "image: rhcos-4.55",
        field: "image",
        good: "image: rhcos-4.5",
        ..Example::NEW_OPENSTACK_SPEC
    },
    check: Check::OpenStack(check),
};

fn check(plan: &os::Plan, cx: &mut PlanContext<'_>) -> Checked {
    if !plan.find_images(cx)?.is_empty() || !plan.names_image() {
        return Ok(());
    }
    match &plan.image_source {
        os::ImageSource::Id => {
            cx.not_found(&plan.image, "the image with the id", []);
        }
        os::ImageSource::Tagged { name, tags } => report_tags(plan, name, tags, cx),
        _ => report_name(plan, cx),
    }
    Ok(())
}

fn report_tags(plan: &os::Plan, name: &str, tags: &[String], cx: &mut PlanContext<'_>) {
    let namesakes = match name {
        "" => Default::default(),
        name => cx.hint(os::AnyImagesNamed(name.to_owned())),
    };
    let tagged: Vec<_> = namesakes.iter().filter(|image| image.has_tags(tags)).cloned().collect();
    if !report_obstacle(plan, name, &tagged, cx) {
        let message = format!("no image in {} is {}", cx.place(), lookup::image_wanted(plan));
        let value = format!("{name} tags={}", tags.join(","));
        let fault = cx.report(&plan.image.path, value.trim_start(), message);
        if !namesakes.is_empty() || name.is_empty() {
            fault.remedy("Tag the image with `openstack image set --tag`, or ask for other tags.");
        }
    }
}

/// Returns whether something keeps the first of `namesakes` from the provider's listing.
fn report_obstacle(
    plan: &os::Plan,
    name: &str,
    namesakes: &[os::Image],
    cx: &mut PlanContext<'_>,
) -> bool {
    let Some((obstacle, remedy)) = namesakes.first().and_then(|image| obstacle(image, name)) else {
        return false;
    };
    let ids = listed(namesakes.iter().map(|image| &image.id));
    let message = format!(
        "image {} ({ids}) {obstacle}, so the provider does not find it in {}",
        quoted(name),
        cx.place()
    );
    cx.report(&plan.image.path, name, message).remedy(remedy);
    true
}

fn report_name(plan: &os::Plan, cx: &mut PlanContext<'_>) {
    let Field { path: field, value: name } = &plan.image;
    let (namesakes, images) = (cx.hint(os::AnyImagesNamed(name.to_owned())), cx.hint(os::Images));
    if report_obstacle(plan, name, &namesakes, cx) {
        return;
    }
    let bootable = bootable_names(plan, &images, cx);
    if let Some(image) = images.iter().find(|image| image.id == *name) {
        let message =
            format!("{} is an image id, but the provider looks images up by name", quoted(name));
        let fault = cx.report(field, name, message);
        if bootable.contains(&image.name.as_str()) {
            fault.remedy(format!("Use its name, {}.", quoted(&image.name)));
        }
    } else {
        cx.not_found(&plan.image, "image", bootable);
    }
}

/// The names that would draw no denial in place of the plan's.
fn bootable_names<'i>(
    plan: &os::Plan,
    images: &'i [os::Image],
    cx: &mut PlanContext<'_>,
) -> Vec<&'i str> {
    let flavors = cx.without_evidence(|cx| cx.hint(os::Flavors));
    let is_planned =
        |it: &&os::Flavor| plan.flavor.value == *if plan.is_flavor_id { &it.id } else { &it.name };
    let flavor = flavors.iter().find(is_planned);
    let fits = |image: &os::Image| {
        (!plan.boots_from_volume() || plan.root_volume_gib.value >= lookup::disk_needed(image))
            && flavor.is_none_or(|flavor| shortfalls(plan, image, flavor).next().is_none())
    };
    // Glance's database compares names in any letter case.
    let mut namesakes: HashMap<String, usize> = HashMap::new();
    for image in images {
        *namesakes.entry(image.name.to_lowercase()).or_default() += 1;
    }
    (images.iter())
        .filter(|image| image.is_active() && obstacle(image, &image.name).is_none() && fits(image))
        .filter(|image| namesakes.get(&image.name.to_lowercase()) == Some(&1))
        .map(|image| image.name.as_str())
        .collect()
}

fn obstacle(image: &os::Image, name: &str) -> Option<(&'static str, &'static str)> {
    Some(match image.unlisted {
        Some(Unlisted::Hidden) => ("is hidden", "Unhide it with `openstack image set --unhidden`."),
        Some(Unlisted::Community) => (
            "is another project's community image",
            "Have it shared with the project, or upload a copy.",
        ),
        Some(Unlisted::Unaccepted) => {
            ("is shared but not accepted", "Accept it with `openstack image set --accept`.")
        }
        None if name.contains(':') => {
            ("has a colon, which Glance reads as an operator", "Rename the image.")
        }
        None => return None,
    })
}
