//! A must-gather, an `oc adm inspect` folder or an Insights archive, read as a cluster is.
//!
//! [`Gathering::into_client`] answers from the files. A listing gives what can be read. If that may
//! not be all, it then fails in the way that [`machineguard_cluster::not_gathered`] knows.

mod archive;
mod insights;
mod inspect;
mod kinds;
mod layout;
mod logged_pods;
mod logs;
mod objects;
mod request;
mod roots;
mod server;
mod time;
mod tree;

use std::io;
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use kube::Client;
use machineguard_model::documents::read_bounded;
use serde::Serialize;

use crate::insights::Insights;
use crate::inspect::Inspection;
use crate::layout::Layout;
use crate::tree::Tree;

/// The names under which an inventory is found in a gathering.
const INVENTORY_NAMES: [&str; 2] = ["inventory.yaml", "inventory.json"];

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is not a folder, a .tar or a .tar.gz; extract any other archive first")]
    NoArchive,
    #[error("cannot keep the archive's files in the temporary folder")]
    Spool(#[source] io::Error),
    #[error(
        "it holds no must-gather, `oc adm inspect` folder or Insights archive: found no folder \
         `namespaces` or `cluster-scoped-resources`, and no `config/version.json`"
    )]
    NoGathering,
    #[error("it holds several gatherings, so name one of them: {0}")]
    Several(String),
    #[error(
        "nothing in it says when it was gathered: it has no `timestamp`, and no object has a time"
    )]
    NoTime,
}

/// What made a gathering.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Tool {
    MustGather,
    Inspect,
    Insights,
}

pub struct Gathering {
    pub tool: Tool,
    /// When the gathering began.
    pub time: Timestamp,
    /// The gathering does not state its time, so that is the latest in its objects.
    pub is_time_estimated: bool,
    /// What was masked in the objects, and so goes unchecked in all of them.
    pub masked: Option<&'static str>,
    tree: Arc<Tree>,
    root: String,
    layout: Box<dyn Layout>,
}

impl Gathering {
    /// `namespaces` are the Machine API's. An archive is read to its end here.
    pub fn open(path: &Path, namespaces: &[String]) -> Result<Self, Error> {
        let tree = Arc::new(Tree::open(path, namespaces)?);
        let found = roots::find(&tree, namespaces)?;
        let (tool, root) = (found.tool, found.main.clone());
        let (layout, masked, stated): (Box<dyn Layout>, _, _) = if tool == Tool::Insights {
            let insights = Insights::new(&tree, &root, namespaces);
            let masked = insights.masked();
            (Box::new(insights), masked, time::in_archive_name(&path.join(&root)))
        } else {
            (Box::new(Inspection::new(&tree, found)), None, time::in_file(&tree, &root))
        };
        let time = stated.or_else(|| time::latest(&*layout, namespaces)).ok_or(Error::NoTime)?;
        Ok(Self { tool, time, is_time_estimated: stated.is_none(), masked, tree, root, layout })
    }

    /// The path in the gathering, and up to a byte over `limit`, of an inventory that lies in it.
    pub fn inventory(&self, limit: usize) -> Option<(String, io::Result<Vec<u8>>)> {
        let mut paths = tree::ancestors(&self.root)
            .flat_map(|folder| INVENTORY_NAMES.map(|name| tree::join(folder, name)));
        let path = paths.find(|path| self.tree.has(path))?;
        let bytes = self.tree.read(&path).and_then(|file| read_bounded(file, limit));
        Some((path, bytes))
    }

    /// It opens no socket, and refuses every write. Call this within a tokio runtime.
    pub fn into_client(self) -> Client {
        server::client(self.layout, self.tree.damage())
    }
}
