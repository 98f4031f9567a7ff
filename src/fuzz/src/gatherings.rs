//! A must-gather or an Insights archive, read as `why --from` reads it.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use clap::{Args, Command, FromArgMatches};
use futures::TryStreamExt;
use machineguard_cluster::{CloudProxy, ClusterArgs, LiveCluster, resources};
use machineguard_engine::{Clouds, Engine, Settings};
use machineguard_gathering::Gathering;
use machineguard_model::{ClusterInfo, Kind};
use machineguard_operations::Tenants;
use machineguard_operations::diagnosis::Diagnoser;
use machineguard_operations::triage::{Answer, Report, Triage};

use crate::runtime;

/// Begins a line that has the path of the next file.
const NEXT_FILE: &str = "\n==> ";
const SEEDS: [&str; 2] = [include_str!("must-gather.txt"), include_str!("insights.txt")];
/// The two empty blocks that end a tar archive.
const END_BYTES: usize = 1024;

/// What was found, and whether the Machines could all be listed.
type Examined = (Report, bool);

/// An archive that lacks its end never passes for whole.
pub fn gathering(input: &[u8]) -> bool {
    let archive = pack(&String::from_utf8_lossy(input));
    if let Some((_, is_whole)) = examine(&archive[..archive.len() - END_BYTES]) {
        assert!(!is_whole, "an archive that is cut short has all the Machines");
    }
    examine(&archive).is_some_and(|(report, is_whole)| is_whole && !report.causes.is_empty())
}

pub fn gatherings() -> Vec<String> {
    SEEDS.map(str::to_owned).into()
}

/// Random bytes would seldom get past the checksums of an archive.
fn pack(text: &str) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, content) in text.split(NEXT_FILE).skip(1).filter_map(|it| it.split_once('\n')) {
        let (mut header, content) = (tar::Header::new_gnu(), format!("{content}\n"));
        header.set_size(content.len() as u64);
        // It refuses a path with `..`.
        archive.append_data(&mut header, path, content.as_bytes()).ok();
    }
    archive.into_inner().expect("an archive")
}

fn examine(archive: &[u8]) -> Option<Examined> {
    let mut file = tempfile::NamedTempFile::new().expect("a file");
    file.write_all(archive).expect("room for the archive");
    let matches = ClusterArgs::augment_args(Command::new("why")).get_matches_from(["why"]);
    let flags = ClusterArgs::from_arg_matches(&matches).expect("the defaults");
    let gathering = Gathering::open(file.path(), &flags.namespaces).ok()?;
    // Its tasks end with it.
    runtime().block_on(triage(gathering, &flags))
}

/// Machines that cannot be listed are said to be not examined.
async fn triage(gathering: Gathering, flags: &ClusterArgs) -> Option<Examined> {
    let (now, client) = (gathering.time, &gathering.into_client());
    let view = Arc::new(LiveCluster::read(client, flags, CloudProxy::Own).await.ok()?);
    let engine = &Engine::new(view.clone(), Clouds::Offline, Settings::default()).at(now);
    let triage = Triage {
        client,
        engine,
        tenants: Tenants::new(client, view.tenant_api(), engine),
        diagnoser: Diagnoser::new(client, engine, now),
        namespaces: &flags.namespaces,
        stuck_after: Duration::from_secs(900),
    };
    let Answer::Several(report) = triage.run(&[]).await.ok()? else { return None };
    let machines =
        resources::list_objects(client, Kind::Machine, flags.namespace(), ClusterInfo::default());
    let is_whole = machines.try_collect::<Vec<_>>().await.is_ok();
    assert!(is_whole || !report.not_examined.is_empty(), "{report:?}");
    Some((report, is_whole))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_seed_is_read_as_far_as_its_log_and_its_events() {
        for seed in SEEDS {
            let (report, _) = examine(&pack(seed)).expect("a gathering");
            let report = format!("{report:?}");
            for words in ["entry in nil map", "VcpuLimitExceeded"] {
                assert!(report.contains(words), "{words}: {report}");
            }
            assert!(!report.contains("s3cr3t"), "{report}");
        }
    }
}
