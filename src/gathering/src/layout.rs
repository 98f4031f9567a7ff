//! What the layouts of the tools have in common.

use std::iter;

use serde_json::Value;

use crate::logged_pods::LoggedPods;
use crate::request::Query;

/// Why something is not examined, as a clause that names the file or the kind.
pub type Gap = String;

/// Read as they are asked for. They are all that the cluster had only if no gap is among them.
pub type Objects = Box<dyn Iterator<Item = Result<Value, Gap>> + Send>;

pub struct Container<'a> {
    pub namespace: &'a str,
    pub pod: &'a str,
    pub name: &'a str,
    pub previous: bool,
}

impl Container<'_> {
    /// The word for the run in the names of log files.
    pub fn run(&self) -> &'static str {
        if self.previous { "previous" } else { "current" }
    }

    pub fn no_log(&self) -> Gap {
        let (run, Self { name, pod, .. }) = (self.run(), self);
        format!("the gathering has no {run} log of container {name} in pod {pod}")
    }
}

pub trait Layout: Send + Sync {
    /// At least those that the query selects.
    fn objects(&self, query: &Query) -> Objects;

    fn logged_pods(&self, namespace: &str) -> LoggedPods;

    /// The end of the log, as [`crate::logs::tail`] gives it.
    fn log(&self, container: &Container) -> Result<Vec<u8>, Gap>;
}

pub fn only_gap(gap: Gap) -> Objects {
    Box::new(iter::once(Err(gap)))
}

pub fn ending_in(objects: Objects, gap: Option<Gap>) -> Objects {
    Box::new(objects.chain(gap.map(Err)))
}

/// The text at a JSON pointer, unless it is empty.
pub fn text<'a>(object: &'a Value, pointer: &str) -> Option<&'a str> {
    object.pointer(pointer)?.as_str().filter(|text| !text.is_empty())
}
