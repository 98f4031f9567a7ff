//! The API server's JSON, which is counted and split before it is parsed.

use std::convert::Infallible;

use axum::http::{Request, Response, StatusCode};
use futures::TryStreamExt;
use kube::api::{DynamicObject, ListParams};
use kube::client::Body;
use kube::{Client, Result};
use machineguard_cluster::resources;
use machineguard_model::{Kind, bounded};
use serde_json::{Value, json};

use crate::admission::SETS;
use crate::{RUNTIME, yaml};

/// The count is a JSON parser's, and what is read stays within the limit.
pub fn object(input: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(input) else { return false };
    for limit in [1, 4, 20, 50] {
        // One more value names what was left out.
        assert!(!bounded::read(text, limit).is_ok_and(|read| count(&read) > limit + 1), "{limit}");
    }
    let Ok(value) = serde_json::from_str::<Value>(text) else { return false };
    // Without its repeated keys.
    let (text, values) = (value.to_string(), count(&value));
    let is_too_deep = !bounded::fits(&text, usize::MAX);
    assert!(is_too_deep || (bounded::fits(&text, values) && !bounded::fits(&text, values - 1)));
    true
}

fn count(value: &Value) -> usize {
    let entries = value.as_object().into_iter().flat_map(|map| map.values());
    1 + value.as_array().into_iter().flatten().chain(entries).map(count).sum::<usize>()
}

pub fn objects() -> Vec<String> {
    let mut sets = SETS.map(yaml);
    sets[0]["metadata"]["managedFields"] = json!([{"fieldsV1": {"k:{\"a\\\":[1,2]}": []}}, {}]);
    vec![sets[0].to_string(), format!("{:#}", sets[1])]
}

/// A page gives the items that a JSON parser finds in it, and fails if it is cut short.
pub fn page(input: &[u8]) -> bool {
    list(input).ok();
    let Ok(Value::Object(page)) = serde_json::from_slice(input) else { return false };
    let text = json!({"metadata": {}, "items": page.get("items")}).to_string();
    assert!(list(&text.as_bytes()[..text.len() - 1]).is_err());
    let mut page: Value = serde_json::from_str(&text).unwrap_or_default();
    let Ok(items) = serde_json::from_value::<Vec<DynamicObject>>(page["items"].take()) else {
        return false;
    };
    if bounded::fits(&text, bounded::MAX_VALUES) {
        assert_eq!(list(text.as_bytes()).expect("a whole page"), items);
    }
    true
}

fn list(page: &[u8]) -> Result<Vec<DynamicObject>> {
    let mut pages = Some(page.to_vec());
    let server = tower::service_fn(move |_: Request<Body>| {
        let status = if pages.is_some() { StatusCode::OK } else { StatusCode::GONE };
        let mut response = Response::new(Body::from(pages.take().unwrap_or_default()));
        *response.status_mut() = status;
        async { Ok::<_, Infallible>(response) }
    });
    RUNTIME.block_on(async {
        let api = resources::machine_api(&Client::new(server, "a"), Kind::MachineSet, "a");
        resources::list(api, ListParams::default()).try_collect().await
    })
}

pub fn pages() -> Vec<String> {
    let items = objects().join(",");
    vec![format!(r#"{{"items": [{items}], "metadata": {{"continue": "a"}}}}"#)]
}
