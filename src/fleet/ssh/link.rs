//! The controller's end of one host: a thread that takes orders, and is its [`Keeper`].

use std::collections::HashSet;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use lang::error::{Context, Result};

use super::keeper::Keeper;
use super::login::{Access, Happening};
use crate::fleet::Visit;
use crate::fleet::wire::Assignment;
use crate::os::lock;
use crate::supervise::JOB_STACK;

pub enum Order {
    Start(Visit, Box<Assignment>),
    Follow {
        visit: Visit,
        waits: bool,
    },
    Cancel {
        jid: String,
        reason: String,
        at_once: bool,
    },
    Settle(String),
    Close,
    /// On the connection with this number.
    Happened(u32, Happening),
}

pub struct Link {
    orders: Sender<Order>,
    /// The jobs that have neither failed nor been settled.
    busy: Arc<Mutex<HashSet<String>>>,
    thread: JoinHandle<()>,
}

impl Link {
    pub fn open(access: Access) -> Result<Self> {
        let ((orders, inbox), busy) = (mpsc::channel(), Arc::<Mutex<_>>::default());
        let keeper = Keeper::new(access, orders.clone(), busy.clone());
        let thread = thread::Builder::new().stack_size(JOB_STACK).spawn(move || keeper.run(&inbox));
        Ok(Self { orders, busy, thread: thread.context("cannot start a thread")? })
    }

    pub fn send(&self, order: Order) {
        let _ = self.orders.send(order);
    }

    pub fn entrust(&self, jid: &str, order: Order) {
        lock(&self.busy).insert(jid.to_owned());
        self.send(order);
    }

    pub fn settle(&self, jid: &str) {
        self.send(Order::Settle(jid.to_owned()));
        lock(&self.busy).remove(jid);
    }

    pub fn is_idle(&self) -> bool {
        lock(&self.busy).is_empty()
    }

    pub fn has_ended(&self) -> bool {
        self.thread.is_finished()
    }

    pub fn wait(self) {
        let _ = self.thread.join();
    }
}
