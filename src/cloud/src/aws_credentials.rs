//! Reads credentials from a Secret, as data.
//!
//! The SDK's profile provider is not used: it obeys settings that run programs, read files and
//! borrow the process's own identity. Its parser also joins indented lines, which the Go provider
//! reads as settings.

use std::collections::BTreeMap;

use machineguard_model::Secret;

const FILE_KEY: &str = "credentials";
const KEY_ID: &str = "aws_access_key_id";
const SECRET_KEY: &str = "aws_secret_access_key";
/// Each takes the credentials from somewhere other than the Secret.
const REFUSED_SETTINGS: [&str; 5] =
    ["credential_process", "credential_source", "source_profile", "sso_session", "sso_start_url"];

#[derive(Clone, PartialEq, Eq)]
#[cfg_attr(test, derive(Debug))]
pub enum Identity {
    Keys {
        id: String,
        key: String,
        token: Option<String>,
    },
    /// Assumed with the process's configured web identity token.
    Role {
        arn: String,
    },
}

/// Completes a sentence that begins with the Secret's or file's name. None quotes the contents.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum CredentialsError {
    #[error("has neither the key {FILE_KEY} nor the keys {KEY_ID} and {SECRET_KEY}")]
    NoKnownForm,
    #[error("is not UTF-8 text")]
    NotText,
    #[error("has no settings under [default]")]
    NoDefaultProfile,
    #[error("sets {0}, which machineguard does not follow")]
    Refused(&'static str),
    #[error("has no {0}")]
    Missing(&'static str),
    #[error("has a space or an unprintable character in {0}")]
    Unprintable(&'static str),
}

impl Identity {
    /// The file form wins over the key form, as in the provider.
    pub fn from_secret(secret: &Secret) -> Result<Self, CredentialsError> {
        match (secret.get(FILE_KEY), secret.get(KEY_ID), secret.get(SECRET_KEY)) {
            (Some(file), ..) => Self::from_file(file),
            (None, Some(id), Some(key)) => Self::keys(text(id)?, text(key)?, None),
            _ => Err(CredentialsError::NoKnownForm),
        }
    }

    /// From the Secret of an AWSClusterStaticIdentity, which has one form.
    pub fn from_static_secret(secret: &Secret) -> Result<Self, CredentialsError> {
        let value = |name| text(secret.get(name).ok_or(CredentialsError::Missing(name))?);
        let token = secret.get("SessionToken").map(text).transpose()?;
        Self::keys(value("AccessKeyID")?, value("SecretAccessKey")?, token)
    }

    /// From the `[default]` profile of a shared credentials file.
    pub fn from_file(contents: &[u8]) -> Result<Self, CredentialsError> {
        let profile = default_profile(text(contents)?);
        let setting = |name| profile.get(name).copied().ok_or(CredentialsError::Missing(name));
        if profile.is_empty() {
            return Err(CredentialsError::NoDefaultProfile);
        }
        if let Some(name) = REFUSED_SETTINGS.into_iter().find(|name| profile.contains_key(*name)) {
            return Err(CredentialsError::Refused(name));
        }
        match setting("role_arn") {
            // The path only says that the role is for a web identity. It is never opened.
            Ok(arn) => {
                setting("web_identity_token_file").map(|_| Self::Role { arn: arn.to_owned() })
            }
            Err(_) => Self::keys(
                setting(KEY_ID)?,
                setting(SECRET_KEY)?,
                setting("aws_session_token").ok(),
            ),
        }
    }

    fn keys(id: &str, key: &str, token: Option<&str>) -> Result<Self, CredentialsError> {
        // These go into headers, and the error for a bad header may quote it.
        let printable = |name, value: &str| match value {
            "" => Err(CredentialsError::Missing(name)),
            value if value.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(value.to_owned()),
            _ => Err(CredentialsError::Unprintable(name)),
        };
        let token = token.map(|token| printable("aws_session_token", token)).transpose()?;
        Ok(Self::Keys { id: printable(KEY_ID, id)?, key: printable(SECRET_KEY, key)?, token })
    }
}

fn text(bytes: &[u8]) -> Result<&str, CredentialsError> {
    let text = str::from_utf8(bytes).map_err(|_| CredentialsError::NotText)?;
    Ok(text.trim_start_matches('\u{feff}').trim())
}

/// The settings that have a value, by lower-case name.
fn default_profile(file: &str) -> BTreeMap<String, &str> {
    let mut settings = BTreeMap::new();
    let mut in_default = false;
    for line in file.lines().map(without_comment) {
        if let Some(header) = line.strip_prefix('[') {
            let section = header.split_once(']').map(|(section, _)| section.trim());
            in_default = matches!(section, Some("default" | "profile default"));
        } else if in_default && let Some((name, value)) = line.split_once(['=', ':']) {
            settings
                .insert(name.trim().to_ascii_lowercase(), value.trim().trim_matches(['"', '\'']));
        }
    }
    settings.retain(|_, value| !value.is_empty());
    settings
}

/// A comment starts with `#` or `;`, at the start of the line or after a blank.
fn without_comment(line: &str) -> &str {
    let mut before_marks = line.match_indices(['#', ';']).filter_map(|(at, _)| line.get(..at));
    before_marks
        .find(|before| before.is_empty() || before.ends_with([' ', '\t']))
        .unwrap_or(line)
        .trim()
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEYS: &str = "[default]\naws_access_key_id = id\naws_secret_access_key = k#e=y\n";

    fn keys(token: Option<&str>) -> Result<Identity, CredentialsError> {
        Identity::keys("id", "k#e=y", token)
    }

    fn read(file: &str) -> Result<Identity, CredentialsError> {
        Identity::from_file(file.as_bytes())
    }

    #[test]
    fn files_are_read_however_they_were_typed() {
        for file in [
            KEYS,
            &format!("\u{feff}{}", KEYS.replace('\n', "\r\n")),
            "# keys\n[ default ] ; ours\n  AWS_ACCESS_KEY_ID=id # old\n\taws_secret_access_key = \"k#e=y\"",
            &format!("[other]\ncredential_process = x\n{KEYS}[last]\naws_access_key_id = other\n"),
            &format!(
                "{KEYS};role_arn = old\nendpoint_url = http://127.0.0.1:1\naws_session_token =\n"
            ),
        ] {
            assert_eq!(read(file), keys(None), "{file}");
        }
        assert_eq!(read(&format!("{KEYS}aws_session_token = t")), keys(Some("t")));
    }

    #[test]
    fn a_role_needs_a_web_identity() {
        let role = "[default]\nrole_arn = arn:aws:iam::1:role/r\n";
        assert_eq!(read(role), Err(CredentialsError::Missing("web_identity_token_file")));
        let identity = read(&format!("{role}web_identity_token_file = /token"));
        assert_eq!(identity, Ok(Identity::Role { arn: "arn:aws:iam::1:role/r".to_owned() }));
    }

    #[test]
    fn settings_that_reach_outside_the_secret_are_refused() {
        for name in REFUSED_SETTINGS {
            assert_eq!(
                read(&format!("{KEYS}{} = x", name.to_uppercase())),
                Err(CredentialsError::Refused(name))
            );
        }
    }

    #[test]
    fn the_file_form_wins_unless_it_is_empty() {
        let secret = |file: &str, id: &str| {
            Secret::from_iter([(FILE_KEY, file), (KEY_ID, id), (SECRET_KEY, "k#e=y\n")])
        };
        assert_eq!(Identity::from_secret(&secret(KEYS, "other")), keys(None));
        assert_eq!(Identity::from_secret(&secret("", "id")), keys(None));
    }

    #[test]
    fn errors_are_named() {
        assert_eq!(Identity::from_secret(&Secret::default()), Err(CredentialsError::NoKnownForm));
        assert_eq!(
            Identity::from_secret(&Secret::from_iter([(KEY_ID, "id")])),
            Err(CredentialsError::NoKnownForm)
        );
        assert_eq!(Identity::from_file(b"\xff\xfe[\0"), Err(CredentialsError::NotText));
        assert_eq!(read(&KEYS.replace("default", "prod")), Err(CredentialsError::NoDefaultProfile));
        assert_eq!(
            read("[default]\naws_access_key_id = id"),
            Err(CredentialsError::Missing(SECRET_KEY))
        );
        assert_eq!(
            read(&KEYS.replace("= id", "= i\u{7}d")),
            Err(CredentialsError::Unprintable(KEY_ID))
        );
    }
}
