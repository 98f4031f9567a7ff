//! Reads Cluster API's and HyperShift's objects from the API server, and keeps none.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use futures::future::{join_all, ready};
use futures::stream::BoxStream;
use futures::{StreamExt, stream};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::{Api, Client};
use machineguard_model::facts::{Cause, Fact, Unknown};
use machineguard_model::syntax::{is_dns_label, is_dns_subdomain};
use machineguard_model::{ClusterInfo, Family, Kind, Object, ObjectName, names};
use parking_lot::{RwLock, RwLockReadGuard};
use serde_json::Value;
use tokio::sync::{Mutex, watch};

use super::TenantScope;
use crate::discovery::{Served, discover, lacks_group};
use crate::error::unreadable;
use crate::listing::{Collection, Listing};
use crate::watch_cache::{Follow, parse};
use crate::{ClusterArgs, status_code};

/// Each namespace costs a connection for each kind. More are read through one, where permitted.
const MAX_SEPARATE_NAMESPACES: usize = 8;

/// Cheap to clone.
#[derive(Clone)]
pub struct TenantApi(Arc<Inner>);

struct Inner {
    client: Client,
    scope: RwLock<TenantScope>,
    /// As the flag gave it.
    asked_for: TenantScope,
    served: watch::Sender<BTreeMap<Kind, Served>>,
    /// When the last discovery began.
    discovered: Mutex<Option<Instant>>,
}

/// What a listing lacks.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{why}")]
pub struct Unlisted {
    pub kind: Kind,
    /// `None` for all of the family's.
    pub namespace: Option<String>,
    /// Names the kind and the namespace.
    pub why: Unknown,
}

impl TenantApi {
    /// Makes no request.
    pub fn new(client: &Client, args: &ClusterArgs) -> Self {
        Self(Arc::new(Inner {
            client: client.clone(),
            scope: RwLock::new(args.tenant_scope()),
            asked_for: TenantScope::new(&args.tenant_namespaces),
            served: watch::Sender::default(),
            discovered: Mutex::default(),
        }))
    }

    pub fn scope(&self) -> TenantScope {
        self.current_scope().clone()
    }

    /// The objects of every reviewed kind, as [`Self::list`] gives them.
    pub fn list_reviewed(&self) -> BoxStream<'static, Result<Object, Unlisted>> {
        self.list(Kind::reviewed())
    }

    /// The objects of the tenant namespaces, not yet linked, of which few are held at a time. It
    /// goes on after an error. A kind that is not installed, or not turned on, has none.
    pub fn list(
        &self,
        kinds: impl IntoIterator<Item = Kind>,
    ) -> BoxStream<'static, Result<Object, Unlisted>> {
        let is_on = |kind: &Kind| self.current_scope().covers(kind.family(), "");
        let (api, kinds) = (self.clone(), Vec::from_iter(kinds.into_iter().filter(is_on)));
        let of_kind = move |kind| {
            let api = api.clone();
            async move { api.list_kind(kind).await }
        };
        stream::iter(kinds).then(of_kind).flatten().boxed()
    }

    /// The same for one kind in one namespace, whether or not that is a tenant namespace.
    pub async fn list_in(
        &self,
        kind: Kind,
        namespace: &str,
    ) -> BoxStream<'static, Result<Object, Unlisted>> {
        let namespace = Some(namespace.to_owned());
        match self.version(kind).await {
            Ok(Some(version)) => self.objects(kind, version, namespace),
            Ok(None) => stream::empty().boxed(),
            Err(why) => stream::iter([Err(Unlisted { kind, namespace, why })]).boxed(),
        }
    }

    /// Whether the cluster has one of these families, and no Machine API.
    pub async fn stands_alone(&self) -> bool {
        let is_served = |kind| matches!(self.served(kind), Some(Ok(Some(_))));
        self.kinds().into_iter().any(is_served)
            && lacks_group(&self.0.client, names::API_GROUP).await
    }

    /// The object as it is now, not yet linked. Outside the tenant namespaces it is unknown.
    pub async fn get(&self, name: &ObjectName) -> Fact<Object> {
        match self.get_json(name).await {
            Ok(Some(raw)) => Fact::Found(read(name.kind, raw)),
            Ok(None) => Fact::Absent,
            Err(why) => Fact::Unknown(why),
        }
    }

    /// The version in which the kind is read. `None` if it is not installed or not turned on.
    pub async fn version(&self, kind: Kind) -> Result<Option<&'static str>, Unknown> {
        if kind == Kind::Namespace {
            return Ok(Some(kind.version()));
        }
        if self.served(kind).is_none_or(|served| served.is_err()) {
            self.discover(Instant::now()).await;
        }
        self.served(kind).unwrap_or(Ok(None))
    }

    /// `None` until it is discovered.
    pub(super) fn served(&self, kind: Kind) -> Option<Served> {
        self.0.served.borrow().get(&kind).cloned()
    }

    pub(super) fn discoveries(&self) -> watch::Receiver<BTreeMap<Kind, Served>> {
        self.0.served.subscribe()
    }

    /// Makes what is known of the served kinds as new as `since`. A failure keeps what was known.
    pub(super) async fn discover(&self, since: Instant) {
        let mut discovered = self.0.discovered.lock().await;
        if discovered.is_some_and(|begun| begun >= since) {
            return;
        }
        let (begun, mut groups) = (Instant::now(), BTreeMap::<_, Vec<_>>::new());
        for kind in self.kinds().into_iter().filter(|kind| *kind != Kind::Namespace) {
            groups.entry(kind.group()).or_default().push(kind);
        }
        let asked = groups.iter().map(|(group, kinds)| discover(&self.0.client, group, kinds));
        let answers = join_all(asked).await;
        self.0.served.send_modify(|known| {
            for (kind, served) in answers.into_iter().flatten() {
                if served.is_ok() || !matches!(known.get(&kind), Some(Ok(Some(_)))) {
                    known.insert(kind, served);
                }
            }
            // Only Cluster API needs their labels.
            if let Some(clusters) = known.get(&Kind::Cluster).cloned() {
                let namespaces = clusters.map(|it| it.and(Some(Kind::Namespace.version())));
                known.insert(Kind::Namespace, namespaces);
            }
        });
        *discovered = Some(begun);
    }

    /// Of the families that are turned on.
    pub(super) fn kinds(&self) -> Vec<Kind> {
        self.current_scope().families().flat_map(Family::kinds).collect()
    }

    pub(super) fn current_scope(&self) -> RwLockReadGuard<'_, TenantScope> {
        self.0.scope.read()
    }

    pub(crate) fn widen(&self, family: Family, namespace: &str) {
        self.0.scope.write().add(Some(family), namespace);
    }

    pub(super) async fn get_json(&self, name: &ObjectName) -> Result<Option<Value>, Unknown> {
        let ObjectName { kind, namespace, .. } = name;
        self.current_scope().require(kind.family(), home(name))?;
        // Anything else could be read as a part of the URL.
        let can_exist =
            is_dns_subdomain(&name.name) && (!kind.is_namespaced() || is_dns_label(namespace));
        let Some(version) = self.version(*kind).await?.filter(|_| can_exist) else {
            return Ok(None);
        };
        let namespace = Some(namespace.as_str()).filter(|_| kind.is_namespaced());
        match self.collection(*kind, version, namespace).get(&name.name).await {
            Ok(json) => Ok(parse(&json).map(|(_, object)| object)),
            Err(error) if status_code(&error) == Some(404) => Ok(None),
            Err(error) => Err(unreadable("get", &described(*kind, namespace), &error)),
        }
    }

    /// The namespaces to ask one by one, or a single `None` to ask the whole cluster.
    pub(super) async fn places(
        &self,
        kind: Kind,
        version: &str,
        follow: Follow,
    ) -> Vec<Option<String>> {
        let named = self.current_scope().namespaces(kind.family());
        let Some(named) = named.filter(|_| kind.is_namespaced() || kind == Kind::Namespace) else {
            return vec![None];
        };
        if named.len() > MAX_SEPARATE_NAMESPACES
            && !self.collection(kind, version, None).is_forbidden(follow).await
        {
            return vec![None];
        }
        named.into_iter().map(Some).collect()
    }

    pub(super) fn collection(&self, kind: Kind, version: &str, place: Option<&str>) -> Collection {
        let gvk = GroupVersionKind::gvk(kind.group(), version, kind.as_str());
        let resource = ApiResource::from_gvk_with_plural(&gvk, kind.plural());
        let client = self.0.client.clone();
        let everywhere =
            |client| Collection::all(Api::<DynamicObject>::all_with(client, &resource));
        match place {
            Some(name) if kind == Kind::Namespace => everywhere(client).only(name),
            Some(namespace) if kind.is_namespaced() => {
                Collection::all(Api::<DynamicObject>::namespaced_with(client, namespace, &resource))
            }
            _ => everywhere(client),
        }
    }

    async fn list_kind(self, kind: Kind) -> BoxStream<'static, Result<Object, Unlisted>> {
        let listed = match self.version(kind).await {
            Ok(Some(version)) => {
                let (places, api) = (self.places(kind, version, Follow::Once).await, self.clone());
                stream::iter(places).flat_map(move |it| api.objects(kind, version, it)).boxed()
            }
            Ok(None) => stream::empty().boxed(),
            Err(why) => stream::iter([Err(Unlisted { kind, namespace: None, why })]).boxed(),
        };
        let matters = move |item: &Result<Object, Unlisted>| match item {
            Ok(object) => self.current_scope().covers(kind.family(), home(&ObjectName::of(object))),
            Err(unlisted) => !self.is_of_no_interest(unlisted),
        };
        listed.filter(move |item| ready(matters(item))).boxed()
    }

    /// Who works on the Machine API alone needs no right to other kinds in its namespace.
    fn is_of_no_interest(&self, Unlisted { kind, namespace, why }: &Unlisted) -> bool {
        let places = match namespace {
            Some(namespace) => Some(vec![namespace.clone()]),
            None => self.current_scope().namespaces(kind.family()),
        };
        matches!(why.cause, Cause::Credentials | Cause::Offline)
            && places.is_some_and(|places| places == [names::DEFAULT_NAMESPACE])
            && !self.0.asked_for.covers(kind.family(), names::DEFAULT_NAMESPACE)
    }

    fn objects(
        &self,
        kind: Kind,
        version: &'static str,
        namespace: Option<String>,
    ) -> BoxStream<'static, Result<Object, Unlisted>> {
        let listing = Listing::new(self.collection(kind, version, namespace.as_deref()));
        let texts = stream::try_unfold(listing, |mut listing| async {
            kube::Result::Ok(listing.next().await?.map(|json| (json, listing)))
        });
        let item = move |text: kube::Result<String>| match text {
            Ok(json) => parse(&json).map(|(_, raw)| Ok(read(kind, raw))),
            Err(error) => {
                let why = unreadable("list", &described(kind, namespace.as_deref()), &error);
                Some(Err(Unlisted { kind, namespace: namespace.clone(), why }))
            }
        };
        texts.filter_map(move |text| ready(item(text))).boxed()
    }
}

/// The tenant namespace that an object belongs to. Empty for an identity.
pub(super) fn home(name: &ObjectName) -> &str {
    if name.kind == Kind::Namespace { &name.name } else { &name.namespace }
}

/// With its group, since the Machine API has kinds of the same names.
pub(super) fn resource(kind: Kind) -> String {
    let separator = if kind.group().is_empty() { "" } else { "." };
    format!("{}{separator}{}", kind.plural(), kind.group())
}

fn described(kind: Kind, namespace: Option<&str>) -> String {
    namespace.map_or_else(|| resource(kind), |it| format!("{} in {it}", resource(kind)))
}

/// These kinds read the same in every cluster.
pub(super) fn read(kind: Kind, raw: Value) -> Object {
    Object::new(kind, raw, "", &ClusterInfo::default())
}
