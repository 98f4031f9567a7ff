//! Who a session is, and which account it must turn out to be in. Pure.

use machineguard_cloud::Credentials;
use machineguard_cloud::aws_credentials::Identity;
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::{Account, IdentityKind, Role, Secret};

pub(crate) struct Login {
    /// `None` for the process's own credentials.
    pub source: Option<Identity>,
    pub roles: Vec<Role>,
    /// For credentials that stand in for the provider's.
    pub expected_account: Option<String>,
    /// Whether the provider logs in the same way. A role is assumed with our own web identity
    /// token, which it may distrust while it trusts theirs.
    pub is_providers: bool,
}

impl Login {
    pub fn new(account: &Account, credentials: &Credentials) -> Result<Self, Unknown> {
        let identity = account.identity();
        let source = match credentials {
            Credentials::Secret { secret, .. } => Some(read(account, secret)?),
            Credentials::Ambient | Credentials::AmbientForController => None,
        };
        let stands_in = *credentials == Credentials::Ambient
            || identity.is_some_and(|identity| identity.kind == IdentityKind::Named);
        // Files choose the roles, and a user's own profile is not theirs to lead elsewhere.
        let roles = identity.filter(|_| !stands_in).map(|identity| identity.roles.clone());
        Ok(Self {
            is_providers: !stands_in && matches!(source, Some(Identity::Keys { .. })),
            source,
            roles: roles.unwrap_or_default(),
            expected_account: identity.filter(|_| stands_in).and_then(|it| it.aws_account.clone()),
        })
    }

    /// Another account has other things, and would call the object's absent. Which one it is, is
    /// not the tenant's to know.
    pub fn wrong_account(&self, expected: &str) -> Unknown {
        let whose = match self.source {
            Some(_) => "the credentials that --hosted-credentials names",
            None => "your own AWS credentials",
        };
        let detail = format!("{whose} are not for account {expected}, where the machines launch");
        Unknown::new(Cause::Credentials, detail)
    }
}

fn read(account: &Account, secret: &Secret) -> Result<Identity, Unknown> {
    let unusable = |fault: &str| {
        Unknown::new(Cause::Credentials, format!("Secret {} {fault}", account.secret))
    };
    let read = match account.identity().map(|identity| &identity.kind) {
        Some(IdentityKind::Static) => Identity::from_static_secret,
        Some(IdentityKind::Named) if secret.has("AccessKeyID") => Identity::from_static_secret,
        _ => Identity::from_secret,
    };
    match read(secret).map_err(|fault| unusable(&fault.to_string()))? {
        // It could name another tenant's role, which trusts our token too.
        Identity::Role { .. } if account.identity().is_some_and(|it| it.is_tenants_secret) => {
            Err(unusable("names a role, which a Secret in the tenant's own namespace may not"))
        }
        identity => Ok(identity),
    }
}

#[cfg(test)]
mod tests {
    use machineguard_model::{self as model, Access, Platform, SecretRef};

    use super::*;

    const ACCOUNT: &str = "111111111111";

    fn login(
        kind: IdentityKind,
        is_tenants_secret: bool,
        with: &Credentials,
    ) -> Result<Login, Unknown> {
        let identity = model::Identity {
            kind,
            roles: vec![Role::default()],
            aws_account: Some(ACCOUNT.to_owned()),
            is_tenants_secret,
            ..model::Identity::default()
        };
        let direct = Account::new(Platform::Aws, SecretRef::default(), "us-east-1");
        Login::new(&Account { access: Access::Identity(identity.into()), ..direct }, with)
    }

    fn secret<const N: usize>(entries: [(&str, &str); N]) -> Credentials {
        Credentials::Secret { secret: Secret::from_iter(entries).into(), ca_bundle: None }
    }

    #[test]
    fn what_stands_in_assumes_no_role_and_must_be_in_the_account() {
        let keys = secret([("AccessKeyID", "id"), ("SecretAccessKey", "key")]);
        for (kind, credentials, expected) in [
            (IdentityKind::Static, &keys, (1, None, true)),
            (IdentityKind::Static, &Credentials::Ambient, (0, Some(ACCOUNT), false)),
            (IdentityKind::Named, &keys, (0, Some(ACCOUNT), false)),
            (IdentityKind::Controller, &Credentials::AmbientForController, (1, None, false)),
        ] {
            let it = login(kind, false, credentials).unwrap();
            assert_eq!((it.roles.len(), it.expected_account.as_deref(), it.is_providers), expected);
        }
    }

    #[test]
    fn a_tenant_cannot_choose_the_role_for_our_token() {
        let role = secret([("credentials", "[default]\nrole_arn=r\nweb_identity_token_file=/t")]);
        assert!(login(IdentityKind::Named, false, &role).is_ok());
        let refusal = login(IdentityKind::Named, true, &role).err().unwrap();
        assert!(refusal.detail.contains("names a role"), "{refusal}");
    }
}
