//! The credentials with which a HostedCluster's cloud is asked.

use super::launch::{CLUSTER_LINK, Hosted};
use crate::cluster_api::{Followed, Linker, identity};
use crate::facts::{Cause, Unknown};
use crate::{Account, Platform};

pub(super) fn account(
    platform: Platform,
    (cluster, holder): Hosted<'_>,
    linker: &mut Linker<'_>,
) -> Followed<Account> {
    match platform {
        // The provider's token can terminate instances, and is minted in the hosted cluster.
        Platform::Aws => Err(Unknown::new(
            Cause::Credentials,
            format!("no credentials were named for region {}", cluster.aws.region),
        )),
        Platform::OpenStack => {
            let from = linker.place(holder, "spec.platform.openstack.identityRef", CLUSTER_LINK);
            identity::openstack(&cluster.openstack.identity_ref, &from, linker)
        }
    }
}
