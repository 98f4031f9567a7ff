//! Follows links from one reviewed object, and notes those that lead nowhere.

use std::sync::Arc;

use jiff::Timestamp;

use super::{Body, BrokenLink, LinkFault, Referent, launches};
use crate::facts::{Cause, Fact, Unknown};
use crate::launch::{Origin, Place};
use crate::text::quoted;
use crate::{ClusterInfo, Links, Object, ObjectName, View, hypershift};

impl Object {
    /// With the launches that its links lead to. An object of the Machine API has its own.
    #[must_use]
    pub fn linked(mut self, links: &dyn Links, info: &ClusterInfo, now: Timestamp) -> Self {
        let View::ClusterApi(view) = &mut self.view else { return self };
        let own = Arc::clone(&view.own);
        let mut linker = Linker { links, info, now, own: &own, broken: Vec::new() };
        self.launches = match &own.body {
            Body::Machines(_) => launches::of_machines(&mut linker, view),
            Body::NodePool(pool) => Vec::from_iter(hypershift::launch(pool, &mut linker, view)),
            _ => launches::of_infrastructure(&mut linker, view, &self.metadata),
        };
        view.broken_links = linker.broken;
        self
    }
}

pub(crate) struct Linker<'a> {
    pub links: &'a dyn Links,
    pub info: &'a ClusterInfo,
    pub now: Timestamp,
    pub own: &'a Referent,
    pub(super) broken: Vec<BrokenLink>,
}

/// What a link led to, or why the cloud cannot be asked without it.
pub(crate) type Followed<T = Arc<Referent>> = Result<T, Unknown>;

impl Linker<'_> {
    /// `path` in `holder`, which the reviewed object reaches through its field `link`.
    pub fn place(&self, holder: &Referent, path: impl Into<String>, link: &str) -> Place {
        let path = path.into();
        if holder.name == self.own.name {
            return Place::Own { path };
        }
        Place::Linked { link: link.to_owned(), object: holder.name.clone(), path }
    }

    /// Says that what a plan calls `field` is at that [place](Self::place).
    pub fn origin(&self, field: &str, holder: &Referent, path: &str, link: &str) -> Origin {
        Origin { field: field.to_owned(), place: self.place(holder, path, link) }
    }

    /// Follows the link that is written at `from`.
    pub fn follow(&mut self, target: &ObjectName, from: &Place) -> Followed {
        let fault = match self.links.get(target) {
            Fact::Found(referent) => return Ok(referent),
            Fact::Absent => LinkFault::Missing,
            Fact::Unknown(unknown) => LinkFault::Unknown(unknown),
        };
        Err(self.report(described(target), from, fault))
    }

    pub fn report(&mut self, target: String, from: &Place, fault: LinkFault) -> Unknown {
        let detail = match &fault {
            LinkFault::Missing => format!("{target} was not found"),
            LinkFault::Refused(why) => format!("{target} {why}"),
            LinkFault::Unknown(unknown) => format!("{target} could not be read: {unknown}"),
        };
        let link = BrokenLink { field: from.field(""), source: from.source(""), target, fault };
        if !self.broken.contains(&link) {
            self.broken.push(link);
        }
        Unknown::new(Cause::Unlinked, detail)
    }
}

pub(crate) fn described(name: &ObjectName) -> String {
    format!("{} {}", name.kind.as_str(), quoted(&name.name))
}
