//! What earlier releases have stored must always open. The samples' keys are those of a fleet that no longer exists.

use std::path::{Path, PathBuf};

use super::message::{Order, Outcome, purpose};
use super::papers::{self, Authority, Controller, Host};

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats").join(format!("fleet-{name}"))
}

#[test]
fn version_1_opens() {
    let Controller { secret, .. } = papers::read(&sample("controller-1.json")).unwrap().unwrap();
    let Host { address, key, .. } = papers::read(&sample("host-1.json")).unwrap().unwrap();
    assert!(papers::read::<Authority>(&sample("authority-1.json")).unwrap().is_some());
    assert!(papers::read::<super::member::Taken>(&sample("job-1.json")).unwrap().is_some());

    let (jid, outcome) = ("20261231022428089644", std::fs::read(sample("outcome-1.bin")).unwrap());
    assert!(key.open_bytes(purpose::OUTCOME, &outcome).is_err());
    let outcome: Outcome = secret.for_results(&address, jid).open(purpose::OUTCOME, &outcome).unwrap();
    assert_eq!((&*outcome.jid, outcome.reports.len()), (jid, 2));

    let order = super::parcel::Assembler::new(0).add("", &std::fs::read(sample("order-1.bin")).unwrap());
    let order: Order = secret.for_host(&address).open(purpose::ORDER, &order.unwrap()).unwrap();
    assert_eq!(order.job.unwrap().assignment.function, "cmd.run");
}
