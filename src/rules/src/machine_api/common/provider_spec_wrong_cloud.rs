use machineguard_model::machine_api::Dispatch;

use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "provider-spec-wrong-cloud",
    action: Action::Deny,
    what: "The providerSpec is for AWS in an OpenStack cluster, or the reverse. A new spec of any other cloud only warns.",
    why: "The cluster's provider finds none of the fields that it needs.",
    remedy: "Start from a MachineSet of this cluster.",
    example: Example {
        bad: "kind: OpenstackProviderSpec",
        field: "",
        good: "kind: AWSMachineProviderConfig",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::Object(check),
};

fn check(object: &Object, cx: &mut Context<'_>) -> Checked {
    if let Dispatch::WrongCloud { spec, cluster } = object.machine_api().dispatch {
        let message =
            format!("is of kind {}, but this cluster runs on {cluster}", spec.spec_kind());
        cx.report(&object.kind.provider_field(""), spec, message);
    }
    if let (Dispatch::Unsupported, Some(cluster)) =
        (object.machine_api().dispatch, cx.input.cluster.platform)
    {
        let kind = Dispatch::kind_in(object.provider_value());
        // The provider ignores `kind`, so an edit of it would only switch the rules off.
        let was_checked = cx.input.old().is_some_and(|old| old.platform().is_some());
        let message = format!("is of kind {}, but this cluster runs on {cluster}", quoted(kind));
        cx.report(&object.kind.provider_field(""), kind, message).certain_if(was_checked);
    }
    Ok(())
}
