//! The audit's gauges. They are read from its alarms at each scrape, so none outlives its object.

use std::fmt;
use std::sync::Arc;

use machineguard_model::{Family, Kind};
use machineguard_operations::audit::alarms::{Alarms, Subject};
use parking_lot::Mutex;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;

const REASONS: [(Subject, &str); 2] = [(Subject::Fault, "fault"), (Subject::Quota, "quota")];

#[derive(Debug)]
pub struct Gauges {
    pub own: Arc<Mutex<Alarms>>,
    pub of_tenants: Arc<Mutex<Alarms>>,
}

/// No label is `namespace` or `instance`, which Prometheus gives to the pod's.
impl Collector for Gauges {
    fn encode(&self, mut out: DescriptorEncoder) -> fmt::Result {
        let (alarms, tenants) = (self.own.lock(), self.of_tenants.lock());
        let sets = alarms.sets_unable_to_scale().chain(tenants.sets_unable_to_scale());
        let sets = sets.map(|((namespace, kind, name), raised)| {
            ([kind.as_str(), namespace, name, family(*kind)], raised.into())
        });
        let help = "1 while a set cannot launch the Machines that it needs next.";
        let labels = ["kind", "set_namespace", "name", "family"];
        gauge(&mut out, "machineset_cannot_scale", help, labels, sets)?;

        let reasons = REASONS.into_iter().chain([(Subject::Credentials, "credentials")]);
        let sets = reasons.flat_map(|(subject, reason)| {
            let sets = alarms.sets(subject).chain(tenants.sets(subject));
            sets.map(move |((namespace, kind, name), raised)| {
                ([kind.as_str(), namespace, name, reason, family(*kind)], raised.into())
            })
        });
        let help = "1 while this reason keeps a set from scaling.";
        let labels = ["kind", "set_namespace", "name", "reason", "family"];
        gauge(&mut out, "machineset_blocked", help, labels, sets)?;

        let down = tenants.instances_down_by_namespace().into_iter();
        let down = down.map(|(namespace, (role, state, n))| ([namespace, role, state], n));
        let help = "Cluster API's Machines whose instance is gone, stopped or broken.";
        gauge(
            &mut out,
            "tenant_instances_down",
            help,
            ["tenant_namespace", "role", "state"],
            down,
        )?;

        let unchecked = tenants.unchecked.iter().map(|(namespace, n)| ([namespace.as_str()], *n));
        let help = "Objects that the last pass could not check.";
        gauge(&mut out, "tenant_unchecked_objects", help, ["tenant_namespace"], unchecked)?;

        let masters = REASONS.into_iter().flat_map(|(subject, reason)| {
            alarms.new_masters(subject).map(move |(at, raised)| ([at, reason], raised.into()))
        });
        let help = "1 while a new master could not launch.";
        gauge(&mut out, "master_cannot_launch", help, ["machine_namespace", "reason"], masters)?;

        let down = alarms.instances_down().into_iter().map(|(role, state, n)| ([role, state], n));
        let help = "Machines whose instance is gone, stopped or broken.";
        gauge(&mut out, "instances_down", help, ["role", "state"], down)?;

        let refusals =
            alarms.refusals().map(|(it, raised)| ([&*it.namespace, &*it.name], raised.into()));
        let help = "1 while the cloud refuses the credentials in a Secret.";
        gauge(&mut out, "credentials_refused", help, ["secret_namespace", "secret"], refusals)
    }
}

/// The Machine API's series have no such label.
fn family(kind: Kind) -> &'static str {
    if kind.family() == Family::MachineApi { "" } else { kind.family().as_str() }
}

fn gauge<'a, const N: usize>(
    out: &mut DescriptorEncoder,
    name: &str,
    help: &str,
    labels: [&'a str; N],
    samples: impl Iterator<Item = ([&'a str; N], usize)>,
) -> fmt::Result {
    let mut family = out.encode_descriptor(name, help, None, MetricType::Gauge)?;
    for (values, value) in samples {
        let labels =
            Vec::from_iter(labels.into_iter().zip(values).filter(|it| *it != ("family", "")));
        family.encode_family(&labels)?.encode_gauge(&i64::try_from(value).unwrap_or(i64::MAX))?;
    }
    Ok(())
}
