//! Who logs in, and how that is put to Keystone.

use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Debug)]
pub enum Identity {
    /// Without a project, Keystone picks the user's default one.
    Password {
        user: Reference,
        password: SecretString,
        project: Option<Reference>,
    },
    ApplicationCredential {
        credential: Reference,
        secret: SecretString,
    },
}

/// A Keystone object, in the shape that a login names it.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Reference {
    Id { id: String },
    InDomain { name: String, domain: Domain },
    OfUser { name: String, user: Box<Reference> },
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Domain {
    Id(String),
    Name(String),
}

impl Identity {
    /// The body of `POST /v3/auth/tokens`. It holds the secret.
    pub fn login_body(&self) -> Value {
        let with = |reference: &Reference, key: &str, secret: &SecretString| {
            let mut object = json!(reference);
            if let Value::Object(members) = &mut object {
                members.insert(key.to_owned(), secret.expose_secret().into());
            }
            object
        };
        let auth = match self {
            Self::Password { user, password, project } => {
                let user = with(user, "password", password);
                let identity = json!({"methods": ["password"], "password": {"user": user}});
                match project {
                    Some(project) => json!({"identity": identity, "scope": {"project": project}}),
                    None => json!({"identity": identity}),
                }
            }
            // The credential has a project of its own, and Keystone refuses a scope beside it.
            Self::ApplicationCredential { credential, secret } => json!({"identity": {
                "methods": ["application_credential"],
                "application_credential": with(credential, "secret", secret),
            }}),
        };
        json!({"auth": auth})
    }
}
