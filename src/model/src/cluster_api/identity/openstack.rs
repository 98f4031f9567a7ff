//! CAPO's identities, which HyperShift uses too.

use serde::{Deserialize, Serialize};

use super::{require_allowed, selects};
use crate::cluster_api::{Body, Followed, LinkFault, Linker};
use crate::launch::Place;
use crate::text::quoted;
use crate::{
    Access, Account, Identity, IdentityKind, Kind, ObjectName, Platform, SecretRef, Selector,
};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OpenStackIdentityRef {
    #[serde(rename = "type")]
    pub kind: String,
    pub name: String,
    pub cloud_name: String,
    pub region: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OpenStackIdentity {
    pub(super) secret_ref: SecretRef,
    namespace_selector: Selector,
}

impl OpenStackIdentityRef {
    /// A tenant can name no Secret but one of its own namespace.
    pub(super) fn secret_in(&self, namespace: &str) -> Option<SecretRef> {
        matches!(&*self.kind, "" | "Secret")
            .then(|| SecretRef { namespace: namespace.to_owned(), name: self.name.clone() })
    }
}

pub(crate) fn account(
    named: &OpenStackIdentityRef,
    from: &Place,
    linker: &mut Linker<'_>,
) -> Followed<Account> {
    let namespace = &linker.own.name.namespace;
    let (kind, secret) = match named.secret_in(namespace) {
        Some(secret) => (IdentityKind::Secret, secret),
        None => (IdentityKind::Shared, shared_secret(named, from, linker)?),
    };
    let is_own_cluster = linker.info.is_own_cluster_api(namespace);
    let identity = Identity {
        kind,
        region: named.region.clone(),
        // A ClusterIdentity may name a Secret in any namespace, and so in a tenant's.
        is_tenants_secret: !(is_own_cluster && secret.namespace == *namespace),
        is_own_cluster,
        ..Identity::default()
    };
    let (scope, access) = (named.cloud_name.clone(), Access::Identity(Box::new(identity)));
    Ok(Account { platform: Platform::OpenStack, secret, scope, access })
}

fn shared_secret(
    named: &OpenStackIdentityRef,
    from: &Place,
    linker: &mut Linker<'_>,
) -> Followed<SecretRef> {
    if named.kind != "ClusterIdentity" {
        let why = LinkFault::Refused(format!("has the unknown type {}", quoted(&named.kind)));
        return Err(linker.report(format!("identity {}", quoted(&named.name)), from, why));
    }
    let name = ObjectName::new(Kind::OpenStackClusterIdentity, "", &named.name);
    let referent = linker.follow(&name, from)?;
    let identity = match &referent.body {
        Body::OpenStackIdentity(identity) => &**identity,
        _ => &OpenStackIdentity::default(),
    };
    require_allowed(selects(&identity.namespace_selector, from, linker)?, &name, from, linker)?;
    Ok(identity.secret_ref.clone())
}
