//! Which credentials an account is asked with.

use machineguard_cloud::Credentials;
use machineguard_model::facts::{Cause, Fact, Unknown};
use machineguard_model::text::quoted;
use machineguard_model::{Account, IdentityKind, Secret};

use crate::ClusterView;

/// When the process's own cloud credentials stand in for a spec's Secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ambient {
    Never,
    /// Where the provider uses its own pod's: for a Machine API spec whose Secret has no name, and
    /// for CAPA's controller identity without credentials. Never for another identity.
    ForUnnamedSecrets,
    Always,
}

pub(crate) fn choose(
    account: &Account,
    ambient: Ambient,
    view: &dyn ClusterView,
) -> Result<Credentials, Unknown> {
    let kind = account.identity().map(|identity| &identity.kind);
    let (is_unnamed, is_allowed) =
        (account.secret.name.is_empty(), ambient == Ambient::ForUnnamedSecrets);
    match kind {
        _ if ambient == Ambient::Always => return Ok(Credentials::Ambient),
        None if is_unnamed && is_allowed => return Ok(Credentials::Ambient),
        Some(IdentityKind::Unnamed(why)) => return Err(why.clone()),
        _ if is_unnamed || account.scope.is_empty() => {
            let detail = "the spec does not say which credentials or region to use";
            return Err(Unknown::new(Cause::NoCredentials, detail));
        }
        _ => {}
    }
    let name = &account.secret;
    let secret = match if name.can_exist() { view.secret(name) } else { Fact::Absent } {
        // It is held for a tenant, and here its endpoints would have no limit.
        Fact::Found(_) if kind.is_none() && !is_machine_apis(&name.namespace, view) => {
            let detail = format!("Secrets are not read in namespace {}", quoted(&name.namespace));
            return Err(Unknown::new(Cause::Credentials, detail));
        }
        Fact::Found(secret) => Some(secret),
        Fact::Absent => None,
        Fact::Unknown(unknown) => return Err(unknown),
    };
    let is_controllers = kind == Some(&IdentityKind::Controller);
    match secret.filter(|secret| !(is_controllers && is_blank(secret))) {
        Some(secret) => {
            Ok(Credentials::Secret { secret, ca_bundle: view.ca_bundle(account.platform) })
        }
        None if is_controllers && is_allowed => Ok(Credentials::AmbientForController),
        // Neither is the object's fault: the provider may well launch.
        None if is_controllers => Err(Unknown::new(
            Cause::Credentials,
            format!(
                "CAPA's controller has no credentials in Secret {name}; name its Secret with \
                --capa-namespace and --capa-secret, or pass --ambient-credentials"
            ),
        )),
        None if kind == Some(&IdentityKind::Named) => Err(Unknown::new(
            Cause::Credentials,
            format!("Secret {name}, which --hosted-credentials names, does not exist"),
        )),
        None => Err(Unknown::new(Cause::NoCredentials, format!("Secret {name} does not exist"))),
    }
}

fn is_machine_apis(namespace: &str, view: &dyn ClusterView) -> bool {
    let tenancy = &view.info().tenancy;
    tenancy.machine_api_namespaces.as_ref().is_none_or(|own| own.iter().any(|it| it == namespace))
}

/// As CAPA's is when it runs on its pod's role.
fn is_blank(secret: &Secret) -> bool {
    let has = |key| secret.get(key).is_some_and(|value| !value.trim_ascii().is_empty());
    !has("credentials") && !has("aws_access_key_id")
}

#[cfg(test)]
mod tests {
    use machineguard_model::{Access, Identity, Platform, SecretRef};

    use super::*;
    use crate::FixedCluster;

    #[test]
    fn the_pods_credentials_stand_in_for_no_identity_but_the_controllers() {
        let named = |name: &str| SecretRef { namespace: "capa".into(), name: name.into() };
        let blank = (named("blank"), Secret::from_iter([("credentials", "\n")]).into());
        let view = FixedCluster { secrets: Some([blank].into()), ..FixedCluster::default() };
        let choose = |kind: &IdentityKind, name, ambient| {
            let access =
                Access::Identity(Identity { kind: kind.clone(), ..Identity::default() }.into());
            let account =
                Account { access, ..Account::new(Platform::Aws, named(name), "us-east-1") };
            choose(&account, ambient, &view).map_err(|unknown| unknown.cause)
        };
        for name in ["blank", "absent"] {
            let of_controller = |ambient| choose(&IdentityKind::Controller, name, ambient);
            assert_eq!(of_controller(Ambient::Never), Err(Cause::Credentials));
            assert_eq!(
                of_controller(Ambient::ForUnnamedSecrets),
                Ok(Credentials::AmbientForController)
            );
        }
        let unnamed = IdentityKind::Unnamed(Unknown::new(Cause::Credentials, "none"));
        for kind in [IdentityKind::Static, IdentityKind::Secret, IdentityKind::Named, unnamed] {
            for name in ["", "absent"] {
                assert!(choose(&kind, name, Ambient::ForUnnamedSecrets).is_err(), "{kind:?}");
            }
        }
    }
}
