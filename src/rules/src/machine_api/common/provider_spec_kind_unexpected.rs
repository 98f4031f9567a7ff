use machineguard_model::ProviderSpec;

use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "provider-spec-kind-unexpected",
    action: Action::Warn,
    what: "The providerSpec's `kind` or `apiVersion` is not one that its cloud has ever used.",
    why: "The providers ignore both, but other tools do not, and it often marks a spec pasted \
        from elsewhere.",
    remedy: "Use the values of the cluster's other Machines.",
    example: Example {
        bad: "kind: AWSMachineProviderConf",
        field: "kind",
        good: "apiVersion: awsproviderconfig.openshift.io/v1beta1",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::Object(check),
};

const AWS_GROUPS: &[&str] = &[
    names::API_GROUP,
    "awsproviderconfig.openshift.io",
    "awsproviderconfig",
    "aws.cluster.k8s.io",
];
const OPENSTACK_GROUPS: &[&str] =
    &[names::API_GROUP, "openstackproviderconfig.openshift.io", "openstackproviderconfig"];
const VERSIONS: [&str; 3] = ["v1alpha1", "v1beta1", "v1"];

fn check(object: &Object, cx: &mut Context<'_>) -> Checked {
    let Some(launch) = object.launches.first() else { return Ok(()) };
    // One that is not text is another rule's.
    if object.machine_api().provider_issues.iter().any(|issue| issue.is_of_type_meta()) {
        return Ok(());
    }
    let (kind, api_version, groups) = match &launch.spec {
        ProviderSpec::Aws(spec) => (&spec.kind, &spec.api_version, AWS_GROUPS),
        ProviderSpec::OpenStack(spec) => (&spec.kind, &spec.api_version, OPENSTACK_GROUPS),
        ProviderSpec::Capa(_) | ProviderSpec::Capo(_) => return Ok(()),
    };
    let expected = launch.account.platform.spec_kind();
    let known = |(group, version)| groups.contains(&group) && VERSIONS.contains(&version);
    if !kind.eq_ignore_ascii_case(expected) {
        let message = format!("is {}, not {expected}", quoted(kind));
        cx.report(&object.kind.provider_field("kind"), kind, message);
    } else if !api_version.split_once('/').is_some_and(known) {
        let message = format!("{} is not an API version of {expected}", quoted(api_version));
        cx.report(&object.kind.provider_field("apiVersion"), api_version, message);
    }
    Ok(())
}
