//! The credentials with which a HostedCluster's cloud is asked.

use serde_json::Value;

use super::HostedCluster;
use super::launch::{CLUSTER_LINK, Hosted};
use crate::account::account_of_arn;
use crate::cluster_api::identity::{self, OpenStackIdentityRef};
use crate::cluster_api::{Followed, Linker, at};
use crate::facts::{Cause, Unknown};
use crate::launch::{Origin, Place};
use crate::{Access, Account, Identity, IdentityKind, ObjectName, Platform};

/// The AWS account in which its machines launch.
pub(super) fn aws_account(hosted_cluster: &Value) -> Option<String> {
    let role = at(hosted_cluster, "/spec/platform/aws/rolesRef/nodePoolManagementARN");
    account_of_arn(role.as_str()?)
}

impl HostedCluster {
    pub(crate) fn openstack_identity(&self) -> &OpenStackIdentityRef {
        &self.openstack.identity_ref
    }
}

pub(super) fn origin((_, holder): Hosted<'_>, linker: &Linker<'_>) -> Origin {
    linker.origin(identity::FIELD, holder, "spec.platform.openstack.identityRef", CLUSTER_LINK)
}

/// On AWS, the provider's own token is never used: it is minted in the hosted cluster, and can
/// terminate instances.
pub(super) fn account(
    platform: Platform,
    (cluster, holder): Hosted<'_>,
    from: &Place,
    linker: &mut Linker<'_>,
) -> Followed<Account> {
    let ObjectName { namespace, name, .. } = &holder.name;
    let named = linker.info.tenancy.of_hosted_cluster(namespace, name).cloned();
    let own = cluster.openstack_identity();
    let (scope, region) = match platform {
        Platform::Aws => (&cluster.aws.region, ""),
        Platform::OpenStack if named.is_some() => (&own.cloud_name, &*own.region),
        Platform::OpenStack => return identity::openstack(own, from, linker),
    };
    let kind = match named {
        Some(_) => IdentityKind::Named,
        None => IdentityKind::Unnamed(Unknown::new(
            Cause::Credentials,
            format!(
                "no credentials are named for this HostedCluster; pass --hosted-credentials \
                {namespace}/{name}=NAMESPACE/SECRET"
            ),
        )),
    };
    let secret = named.unwrap_or_default();
    let identity = Identity {
        kind,
        region: region.to_owned(),
        aws_account: cluster.aws_account.clone(),
        is_tenants_secret: platform == Platform::OpenStack || identity::is_tenants(&secret, linker),
        ..Identity::default()
    };
    let access = Access::Identity(Box::new(identity));
    Ok(Account { platform, secret, scope: scope.clone(), access })
}
