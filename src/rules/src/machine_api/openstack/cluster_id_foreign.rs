use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-cluster-id-foreign",
    action: Action::Warn,
    what: "A tag or the server's metadata has another cluster's `openshiftClusterID`.",
    why: "The installer, `teardown` and `orphans` tell whose a resource is by this mark. This \
        cluster's uninstall leaves the resource, and the other's may delete it.",
    remedy: "Use this cluster's infra ID.",
    example: Example {
        bad: "tags: [openshiftClusterID=other-abcde]",
        field: "tags[0]",
        good: "tags: [openshiftClusterID=demo-x7k2p]",
        ..Example::NEW_OPENSTACK_SPEC
    },
    check: Check::OpenStackSpec(check),
};

fn check(spec: &OpenStackSpec, cx: &mut Context<'_>) -> Checked {
    let (object, cluster) = (cx.input.object, cx.input.cluster);
    let Some(ours) = cluster.infra_id.as_deref().or(object.cluster_label()) else { return Ok(()) };
    let mut report = |field: String, id: &str| {
        let message = format!("names the cluster {}, but this is {}", quoted(id), quoted(ours));
        cx.report(&field, id, message);
    };
    let mut check_tags = |field: &dyn Fn() -> String, tags: &[String]| {
        for (index, tag) in tags.iter().enumerate() {
            if let Some((os::INSTALLER_KEY, id)) = tag.split_once('=')
                && id != ours
            {
                report(format!("{}[{index}]", field()), id);
            }
        }
    };
    check_tags(&|| "tags".to_owned(), &spec.tags);
    for (index, port) in spec.ports.iter().enumerate() {
        check_tags(&|| format!("ports[{index}].tags"), &port.tags);
    }
    for (index, network) in spec.networks.iter().enumerate() {
        check_tags(&|| format!("networks[{index}].portTags"), &network.port_tags);
        for (inner, subnet) in network.subnets.iter().enumerate() {
            let field = || format!("networks[{index}].subnets[{inner}].portTags");
            check_tags(&field, &subnet.port_tags);
        }
    }
    if let Some(id) = spec.server_metadata.get(os::INSTALLER_KEY).filter(|id| *id != ours) {
        report(format!("serverMetadata.{}", os::INSTALLER_KEY), id);
    }
    Ok(())
}
