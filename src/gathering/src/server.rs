//! Answers requests as an API server would, without a socket.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use hyper::{Method, Response, StatusCode};
use kube::Client;
use kube::client::Body;
use machineguard_cluster::NOT_GATHERED;
use machineguard_model::names::DEFAULT_NAMESPACE;
use machineguard_model::text::{counted, quoted};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::layout::{Container, Gap, Layout, Objects, text};
use crate::request::{Query, Request, Verb};
use crate::{kinds, logged_pods, logs};

const PAGE_BYTES: usize = 4 << 20;
/// A page of a huge file is sent long before the client would give up on it.
const PAGE_TIME: Duration = Duration::from_secs(5);
const MAX_NAMED_GAPS: usize = 5;

enum Refusal {
    /// The gathering shows that the cluster had no such object.
    Absent,
    NotGathered(Gap),
}

struct Server {
    layout: Box<dyn Layout>,
    /// Why any listing may be incomplete.
    damage: Option<Gap>,
    /// The listings that have more pages, by their tokens.
    open: Mutex<HashMap<String, Listing>>,
    next_token: AtomicU64,
}

struct Listing {
    objects: Objects,
    gaps: Vec<Gap>,
    unnamed_gaps: usize,
}

pub fn client(layout: Box<dyn Layout>, damage: Option<Gap>) -> Client {
    let (open, next_token) = Default::default();
    let server = Arc::new(Server { layout, damage, open, next_token });
    let service = tower::service_fn(move |request: hyper::Request<Body>| {
        let server = Arc::clone(&server);
        let request = Request::parse(request.uri()).filter(|_| request.method() == Method::GET);
        tokio::task::spawn_blocking(move || response(server.answer(request)))
    });
    Client::new(service, DEFAULT_NAMESPACE)
}

fn response(answer: Result<Vec<u8>, Refusal>) -> Response<Body> {
    let (code, reason, message) = match answer {
        Ok(body) => return Response::new(body.into()),
        Err(Refusal::Absent) => (StatusCode::NOT_FOUND, "NotFound", "not found".to_owned()),
        Err(Refusal::NotGathered(gap)) => (StatusCode::FAILED_DEPENDENCY, NOT_GATHERED, gap),
    };
    let status =
        json!({"status": "Failure", "code": code.as_u16(), "reason": reason, "message": message});
    let mut response = Response::new(status.to_string().into_bytes().into());
    *response.status_mut() = code;
    response
}

impl Server {
    fn answer(&self, request: Option<Request>) -> Result<Vec<u8>, Refusal> {
        let refused = |why: &str| Refusal::NotGathered(why.to_owned());
        let request = request.ok_or_else(|| refused("a gathering can only be read"))?;
        // `oc` replaces their values, and a file from another hand may still have them.
        if request.query.resource == "secrets" {
            return Err(refused("Secrets are not read from a gathering"));
        }
        match request.verb {
            Verb::Get => self.get(&request)?.map(String::into_bytes).ok_or(Refusal::Absent),
            Verb::List if request.query.name.is_some() => {
                Ok(page(&Vec::from_iter(self.get(&request)?), ""))
            }
            Verb::List => self.list(&request),
            Verb::Log => self.log(&request).map_err(Refusal::NotGathered),
        }
    }

    fn get(&self, request: &Request) -> Result<Option<String>, Refusal> {
        let mut listing = self.listing(&request.query);
        while let Some(next) = listing.next(request) {
            if next.is_some() {
                return Ok(next);
            }
        }
        listing.check_complete().map(|()| None)
    }

    fn listing(&self, query: &Query) -> Listing {
        let gaps = Vec::from_iter(self.damage.clone());
        let mut objects = self.layout.objects(query);
        if let Some(namespace) = query.all_pods_in() {
            let logged = self.layout.logged_pods(namespace);
            objects = logged_pods::added_to(objects, logged, namespace.to_owned());
        }
        Listing { objects, gaps, unnamed_gaps: 0 }
    }

    /// What can be read comes first, and any gap fails the page after it.
    fn list(&self, request: &Request) -> Result<Vec<u8>, Refusal> {
        let open = request.parameters.get("continue").and_then(|it| self.open.lock().remove(it));
        let mut listing = open.unwrap_or_else(|| self.listing(&request.query));
        // A client that names no limit asks for no further page.
        let limit = request.number("limit");
        let (mut items, mut bytes, begun) = (Vec::new(), 0, Instant::now());
        while limit.is_none_or(|limit| {
            items.len() < limit.max(1) && bytes < PAGE_BYTES && begun.elapsed() < PAGE_TIME
        }) {
            match listing.next(request) {
                Some(item) => items.extend(item.inspect(|item| bytes += item.len())),
                None if limit.is_some() && !items.is_empty() && !listing.gaps.is_empty() => break,
                None => return listing.check_complete().map(|()| page(&items, "")),
            }
        }
        let token = self.next_token.fetch_add(1, Ordering::Relaxed).to_string();
        self.open.lock().insert(token.clone(), listing);
        Ok(page(&items, &token))
    }

    fn log(&self, request: &Request) -> Result<Vec<u8>, Gap> {
        let container = Container {
            namespace: request.query.namespace.as_deref().unwrap_or_default(),
            pod: request.query.name.as_deref().unwrap_or_default(),
            name: request.parameters.get("container").map_or("", String::as_str),
            previous: request.flag("previous"),
        };
        let options = logs::Options {
            timestamps: request.flag("timestamps"),
            tail_lines: request.number("tailLines"),
            limit_bytes: request.number("limitBytes"),
        };
        Ok(logs::as_asked(&self.layout.log(&container)?, &options))
    }
}

impl Listing {
    /// Reads one more object, and gives its JSON if it is selected. `None` at the end.
    fn next(&mut self, request: &Request) -> Option<Option<String>> {
        let selected = |object| request.query.selects(&object).then(|| json(object, request));
        match self.objects.next()?.and_then(|object| selected(object).transpose()) {
            Ok(json) => return Some(json),
            Err(gap) if self.gaps.contains(&gap) => {}
            Err(gap) if self.gaps.len() < MAX_NAMED_GAPS => self.gaps.push(gap),
            Err(_) => self.unnamed_gaps += 1,
        }
        Some(None)
    }

    fn check_complete(mut self) -> Result<(), Refusal> {
        if self.unnamed_gaps > 0 {
            self.gaps.push(format!("and {}", counted(self.unnamed_gaps, "other fault")));
        }
        if self.gaps.is_empty() { Ok(()) } else { Err(Refusal::NotGathered(self.gaps.join("; "))) }
    }
}

/// Go's typed clients leave out an object's type.
fn json(mut object: Value, request: &Request) -> Result<String, Gap> {
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.remove("managedFields");
    }
    if let Some((object, kind)) = object.as_object_mut().zip(kinds::find(&request.query.resource)) {
        object.insert("apiVersion".to_owned(), request.api_version.as_str().into());
        object.insert("kind".to_owned(), kind.name.into());
    }
    let Err(field) = kinds::make_decodable(&request.query.resource, &mut object) else {
        return Ok(object.to_string());
    };
    let (name, all) =
        (text(&object, "/metadata/name").unwrap_or_default(), request.query.subject());
    let (name, field) = (quoted(name), quoted(&field));
    Err(format!("of the gathering's {all}, {name} has a field of the wrong type, {field}"))
}

fn page(items: &[String], token: &str) -> Vec<u8> {
    let (items, metadata) = (items.join(","), json!({"continue": token}));
    format!(r#"{{"apiVersion":"v1","kind":"List","metadata":{metadata},"items":[{items}]}}"#).into()
}
