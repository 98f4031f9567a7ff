//! The user's own AWS files and variables, as people save and set them.

use std::env;
use std::fs::File;
use std::path::{Path, PathBuf};

use aws_credential_types::Credentials;
use aws_runtime::env_config::file::{EnvConfigFileKind, EnvConfigFiles};
use machineguard_cloud::aws_profiles::{self, Profiles, Section};
use machineguard_model::documents::read_bounded;
use machineguard_model::facts::{Cause, Unknown};

const MAX_BYTES: usize = 16 << 20;
const KEY_VARIABLES: [&str; 2] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"];

/// What the SDK is to go by.
pub(super) struct UserFiles {
    pub files: EnvConfigFiles,
    pub profile: String,
    pub ca_bundle: Option<PathBuf>,
    /// Those of the environment, if their token is in a variable that the SDK does not know.
    pub keys: Option<Credentials>,
}

/// Blocks. An error names the file and the line, never its content.
pub(super) fn read() -> Result<UserFiles, Unknown> {
    let unusable = |detail: String| Unknown::new(Cause::Credentials, detail);
    let has_keys = match KEY_VARIABLES.map(variable) {
        // The SDK would go on to some other identity.
        [Some(_), None] => return Err(unusable(KEY_VARIABLES.join(" is set without "))),
        [id, _] => id.is_some(),
    };
    let sections = |name, usual| {
        let path = env::var_os(name).map_or_else(|| Path::new("~/.aws").join(usual), PathBuf::from);
        match contents(&in_home(&with_variables(&path))) {
            // Keys in the environment come first, and need neither file.
            Err(_) if has_keys => Ok(Vec::new()),
            read => read.map_err(|fault| unusable(format!("{}: {fault}", path.display()))),
        }
    };
    let mut profiles = Profiles::new(
        sections("AWS_CONFIG_FILE", "config")?,
        sections("AWS_SHARED_CREDENTIALS_FILE", "credentials")?,
    );
    let name = variable("AWS_PROFILE").or_else(|| variable("AWS_DEFAULT_PROFILE"));
    let name = name.as_deref().unwrap_or("default");
    if let Some(fault) = profiles.fault(name).filter(|_| !has_keys) {
        return Err(unusable(fault));
    }
    if variable("AWS_WEB_IDENTITY_TOKEN_FILE").is_some() {
        let given =
            |key: &str| Some((key.into(), variable(&format!("AWS_{}", key.to_uppercase()))?));
        let keys = ["web_identity_token_file", "role_arn", "role_session_name"];
        profiles.prefer_web_identity(name, keys.into_iter().filter_map(given).collect());
    }
    let files =
        EnvConfigFiles::builder().with_contents(EnvConfigFileKind::Config, profiles.render());
    let [id, key] = KEY_VARIABLES.map(variable);
    let keys = id.zip(key).zip(variable("AWS_SECURITY_TOKEN"));
    Ok(UserFiles {
        keys: keys
            .map(|((id, key), token)| Credentials::new(id, key, Some(token), None, "environment")),
        files: files.build(),
        profile: aws_profiles::identifier(name),
        ca_bundle: profiles.get(name, "ca_bundle").map(|path| in_home(Path::new(path))),
    })
}

/// A blank variable is an unset one.
fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}

/// With the value for each `$NAME` and `${NAME}` that is set.
fn with_variables(path: &Path) -> PathBuf {
    let Some((start, rest)) = path.to_str().and_then(|it| it.split_once('$')) else {
        return path.to_owned();
    };
    let expand = |part: &str| {
        let end = part.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let braced = part.strip_prefix('{').and_then(|it| it.split_once('}'));
        let (name, rest) = braced.unwrap_or(part.split_at(end.unwrap_or(part.len())));
        env::var(name).map_or_else(|_| format!("${part}"), |value| value + rest)
    };
    (start.to_owned() + &String::from_iter(rest.split('$').map(expand))).into()
}

fn in_home(path: &Path) -> PathBuf {
    let rest = path.strip_prefix("~").ok();
    env::home_dir().zip(rest).map_or_else(|| path.to_owned(), |(home, rest)| home.join(rest))
}

/// Empty for what cannot be read, such as a folder, as for the SDK.
fn contents(path: &Path) -> Result<Vec<(String, Section)>, String> {
    let bytes = File::open(path).and_then(|file| read_bounded(file, MAX_BYTES)).unwrap_or_default();
    if bytes.len() > MAX_BYTES {
        return Err(format!("the file is over the limit of {} MiB", MAX_BYTES >> 20));
    }
    // Settings are ASCII, so a comment in some older encoding does no harm.
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    if text.contains('\0') {
        return Err("the file is neither UTF-8 nor UTF-16 with a byte order mark".to_owned());
    }
    let text = text
        .trim_start_matches('\u{FEFF}')
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .replace('\u{a0}', " ");
    aws_profiles::sections(&text)
        .map_err(|line| format!("line {line} is malformed: expected [profile] or key = value"))
}
