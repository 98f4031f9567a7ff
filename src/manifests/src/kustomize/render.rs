//! Runs the real kustomize.

use std::io;
use std::path::Path;
use std::process::{Output, Stdio};
use std::time::Duration;

use machineguard_model::text::shortened;
use tokio::process::Command;

const TIMEOUT: Duration = Duration::from_secs(120);
/// The first that is installed serves.
const PROGRAMS: [(&str, &str); 3] =
    [("kubectl", "kustomize"), ("oc", "kustomize"), ("kustomize", "build")];
const MAX_MESSAGE_CHARS: usize = 300;
const NO_SUCH_FILE: &str = "no such file or directory";
/// Its other errors can quote a generator's values or a patch's text, which may be secret.
const SAFE_CAUSES: [&str; 8] = [
    NO_SUCH_FILE,
    "no matches for Id",
    "no resource matches strategic merge patch",
    "already registered id",
    "doc is missing",
    "cycle detected",
    "unknown field",
    "unable to find one of",
];
/// Nothing can listen there.
const NO_PROXY_SERVER: &str = "http://127.0.0.1:0";

pub enum Failure {
    /// The kustomization may be sound.
    NotRendered(String),
    Broken(String),
}

/// `folder` is absolute, so that it reads as neither a flag nor a URL.
pub async fn render(folder: &Path, fetches: bool) -> Result<String, Failure> {
    for (program, subcommand) in PROGRAMS {
        let mut command = Command::new(program);
        command.arg(subcommand).arg(folder).stdin(Stdio::null()).kill_on_drop(true);
        // Some builds of kubectl ask the cluster for its version first.
        command.env("KUBECONFIG", "/dev/null").env("KUBERC", "off").env("GIT_TERMINAL_PROMPT", "0");
        if !fetches {
            // In case a URL stands where it was not looked for.
            command.env("GIT_ALLOW_PROTOCOL", "none").env_remove("NO_PROXY").env_remove("no_proxy");
            command.envs(["HTTP_PROXY", "HTTPS_PROXY"].map(|name| (name, NO_PROXY_SERVER)));
        }
        let failure = match tokio::time::timeout(TIMEOUT, command.output()).await {
            Ok(Ok(output)) => return conclude(&format!("{program} {subcommand}"), &output),
            Ok(Err(error)) if error.kind() == io::ErrorKind::NotFound => continue,
            Ok(Err(error)) => format!("{program} cannot be run: {error}"),
            Err(_) => format!("{program} took longer than {} seconds", TIMEOUT.as_secs()),
        };
        return Err(Failure::Broken(failure));
    }
    Err(Failure::NotRendered(
        "the kustomization is not rendered, since none of kubectl, oc and kustomize is installed"
            .to_owned(),
    ))
}

fn conclude(command: &str, Output { status, stdout, stderr }: &Output) -> Result<String, Failure> {
    if status.success() {
        return Ok(String::from_utf8_lossy(stdout).into_owned());
    }
    let said = String::from_utf8_lossy(stderr);
    if said.contains("security; file") {
        let reason = "the kustomization reads a file outside its folder, which kustomize refuses";
        return Err(Failure::NotRendered(reason.to_owned()));
    }
    let cause = known_cause(&said).map_or("; run it to see why".to_owned(), |it| format!(": {it}"));
    Err(Failure::Broken(format!("`{command}` fails{cause}")))
}

/// The one clause of kustomize's chain of errors that says what is wrong.
fn known_cause(said: &str) -> Option<String> {
    let clauses = Vec::from_iter(said.lines().flat_map(|line| line.split(": ")));
    let index = clauses.iter().position(|it| SAFE_CAUSES.iter().any(|cause| it.contains(cause)))?;
    // The system's error follows the path that it is about.
    let first = index.saturating_sub(usize::from(clauses.get(index)?.starts_with(NO_SUCH_FILE)));
    Some(shortened(clauses.get(first..=index)?.join(": ").trim(), MAX_MESSAGE_CHARS).into_owned())
}
