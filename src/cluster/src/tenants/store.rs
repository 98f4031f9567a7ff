//! What is held of the tenants' objects, and how far that can be trusted.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use machineguard_model::cluster_api::Referent;
use machineguard_model::facts::{Cause, Fact, Unknown};
use machineguard_model::memory::TENANT_OBJECT_BYTES;
use machineguard_model::tenancy::{FairBudget, FairShare};
use machineguard_model::{Kind, Links, ObjectName, Referents};

use super::api::{home, resource};
use super::secrets::FollowedSecret;
use crate::fingerprint;
use crate::health::Health;

/// In one namespace. Beyond it, no object of the kind is known to be absent there.
const MAX_OMITTED_NAMES: usize = 1000;

/// What is kept of one object.
pub(super) struct Kept {
    pub referent: Referent,
    /// Of a set, for the review of its Scale.
    pub json: Option<Box<str>>,
    pub secrets: Box<[Arc<FollowedSecret>]>,
    pub bytes: usize,
}

/// Where a kind is read from.
pub(super) enum Coverage {
    NotInstalled,
    Undiscovered(Unknown),
    /// By namespace. The empty one stands for all.
    Listed(HashMap<String, Arc<Health>>),
}

pub(super) struct Store {
    namespaces: HashMap<String, Namespace>,
    coverage: BTreeMap<Kind, Coverage>,
    room: FairBudget,
}

#[derive(Default)]
struct Namespace {
    referents: Referents,
    held: BTreeMap<(Kind, Box<str>), Held>,
    /// By the fingerprint of the name, or `None` for those that were too many to note.
    omitted: BTreeMap<(Kind, Option<u64>), ListingId>,
}

/// Tells the objects that a listing has seen from those that have gone.
pub(super) type ListingId = u32;

struct Held {
    json: Option<Box<str>>,
    seen: ListingId,
    _secrets: Box<[Arc<FollowedSecret>]>,
    _share: FairShare,
}

impl Default for Store {
    fn default() -> Self {
        Self::new(TENANT_OBJECT_BYTES)
    }
}

impl Store {
    pub fn new(bytes: usize) -> Self {
        Self { namespaces: HashMap::new(), coverage: BTreeMap::new(), room: FairBudget::new(bytes) }
    }

    pub fn cover(&mut self, kind: Kind, coverage: Coverage) {
        if !matches!(coverage, Coverage::Listed(_)) {
            self.sweep(kind, None, None);
        }
        self.coverage.insert(kind, coverage);
    }

    /// `kept` is `None` for an object that was too large to read. Gives whether it is held.
    pub fn insert(&mut self, name: &ObjectName, kept: Option<Kept>, seen: ListingId) -> bool {
        let namespace = self.namespaces.entry(home(name).to_owned()).or_default();
        namespace.remove(name);
        let share = kept.as_ref().and_then(|kept| self.room.take(home(name), kept.bytes));
        let Some((Kept { mut referent, json, secrets, .. }, share)) = kept.zip(share) else {
            if !namespace.omits(name.kind) {
                let (resource, namespace) = (resource(name.kind), home(name));
                tracing::warn!(resource, namespace, "too large or too many to hold in memory");
            }
            let is_noted = namespace.omitted.len() < MAX_OMITTED_NAMES;
            namespace.omitted.insert((name.kind, is_noted.then(|| fingerprint(name))), seen);
            return false;
        };
        let held = Held { json, seen, _secrets: secrets, _share: share };
        namespace.held.insert((name.kind, name.name.as_str().into()), held);
        // The machines of one template are most of what is held, and can share one spec.
        if let Some(twin) = namespace.referents.neighbours(name).find(|it| it.body == referent.body)
        {
            referent.body = twin.body.clone();
        }
        namespace.referents.insert(Arc::new(referent));
        true
    }

    pub fn remove(&mut self, name: &ObjectName) {
        let Some(namespace) = self.namespaces.get_mut(home(name)) else { return };
        namespace.remove(name);
        if namespace.is_empty() {
            self.namespaces.remove(home(name));
        }
    }

    /// Removes the objects of a kind, in one namespace or all, but for those that `listing` saw.
    pub fn sweep(&mut self, kind: Kind, place: Option<&str>, listing: Option<ListingId>) {
        self.namespaces.retain(|home, namespace| {
            if place.is_some_and(|place| place != home) {
                return true;
            }
            let stays = |of: Kind, seen: ListingId| of != kind || Some(seen) == listing;
            namespace.omitted.retain(|(of, _), seen| stays(*of, *seen));
            namespace.held.retain(|(of, name), held| {
                let stays = stays(*of, held.seen);
                if !stays {
                    namespace.referents.remove(&ObjectName::new(kind, home, name));
                }
                stays
            });
            !namespace.is_empty()
        });
    }

    pub fn count_omitted(&self, kind: Kind, place: Option<&str>) -> usize {
        let namespaces = self.namespaces.iter().filter(|it| place.is_none_or(|only| only == it.0));
        namespaces.map(|(_, namespace)| namespace.omitted_of(kind).count()).sum()
    }

    pub fn holds_any(&self, kind: Kind) -> bool {
        self.namespaces.values().any(|it| it.held.keys().any(|(of, _)| *of == kind))
    }

    /// Whether each of `kinds` has been listed or refused, or is not installed.
    pub fn is_settled(&self, kinds: &[Kind]) -> bool {
        kinds.iter().all(|kind| match self.coverage.get(kind) {
            Some(Coverage::Listed(places)) => places.values().all(|health| health.is_settled()),
            other => other.is_some(),
        })
    }

    pub fn json(&self, name: &ObjectName) -> Option<&str> {
        let held = &self.namespaces.get(home(name))?.held;
        held.get(&(name.kind, name.name.as_str().into()))?.json.as_deref()
    }

    /// Why what is held of a kind may be out of date. It names no other namespace.
    fn failure(&self, kind: Kind, namespace: &str) -> Option<Unknown> {
        let waiting = || Unknown::new(Cause::Timeout, format!("still listing {}", resource(kind)));
        match self.coverage.get(&kind) {
            None => Some(waiting()),
            Some(Coverage::NotInstalled) => None,
            Some(Coverage::Undiscovered(why)) => Some(why.clone()),
            Some(Coverage::Listed(places)) => {
                let health = places.get(namespace).or_else(|| places.get(""));
                health.map_or_else(|| Some(waiting()), |health| health.failure())
            }
        }
    }
}

/// An object that may be out of date is unknown, since it may have been paused or mended.
impl Links for Store {
    fn get(&self, name: &ObjectName) -> Fact<Arc<Referent>> {
        if let Some(why) = self.failure(name.kind, home(name)) {
            return Fact::Unknown(why);
        }
        let Some(namespace) = self.namespaces.get(home(name)) else { return Fact::Absent };
        let is_omitted = |id| namespace.omitted.contains_key(&(name.kind, id));
        match namespace.referents.get(name) {
            Fact::Absent if is_omitted(None) || is_omitted(Some(fingerprint(name))) => {
                Fact::Unknown(no_room(name.kind))
            }
            fact => fact,
        }
    }

    fn users_of(&self, name: &ObjectName) -> Result<Vec<Arc<Referent>>, Unknown> {
        let namespace = self.namespaces.get(home(name));
        let mut users = namespace.map_or(Ok(Vec::new()), |it| it.referents.users_of(name))?;
        let mut doubt = None;
        for &kind in name.kind.user_kinds() {
            if let Some(why) = self.failure(kind, home(name)) {
                users.retain(|user| user.kind() != kind);
                doubt = Some(why);
            } else if namespace.is_some_and(|it| it.omits(kind)) {
                doubt = Some(no_room(kind));
            }
        }
        doubt.filter(|_| users.is_empty()).map_or(Ok(users), Err)
    }
}

fn no_room(kind: Kind) -> Unknown {
    let detail = format!("there is no room in memory for some of the {}", resource(kind));
    Unknown::new(Cause::NotCovered, detail)
}

impl Namespace {
    fn remove(&mut self, name: &ObjectName) {
        self.referents.remove(name);
        self.held.remove(&(name.kind, name.name.as_str().into()));
        self.omitted.remove(&(name.kind, Some(fingerprint(name))));
    }

    fn omitted_of(&self, kind: Kind) -> impl Iterator {
        self.omitted.range((kind, None)..=(kind, Some(u64::MAX)))
    }

    fn omits(&self, kind: Kind) -> bool {
        self.omitted_of(kind).next().is_some()
    }

    fn is_empty(&self) -> bool {
        self.held.is_empty() && self.omitted.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::health::Gauges;

    const KIND: Kind = Kind::MachineDeployment;

    fn store(bytes: usize) -> Store {
        let (mut store, health) = (Store::new(bytes), Health::new("any", "", &Gauges::default()));
        health.record_listed();
        store.cover(KIND, Coverage::Listed([(String::new(), Arc::new(health))].into()));
        store.cover(Kind::CapiMachineSet, Coverage::NotInstalled);
        store.cover(Kind::KubeadmControlPlane, Coverage::NotInstalled);
        store
    }

    fn add(store: &mut Store, namespace: &str, name: &str, seen: ListingId) -> bool {
        let link = json!({"infrastructureRef": {"kind": "AWSMachineTemplate", "name": name}});
        let raw = json!({"metadata": {"name": name}, "spec": {"template": {"spec": link}}});
        let referent = Referent::read(KIND, &raw, namespace);
        let name = referent.name.clone();
        let kept = Kept { referent, json: None, secrets: Box::default(), bytes: 1 };
        store.insert(&name, Some(kept), seen)
    }

    fn known(store: &Store, namespace: &str, name: &str) -> &'static str {
        match store.get(&ObjectName::new(KIND, namespace, name)) {
            Fact::Found(_) => "found",
            Fact::Absent => "absent",
            Fact::Unknown(_) => "unknown",
        }
    }

    #[test]
    fn a_flood_leaves_only_its_own_namespace_in_doubt() {
        let mut store = store(30);
        let held = (0..100).filter(|n| add(&mut store, "flood", &n.to_string(), 1)).count();
        assert_eq!((held, store.count_omitted(KIND, None)), (20, 80));
        assert!(add(&mut store, "calm", "a", 1));
        let answers = ["0", "99", "none"].map(|name| known(&store, "flood", name));
        assert_eq!(answers, ["found", "unknown", "absent"]);
        let users =
            |namespace| store.users_of(&ObjectName::new(Kind::AwsMachineTemplate, namespace, "99"));
        assert!(users("flood").is_err() && users("calm") == Ok(Vec::new()));

        (100..5000).for_each(|n| assert!(!add(&mut store, "flood", &n.to_string(), 1)));
        assert_eq!(store.count_omitted(KIND, None), MAX_OMITTED_NAMES + 1);
        assert_eq!(["flood", "calm"].map(|it| known(&store, it, "none")), ["unknown", "absent"]);
    }

    #[test]
    fn a_listing_removes_what_it_did_not_see_in_its_own_namespace() {
        let mut store = store(30);
        for (namespace, name, seen) in [("a", "old", 1), ("a", "new", 2), ("b", "old", 1)] {
            add(&mut store, namespace, name, seen);
        }
        store.sweep(KIND, Some("a"), Some(2));
        let answers =
            [("a", "old"), ("a", "new"), ("b", "old")].map(|it| known(&store, it.0, it.1));
        assert_eq!(answers, ["absent", "found", "found"]);
    }
}
