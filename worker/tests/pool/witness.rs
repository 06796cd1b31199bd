//! Processes that are known by their connection: that works on every system, and is not fooled by a zombie.

use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use crate::PATIENCE;

/// The processes that report to one port, in the order of their coming.
pub struct Witnesses(Receiver<TcpStream>);

impl Witnesses {
    pub fn listen() -> (u16, Self) {
        let (listener, (sender, streams)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
        let port = listener.local_addr().unwrap().port();
        thread::spawn(move || listener.incoming().flatten().try_for_each(|stream| sender.send(stream)));
        (port, Self(streams))
    }

    #[track_caller]
    pub fn next(&self) -> Witness {
        Witness(self.0.recv_timeout(PATIENCE).expect("no process has reported"))
    }

    pub fn next_if_there(&self) -> Option<Witness> {
        self.0.try_recv().ok().map(Witness)
    }
}

pub struct Witness(TcpStream);

impl Witness {
    pub fn is_alive(&self) -> bool {
        self.answers_within(PATIENCE)
    }

    pub fn answers_within(&self, span: Duration) -> bool {
        self.0.set_read_timeout(Some(span)).unwrap();
        (&self.0).write_all(b"?").and_then(|()| (&self.0).read_exact(&mut [0])).is_ok()
    }

    /// This sends nothing, as Wine never closes the socket of a process that dies in the act of receiving.
    #[track_caller]
    pub fn dies(&self) {
        self.0.set_read_timeout(Some(PATIENCE)).unwrap();
        match (&self.0).read(&mut [0]).map_err(|error| error.kind()) {
            Ok(0) | Err(ErrorKind::ConnectionReset | ErrorKind::ConnectionAborted) => {}
            other => panic!("the process is not gone: {other:?}"),
        }
    }
}
