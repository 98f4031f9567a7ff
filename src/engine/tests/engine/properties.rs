//! What holds for any JSON at all, tried on valid objects with arbitrary values grafted in.

use machineguard_model::{Kind, Platform};
use machineguard_rules::{self as rules, Scenario};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::bench::Bench;
use crate::manifest::{Manifest, yaml};

fn config() -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// The values most likely to overflow, to split a character or to be taken for unset.
fn awkward_values() -> Vec<Value> {
    let numbers = [
        json!(0),
        json!(-1),
        json!(i32::MIN),
        json!(i32::MAX),
        json!(i64::MIN),
        json!(i64::MAX),
        json!(u64::MAX),
        json!(1e300),
    ];
    let others = [
        json!(null),
        json!(true),
        json!(""),
        json!("é/[.\n".repeat(80)),
        json!([]),
        json!([null]),
        json!({}),
    ];
    numbers.into_iter().chain(others).collect()
}

fn any_json() -> impl Strategy<Value = Value> {
    let keys = select(vec![
        "name", "Name", "id", "value", "labels", "region", "Region", "kind", "", "a/b~c",
    ]);
    let leaf = prop_oneof![3 => select(awkward_values()), 1 => any::<i64>().prop_map(Value::from), 1 => ".{0,12}".prop_map(Value::from)];
    leaf.prop_recursive(3, 12, 3, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((keys.clone(), inner), 0..3).prop_map(Value::from_iter),
        ]
    })
}

/// The valid objects of each kind, and each rule's good example, so that every field occurs.
fn seeds() -> Vec<Manifest> {
    let mut seeds: Vec<Manifest> =
        Platform::ALL.map(|platform| Manifest::running(platform).with_role("master")).into();
    for platform in Platform::ALL {
        let domain = yaml(
            "{availabilityZone: az1, rootVolume: {volumeType: fast}, placement: {availabilityZone: us-east-1b}, subnet: {type: ID, id: a}}",
        );
        let domains = json!({"failureDomains": {"aws": [domain], "openstack": [domain]}});
        seeds.extend(Kind::MACHINE_API.map(|kind| {
            Manifest::new(kind, platform).merged(kind.machine_keys(), domains.clone())
        }));
    }
    let examples = rules::all()
        .map(|rule| &rule.example)
        .filter(|example| example.scenario == Scenario::NewSpec);
    seeds.extend(
        examples.map(|example| Manifest::machine(example.platform).with_spec(example.good)),
    );
    seeds
}

/// The JSON Pointer of `value` and of everything in it.
fn pointers(value: &Value) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(map) => map
            .iter()
            .map(|(key, child)| (key.replace('~', "~0").replace('/', "~1"), child))
            .collect(),
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, child)| (index.to_string(), child)).collect()
        }
        _ => Vec::new(),
    };
    let below = children.into_iter().flat_map(|(token, child)| {
        pointers(child).into_iter().map(move |rest| format!("/{token}{rest}"))
    });
    below.chain([String::new()]).collect()
}

/// A valid object, and the same with some of its values replaced.
fn valid_and_damaged() -> impl Strategy<Value = (Manifest, Manifest)> {
    (select(seeds()), prop::collection::vec((any::<Index>(), any_json()), 1..6)).prop_map(
        |(valid, grafts)| {
            let mut damaged = valid.clone();
            for (place, value) in grafts {
                let pointer = place.get(&pointers(&damaged.raw)).clone();
                *damaged.raw.pointer_mut(&pointer).unwrap() = value;
            }
            (valid, damaged)
        },
    )
}

/// Whether `after` has all that `before` has, and differs only where `before` is null or empty.
fn only_adds(before: &Value, after: &Value) -> bool {
    match (before, after) {
        (Value::Object(before), Value::Object(after)) => before
            .iter()
            .all(|(key, value)| after.get(key).is_some_and(|kept| only_adds(value, kept))),
        _ => before == after || before.is_null() || before == "",
    }
}

/// Reviews `damaged` in every role. Whatever it holds, it can be left as it is and deleted.
async fn review_every_way(bench: &Bench, valid: &Manifest, damaged: &Manifest) {
    for outcome in [
        bench.create(damaged).await,
        bench.update(valid, damaged).await,
        bench.update(damaged, valid).await,
    ] {
        for finding in &outcome.verdict.findings {
            assert!(
                !finding.field.is_empty() && !finding.to_string().contains('\n'),
                "{finding:?}"
            );
        }
    }
    for outcome in [bench.update(damaged, damaged).await, bench.delete(damaged).await] {
        assert!(!outcome.verdict.is_denied(), "{} in {}", outcome.summary(), damaged.raw);
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn the_patch_applies_only_adds_and_is_idempotent((_, damaged) in valid_and_damaged()) {
        let bench = Bench::offline(damaged.platform);
        let once = bench.mutate(&damaged);
        prop_assert!(only_adds(&damaged.raw, &once.raw), "{}", once.raw);
        prop_assert_eq!(bench.engine.mutate(&bench.read(&once), bench.user).0.0, []);
    }

    #[test]
    fn no_json_makes_a_rule_panic_or_traps_an_object((valid, damaged) in valid_and_damaged()) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        runtime.block_on(review_every_way(&Bench::new(valid.platform), &valid, &damaged));
    }
}

/// Chance rarely puts an extreme number into a numeric field, so each is tried in turn.
#[tokio::test]
async fn no_number_overflows() {
    for valid in seeds() {
        let bench = Bench::new(valid.platform);
        for pointer in pointers(&valid.raw)
            .iter()
            .filter(|pointer| valid.raw.pointer(pointer).is_some_and(Value::is_number))
        {
            for extreme in [i64::MIN, i32::MIN.into(), i32::MAX.into(), i64::MAX] {
                let mut damaged = valid.clone();
                *damaged.raw.pointer_mut(pointer).unwrap() = extreme.into();
                review_every_way(&bench, &valid, &damaged).await;
            }
        }
    }
}
