use std::sync::Arc;

use machineguard_model::facts::Question;
use machineguard_model::names::{REGION_LABEL, SIZE_LABEL, ZONE_LABEL};
use machineguard_model::syntax::is_label_value;

use crate::machine_api::metadata::VALUE_SYNTAX;
use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-label-invalid",
    action: Action::Deny,
    what: "The flavor, the server's zone or the `region_name` in the Secret's `clouds.yaml` is not \
        a valid label value, and the provider would write it as one.",
    why: "The server starts, and the API server refuses the labels. The Machine never gets its \
        addresses, so its Node's certificate is not approved.",
    remedy: "Use a name that is a label value. Or give the Machine the labels region, zone and \
        instance-type, each under machine.openshift.io/; the provider then writes none.",
    example: Example {
        bad: "# Its entry has \"region_name: North Campus\".\ncloudName: north-campus",
        field: "cloudName",
        good: "cloudName: openstack",
        ..Example::NEW_OPENSTACK_SPEC
    },
    check: Check::OpenStackSpec(check),
};

fn check(spec: &OpenStackSpec, cx: &mut Context<'_>) -> Checked {
    let labels = &cx.input.object.machine_metadata().labels;
    // Unless it finds all three, the provider writes all three.
    if [REGION_LABEL, ZONE_LABEL, SIZE_LABEL]
        .iter()
        .all(|key| labels.get(*key).is_some_and(|it| !it.is_empty()))
    {
        return Ok(());
    }
    let fault = |label: &str| format!("cannot be the value of the label {label}: {VALUE_SYNTAX}");

    // A name that the cloud is known to lack is another rule's to report.
    let (flavor, zone) = (&spec.flavor, &spec.availability_zone);
    if !is_label_value(flavor)
        && known(os::Flavors, cx).is_none_or(|all| all.iter().any(|it| it.name == *flavor))
    {
        cx.refuse("flavor", flavor, &fault(SIZE_LABEL));
    }
    if !is_label_value(zone) && known(os::ComputeZones, cx).is_none_or(|all| all.contains(zone)) {
        cx.refuse("availabilityZone", zone, &fault(ZONE_LABEL));
    }

    let login = cx.hint(os::StockLogin);
    if login.fault.is_none() && !is_label_value(&login.region) {
        let message = format!("its region_name {} {}", quoted(&login.region), fault(REGION_LABEL));
        cx.report("cloudName", &login.region, message);
    }
    if zone.is_empty() {
        let zones = cx.hint(os::ComputeZones);
        if let Some(first) = zones.first().filter(|_| !zones.iter().any(|it| is_label_value(it))) {
            let message = format!(
                "is not set, and every zone has a name such as {}, which {}",
                quoted(first),
                fault(ZONE_LABEL)
            );
            cx.report("availabilityZone", "", message);
        }
    }
    Ok(())
}

/// The fault does not rest on the answer.
fn known<Q: Question>(question: Q, cx: &mut Context<'_>) -> Option<Arc<Q::Answer>> {
    cx.without_evidence(|cx| cx.ask(question)).ok().flatten()
}
