//! What earlier releases have stored must always open. The samples' keys are those of a fleet that no longer exists.

use std::path::{Path, PathBuf};

use super::message::{Order, Outcome, purpose};
use super::papers::{self, Authority, Controller, Host};
use super::transcript;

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

#[test]
fn a_scheduled_job_of_version_1_opens_and_shrinks_to_its_outline() {
    let Host { key, .. } = papers::read(&sample("host-1.json")).unwrap().unwrap();
    let sealed = std::fs::read(sample("scheduled-1.bin")).unwrap();
    let job = transcript::open(&key, &sealed).unwrap();
    assert_eq!((&*job.header.function, job.reports().len(), job.summary.failed), ("state.apply", 2, 1));

    let again = |room| transcript::open(&key, &transcript::seal(&key, &job, room)?);
    assert_eq!(again(2 * sealed.len()).unwrap().value(), job.value());
    let outline = again(sealed.len() * 4 / 5).unwrap();
    assert_eq!((outline.status(), &outline.header.jid), (job.status(), &job.header.jid));
    assert_eq!((outline.summary.finished, outline.summary.failed), (2, 1));
    assert!(outline.value().text().contains("too large for the broker"));
    assert!(again(100).is_err());
}
