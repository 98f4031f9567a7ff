//! Reads an inventory file, within limits.

use std::collections::BTreeSet;

use machineguard_model::Platform;
use machineguard_model::documents::{self, decode_text, deserialize};
use machineguard_model::text::quoted;
use serde::Deserialize;

use crate::inventory::{Inventory, VERSION};

pub const MAX_BYTES: usize = 16 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the inventory is larger than {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error(transparent)]
    Malformed(#[from] documents::Error),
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
        let text = decode_text(bytes)?;
        // A newer format has keys that this one lacks, so its version is the better complaint.
        let inventory = deserialize::<Self>(&text).or_else(|error| {
            if let Ok(header) = deserialize::<Header>(&text) {
                require_supported(header.version.ok_or(Error::NoVersion)?)?;
            }
            Err(Error::Malformed(error))
        })?;
        require_supported(inventory.version)?;
        inventory.require_distinct_accounts()?;
        Ok(inventory)
    }

    fn require_distinct_accounts(&self) -> Result<(), Error> {
        let mut seen = BTreeSet::new();
        let Some(twice) = self.audiences().find_map(|it| seen.replace(it)) else { return Ok(()) };
        Err(Error::Duplicate(match (twice.platform, &twice.scope) {
            (Platform::Aws, Some(region)) => format!("the AWS region {}", quoted(region)),
            (_, Some(name)) => format!("the OpenStack cloud {}", quoted(name)),
            (_, None) => "OpenStack without a cloudName".to_owned(),
        }))
    }
}

fn require_supported(version: u32) -> Result<(), Error> {
    if version == VERSION { Ok(()) } else { Err(Error::UnsupportedVersion(version)) }
}
