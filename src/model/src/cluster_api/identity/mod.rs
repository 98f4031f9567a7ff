//! Whose credentials a provider would use, and whether the namespace may use them.

mod aws;
mod openstack;

pub use aws::{AwsIdentity, AwsIdentityRef};
pub(crate) use openstack::account as openstack;
pub use openstack::{OpenStackIdentity, OpenStackIdentityRef};

use super::linker::described;
use super::{Body, Followed, LinkFault, Linker, Referent};
use crate::launch::{Origin, Place};
use crate::tenancy::OPENSHIFT_NAMESPACE;
use crate::text::quoted;
use crate::{Account, ClusterInfo, Kind, ObjectName, SecretRef, Selector};

/// What a rule calls the reference, wherever it is written.
pub const FIELD: &str = "identityRef";
/// The API server gives it to every namespace, so a manifest has no need to.
const NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// An object, and the field of the reviewed object that leads to it.
type Reached<'a> = (&'a Referent, &'a str);

impl Referent {
    /// The Secrets that a launch through this object may need. Those of
    /// [`Tenancy::secrets`](crate::tenancy::Tenancy::secrets) are needed too.
    pub fn secrets(&self, info: &ClusterInfo) -> Vec<SecretRef> {
        let (tenancy, namespace) = (&info.tenancy, self.name.namespace.as_str());
        let beside = |named: &OpenStackIdentityRef| Vec::from_iter(named.secret_in(namespace));
        let mut secrets = match &self.body {
            Body::AwsCluster(cluster)
                if aws::may_lead_to_controller(cluster.identity_ref.as_ref()) =>
            {
                vec![tenancy.of_capa(namespace, &tenancy.capa_secret)]
            }
            Body::AwsIdentity(identity) if self.kind() == Kind::AwsStaticIdentity => {
                let own = Some(OPENSHIFT_NAMESPACE).filter(|it| info.is_own_cluster_api(it));
                let served = own.into_iter().chain([""]);
                served.map(|namespace| tenancy.of_capa(namespace, &identity.secret_ref)).collect()
            }
            Body::OpenStackIdentity(identity) => vec![identity.secret_ref.clone()],
            Body::OpenStackCluster(cluster) => beside(&cluster.identity_ref),
            Body::OpenStackMachine(spec) => spec.identity_ref.iter().flat_map(beside).collect(),
            Body::HostedCluster(cluster) => beside(cluster.openstack_identity()),
            _ => Vec::new(),
        };
        secrets.retain(SecretRef::can_exist);
        secrets.dedup();
        secrets
    }
}

/// Where the identity is named.
pub(super) fn origin(
    (machine, machine_link): Reached<'_>,
    (cluster, cluster_link): Reached<'_>,
    linker: &Linker<'_>,
) -> Origin {
    match &machine.body {
        Body::OpenStackMachine(spec) if spec.identity_ref.is_some() => {
            linker.origin(FIELD, machine, &machine.kind().provider_field(FIELD), machine_link)
        }
        _ => linker.origin(FIELD, cluster, "spec.identityRef", cluster_link),
    }
}

pub(super) fn account(
    machine: &Referent,
    cluster: &Referent,
    from: &Place,
    linker: &mut Linker<'_>,
) -> Followed<Account> {
    match (&machine.body, &cluster.body) {
        (_, Body::AwsCluster(cluster)) => {
            aws::account(cluster.identity_ref.as_ref(), &cluster.region, from, linker)
        }
        (Body::OpenStackMachine(spec), Body::OpenStackCluster(cluster)) => {
            openstack(spec.identity_ref.as_ref().unwrap_or(&cluster.identity_ref), from, linker)
        }
        _ => Err(linker.report("an identity".to_owned(), from, LinkFault::Missing)),
    }
}

/// Whether whoever may write the reviewed object may well write `secret` too.
pub(crate) fn is_tenants(secret: &SecretRef, linker: &Linker<'_>) -> bool {
    secret.namespace == linker.own.name.namespace
        && !linker.info.is_own_cluster_api(&secret.namespace)
}

/// Whether it selects the reviewed object's namespace. An invalid one selects none.
fn selects(selector: &Selector, from: &Place, linker: &mut Linker<'_>) -> Followed<bool> {
    if selector.fault().is_some() {
        return Ok(false);
    }
    let namespace = linker.own.name.namespace.clone();
    let expressions = selector.match_expressions.iter().map(|it| &it.key);
    let mut labels = crate::metadata::Labels::default();
    if selector.match_labels.keys().chain(expressions).any(|key| key != NAME_LABEL) {
        let found = linker.follow(&ObjectName::new(Kind::Namespace, "", &namespace), from)?;
        if let Body::Namespace(own) = &found.body {
            labels.clone_from(own);
        }
    }
    labels.insert(NAME_LABEL.to_owned(), namespace);
    Ok(selector.matches(&labels))
}

fn require_allowed(
    is_allowed: bool,
    identity: &ObjectName,
    from: &Place,
    linker: &mut Linker<'_>,
) -> Followed<()> {
    if is_allowed {
        return Ok(());
    }
    let why = format!("does not allow namespace {}", quoted(&linker.own.name.namespace));
    Err(linker.report(described(identity), from, LinkFault::Refused(why)))
}
