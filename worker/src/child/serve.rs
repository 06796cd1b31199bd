//! A worker's two threads: one runs jobs, and one takes orders and notices the supervisor's death.

use std::convert::Infallible;
use std::io::{BufReader, Read};
use std::{process, thread};

use saltern_ipc::{Address, Hello, Stream};

use super::control::{Control, Scope};
use super::link::Link;
use super::log::Forward;
use crate::wire::{Blob, Down, Fault, Invitation, Order, Up, VERSION};
use crate::{BuildError, Refusal, STACK, Worker, os};

pub fn serve<W: Worker>() -> Result<Infallible, BuildError> {
    let refusal = super::confine::enter()?;
    let mut orders = BufReader::with_capacity(512, os::become_worker()?);
    let token = Hello::read(&mut orders)?.token;
    let invitation: Invitation = saltern_ipc::receive(&mut orders)?.ok_or("the invitation is missing")?;
    let address = Address::from_path(&invitation.address);
    let stream = Stream::connect(&address).inspect_err(|error| {
        if error.kind() == std::io::ErrorKind::ConnectionRefused {
            address.clear();
        }
    })?;
    if let Some(limit) = invitation.descriptor_limit {
        os::set_descriptor_limit(limit);
    }
    let refusal = refusal.or_else(|| os::sandbox::seal(&invitation.walls).err());
    let mut greeting = Vec::new();
    Hello { version: VERSION, build: super::build_identity(), token }.write(&mut greeting)?;
    saltern_ipc::send(&mut greeting, &invitation.worker)?;

    let control = Control::new(Link::new(stream), &invitation);
    // A program that has set a subscriber of its own before `enter` wants to keep it.
    let _ = tracing::subscriber::set_global_default(Forward {
        control: control.clone(),
        level: invitation.log_level,
    });
    let obeying = control.clone();
    thread::Builder::new().name("orders".into()).spawn(move || obey(orders, &obeying, &address))?;
    let work = move || -> Result<Infallible, BuildError> {
        control.0.link.write(&greeting);
        match refusal {
            Some(refusal) => refuse_jobs(&control, &refusal),
            None => run_jobs::<W>(&Scope::new(control)),
        }
    };
    if thread::current().name() == Some("main") && os::main_stack() >= STACK {
        return work();
    }
    // Only a panic ends the thread, and gets the status that it would have on the main one.
    let jobs = thread::Builder::new().name("jobs".into()).stack_size(STACK).spawn(work)?;
    jobs.join().unwrap_or_else(|_| process::exit(101))
}

fn run_jobs<W: Worker>(scope: &Scope<W>) -> ! {
    let control = &scope.control().0;
    let mut worker: Result<W, String> = Err("the worker has no context".into());
    let mut context = None;
    while let Some(work) = control.link.work() {
        let job = match work {
            Down::Run { id, mark, measured, job } => {
                control.begin(id, mark, measured);
                Some(job)
            }
            Down::Build => None,
            Down::Context(next) => {
                context = Some(next);
                continue;
            }
            Down::Answer(..) => continue,
        };
        if let Some(context) = context.take() {
            worker = build(worker.ok(), context).map_err(|error| format!("cannot build a worker: {error}"));
        }
        let Some(job) = job else { continue };
        let output = match &mut worker {
            Ok(worker) => (job.decode().and_then(|job| Blob::new(&worker.run(job, scope))))
                .map_err(|error| Fault::Encoding(error.to_string())),
            Err(reason) => Err(Fault::Build(reason.clone())),
        };
        let (spared, usage) = control.end();
        control.link.send(&Up::Done { output, memory: control.memory(), spared, usage });
    }
    await_end()
}

/// Without the sandbox that it was started for, a worker runs nothing.
fn refuse_jobs(control: &Control, refusal: &Refusal) -> ! {
    while let Some(work) = control.0.link.work() {
        if let Down::Run { .. } = work {
            let output = Err(Fault::Refused(refusal.clone()));
            control.0.link.send(&Up::Done { output, memory: 0, spared: None, usage: None });
        }
    }
    await_end()
}

/// The other thread ends the process.
fn await_end() -> ! {
    loop {
        thread::park();
    }
}

fn build<W: Worker>(earlier: Option<W>, encoded: Blob) -> Result<W, BuildError> {
    let context = encoded.decode()?;
    drop(encoded);
    match earlier {
        Some(worker) => worker.rebuild(context),
        None => W::build(context),
    }
}

fn obey(mut orders: impl Read, control: &Control, address: &Address) -> ! {
    loop {
        match saltern_ipc::receive(&mut orders) {
            Ok(Some(Order::Ping)) => control.0.link.send(&Up::Pong { memory: control.0.memory() }),
            Ok(Some(Order::Stop(job))) => control.stop(job),
            Ok(Some(Order::Leave)) => break control.0.abandon(),
            Ok(None) | Err(_) => {
                control.0.abandon();
                break address.clear();
            }
        }
    }
    process::exit(0)
}
