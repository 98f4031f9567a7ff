//! Finds the gathering in what the user named, which is often a folder above it.

use std::collections::{BTreeSet, VecDeque};

use machineguard_model::text::{listed, quoted};

use crate::tree::{Tree, ancestors, join};
use crate::{Error, Tool};

/// A case's folder, `must-gather.local.N`, a node's name and the image's, with one to spare.
const MAX_DEPTH: usize = 5;
/// Ends the search of a home folder that was named by mistake.
const MAX_FOLDERS: usize = 5000;

pub struct Roots {
    pub tool: Tool,
    /// The folder that has the most of what matters.
    pub main: String,
    /// What the other plug-ins of the same must-gather wrote.
    pub others: Vec<String>,
}

pub fn find(tree: &Tree, namespaces: &[String]) -> Result<Roots, Error> {
    let mut found = search(tree)?;
    let has_machines = |root: &str| {
        let mut folders = namespaces.iter().flat_map(|namespace| {
            [format!("namespaces/{namespace}/machine.openshift.io"), "config/machines".to_owned()]
        });
        folders.any(|folder| tree.has(&join(root, &folder)))
    };
    found.sort_by_cached_key(|(root, tool)| (!has_machines(root), *tool != Tool::MustGather));
    let (main, tool) = found.first().cloned().ok_or(Error::NoGathering)?;
    let is_rival = |root: &&String| has_machines(root) || !has_machines(&main);
    let roots = || found.iter().map(|(root, _)| root);
    let rivals = BTreeSet::from_iter(roots().filter(is_rival).map(|root| run_of(tree, root)));
    if rivals.len() > 1 {
        return Err(Error::Several(listed(rivals.into_iter().map(quoted))));
    }
    let others = roots().skip(1).filter(|root| run_of(tree, root) == run_of(tree, &main));
    Ok(Roots { tool, others: others.cloned().collect(), main })
}

/// The folder of the run that wrote `root`. `oc adm must-gather` puts a `timestamp` in its own.
fn run_of<'a>(tree: &Tree, root: &'a str) -> &'a str {
    ancestors(root).skip(1).find(|folder| tree.has(&join(folder, "timestamp"))).unwrap_or(root)
}

fn search(tree: &Tree) -> Result<Vec<(String, Tool)>, Error> {
    let (mut found, mut queue) = (Vec::new(), VecDeque::from([(String::new(), 0)]));
    tree.children("")?;
    for _ in 0..MAX_FOLDERS {
        let Some((folder, depth)) = queue.pop_front() else { break };
        if let Some(tool) = tool_of(tree, &folder) {
            found.push((folder, tool));
        } else if depth < MAX_DEPTH {
            let children = tree.children(&folder).unwrap_or_default();
            let paths = children.iter().map(|name| join(&folder, name));
            queue.extend(paths.filter(|path| tree.is_folder(path)).map(|path| (path, depth + 1)));
        }
    }
    Ok(found)
}

fn tool_of(tree: &Tree, folder: &str) -> Option<Tool> {
    let has_folder = |path| tree.is_folder(&join(folder, path));
    let has = |path| tree.has(&join(folder, path));
    // Insights has the two folders of the others too.
    if has_folder("config") && ["config/version.json", "config/machines"].into_iter().any(has) {
        Some(Tool::Insights)
    } else if !has_folder("namespaces") && !has_folder("cluster-scoped-resources") {
        None
    } else if has("version") {
        Some(Tool::MustGather)
    } else {
        Some(Tool::Inspect)
    }
}
