//! The user's own AWS files, as people save them. The SDK reads only plain UTF-8.

use std::env;
use std::fs::File;
use std::path::{Path, PathBuf};

use aws_runtime::env_config::file::{EnvConfigFileKind, EnvConfigFiles};
use machineguard_model::documents::read_bounded;
use machineguard_model::facts::{Cause, Unknown};

const MAX_BYTES: usize = 16 << 20;

/// Blocks. An error names the file and the line, never its content.
pub(super) fn read() -> Result<EnvConfigFiles, Unknown> {
    let mut files = EnvConfigFiles::builder();
    for (kind, variable, name) in [
        (EnvConfigFileKind::Config, "AWS_CONFIG_FILE", "config"),
        (EnvConfigFileKind::Credentials, "AWS_SHARED_CREDENTIALS_FILE", "credentials"),
    ] {
        let path =
            env::var_os(variable).map_or_else(|| Path::new("~/.aws").join(name), PathBuf::from);
        let text = match contents(&in_home(&path)) {
            Ok(text) => text,
            // Keys in the environment come first, and need neither file.
            Err(_) if keys_are_in_the_environment() => String::new(),
            Err(fault) => {
                return Err(Unknown::new(
                    Cause::Credentials,
                    format!("{}: {fault}", path.display()),
                ));
            }
        };
        files = files.with_contents(kind, text);
    }
    Ok(files.build())
}

/// The SDK passes over a blank variable, and would go on to some other identity.
fn keys_are_in_the_environment() -> bool {
    let is_set = |name| env::var(name).is_ok_and(|value| !value.trim().is_empty());
    is_set("AWS_ACCESS_KEY_ID") && is_set("AWS_SECRET_ACCESS_KEY")
}

fn in_home(path: &Path) -> PathBuf {
    let rest = path.strip_prefix("~").ok();
    env::home_dir().zip(rest).map_or_else(|| path.to_owned(), |(home, rest)| home.join(rest))
}

/// Empty for what cannot be read, such as a folder, as for the SDK.
fn contents(path: &Path) -> Result<String, String> {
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
    let malformed = |line: &str| {
        line.starts_with(|c: char| !c.is_whitespace() && !"#;[".contains(c)) && !line.contains('=')
    };
    match text.lines().position(malformed) {
        Some(index) => {
            Err(format!("line {} is malformed: expected [profile] or key = value", index + 1))
        }
        None => Ok(text),
    }
}
