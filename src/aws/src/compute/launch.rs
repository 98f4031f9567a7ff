//! Launches a Machine's instance, and tells a bad spec from a bad moment.

use aws_sdk_ec2::error::ProvideErrorMetadata;
use machineguard_cloud::{CreateError, FreshFacts, Instance, Progress};
use machineguard_model::aws::Tags;
use machineguard_model::decode::DecodeIssueKind;
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::machine_api::aws::Spec;
use machineguard_model::text::{one_line, shortened};
use machineguard_model::{Behaviour, ClusterInfo, Object, names};

use super::owner::Owner;
use super::request::{self, invalid};
use super::{add_tags, instance, lookups, spec_of};
use crate::provider::AwsCloud;
use crate::session::Action;

/// A 401 that is about a Marketplace AMI, and not about the credentials.
const NOT_SUBSCRIBED: &str = "OptInRequired";

type Outcome = Result<Progress<Instance>, CreateError>;

pub(super) async fn launch(
    cloud: &AwsCloud,
    machine: &Object,
    cluster: &ClusterInfo,
    user_data: &[u8],
) -> Outcome {
    const ACTION: Action = Action::required("ec2:RunInstances");
    let session = cloud.session().await?;
    let (ec2, spec, owner) = (&session.ec2, supported_spec(machine)?, Owner::of(machine));
    let Some(cluster_key) = owner.cluster_key.clone() else {
        return Err(CreateError::Invalid(format!("the label {} is empty", names::CLUSTER_LABEL)));
    };
    let plan = spec.plan(machine, cluster);
    let chosen = FreshFacts::default().resolve(cloud, |facts| plan.choose(facts)).await?;
    let resolved = chosen.map_err(|unmatched| invalid(&unmatched.path, unmatched.value))?;
    let needs_carrier = lookups::needs_carrier(ec2, spec, &resolved).await?;
    if resolved.security_groups.is_empty() {
        return Err(without_groups(machine, cluster));
    }
    let input = request::run_instances(&owner, spec, cluster, &resolved, needs_carrier, user_data)?;

    if let Some(host) = input.get_placement().as_ref().and_then(|placement| placement.host_id()) {
        // The host is the user's and may be another account's. As for the stock provider, the tag
        // is a courtesy that a launch does not depend on.
        add_tags(ec2, host, &Tags::from([(cluster_key, "shared".to_owned())])).await.ok();
    }

    let call = async {
        match Box::pin(input.send_with(&ec2.client)).await {
            Ok(reply) => Ok(reply.instances().first().map(|launched| {
                let launched = instance::describe(launched, session.region().as_ref(), &[]);
                // On a Machine, these two say that EC2 has listed its instance, which it has not yet.
                Ok(Progress::Done(Instance { addresses: Vec::new(), location: None, ..launched }))
            })),
            Err(error) => {
                let status = error.raw_response().map(|response| response.status().as_u16());
                refusal(status, error.code(), error.message())
                    .map(|refused| Some(Err(refused)))
                    .ok_or(error)
            }
        }
    };
    ec2.get(ACTION, call, |outcome| outcome).await?
}

fn without_groups(machine: &Object, cluster: &ClusterInfo) -> CreateError {
    if !cluster.has(Behaviour::AwsLaunchesWithoutSecurityGroups) {
        return invalid("securityGroups", "match no group");
    }
    CreateError::Unsupported {
        field: machine.kind.provider_field("securityGroups"),
        reason: "match no group, and only the stock provider falls back on the VPC's default"
            .to_owned(),
    }
}

/// The spec, unless a launch would leave out a part of it.
fn supported_spec(machine: &Object) -> Result<&Spec, CreateError> {
    let unsupported = |field: &str, reason: String| CreateError::Unsupported {
        field: machine.kind.provider_field(field),
        reason,
    };
    if let Some(issue) = machine.machine_api().provider_issues.first() {
        let reason = match &issue.kind {
            DecodeIssueKind::UnknownKey { .. } => {
                "is not a known key, and a newer provider may honour it".to_owned()
            }
            DecodeIssueKind::Unquoted { .. } => "must be a string; put it in quotes".to_owned(),
            DecodeIssueKind::WrongType { expected, found } => {
                format!("must be {expected}, not {found}")
            }
        };
        return Err(unsupported(&issue.path, reason));
    }
    let spec = spec_of(machine).ok_or_else(|| invalid("", "is not a spec for AWS"))?;
    let host = spec.placement.host.as_ref().and_then(|host| host.dedicated_host.as_ref());
    if host.is_some_and(|host| !matches!(&*host.allocation_strategy, "" | "UserProvided")) {
        return Err(unsupported(
            "placement.host.dedicatedHost.allocationStrategy",
            "only the stock provider allocates a host; give the id of one instead".to_owned(),
        ));
    }
    Ok(spec)
}

/// What the errors that are particular to a launch mean. Any other, even one that is new to us,
/// may pass.
fn refusal(status: Option<u16>, code: Option<&str>, message: Option<&str>) -> Option<CreateError> {
    let code = code?;
    // The messages of these errors speak of the spec's own values and the account's limits.
    let message = shortened(message.unwrap_or_default(), 240);
    let detail =
        format!("EC2 refused the launch ({}): {}", shortened(code, 60), one_line(&message));

    if code == "IdempotentParameterMismatch" {
        // The spec or the user data has changed since.
        Some(CreateError::TokenTaken)
    } else if code == "IdempotentInstanceTerminated" {
        Some(CreateError::Ended)
    } else if code.starts_with("Insufficient")
        || (code.ends_with("Exceeded") && code != "RequestLimitExceeded")
    {
        // Capacity or quota. Often a 500, but no outage: other Machines' calls need not pause.
        Some(Unknown::new(Cause::Unavailable, detail).into())
    } else if code == NOT_SUBSCRIBED || blames_spec(status, code) {
        Some(CreateError::Invalid(detail))
    } else {
        None
    }
}

/// Whether EC2 would refuse the same request at any time.
pub(super) fn blames_spec(status: Option<u16>, code: &str) -> bool {
    status == Some(400)
        && ["Invalid", "Missing", "Unsupported"].iter().any(|prefix| code.starts_with(prefix))
        && !code.contains("State")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::fixtures::machine_with;
    use super::*;

    #[test]
    fn only_a_refusal_of_the_spec_itself_is_final() {
        for (status, code, expected) in [
            (400, "InvalidKeyPair.NotFound", "invalid"),
            (400, "InvalidParameterValue", "invalid"),
            (400, "InvalidBlockDeviceMapping", "invalid"),
            (400, "Unsupported", "invalid"),
            (401, "OptInRequired", "invalid"),
            (401, "AuthFailure", "other"),
            (400, "IdempotentParameterMismatch", "token"),
            (400, "IdempotentInstanceTerminated", "ended"),
            (500, "InsufficientInstanceCapacity", "shortage"),
            (400, "InsufficientFreeAddressesInSubnet", "shortage"),
            (400, "VcpuLimitExceeded", "shortage"),
            (400, "MaxSpotInstanceCountExceeded", "shortage"),
            (400, "InvalidHostState", "other"),
            (400, "SpotMaxPriceTooLow", "other"),
            (400, "PendingVerification", "other"),
            (403, "InvalidClientTokenId", "other"),
            (403, "UnauthorizedOperation", "other"),
            (503, "RequestLimitExceeded", "other"),
            (500, "InternalError", "other"),
        ] {
            let sorted = match refusal(Some(status), Some(code), None) {
                Some(CreateError::Invalid(_)) => "invalid",
                Some(CreateError::TokenTaken) => "token",
                Some(CreateError::Ended) => "ended",
                Some(_) => "shortage",
                None => "other",
            };
            assert_eq!(sorted, expected, "{code}");
        }
    }

    #[test]
    fn what_cannot_be_honoured_is_named() {
        let host = json!({"dedicatedHost": {"allocationStrategy": "Dynamic"}});
        for (spec, path) in [
            (
                json!({"placement": {"host": host}}),
                "placement.host.dedicatedHost.allocationStrategy",
            ),
            (json!({"enclave": true}), "enclave"),
            (json!({"cpuOptions": {"threadsPerCore": 1}}), "cpuOptions.threadsPerCore"),
            (json!({"securityGroups": "sg-1"}), "securityGroups"),
            (json!({"keyName": 1.5}), "keyName"),
        ] {
            let machine = machine_with(spec);
            let Err(CreateError::Unsupported { field, .. }) = supported_spec(&machine) else {
                panic!("{path} was accepted");
            };
            assert_eq!(field, format!("spec.providerSpec.value.{path}"));
        }
    }

    #[test]
    fn no_group_fails_a_machine_only_where_the_stock_provider_would() {
        let on = |version| {
            let version = machineguard_model::Version::parse(version);
            without_groups(
                &machine_with(json!({})),
                &ClusterInfo { version, ..ClusterInfo::default() },
            )
        };
        assert!(matches!(
            ["4.10", "4.11"].map(on),
            [CreateError::Unsupported { .. }, CreateError::Invalid(_)]
        ));
    }

    #[test]
    fn what_the_installer_writes_is_supported() {
        let spec = json!({"metadata": {"creationTimestamp": null}, "publicIp": null, "tags": null});
        assert!(supported_spec(&machine_with(spec)).is_ok());
    }
}
