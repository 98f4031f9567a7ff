//! The calls that delete. None of them detaches, forces or lifts a protection.

use aws_sdk_ec2::error::ProvideErrorMetadata;
use aws_sdk_ec2::types::{IpPermission, UserIdGroupPair};
use machineguard_cloud::Removal;
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::resource::ResourceKind;
use machineguard_model::text::{one_line, shortened};

use super::listing::{self, Selection};
use crate::session::{Action, Ec2, Request};

const IN_USE: &[&str] = &[
    "DependencyViolation",
    "IncorrectState",
    "InvalidGroup.InUse",
    "InvalidNetworkInterface.InUse",
    "VolumeInUse",
];

pub(crate) async fn remove(ec2: &Ec2, kind: ResourceKind, id: &str) -> Result<Removal, Unknown> {
    let client = &ec2.client;
    match kind {
        ResourceKind::Instance => {
            const ACTION: Action = Action::required("ec2:TerminateInstances")
                .absent_on(&["InvalidInstanceID.NotFound"]);
            delete(ec2, ACTION, client.terminate_instances().instance_ids(id).send()).await
        }
        ResourceKind::Interface => {
            const ACTION: Action = Action::optional("ec2:DeleteNetworkInterface")
                .absent_on(&["InvalidNetworkInterfaceID.NotFound"]);
            let request = client.delete_network_interface().network_interface_id(id);
            delete(ec2, ACTION, request.send()).await
        }
        ResourceKind::Volume => {
            const ACTION: Action =
                Action::optional("ec2:DeleteVolume").absent_on(&["InvalidVolume.NotFound"]);
            delete(ec2, ACTION, client.delete_volume().volume_id(id).send()).await
        }
        ResourceKind::SecurityGroup => {
            const ACTION: Action =
                Action::optional("ec2:DeleteSecurityGroup").absent_on(&["InvalidGroup.NotFound"]);
            delete(ec2, ACTION, client.delete_security_group().group_id(id).send()).await
        }
        ResourceKind::Trunk => Err(Unknown::new(Cause::NotCovered, "AWS has no trunks")),
    }
}

async fn delete<Reply>(
    ec2: &Ec2,
    action: Action,
    request: impl Request<Reply>,
) -> Result<Removal, Unknown> {
    let request = Box::pin(request);
    let outcome = async {
        match request.await {
            Ok(_) => Ok(Removal::Accepted),
            Err(error) => in_use(error.code(), error.message()).ok_or(error),
        }
    };
    Ok(ec2.find(action, outcome, Some).await?.unwrap_or(Removal::Accepted))
}

/// The messages of these errors hold nothing but resource ids.
fn in_use(code: Option<&str>, message: Option<&str>) -> Option<Removal> {
    let (code, message) = (code?, message.unwrap_or_default());
    // EC2 also refuses an attached interface with its most general code.
    (IN_USE.contains(&code) || (code == "InvalidParameterValue" && message.contains("in use")))
        .then(|| Removal::InUse(format!("{code}: {}", one_line(&shortened(message, 160)))))
}

pub(super) async fn revoke_references(
    ec2: &Ec2,
    group: &str,
    others: &[String],
) -> Result<(), Unknown> {
    const GONE: &[&str] = &["InvalidGroup.NotFound", "InvalidPermission.NotFound"];
    const INGRESS: Action = Action::optional("ec2:RevokeSecurityGroupIngress").absent_on(GONE);
    const EGRESS: Action = Action::optional("ec2:RevokeSecurityGroupEgress").absent_on(GONE);

    // One call for each rule: in a batch, a rule that has gone meanwhile would keep the rest.
    for found in listing::security_groups(ec2, Selection::Id(group)).await? {
        for rule in references(found.ip_permissions(), others) {
            let request = ec2.client.revoke_security_group_ingress().group_id(group);
            ec2.find(INGRESS, request.ip_permissions(rule).send(), Some).await?;
        }
        for rule in references(found.ip_permissions_egress(), others) {
            let request = ec2.client.revoke_security_group_egress().group_id(group);
            ec2.find(EGRESS, request.ip_permissions(rule).send(), Some).await?;
        }
    }
    Ok(())
}

/// EC2 lists the rules for one port range as one permission. This takes out those naming `groups`.
fn references(permissions: &[IpPermission], groups: &[String]) -> Vec<IpPermission> {
    let mut rules = Vec::new();
    for permission in permissions {
        let named = permission.user_id_group_pairs().iter().filter_map(|it| it.group_id.as_ref());
        rules.extend(named.filter(|id| groups.contains(id)).map(|id| {
            IpPermission::builder()
                .set_ip_protocol(permission.ip_protocol.clone())
                .set_from_port(permission.from_port)
                .set_to_port(permission.to_port)
                .user_id_group_pairs(UserIdGroupPair::builder().group_id(id).build())
                .build()
        }));
    }
    rules
}

#[cfg(test)]
mod tests {
    use aws_sdk_ec2::types::IpRange;

    use super::*;

    #[test]
    fn only_a_dependency_is_worth_another_try() {
        for (code, message, expected) in [
            ("DependencyViolation", "resource sg-1 has a dependent object", true),
            ("InvalidParameterValue", "Network interface 'eni-1' is currently in use.", true),
            ("InvalidParameterValue", "Invalid id", false),
            ("OperationNotPermitted", "The instance may not be terminated", false),
        ] {
            assert_eq!(in_use(Some(code), Some(message)).is_some(), expected, "{message}");
        }
    }

    #[test]
    fn other_sources_of_the_same_ports_are_kept() {
        let pair = |id| UserIdGroupPair::builder().group_id(id).build();
        let ssh = || IpPermission::builder().ip_protocol("tcp").from_port(22).to_port(22);
        let ours = ssh().user_id_group_pairs(pair("sg-ours"));
        let mixed = (ours.clone().user_id_group_pairs(pair("sg-theirs")))
            .ip_ranges(IpRange::builder().cidr_ip("10.0.0.0/16").build());
        assert_eq!(references(&[mixed.build()], &["sg-ours".to_owned()]), [ours.build()]);
    }
}
