//! What is asked of Git, through its own program.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use machineguard_model::text::quoted;

const SUBMODULE_MODE: &str = "160000 ";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot run git: {0}")]
    NotRun(#[from] io::Error),
    #[error("git fails: {0}")]
    Failed(String),
    #[error("Git knows no commit {}; a shallow clone has to fetch it first", quoted(.0))]
    NoSuchCommit(String),
}

/// The working tree that holds the canonical `path`.
pub fn root_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| is_root(folder))
}

pub fn is_root(folder: &Path) -> bool {
    folder.join(".git").exists()
}

/// Relative to `folder`. None where Git cannot say.
pub fn tracked(folder: &Path) -> Vec<PathBuf> {
    run(git(folder).args(["ls-files", "-z"])).map(|listed| paths(&listed)).unwrap_or_default()
}

/// The id of a commit. As in `git diff`, `main...` is where the current branch left `main`.
pub fn resolve(root: &Path, revision: &str) -> Result<String, Error> {
    let (name, is_fork_point) =
        revision.strip_suffix("...").map_or((revision, false), |it| (it, true));
    let verify = ["rev-parse", "--verify", "--quiet", "--end-of-options"];
    let id = |printed: Vec<u8>| String::from_utf8_lossy(&printed).trim().to_owned();
    let commit = run(git(root).args(verify).arg(format!("{name}^{{commit}}"))).map(id);
    let commit = match commit {
        Ok(commit) if is_fork_point => run(git(root).args(["merge-base", &commit, "HEAD"])).map(id),
        commit => commit,
    };
    commit.map_err(|error| match error {
        Error::Failed(said) if said.is_empty() => Error::NoSuchCommit(revision.to_owned()),
        error => error,
    })
}

pub fn is_ancestor_of_head(root: &Path, commit: &str) -> bool {
    run(git(root).args(["merge-base", "--is-ancestor", commit, "HEAD"])).is_ok()
}

/// The files of `commit` that the working tree lacks, relative to `root`.
pub fn deleted_since(root: &Path, commit: &str) -> Result<Vec<PathBuf>, Error> {
    let words = ["diff", "-z", "--name-only", "--no-renames", "--diff-filter=D", commit, "--"];
    Ok(paths(&run(git(root).args(words))?))
}

/// Writes the files of `commit` and of its submodules into `tree`. An index of its own leaves the
/// repository untouched, and unlike `git archive` it leaves out no file.
pub fn check_out(root: &Path, commit: &str, tree: &Path) -> Result<(), Error> {
    let scratch = tempfile::tempdir()?;
    let with_index = || {
        let mut command = git(root);
        command.args(["-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false"]);
        command.env("GIT_INDEX_FILE", scratch.path().join("index")).env("GIT_LFS_SKIP_SMUDGE", "1");
        command
    };
    run(with_index().args(["read-tree", commit]))?;
    run(with_index().args(["checkout-index", "--all", "--prefix"]).arg(tree.join("")))?;
    let listed = paths(&run(with_index().args(["ls-files", "-z", "--stage"]))?);
    for entry in listed.iter().filter_map(|entry| entry.to_str()?.strip_prefix(SUBMODULE_MODE)) {
        if let Some((commit, folder)) = entry.split_once(" 0\t")
            && is_root(&root.join(folder))
        {
            check_out(&root.join(folder), commit, &tree.join(folder))?;
        }
    }
    Ok(())
}

fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    // A repository's own settings could name a program to run.
    command.args(["-c", "core.fsmonitor=false"]).current_dir(folder).stdin(Stdio::null());
    command
}

fn run(command: &mut Command) -> Result<Vec<u8>, Error> {
    let output = command.output()?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let said = String::from_utf8_lossy(&output.stderr);
    Err(Error::Failed(said.lines().next().unwrap_or_default().to_owned()))
}

fn paths(listed: &[u8]) -> Vec<PathBuf> {
    let names = listed.split(|byte| *byte == 0).filter(|name| !name.is_empty());
    names.map(|name| OsStr::from_bytes(name).into()).collect()
}
