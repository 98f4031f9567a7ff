//! The chart's copy of the MachinePolicy CRD.

use std::process::Command;

use serde_json::Value;

#[test]
fn the_shipped_crd_is_current() {
    let printed = Command::new(env!("CARGO_BIN_EXE_machineguard")).arg("crd").output().unwrap();
    let shipped = include_str!("../../../charts/machineguard/files/crd.json");
    assert!(
        serde_json::from_slice::<Value>(&printed.stdout).unwrap()
            == serde_json::from_str::<Value>(shipped).unwrap(),
        "run: machineguard crd > charts/machineguard/files/crd.json"
    );
}
