//! Every example in the rule manual is true.

use std::collections::BTreeSet;

use machineguard_model::autoscaling::MachineAutoscaler;
use machineguard_model::facts::Cause;
use machineguard_model::{Family, Platform, Version};
use machineguard_rules::manifest::autoscaler_target_invalid;
use machineguard_rules::{self as rules, Example, Scenario, stored};

use crate::bench::{Bench, Outcome, Setup, Table};
use crate::fake_cloud::Behaviour;
use crate::manifest::Manifest;

enum Operation {
    Create,
    Update,
    Delete,
    Audit,
    CheckFile,
    CheckSecondFile,
    CheckAutoscaler,
    CheckFileEdit,
    CheckInstance,
    DryRun,
}

#[derive(Clone, Copy)]
enum Patched {
    Object,
    ProviderSpec,
}

fn stage(example: &Example) -> (Manifest, Operation, Patched) {
    let (set, running) =
        (Manifest::machine_set(example.platform), Manifest::running(example.platform));
    match example.scenario {
        Scenario::NewSpec | Scenario::OldClusterNewSpec | Scenario::NewSpecWithImdsV2Enforced => {
            (set, Operation::Create, Patched::ProviderSpec)
        }
        Scenario::NewMachineSet
        | Scenario::NewMachineSetBesideMachines
        | Scenario::NewMachineSetBesideSet => (set, Operation::Create, Patched::Object),
        Scenario::NewMachine | Scenario::NewMachineBesideMachines => {
            (Manifest::machine(example.platform), Operation::Create, Patched::Object)
        }
        Scenario::MachineSetFile => (set, Operation::CheckFile, Patched::Object),
        Scenario::SecondMachineSetFile => (set, Operation::CheckSecondFile, Patched::Object),
        Scenario::AutoscalerFile => (
            set.with("{apiVersion: null, spec: {maxReplicas: 2}}"),
            Operation::CheckAutoscaler,
            Patched::Object,
        ),
        Scenario::ControlPlaneSetFileEdit => (
            Manifest::control_plane_file(example.platform),
            Operation::CheckFileEdit,
            Patched::Object,
        ),
        Scenario::StoredSpec => (set, Operation::Audit, Patched::ProviderSpec),
        Scenario::SpecEdit => (set, Operation::Update, Patched::ProviderSpec),
        Scenario::MachineSetEdit
        | Scenario::ScaleInOutage
        | Scenario::ScaleWithStockCredentials => (set, Operation::Update, Patched::Object),
        Scenario::LiveMasterSpecEdit => {
            (running.with_role("master"), Operation::Update, Patched::ProviderSpec)
        }
        Scenario::LiveWorkerSpecEdit | Scenario::OldClusterSpecEdit => {
            (running, Operation::Update, Patched::ProviderSpec)
        }
        Scenario::LiveMachineEdit => (running, Operation::Update, Patched::Object),
        Scenario::DeletingMachineEdit => (running.deleting(), Operation::Update, Patched::Object),
        Scenario::MachineDeletion => (running, Operation::Delete, Patched::ProviderSpec),
        Scenario::DryRun => (set, Operation::DryRun, Patched::ProviderSpec),
        Scenario::StoredMachine => (running, Operation::CheckInstance, Patched::Object),
        Scenario::NewMachineDeployment => {
            (Manifest::deployment(example.platform), Operation::Create, Patched::Object)
        }
        Scenario::NewMachineTemplate => {
            (Manifest::template(example.platform), Operation::Create, Patched::ProviderSpec)
        }
        Scenario::NewNodePool => {
            (Manifest::node_pool(example.platform), Operation::Create, Patched::Object)
        }
    }
}

fn bench_for(example: &Example) -> Bench {
    if stage(example).0.kind.family() != Family::MachineApi {
        let bench = Bench::of_tenant(example.platform);
        bench.put_foreign_cluster();
        return bench;
    }
    let mut setup = Setup::new(example.platform);
    if matches!(example.scenario, Scenario::OldClusterSpecEdit | Scenario::OldClusterNewSpec) {
        setup.cluster.version = Version::parse("4.9");
    }
    let bench = setup.start();
    if matches!(
        example.scenario,
        Scenario::NewMachineSetBesideMachines | Scenario::NewMachineBesideMachines
    ) {
        bench.put_machine(&Manifest::running(example.platform).standalone("master-0", "master"));
        bench.put_machine(&Manifest::machine(example.platform).standalone("rhel-0", "worker"));
    }
    if example.scenario == Scenario::NewMachineSetBesideSet {
        bench.put_set(&Manifest::machine_set(example.platform).renamed("worker-b"));
    }
    if example.scenario == Scenario::NewSpecWithImdsV2Enforced {
        bench.cloud.edit_region(|region| {
            let defaults = region.metadata_defaults.get_or_insert_default();
            defaults.http_tokens_enforced = Some("enabled".to_owned());
        });
    }
    bench.put_secret("master-user-data", "userData", "{}");
    bench.cloud.behave(match example.scenario {
        Scenario::ScaleInOutage => Behaviour::Failing(Cause::Unavailable),
        Scenario::ScaleWithStockCredentials => Behaviour::StockPermissions,
        _ => Behaviour::Healthy,
    });
    bench
}

async fn run(example: &Example, patch: &str) -> Outcome {
    let (bench, (base, operation, patched)) = (bench_for(example), stage(example));
    let object = match patched {
        Patched::Object => base.with(patch),
        Patched::ProviderSpec => base.with_spec(patch),
    };
    match operation {
        Operation::Create => bench.create(&object).await,
        Operation::Update => bench.update(&base, &object).await,
        Operation::Audit => bench.audit(&object).await,
        Operation::DryRun => bench.dry_run(&object).await,
        Operation::CheckFile => bench.check_file(None, &object),
        Operation::CheckFileEdit => bench.check_file(Some(&base), &object),
        // The command finds the duplicates, and has its own tests of that.
        Operation::CheckSecondFile => {
            let object = bench.read(&object);
            let other = r#"MachineSet "worker-b" in b.yaml"#;
            let finding =
                (object.name() == "worker-b").then(|| rules::object_duplicated(&object, other));
            Outcome::of(object.kind, Vec::from_iter(finding))
        }
        Operation::CheckAutoscaler => {
            let object = bench.read(&object);
            let autoscaler = MachineAutoscaler::read(&object.raw).unwrap();
            let finding = (autoscaler.target.name != "worker-b").then(|| {
                autoscaler_target_invalid::missing(&autoscaler, ["worker-b"], "the files")
            });
            Outcome::of(object.kind, Vec::from_iter(finding))
        }
        Operation::CheckInstance => {
            let machine = bench.read(&object);
            let status = stored::noted_status(&machine).unwrap();
            let finding = stored::finding(&machine, &status, &stored::Source::Machine);
            Outcome::of(machine.kind, Vec::from_iter(finding))
        }
        Operation::Delete => {
            // A deletion is judged on cached facts only.
            bench.audit(&object).await;
            bench.delete(&object).await
        }
    }
}

#[tokio::test]
async fn every_bad_example_breaks_its_rule() {
    let mut table = Table::default();
    for rule in rules::all() {
        let example = &rule.example;
        let field = match stage(example) {
            (_, _, Patched::Object) => example.field.to_owned(),
            (base, _, Patched::ProviderSpec) => base.kind.provider_field(example.field),
        };
        let outcome = run(example, example.bad).await;
        table.record(rule.id, &outcome);
        let mut findings = outcome.verdict.findings.iter();
        let found = findings.any(|finding| {
            finding.rule == rule.id && finding.field == field && finding.action == rule.action
        });
        table.require(
            found,
            format!("{} is not reported at {field}, but: {}", rule.id, outcome.summary()),
        );
    }
    table.finish();
}

#[tokio::test]
async fn every_good_example_has_no_finding() {
    let mut table = Table::default();
    for rule in rules::all() {
        table.row(rule.id, &run(&rule.example, rule.example.good).await, "");
    }
    table.finish();
}

#[tokio::test]
async fn the_demo_cloud_answers_every_check_of_the_base_objects() {
    for platform in Platform::ALL {
        let outcome = Bench::new(platform).create(&Manifest::machine_set(platform)).await;
        assert_eq!(outcome.summary(), "");
        assert!(outcome.verdict.unchecked.is_empty(), "{:?}", outcome.verdict.unchecked);
    }
}

#[test]
fn rule_ids_are_unique() {
    let mut seen = BTreeSet::new();
    let repeated: Vec<&str> =
        rules::all().map(|rule| rule.id).filter(|id| !seen.insert(*id)).collect();
    assert!(repeated.is_empty(), "{repeated:?}");
}

#[test]
fn every_aws_rule_names_the_documentation_that_it_rests_on() {
    let cites = |why: &str| {
        let why = why.to_lowercase();
        ["api reference", "ec2 api", "user guide", "developer guide"]
            .iter()
            .any(|book| why.contains(book))
    };
    let of_aws = rules::all().filter(|rule| rule.id.starts_with("aws-"));
    let silent = Vec::from_iter(of_aws.filter(|rule| !cites(rule.why)).map(|rule| rule.id));
    assert!(silent.is_empty(), "{silent:?}");
}
