//! `machineguard snapshot`: records the cloud as an inventory file.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use machineguard_cloud::inventory::Inventory;
use machineguard_model::ObjectName;
use machineguard_model::text::{json_escaped, quoted};
use machineguard_operations::snapshot::{self, Extent, IncompleteSections, Scope, Snapshot};

use crate::connected_cluster::ConnectedCluster;
use crate::output::{self, eprint_line};
use crate::setup::LiveSources;
use crate::status::Status;

const EXAMPLES: &str = "\
Examples:
  machineguard snapshot -o inventory.yaml
  machineguard snapshot --platform aws --region eu-west-1 --ami-owner 531415883065
  OS_CLOUD=lab machineguard snapshot --platform openstack -o inventory.yaml

Exit status:
  0  recorded; a section that could not be listed is left out, with a warning
  2  nothing could be recorded, and FILE is as it was
  3  FILE is as it was: it is another cluster's, or a section that it has, or with --strict any,
     could not be listed";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Write to this file instead of standard output; as JSON if it ends in .json
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Where there are too many AMIs to list, add those of this AWS account. May be repeated
    #[arg(long, value_name = "ACCOUNT")]
    ami_owner: Vec<String>,

    /// Write nothing, and exit with 3, when a section could not be listed
    #[arg(long)]
    strict: bool,

    /// Replace FILE even if it is another cluster's, or has a section that could not be listed now
    #[arg(long, conflicts_with = "strict")]
    force: bool,

    #[command(flatten)]
    sources: LiveSources,
}

pub async fn run(args: Args) -> anyhow::Result<Status> {
    let file = args.output.filter(|path| path != Path::new("-"));
    ensure!(
        !matches!(file.as_deref().and_then(Path::to_str), Some("json" | "yaml")),
        "-o takes a file here, such as inventory.yaml or inventory.json"
    );
    let sources = &args.sources;
    let (engine, objects) = match sources.cluster.connection().await? {
        Some(connection) => {
            let cluster = ConnectedCluster::read(connection, &sources.cluster).await?;
            let engine = sources.engine(Some(&cluster));
            let objects = cluster.all_objects(sources, &engine).await?;
            (engine, Some(objects))
        }
        None => (sources.engine(None), None),
    };
    let scope = Scope {
        objects: objects.as_deref(),
        namespace: args.sources.cluster.namespace(),
        ami_owners: &args.ami_owner,
    };
    let taken = snapshot::take(&engine, &scope).await?;
    let Snapshot { inventory, incomplete, closed } = &taken;
    incomplete.iter().for_each(warn_about);
    for (why, ObjectName { kind, namespace, name }) in closed {
        let kind = kind.as_str();
        output::warn(format!("left out the account of {kind} {namespace}/{name}: {why}"));
    }
    ensure!(
        !inventory.aws.is_empty() || !inventory.openstack.is_empty(),
        "nothing could be listed, so nothing is written"
    );
    let has_failed = incomplete.iter().any(|sections| sections.extent == Extent::Omitted);
    if args.strict && (has_failed || !closed.is_empty()) {
        output::error("something could not be listed, so nothing is written");
        return Ok(Status::Incomplete);
    }
    if let Some(path) = file.as_deref().filter(|_| !args.force)
        && let Some(loss) = loss(path, &taken)
    {
        let path = path.display();
        output::error(format!("{path} {loss}, so it is left as it was; --force replaces it"));
        return Ok(Status::Incomplete);
    }

    let text = match file.as_deref().and_then(Path::extension) {
        Some(extension) if extension == "json" => {
            format!("{}\n", json_escaped(&serde_json::to_string_pretty(inventory)?))
        }
        _ => inventory.to_yaml()?,
    };
    let reread = Inventory::parse(text.as_bytes()).context("the snapshot could not be used")?;
    ensure!(reread == *inventory, "the snapshot would not read back as it was taken");
    match &file {
        Some(path) => {
            replace(path, &text).with_context(|| format!("cannot write {}", path.display()))?;
        }
        None => output::print(&text)?,
    }
    Ok(Status::Success)
}

/// What replacing the file would cost, as the rest of a sentence about it.
fn loss(path: &Path, taken: &Snapshot) -> Option<String> {
    fs::metadata(path).ok().filter(|old| old.is_file() && old.len() > 0)?;
    let Ok(old) = crate::inventory::read(path) else {
        let failed = taken.incomplete.iter().any(|it| it.extent == Extent::Omitted);
        return failed.then(|| "cannot be read, and may have what could not be listed".to_owned());
    };
    if let Some(id) = old.infra_id.as_ref().filter(|_| old.infra_id != taken.inventory.infra_id) {
        return Some(format!("is the inventory of cluster {}, and this is not", quoted(id)));
    }
    let lost = Vec::from_iter(taken.lost_sections(&old));
    (!lost.is_empty()).then(|| format!("would lose {}", lost.join(", ")))
}

fn warn_about(sections: &IncompleteSections) {
    let IncompleteSections { audience: account, sections, extent, reason, .. } = sections;
    let (level, what) = match extent {
        Extent::Partial => ("note", "recorded only some"),
        Extent::NotPermitted => ("note", "left out"),
        Extent::Omitted => ("warning", "left out"),
    };
    eprint_line(format!("{level}: {account}: {what} {}: {reason}", sections.join(", ")));
}

/// Readers see the old file or the new one, never a part.
fn replace(path: &Path, text: &str) -> anyhow::Result<()> {
    let old = fs::metadata(path).ok();
    ensure!(old.as_ref().is_none_or(fs::Metadata::is_file), "it is not a regular file");
    // A symbolic link stays one.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().context("it is in no folder")?;
    let permissions = old.map_or_else(|| Permissions::from_mode(0o666), |old| old.permissions());
    let mut new = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
    new.write_all(text.as_bytes())?;
    new.as_file().sync_all()?;
    new.persist(&path)?;
    Ok(())
}
