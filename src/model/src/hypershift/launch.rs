//! Puts a launch together from a NodePool and its HostedCluster.

use std::sync::Arc;

use super::{HostedCluster, NodePool, aws, identity, openstack};
use crate::cluster_api::{Body, Idle, Linker, MachineContext, Referent, View};
use crate::launch::Place;
use crate::{Account, Kind, Launch, ObjectName, Platform};

/// Through which a NodePool gets all that it inherits.
pub(super) const CLUSTER_LINK: &str = "spec.clusterName";

/// A HostedCluster, and the object that it was read from.
pub(super) type Hosted<'a> = (&'a HostedCluster, &'a Referent);

pub(crate) fn launch(pool: &NodePool, linker: &mut Linker<'_>, view: &mut View) -> Option<Launch> {
    let (platform, namespace) = (pool.platform?, linker.own.name.namespace.clone());
    let name = ObjectName::new(Kind::HostedCluster, &namespace, &pool.cluster_name);
    let found = linker.follow(&name, &Place::Own { path: CLUSTER_LINK.to_owned() });
    view.cluster = found.clone().ok();
    let hosted = found.as_deref().ok().and_then(|referent| match &referent.body {
        Body::HostedCluster(cluster) => Some((&**cluster, referent)),
        _ => None,
    });
    // HyperShift pauses the Cluster API objects of a paused HostedCluster.
    let pauses = [Some(pool.paused_until), hosted.map(|(cluster, _)| cluster.paused_until)];
    let is_paused = pauses.into_iter().flatten().any(|until| until.holds_at(linker.now));
    view.idle = is_paused.then_some(Idle::Paused);
    let context = MachineContext {
        namespace: super::hosted_namespace(&namespace, &pool.cluster_name),
        cluster_name: hosted.map(|(cluster, _)| cluster.infra_id.clone()).unwrap_or_default(),
        has_machine: true,
        ..MachineContext::default()
    };
    let (spec, mut origins) = match platform {
        Platform::Aws => aws::spec(&pool.aws, hosted, context, linker),
        Platform::OpenStack => openstack::spec(&pool.openstack, hosted, context, linker),
    };
    let account = match (hosted, &found) {
        (Some(hosted), _) => {
            let named = identity::origin(hosted, linker);
            let account = identity::account(platform, hosted, &named.place, linker);
            origins.insert(0, named);
            account
        }
        (None, found) => Err(found.clone().err()?),
    };
    let account = Arc::new(account.unwrap_or_else(|why| Account::closed(platform, why)));
    Some(Launch { spec, account, user_data: None, origins })
}
