//! Glance's images.
//!
//! Raw: the typed listing has no tags or hidden images, and fails on a status that it does not know.

use std::collections::HashSet;

use machineguard_model::facts::Unknown;
use machineguard_model::openstack::{Image, Unlisted};
use reqwest::StatusCode;
use serde::Deserialize;

use crate::session::{Request, Service, Session};

const KEY: &str = "images";

#[derive(Deserialize)]
struct Record {
    id: String,
    #[serde(flatten)]
    details: Details,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    name: String,
    status: String,
    owner: String,
    visibility: String,
    os_hidden: bool,
    protected: bool,
    min_disk: i64,
    min_ram: i64,
    size: i64,
    virtual_size: Option<i64>,
    cinder_img_volume_type: String,
    created_at: String,
    tags: Vec<String>,
}

/// The provider's own request. Its answer is not filtered again, since the provider takes whatever
/// the database's collation finds.
pub async fn matching(
    session: &Session,
    name: &str,
    tags: &[String],
) -> Result<Vec<Image>, Unknown> {
    let request = if name.is_empty() && !tags.is_empty() {
        long_listing()
    } else {
        listing().with("name", name)
    };
    let request = tags.iter().fold(request, |request, tag| request.with("tag", tag));
    let first = session.send(&request).await?;
    // Glance reads what precedes a colon as an operator, and so refuses the provider too.
    if first.status() == StatusCode::BAD_REQUEST && name.contains(':') {
        return Ok(Vec::new());
    }
    session.list_from(first, &request, KEY).await.map(listed)
}

/// By listings, since Glance's 404 cannot be told from a proxy's.
pub async fn with_id(session: &Session, id: &str) -> Result<Vec<Image>, Unknown> {
    let request = listing().with("id", id);
    let plain = listed(session.list(&request, KEY).await?);
    if plain.is_empty() { with_unlisted(session, request).await } else { Ok(plain) }
}

pub async fn all(session: &Session) -> Result<Vec<Image>, Unknown> {
    session.list(&long_listing(), KEY).await.map(listed)
}

pub async fn any(session: &Session) -> Result<Vec<Image>, Unknown> {
    with_unlisted(session, long_listing()).await
}

pub async fn any_named(session: &Session, name: &str) -> Result<Vec<Image>, Unknown> {
    with_unlisted(session, listing().with("name", &format!("eq:{name}"))).await
}

async fn with_unlisted(session: &Session, plain: Request) -> Result<Vec<Image>, Unknown> {
    let visible = plain.clone().with("visibility", "all").with("member_status", "all");
    let hidden = visible.clone().with("os_hidden", "true");
    let (plain, visible, hidden) = futures::try_join!(
        session.list(&plain, KEY),
        session.list(&visible, KEY),
        session.list(&hidden, KEY)
    )?;
    Ok(merged(plain, visible.into_iter().chain(hidden)))
}

fn listing() -> Request {
    Request::get(Service::Glance, &["images"])
}

/// Glance's pages hold 25 unless asked.
fn long_listing() -> Request {
    listing().with("limit", "1000")
}

fn listed(records: Vec<Record>) -> Vec<Image> {
    records.into_iter().map(|record| record.into_image(None)).collect()
}

/// The images of the plain listing, then each other one with the reason why that listing lacks it.
fn merged(plain: Vec<Record>, others: impl Iterator<Item = Record>) -> Vec<Image> {
    let mut seen: HashSet<String> = plain.iter().map(|record| record.id.clone()).collect();
    let unlisted = others.filter(|record| seen.insert(record.id.clone())).map(|record| {
        let reason = match record.details.visibility.as_str() {
            _ if record.details.os_hidden => Some(Unlisted::Hidden),
            "community" => Some(Unlisted::Community),
            "shared" => Some(Unlisted::Unaccepted),
            _ => None,
        };
        record.into_image(reason)
    });
    listed(plain).into_iter().chain(unlisted).collect()
}

impl Record {
    fn into_image(self, unlisted: Option<Unlisted>) -> Image {
        let Self { id, details } = self;
        Image {
            id,
            name: details.name,
            status: details.status,
            owner: details.owner,
            unlisted,
            min_disk_gib: details.min_disk,
            min_ram_mib: details.min_ram,
            size_bytes: details.size,
            virtual_size_bytes: details.virtual_size,
            volume_type: details.cinder_img_volume_type,
            created_at: details.created_at.parse().ok(),
            protected: details.protected,
            tags: details.tags,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::session::Reply;

    fn records(images: Value) -> Vec<Record> {
        Reply::of(200, json!({"images": images})).member(KEY).unwrap()
    }

    #[test]
    fn nulls_and_unheard_of_values_are_read() {
        let images = listed(records(json!([
            {"id": "a", "name": null, "size": null, "status": "importing", "created_at": "soon", "min_disk": 16},
        ])));
        let expected = Image {
            id: "a".into(),
            status: "importing".into(),
            min_disk_gib: 16,
            ..Image::default()
        };
        assert_eq!(images, [expected]);
    }

    #[test]
    fn each_image_that_the_plain_listing_lacks_says_why() {
        let accepted = json!({"id": "accepted", "visibility": "shared"});
        let others = records(json!([
            accepted,
            {"id": "pending", "visibility": "shared"},
            {"id": "community", "visibility": "community"},
            {"id": "hidden", "visibility": "community", "os_hidden": true},
        ]));
        let images = merged(records(json!([accepted])), others.into_iter());
        let reasons: Vec<_> = images.iter().map(|image| image.unlisted).collect();
        assert_eq!(
            reasons,
            [None, Some(Unlisted::Unaccepted), Some(Unlisted::Community), Some(Unlisted::Hidden)]
        );
    }
}
