//! CAPA's three kinds of identity.

use serde::Deserialize;

use super::{is_tenants, require_allowed, selects};
use crate::account::account_of_arn;
use crate::cluster_api::linker::described;
use crate::cluster_api::{Body, Followed, LinkFault, Linker};
use crate::facts::Fact;
use crate::launch::Place;
use crate::metadata::Labels;
use crate::text::quoted;
use crate::{
    Access, Account, Identity, IdentityKind, Kind, ObjectName, Platform, Requirement, Role,
    Selector,
};

/// CAPA does not detect loops.
const MAX_ROLES: usize = 8;
const CONTROLLER_IDENTITY: &str = "default";
const KINDS: [Kind; 3] =
    [Kind::AwsControllerIdentity, Kind::AwsStaticIdentity, Kind::AwsRoleIdentity];

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct AwsIdentityRef {
    pub kind: String,
    pub name: String,
}

/// Of any of the kinds. CAPA does not send a role's `policyARNs`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AwsIdentity {
    allowed_namespaces: Option<AllowedNamespaces>,
    pub(super) secret_ref: String,
    #[serde(rename = "roleARN")]
    role_arn: String,
    #[serde(rename = "externalID")]
    external_id: String,
    session_name: String,
    duration_seconds: i32,
    inline_policy: String,
    source_identity_ref: Option<AwsIdentityRef>,
}

/// With nothing set it allows every namespace. An empty list or map is something set.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
struct AllowedNamespaces {
    list: Option<Vec<String>>,
    selector: WrittenSelector,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WrittenSelector {
    match_labels: Option<Labels>,
    match_expressions: Option<Vec<Requirement>>,
}

pub(super) fn may_lead_to_controller(named: Option<&AwsIdentityRef>) -> bool {
    named.is_none_or(|named| named.kind != Kind::AwsStaticIdentity.as_str())
}

pub(super) fn account(
    named: Option<&AwsIdentityRef>,
    region: &str,
    from: &Place,
    linker: &mut Linker<'_>,
) -> Followed<Account> {
    let (tenancy, namespace) = (&linker.info.tenancy, &linker.own.name.namespace);
    let mut secret = tenancy.of_capa(namespace, &tenancy.capa_secret);
    let (mut kind, mut roles) = (IdentityKind::Controller, Vec::new());
    // CAPA's webhook writes this in.
    let mut next = Some(named.cloned().unwrap_or_else(|| AwsIdentityRef {
        kind: Kind::AwsControllerIdentity.as_str().to_owned(),
        name: CONTROLLER_IDENTITY.to_owned(),
    }));
    while let Some(named) = next.take() {
        let name = named.object_name(from, linker)?;
        let is_controllers = name.kind == Kind::AwsControllerIdentity;
        // CAPA creates it, open to all.
        if is_controllers && matches!(linker.links.get(&name), Fact::Absent) {
            break;
        }
        let referent = linker.follow(&name, from)?;
        let identity = match &referent.body {
            Body::AwsIdentity(identity) => &**identity,
            _ => &AwsIdentity::default(),
        };
        require_allowed(identity.allows(from, linker)?, &name, from, linker)?;
        match name.kind {
            Kind::AwsStaticIdentity => {
                kind = IdentityKind::Static;
                secret.name.clone_from(&identity.secret_ref);
            }
            Kind::AwsRoleIdentity if roles.len() == MAX_ROLES => {
                let why = format!("is in a loop, or a chain of over {MAX_ROLES} roles");
                return Err(linker.report(described(&name), from, LinkFault::Refused(why)));
            }
            Kind::AwsRoleIdentity => {
                roles.insert(0, identity.role());
                next.clone_from(&identity.source_identity_ref);
            }
            _ => {}
        }
    }
    let identity = Identity {
        kind,
        aws_account: roles.last().and_then(|role| account_of_arn(&role.arn)),
        roles,
        is_tenants_secret: is_tenants(&secret, linker),
        is_own_cluster: linker.info.is_own_cluster_api(namespace),
        ..Identity::default()
    };
    let access = Access::Identity(Box::new(identity));
    Ok(Account { platform: Platform::Aws, secret, scope: region.to_owned(), access })
}

impl AwsIdentityRef {
    fn object_name(&self, from: &Place, linker: &mut Linker<'_>) -> Followed<ObjectName> {
        let (target, why) = match KINDS.into_iter().find(|kind| kind.as_str() == self.kind) {
            Some(kind @ Kind::AwsControllerIdentity) if self.name != CONTROLLER_IDENTITY => {
                (kind.as_str(), format!("must be named {}", quoted(CONTROLLER_IDENTITY)))
            }
            Some(kind) => return Ok(ObjectName::new(kind, "", &self.name)),
            None => ("identity", format!("has the unknown kind {}", quoted(&self.kind))),
        };
        let target = format!("{target} {}", quoted(&self.name));
        Err(linker.report(target, from, LinkFault::Refused(why)))
    }
}

impl AwsIdentity {
    fn allows(&self, from: &Place, linker: &mut Linker<'_>) -> Followed<bool> {
        let Some(allowed) = &self.allowed_namespaces else { return Ok(false) };
        if *allowed == AllowedNamespaces::default()
            || allowed.list.iter().flatten().any(|it| *it == linker.own.name.namespace)
        {
            return Ok(true);
        }
        let selector = Selector {
            match_labels: allowed.selector.match_labels.clone().unwrap_or_default(),
            match_expressions: allowed.selector.match_expressions.clone().unwrap_or_default(),
        };
        Ok(!selector.is_empty() && selects(&selector, from, linker)?)
    }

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
