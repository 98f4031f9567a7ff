//! Whose credentials a provider would use, and whether the namespace may use them.

use serde::{Deserialize, Serialize};

use super::linker::described;
use super::{Body, Followed, LinkFault, Linker, Referent};
use crate::launch::Place;
use crate::text::quoted;
use crate::{Access, Account, Identity, Kind, ObjectName, Platform, Role, SecretRef, Selector};

/// CAPA does not detect loops.
const MAX_ROLES: usize = 8;

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct AwsIdentityRef {
    pub kind: String,
    pub name: String,
}

/// Of any of CAPA's three kinds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AwsIdentity {
    allowed_namespaces: Option<AllowedNamespaces>,
    secret_ref: String,
    #[serde(rename = "roleARN")]
    role_arn: String,
    #[serde(rename = "externalID")]
    external_id: String,
    session_name: String,
    duration_seconds: i32,
    inline_policy: String,
    source_identity_ref: Option<AwsIdentityRef>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
struct AllowedNamespaces {
    list: Option<Vec<String>>,
    selector: Selector,
}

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
    secret_ref: SecretRef,
    namespace_selector: Selector,
}

/// An object, and the field of the reviewed object that leads to it.
type Reached<'a> = (&'a Referent, &'a str);

pub(super) fn account(
    (machine, machine_link): Reached<'_>,
    (cluster, cluster_link): Reached<'_>,
    linker: &mut Linker<'_>,
) -> Followed<Account> {
    let in_cluster = linker.place(cluster, "spec.identityRef", cluster_link);
    match (&machine.body, &cluster.body) {
        (_, Body::AwsCluster(cluster)) => {
            aws(cluster.identity_ref.as_ref(), &cluster.region, &in_cluster, linker)
        }
        (Body::OpenStackMachine(spec), Body::OpenStackCluster(cluster)) => {
            let path = machine.kind().provider_field("identityRef");
            match &spec.identity_ref {
                Some(own) => openstack(own, &linker.place(machine, path, machine_link), linker),
                None => openstack(&cluster.identity_ref, &in_cluster, linker),
            }
        }
        _ => Err(linker.report("an identity".to_owned(), &in_cluster, LinkFault::Missing)),
    }
}

fn aws(
    named: Option<&AwsIdentityRef>,
    region: &str,
    from: &Place,
    linker: &mut Linker<'_>,
) -> Followed<Account> {
    let (mut named, mut roles) = (named.cloned(), Vec::new());
    let namespace = "capa-system".to_owned();
    let mut secret = SecretRef { namespace, name: "capa-manager-bootstrap-credentials".into() };
    while let Some(AwsIdentityRef { kind, name }) = named.take() {
        let kinds = [Kind::AwsStaticIdentity, Kind::AwsRoleIdentity];
        let kind = kinds.into_iter().find(|it| it.as_str() == kind);
        let name = ObjectName::new(kind.unwrap_or(Kind::AwsControllerIdentity), "", &name);
        let referent = linker.follow(&name, from)?;
        let Body::AwsIdentity(identity) = &referent.body else { break };
        let is_allowed = match &identity.allowed_namespaces {
            None => false,
            Some(AllowedNamespaces { list: None, selector }) if selector.is_empty() => true,
            Some(AllowedNamespaces { list, selector }) => {
                list.iter().flatten().any(|it| *it == linker.own.name.namespace)
                    || (!selector.is_empty() && selects(selector, from, linker)?)
            }
        };
        require_allowed(is_allowed, &name, from, linker)?;
        match name.kind {
            Kind::AwsStaticIdentity => secret.name.clone_from(&identity.secret_ref),
            Kind::AwsRoleIdentity if roles.len() == MAX_ROLES => {
                let why = format!("is in a loop, or a chain of over {MAX_ROLES} roles");
                return Err(linker.report(described(&name), from, LinkFault::Refused(why)));
            }
            Kind::AwsRoleIdentity => {
                roles.insert(0, identity.role());
                named.clone_from(&identity.source_identity_ref);
            }
            _ => {}
        }
    }
    let access = Access::Identity(Box::new(Identity { roles, ..Identity::default() }));
    Ok(Account { platform: Platform::Aws, secret, scope: region.to_owned(), access })
}

impl AwsIdentity {
    fn role(&self) -> Role {
        Role {
            arn: self.role_arn.clone(),
            external_id: self.external_id.clone(),
            session_name: self.session_name.clone(),
            duration_seconds: self.duration_seconds,
            inline_policy: self.inline_policy.clone(),
        }
    }
}

pub(crate) fn openstack(
    named: &OpenStackIdentityRef,
    from: &Place,
    linker: &mut Linker<'_>,
) -> Followed<Account> {
    let namespace = linker.own.name.namespace.clone();
    let mut secret = SecretRef { namespace, name: named.name.clone() };
    let is_tenants_secret = named.kind != "ClusterIdentity";
    if !is_tenants_secret {
        let name = ObjectName::new(Kind::OpenStackClusterIdentity, "", &named.name);
        if let Body::OpenStackIdentity(identity) = &linker.follow(&name, from)?.body {
            let selector = &identity.namespace_selector;
            let is_allowed = selector.is_empty() || selects(selector, from, linker)?;
            require_allowed(is_allowed, &name, from, linker)?;
            secret.clone_from(&identity.secret_ref);
        }
    }
    let identity = Identity { region: named.region.clone(), is_tenants_secret, roles: Vec::new() };
    let (scope, access) = (named.cloud_name.clone(), Access::Identity(Box::new(identity)));
    Ok(Account { platform: Platform::OpenStack, secret, scope, access })
}

/// Whether it selects the reviewed object's namespace.
fn selects(selector: &Selector, from: &Place, linker: &mut Linker<'_>) -> Followed<bool> {
    let name = ObjectName::new(Kind::Namespace, "", &linker.own.name.namespace);
    Ok(matches!(&linker.follow(&name, from)?.body, Body::Namespace(it) if selector.matches(it)))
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
