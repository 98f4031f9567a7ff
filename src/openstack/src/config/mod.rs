//! Credentials and trust, from a `clouds.yaml`.

mod auth;
mod file;
mod identity;
mod source;
mod user_file;

use std::io;
use std::path::PathBuf;

use machineguard_model::documents::Problem;
use machineguard_model::text::quoted;
use osauth::EndpointFilters;
use url::Url;

pub use identity::Identity;
pub use source::Source;

const MAX_BYTES: usize = 256 << 10;

/// All that a session needs.
#[derive(Debug)]
pub struct Config {
    pub auth_url: Url,
    pub identity: Identity,
    pub endpoints: EndpointFilters,
    pub trust: Trust,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Trust {
    System,
    /// The system's roots, and those of a PEM bundle.
    Bundle(Vec<u8>),
    /// `verify: false`.
    Anyone,
}

/// No message quotes the file, since any part of a broken one may be a password.
#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("there is no key clouds.yaml")]
    NoKey,
    #[error(
        "no clouds.yaml was found, and the variables of an openrc file are not read; set \
        OS_CLIENT_CONFIG_FILE"
    )]
    NoFile,
    #[error("no cloud is named; set OS_CLOUD")]
    NoCloudName,
    #[error("cannot read {}: {source}", path.display())]
    Unreadable { path: PathBuf, source: io::Error },
    #[error("clouds.yaml is over {} KiB", MAX_BYTES >> 10)]
    TooLarge,
    #[error("clouds.yaml is neither UTF-8 nor UTF-16 with a byte order mark; save it as UTF-8")]
    NotText,
    #[error("clouds.yaml, line {line}: {cause}")]
    Syntax { line: usize, cause: Problem },
    /// `advice` is for the user's own file only.
    #[error("clouds.yaml has no cloud {}{advice}", quoted(name))]
    NoSuchCloud { name: String, advice: String },
    #[error("OS_REGION_NAME is {}, but clouds.yaml gives the cloud only {known}", quoted(name))]
    NoSuchRegion { name: String, known: String },
    #[error("clouds.yaml has {0}, which machineguard does not read")]
    Unsupported(&'static str),
    /// The `openstack` command may find it elsewhere.
    #[error(
        "clouds.yaml lacks {0} (secure.yaml, profiles, keys with hyphens, and variables such as \
        OS_PASSWORD are not read)"
    )]
    MissingFromUserFile(&'static str),
    #[error("clouds.yaml lacks {0}")]
    Missing(&'static str),
    #[error("in clouds.yaml, {field} must be {expected}")]
    Invalid { field: &'static str, expected: &'static str },
    #[error("the CA bundle is not a list of PEM certificates")]
    BadBundle,
    #[error("TLS cannot be set up")]
    NoTls,
}
