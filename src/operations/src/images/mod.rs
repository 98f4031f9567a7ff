//! An account's boot images, each with what uses it.
//!
//! The references are those of [`crate::impact`], and so is the test of whether one means an image.

mod catalog;
mod flags;
mod listing;
mod usage;

use std::sync::Arc;

use machineguard_engine::Engine;
use machineguard_model::Account;

pub use self::catalog::{Catalog, Image};
pub use self::listing::{Flag, FlagKind, ListedImage, Listing, MissingImage, Usage, User};
pub use self::usage::{Extent, Gaps, Source, list};
use crate::Context;
use crate::impact::{self, Category, Search};
use crate::leaks::Error;

/// The images of one cluster's accounts, as its objects, its policies and the instances use them.
pub async fn of_cluster(cx: &Context) -> Result<Listing, Error> {
    let (engine, claim_source, tenants) = (&cx.engine, &cx.claim_source(), cx.cluster.tenant_api());
    let mut survey =
        impact::survey_cluster(engine, claim_source, tenants, &[], Category::Image).await?;
    if survey.sample.is_none() {
        survey.unsearched.push("the cluster: it has no Machines or sets".to_owned());
    }
    let catalog = Catalog::read(survey).await;
    let source = Source { catalog, context: None, is_cluster: true, extent: Extent::OwnAndUsed };
    Ok(list(&[source], Gaps::default(), jiff::Timestamp::now()))
}

/// What these accounts own, with no search for its users.
pub async fn of_accounts<'a>(
    engine: &Engine,
    accounts: impl IntoIterator<Item = &'a Arc<Account>>,
) -> Listing {
    let mut search = Search::new(engine, Category::Image);
    accounts.into_iter().for_each(|account| search.open_account(account));
    let catalog = Catalog::read(search.finish()).await;
    let source = Source { catalog, context: None, is_cluster: false, extent: Extent::OwnAndUsed };
    list(&[source], Gaps::default(), jiff::Timestamp::now())
}
