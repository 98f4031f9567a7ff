//! The states of many instances, in few calls.

use std::collections::HashMap;

use aws_sdk_ec2::types as sdk;
use futures::future::join_all;
use machineguard_cloud::{Statuses, listed_or_by_id};
use machineguard_model::aws::MAX_FILTER_VALUES;
use machineguard_model::facts::Unknown;
use machineguard_model::instance::{Status, Wanted};

use super::ec2::instance_by_id;
use super::records::text;
use crate::session::{Action, Ec2, list_pages};

pub(crate) async fn statuses(ec2: &Ec2, wanted: &[Wanted]) -> Statuses {
    let batches = wanted.chunks(MAX_FILTER_VALUES).map(|batch| of_batch(ec2, batch));
    join_all(batches).await.into_iter().flatten().collect()
}

async fn of_batch(ec2: &Ec2, batch: &[Wanted]) -> Statuses {
    let listed = match batch {
        [_] => Ok(HashMap::new()),
        _ => list(ec2, batch).await,
    };
    listed_or_by_id(batch, listed, |id| by_id(ec2, id)).await
}

async fn by_id(ec2: &Ec2, id: &str) -> Result<Status, Unknown> {
    Ok(instance_by_id(ec2, id).await?.as_ref().map(status).unwrap_or_default())
}

async fn list(ec2: &Ec2, batch: &[Wanted]) -> Result<HashMap<String, Status>, Unknown> {
    const ACTION: Action = Action::required("ec2:DescribeInstances");
    // As a filter, since one unknown id among `InstanceIds` fails the whole call.
    let ids = batch.iter().map(|instance| instance.id.clone()).collect();
    let filter = sdk::Filter::builder().name("instance-id").set_values(Some(ids)).build();
    let request = ec2.client.describe_instances().filters(filter);
    let reservations: Vec<sdk::Reservation> = list_pages!(ec2, ACTION, request, reservations)?;
    let instances = reservations.iter().flat_map(sdk::Reservation::instances);
    Ok(instances.map(|instance| (text(instance.instance_id()), status(instance))).collect())
}

fn status(instance: &sdk::Instance) -> Status {
    // An empty word would say that there is no such instance.
    let word = instance.state().and_then(|state| state.name()).map(|name| name.as_str());
    let word = word.filter(|word| !word.is_empty()).unwrap_or("unknown");
    let reason = instance.state_reason().and_then(|reason| reason.message().or(reason.code()));
    let reasons = [reason, instance.state_transition_reason()].into_iter().flatten();
    // A running instance may still show why it once stopped.
    let reasons = reasons.filter(|it| !it.is_empty() && !matches!(word, "pending" | "running"));
    Status::new(word, &Vec::from_iter(reasons).join("; "))
}
