//! Raw listings, which count only when every page was read.

use std::collections::HashSet;
use std::sync::Arc;

use machineguard_model::facts::Unknown;
use machineguard_model::tenancy::FairShare;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Reply, Request, Session};

const MAX_PAGES: usize = 1000;
const MAX_ITEMS: usize = 100_000;

impl Session {
    /// The items under `key` on every page.
    pub async fn list<T: DeserializeOwned>(
        &self,
        request: &Request,
        key: &str,
    ) -> Result<Vec<T>, Unknown> {
        self.list_from(self.send(request).await?, request, key).await
    }

    /// As `list`, for a caller that has looked at the first reply.
    pub async fn list_from<T: DeserializeOwned>(
        &self,
        first: Reply,
        request: &Request,
        key: &str,
    ) -> Result<Vec<T>, Unknown> {
        let mut listing = Listing::new(key);
        let mut page = first;
        while let Some(query) = listing.add(&page)? {
            page = self.send(&Request { query, ..request.clone() }).await?;
        }
        Ok(listing.items)
    }
}

struct Listing<'a, T> {
    key: &'a str,
    items: Vec<T>,
    followed: HashSet<String>,
    shares: Vec<Arc<FairShare>>,
}

impl<'a, T: DeserializeOwned> Listing<'a, T> {
    fn new(key: &'a str) -> Self {
        Self { key, items: Vec::new(), followed: HashSet::new(), shares: Vec::new() }
    }

    /// Takes a page's items, and returns the query string of the next page.
    ///
    /// The link's host and path are ignored. Behind a proxy they are often wrong, and the token must
    /// not follow them.
    fn add(&mut self, page: &Reply) -> Result<Option<String>, Unknown> {
        self.items.extend(page.member::<Vec<T>>(self.key)?);
        self.shares.extend(page.share());
        let Some(link) = next_link(page) else { return Ok(None) };
        let query = link.as_str().and_then(|link| link.split_once('?')).map(|(_, query)| query);
        let query =
            query.ok_or_else(|| page.bad_response("has an unusable link to its next page"))?;
        if !self.followed.insert(query.to_owned()) {
            return Err(page.bad_response("links back to an earlier page"));
        }
        if self.followed.len() >= MAX_PAGES || self.items.len() >= MAX_ITEMS {
            return Err(page.bad_response("has too many pages"));
        }
        Ok(Some(query.to_owned()))
    }
}

/// Glance has `next`. The others have `*_links`, not always named after the listing's key.
fn next_link(page: &Reply) -> Option<&Value> {
    page.members().find_map(|(key, value)| match key.as_str() {
        "next" => Some(value).filter(|link| *link != ""),
        _ if key.ends_with("_links") => {
            let link = value
                .as_array()?
                .iter()
                .find(|link| link.get("rel").is_some_and(|rel| rel == "next"))?;
            Some(link.get("href").unwrap_or(&Value::Null))
        }
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn add(listing: &mut Listing<'_, u8>, page: Value) -> Result<Option<String>, String> {
        listing.add(&Reply::of(200, page)).map_err(|unknown| unknown.to_string())
    }

    #[test]
    fn only_the_query_of_a_link_is_followed() {
        let mut listing = Listing::new("types");
        let links = json!([{"rel": "previous", "href": "/?marker=0"}, {"rel": "next", "href": "https://elsewhere.test/x?marker=2"}]);
        assert_eq!(
            add(&mut listing, json!({"types": [1], "next": "/v2/images?marker=1"})),
            Ok(Some("marker=1".into()))
        );
        assert_eq!(
            add(&mut listing, json!({"types": [], "type_links": links})),
            Ok(Some("marker=2".into()))
        );
        assert_eq!(
            add(&mut listing, json!({"types": [2], "types_links": [], "next": null})),
            Ok(None)
        );
        assert_eq!(listing.items, [1, 2]);
    }

    #[test]
    fn a_broken_link_does_not_pass_for_the_end() {
        for page in [
            json!({"types": [], "next": "/types"}),
            json!({"types": [], "types_links": [{"rel": "next"}]}),
        ] {
            assert!(add(&mut Listing::new("types"), page).unwrap_err().contains("unusable link"));
        }
    }

    #[test]
    fn loops_and_endless_listings_are_errors() {
        let failure = |marker: fn(usize) -> usize| {
            let mut listing = Listing::new("types");
            let page = |number| json!({"types": [], "next": format!("?marker={}", marker(number))});
            (0..MAX_PAGES).find_map(|number| add(&mut listing, page(number)).err())
        };
        assert_eq!(
            failure(|number| number % 2).unwrap(),
            "Nova's reply links back to an earlier page"
        );
        assert_eq!(failure(|number| number).unwrap(), "Nova's reply has too many pages");
    }
}
