//! The Windows service manager.

use std::cell::Cell;
use std::ffi::OsString;
use std::sync::Mutex;
use std::sync::mpsc::Sender;
use std::time::Duration;

use lang::error::{Context, Result};
use windows_service::service::{
    ServiceControl, ServiceControlAccept, ServiceExitCode, ServiceState, ServiceStatus, ServiceType,
};
use windows_service::service_control_handler::{self, ServiceControlHandlerResult, ServiceStatusHandle};

use super::{Errand, Order, Phase};
use crate::os::lock;

/// The manager passes nothing in the environment.
pub const VARIABLES: &[&str] = &[];

/// A service that has a process to itself may be installed under any name.
const NAME: &str = "saltern";

type Daemon = Box<dyn FnOnce(Manager) -> Result<()> + Send>;

/// The manager calls a plain function on a thread of its own, so this is the only way to it.
static PENDING: Mutex<Option<(Sender<Order>, Daemon)>> = Mutex::new(None);

pub struct Manager {
    service: Option<ServiceStatusHandle>,
    checkpoint: Cell<u32>,
}

impl Manager {
    pub fn run(as_service: bool, orders: Sender<Order>, daemon: Daemon) -> Result<()> {
        if !as_service {
            return daemon(Self { service: None, checkpoint: Cell::new(0) });
        }
        *lock(&PENDING) = Some((orders, daemon));
        windows_service::service_dispatcher::start(NAME, entry)
            .context("--service works only when the service manager starts saltern")
    }

    /// The manager has no watchdog.
    pub fn patience(&self) -> Option<Duration> {
        None
    }

    pub fn tell(&self, phase: Phase) {
        match (self.service, phase) {
            (Some(service), Phase::Ready) => report(service, ServiceState::Running, 0, 0),
            (Some(service), Phase::Stopping) => {
                self.checkpoint.update(|count| count + 1);
                report(service, ServiceState::StopPending, self.checkpoint.get(), 0);
            }
            _ => {}
        }
    }
}

windows_service::define_windows_service!(entry, serve);

fn serve(_: Vec<OsString>) {
    let Some((orders, daemon)) = lock(&PENDING).take() else { return };
    let obey = move |control| {
        match control {
            ServiceControl::Stop | ServiceControl::Shutdown => {
                drop(orders.send(Order::Stop { at_once: false }))
            }
            ServiceControl::ParamChange => drop(orders.send(Order::Do(Errand::Reload, None))),
            ServiceControl::Interrogate => {}
            _ => return ServiceControlHandlerResult::NotImplemented,
        }
        ServiceControlHandlerResult::NoError
    };
    let Ok(service) = service_control_handler::register(NAME, obey) else { return };
    let outcome = daemon(Manager { service: Some(service), checkpoint: Cell::new(0) })
        .inspect_err(|error| tracing::error!("{error}"));
    report(service, ServiceState::Stopped, 0, outcome.is_err().into());
}

fn report(service: ServiceStatusHandle, current_state: ServiceState, checkpoint: u32, failure: u32) {
    let accepted =
        ServiceControlAccept::STOP | ServiceControlAccept::SHUTDOWN | ServiceControlAccept::PARAM_CHANGE;
    let status = ServiceStatus {
        service_type: ServiceType::OWN_PROCESS,
        current_state,
        controls_accepted: if current_state == ServiceState::Running {
            accepted
        } else {
            ServiceControlAccept::empty()
        },
        exit_code: if failure == 0 {
            ServiceExitCode::NO_ERROR
        } else {
            ServiceExitCode::ServiceSpecific(failure)
        },
        checkpoint,
        wait_hint: Duration::from_secs(10),
        process_id: None,
    };
    if let Err(error) = service.set_service_status(status) {
        tracing::warn!("cannot report to the service manager: {error}");
    }
}
