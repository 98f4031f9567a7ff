//! Inventory files as people write them, and the answers that they give.
#![allow(clippy::unwrap_used, clippy::indexing_slicing)]

mod accounts;
mod aws;
mod files;
mod openstack;
mod writing;

use machineguard_cloud::inventory::Inventory;
use machineguard_model::facts::{Cause, Query, Question};
use machineguard_model::{Account, SecretRef};

/// What `file` answers in the region or cloud `scope`: found, absent, or why it does not say.
fn ask<Q: Question<Answer: Clone>>(
    file: &str,
    scope: &str,
    question: Q,
) -> Result<Option<Q::Answer>, String> {
    let query: Query = question.into();
    let account = Account::new(query.platform(), SecretRef::default(), scope);
    match Inventory::parse(file.as_bytes()).unwrap().answer(&account, &query) {
        Ok(answer) => Ok(answer.to::<Q>().unwrap().as_deref().cloned()),
        Err(unknown) => {
            assert_eq!(unknown.cause, Cause::NotCovered);
            Err(unknown.to_string())
        }
    }
}
