//! Lists a collection an object at a time. kube holds a whole page, as text and parsed, and a
//! page of large objects is more than a pod has.

use std::collections::VecDeque;
use std::io;
use std::pin::Pin;
use std::time::Duration;

use futures::{AsyncBufRead, AsyncBufReadExt};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use kube::api::{GetParams, ListParams, WatchParams};
use kube::core::Request;
use kube::{Api, Client, Resource};
use machineguard_model::bounded::{self, Scanner};
use serde::Deserialize;

use crate::discovery::lacks_group;
use crate::status_code;
use crate::watch_cache::Follow;

/// Small pages keep the memory of a listing low.
const PAGE_SIZE: u32 = 100;
/// The API server ends a list after a minute, so a page is not left open for a slow consumer
/// unless it is larger than this.
const READ_AHEAD_BYTES: usize = 4 << 20;
/// etcd stores 1.5 MiB, which JSON's escapes can make six times as long.
pub(crate) const MAX_OBJECT_BYTES: usize = 16 << 20;
/// Past the API server's own time-out, and the length of a watch.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(70);

pub(crate) type Body = Pin<Box<dyn AsyncBufRead + Send>>;

#[derive(Clone)]
pub(crate) struct Collection {
    client: Client,
    url: String,
    params: ListParams,
    /// Set if only one object is wanted.
    pub name: Option<String>,
    /// The API group without which it is of no use.
    needed_by: Option<&'static str>,
    max_values: usize,
}

impl Collection {
    pub fn all<K: Resource>(api: Api<K>) -> Self {
        Self::of(api, ListParams::default())
    }

    pub fn of<K: Resource>(api: Api<K>, params: ListParams) -> Self {
        let url = api.resource_url().to_owned();
        let params = params.limit(PAGE_SIZE);
        let (client, max_values) = (api.into_client(), bounded::MAX_VALUES);
        Self { client, url, params, name: None, needed_by: None, max_values }
    }

    pub fn with_max_values(self, max_values: usize) -> Self {
        Self { max_values, ..self }
    }

    pub fn only(self, name: &str) -> Self {
        Self {
            params: self.params.fields(&format!("metadata.name={name}")),
            name: Some(name.to_owned()),
            ..self
        }
    }

    pub fn needed_by(self, group: &'static str) -> Self {
        Self { needed_by: Some(group), ..self }
    }

    /// Whether the cluster lacks the API group that needs it.
    pub async fn is_needless(&self) -> bool {
        let Some(group) = self.needed_by else { return false };
        lacks_group(&self.client, group).await
    }

    /// Whether it may not be listed, or not be followed as `follow` says.
    pub async fn is_forbidden(&self, follow: Follow) -> bool {
        let forbids =
            |reply: kube::Result<Body>| reply.is_err_and(|it| status_code(&it) == Some(403));
        let one = Request::new(&self.url).list(&ListParams::default().limit(1));
        forbids(self.open(one).await)
            || (follow == Follow::Changes && forbids(self.watch("0", 1).await))
    }

    pub async fn get(&self, name: &str) -> kube::Result<String> {
        let request = Request::new(&self.url).get(name, &GetParams::default());
        let request = request.map_err(kube::Error::BuildRequest)?;
        self.bound(in_time(self.client.request_text(request)).await??)
    }

    pub async fn watch(&self, from_version: &str, seconds: u32) -> kube::Result<Body> {
        let mut params = WatchParams::default().timeout(seconds);
        params.field_selector.clone_from(&self.params.field_selector);
        self.open(Request::new(&self.url).watch(&params, from_version)).await
    }

    async fn page(&self, continue_token: Option<String>) -> kube::Result<Body> {
        let mut params = self.params.clone();
        params.continue_token = continue_token;
        self.open(Request::new(&self.url).list(&params)).await
    }

    async fn open(
        &self,
        request: Result<hyper::Request<Vec<u8>>, kube::core::request::Error>,
    ) -> kube::Result<Body> {
        let request = request.map_err(kube::Error::BuildRequest)?;
        Ok(Box::pin(in_time(self.client.request_stream(request)).await??))
    }

    /// The object's JSON, cut down if it has too many values.
    pub fn bound(&self, json: String) -> kube::Result<String> {
        if bounded::fits(&json, self.max_values) {
            return Ok(json);
        }
        Ok(bounded::read(&json, self.max_values).map_err(kube::Error::SerdeError)?.to_string())
    }
}

pub(crate) async fn in_time<T>(reply: impl Future<Output = T>) -> kube::Result<T> {
    tokio::time::timeout(SILENCE_TIMEOUT, reply).await.map_err(|_| no_answer())
}

pub(crate) fn no_answer() -> kube::Error {
    kube::Error::Service("the API server did not answer in time".into())
}

pub(crate) fn parse<'a, T: Deserialize<'a>>(json: &'a [u8]) -> kube::Result<T> {
    serde_json::from_slice(json).map_err(kube::Error::SerdeError)
}

pub(crate) struct Listing {
    collection: Collection,
    page: Option<(Body, Splitter)>,
    /// Of the last page that was read to its end.
    last: Option<ListMeta>,
    read_ahead: VecDeque<String>,
}

impl Listing {
    pub fn new(collection: Collection) -> Self {
        Self { collection, page: None, last: None, read_ahead: VecDeque::new() }
    }

    /// The next object's JSON.
    pub async fn next(&mut self) -> kube::Result<Option<String>> {
        while self.read_ahead.is_empty() {
            let page = match self.page.take() {
                Some(page) => page,
                None => {
                    let token = self.last.as_ref().and_then(|last| last.continue_.clone());
                    let token = token.filter(|token| !token.is_empty());
                    if self.last.is_some() && token.is_none() {
                        return Ok(None);
                    }
                    (self.collection.page(token).await?, Splitter::default())
                }
            };
            self.read(page).await?;
        }
        Ok(self.read_ahead.pop_front())
    }

    /// Known once the listing has ended.
    pub fn resource_version(&self) -> String {
        self.last.as_ref().and_then(|last| last.resource_version.clone()).unwrap_or_default()
    }

    async fn read(&mut self, (mut body, mut splitter): (Body, Splitter)) -> kube::Result<()> {
        let mut held = 0;
        while held < READ_AHEAD_BYTES {
            let chunk = in_time(body.fill_buf()).await?.map_err(kube::Error::ReadEvents)?;
            let length = chunk.len();
            if length == 0 {
                self.last = Some(splitter.finish().map_err(kube::Error::SerdeError)?);
                return Ok(());
            }
            for item in splitter.split(chunk).map_err(kube::Error::ReadEvents)? {
                let item = self.collection.bound(item)?;
                held += item.len();
                self.read_ahead.push_back(item);
            }
            body.consume_unpin(length);
        }
        self.page = Some((body, splitter));
        Ok(())
    }
}

/// Separates a page's items, which are its only list at the top level, from the rest of it.
#[derive(Default)]
struct Splitter {
    scanner: Scanner,
    in_items: bool,
    item: Vec<u8>,
    rest: Vec<u8>,
}

impl Splitter {
    /// The items that end in `chunk`.
    fn split(&mut self, chunk: &[u8]) -> io::Result<Vec<String>> {
        let mut items = Vec::new();
        for &byte in chunk {
            let before = self.scanner.depth();
            self.scanner.is_syntax(byte);
            match (self.in_items, before, self.scanner.depth()) {
                (true, 2, 2) => {}
                (true, 3, 2) => {
                    self.item.push(byte);
                    let item = std::mem::take(&mut self.item);
                    items.push(String::from_utf8(item).map_err(io::Error::other)?);
                }
                (true, _, 3..) => self.item.push(byte),
                (_, before, after) => {
                    self.in_items = (before, after, byte) == (1, 2, b'[');
                    self.rest.push(byte);
                }
            }
        }
        if self.item.len() + self.rest.len() > MAX_OBJECT_BYTES {
            return Err(io::Error::other("the reply holds more than an object can"));
        }
        Ok(items)
    }

    /// Fails if the page was cut short, or is no list.
    fn finish(&self) -> serde_json::Result<ListMeta> {
        #[derive(Deserialize)]
        struct Page {
            metadata: ListMeta,
        }
        serde_json::from_slice::<Page>(&self.rest).map(|page| page.metadata)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_page_is_split_wherever_its_chunks_end() {
        let items = json!([{"a": "é]}\"\\", "b": [{"c": []}]}, {}]);
        let page = json!({"items": items, "kind": "[", "metadata": {"continue": "next"}});
        for (text, size) in [(page.to_string(), 1), (format!("{page:#}"), 7)] {
            let mut splitter = Splitter::default();
            let found = text.as_bytes().chunks(size).flat_map(|it| splitter.split(it).unwrap());
            let found: Vec<Value> = found.map(|it| serde_json::from_str(&it).unwrap()).collect();
            assert_eq!(Value::from(found), items);
            assert_eq!(splitter.finish().unwrap().continue_.as_deref(), Some("next"));
        }
    }

    #[test]
    fn a_page_that_is_cut_short_is_not_complete() {
        for text in [r#"{"metadata":{},"items":[{}"#, r#"{"metadata":{},"items":[{},{"#, "{}", ""] {
            let mut splitter = Splitter::default();
            splitter.split(text.as_bytes()).unwrap();
            assert!(splitter.finish().is_err(), "{text}");
        }
    }
}
