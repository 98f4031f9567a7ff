//! Reads an inventory file, within limits.

use std::borrow::Cow;
use std::collections::BTreeSet;

use machineguard_model::documents::likely_mistake;
use machineguard_model::text::{one_line, quoted};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_saphyr::{MessageFormatter, UserMessageFormatter};

use crate::inventory::{Inventory, VERSION};

pub const MAX_BYTES: usize = 16 << 20;
const MAX_DEPTH: usize = 16;
/// Keys, values, lists and maps as written.
const MAX_NODES: usize = 2_000_000;
/// What aliases may add to those.
const MAX_ALIASED_NODES: usize = 200_000;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the inventory is larger than {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error(transparent)]
    Encoding(#[from] machineguard_model::documents::Error),
    /// The cause, with its line and column.
    #[error("{0}")]
    Malformed(String),
    #[error("this is not an inventory, which starts with `version: {VERSION}`")]
    NoVersion,
    #[error("the inventory has version {0}, and this machineguard reads only version {VERSION}")]
    UnsupportedVersion(u32),
    #[error("the inventory has two entries for {0}")]
    Duplicate(String),
}

/// What every version of the format has.
#[derive(Deserialize)]
struct Header {
    version: Option<u32>,
}

impl Inventory {
    /// Reads YAML or JSON.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        if bytes.len() > MAX_BYTES {
            return Err(Error::TooLarge);
        }
        let text = machineguard_model::documents::decode_text(bytes)?;
        // A newer format has keys that this one lacks, so its version is the better complaint.
        let inventory = read::<Self>(&text).or_else(|error| {
            if let Ok(header) = read::<Header>(&text) {
                require_supported(header.version.ok_or(Error::NoVersion)?)?;
            }
            Err(error)
        })?;
        require_supported(inventory.version)?;
        inventory.require_distinct_accounts()?;
        Ok(inventory)
    }

    fn require_distinct_accounts(&self) -> Result<(), Error> {
        let regions = (self.aws.iter())
            .map(|entry| (format!("the AWS region {}", quoted(&entry.region)), &entry.secret));
        let clouds = self.openstack.iter().map(|entry| match &entry.cloud_name {
            Some(name) => (format!("the OpenStack cloud {}", quoted(name)), &entry.secret),
            None => ("OpenStack without a cloudName".to_owned(), &entry.secret),
        });
        let mut seen = BTreeSet::new();
        regions
            .chain(clouds)
            .find_map(|account| seen.replace(account))
            .map_or(Ok(()), |(twice, _)| Err(Error::Duplicate(twice)))
    }
}

fn require_supported(version: u32) -> Result<(), Error> {
    if version == VERSION { Ok(()) } else { Err(Error::UnsupportedVersion(version)) }
}

/// Straight into the typed records, so that a name such as `4.10` stays as it was written.
fn read<T: DeserializeOwned>(text: &str) -> Result<T, Error> {
    let options = serde_saphyr::options! {
        // The wrong file may have been given, and its lines may hold secrets.
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: MAX_NODES,
            max_events: 2 * MAX_NODES,
            // One list of zones may well be shared by every instance type.
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_ALIASED_NODES },
    };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let line = error.location().and_then(|at| usize::try_from(at.line()).ok());
        Error::Malformed(match line.and_then(|line| likely_mistake(text, line)) {
            Some(mistake) => mistake.to_string(),
            None => one_line(&error.render_with_formatter(&PlainWords)).into_owned(),
        })
    })
}

/// Rewords the parser's messages that name Rust types or its own counters.
struct PlainWords;

impl MessageFormatter for PlainWords {
    fn format_message<'a>(&self, error: &'a serde_saphyr::Error) -> Cow<'a, str> {
        use serde_saphyr::Error::{AliasError, AliasReplayLimitExceeded, InvalidScalar};
        match error {
            AliasError { error, .. } => self.format_message(error),
            AliasReplayLimitExceeded { .. } => {
                format!("aliases expand to more than {MAX_ALIASED_NODES} nodes").into()
            }
            InvalidScalar { ty: "i32" | "i64" | "u32", .. } => "expected a whole number".into(),
            _ => UserMessageFormatter.format_message(error),
        }
    }
}
