use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-cloud-not-found",
    action: Action::Deny,
    what: "`cloudName` is not one of the clouds in the Secret's `clouds.yaml`.",
    why: "The provider cannot log in, so the Machine is neither created nor deleted.",
    remedy: "Name an entry under `clouds` in that file; the installer's is openstack. \
        If you are adding a cloud, apply the Secret first.",
    example: Example {
        bad: "cloudName: shiftstack",
        field: "cloudName",
        good: "cloudName: openstack",
        ..Example::NEW_OPENSTACK_SPEC
    },
    check: Check::OpenStackSpec(check),
};

fn check(spec: &OpenStackSpec, cx: &mut Context<'_>) -> Checked {
    // Any question would do, and other rules ask this one.
    if let Some(launch) = cx.launch()
        && let Err(unknown) = cx.ask(os::Flavors)
        && unknown.cause == machineguard_model::facts::Cause::NoCredentials
        && unknown == os::no_such_cloud(&launch.account.secret, &spec.cloud_name)
    {
        cx.report("cloudName", &spec.cloud_name, &*unknown.detail);
    }
    Ok(())
}
