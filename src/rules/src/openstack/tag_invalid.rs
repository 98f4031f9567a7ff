use std::fmt::Arguments;

use super::MAX_NEUTRON_CHARS;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-tag-invalid",
    action: Action::Deny,
    what: "A server tag is empty, is over 60 characters, or holds a comma or a slash; or the \
        server would have more than 50 tags. A port's tag of over 255 characters only warns.",
    why: "Nova refuses the server. The provider's two tags count towards the 50. Where \
        Neutron refuses a tag, the provider's next attempt takes the port without any tag or trunk.",
    remedy: "Shorten, rename or remove tags.",
    example: Example {
        platform: Platform::OpenStack,
        scenario: Scenario::NewSpec,
        bad: "tags: [team/payments]",
        field: "tags[0]",
        good: "tags: [team=payments]",
    },
    check: Check::OpenStack(check),
};

const MAX_TAGS: usize = 50;
const PROVIDER_TAGS: usize = 2;

fn check(spec: &machine_api::openstack::Spec, cx: &mut Context<'_>) -> Checked {
    for (index, tag) in spec.tags.iter().enumerate() {
        if let Some(fault) =
            if tag.is_empty() { Some("is empty".to_owned()) } else { super::tag_fault(tag) }
        {
            cx.report(&format!("tags[{index}]"), tag, format!("{} {fault}", quoted(tag)));
        }
    }
    // The provider removes no duplicates, and Nova counts them.
    let count = spec.tags.len() + PROVIDER_TAGS;
    if count > MAX_TAGS {
        cx.report(
            "tags",
            "",
            format!(
                "the server would have {count} tags with the provider's; Nova allows {MAX_TAGS}"
            ),
        );
    }
    if cx.input.cluster.has(Behaviour::OpenStackReadsPorts) {
        check_port_tags(spec, cx);
    }
    Ok(())
}

fn check_port_tags(spec: &machine_api::openstack::Spec, cx: &mut Context<'_>) {
    let mut check = |list: Arguments<'_>, tags: &[String]| {
        for (index, tag) in tags.iter().enumerate() {
            if tag.chars().count() > MAX_NEUTRON_CHARS {
                let message = format!(
                    "{} is longer than {MAX_NEUTRON_CHARS} characters, so the port gets no tag or trunk",
                    quoted(tag)
                );
                cx.report(&format!("{list}[{index}]"), tag, message).certain_if(false);
            }
        }
    };
    for (index, network) in spec.networks.iter().enumerate() {
        check(format_args!("networks[{index}].portTags"), &network.port_tags);
        for (position, subnet) in network.subnets.iter().enumerate() {
            check(
                format_args!("networks[{index}].subnets[{position}].portTags"),
                &subnet.port_tags,
            );
        }
    }
    for (index, port) in spec.ports.iter().enumerate() {
        check(format_args!("ports[{index}].tags"), &port.tags);
    }
}
