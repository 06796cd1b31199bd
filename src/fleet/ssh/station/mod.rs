//! This program on a host: the supervisor of one run's jobs there, which outlives the login that started it.
//!
//! It listens on a socket that is named for the run. A later login of that run is only a pipe to that socket.

mod folder;
mod line;
mod post;
mod task;

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::Duration;

use folder::Folder;
use lang::error::{Context, Result};
use line::Line;
use post::Post;
use saltern_ipc::{Listener, Stream};

use super::command::drain;
use super::talk::{self, Terms, ToHost};
use crate::config::Opts;
use crate::job::protocol::Caller;
use crate::os::lock;
use crate::os::process::{Signal, Signals};
use crate::supervise::{HeadStart, JOB_STACK, Supervisor};

/// The first argument, before the mark, the folder and the station's name.
pub const ROLE: &str = "--ssh-station";

pub fn enter() {
    if std::env::args_os().nth(1).is_none_or(|first| first != ROLE) {
        return;
    }
    let words: Vec<_> = std::env::args_os().skip(2).collect();
    let [mark, folder, name] = &words[..] else { return };
    let mark = mark.to_string_lossy();
    let outcome = run(&mark, Path::new(folder), &name.to_string_lossy());
    if let Err(error) = &outcome {
        let _ = writeln!(io::stdout(), "\n{mark} refused {}", error.to_string().replace('\n', " "));
    }
    std::process::exit(outcome.is_err().into());
}

struct Station {
    folder: Folder,
    caller: Caller,
    began: f64,
    post: Arc<Post>,
    head_start: Mutex<Option<HeadStart>>,
    opts: OnceLock<Result<Opts>>,
    /// The first job starts it.
    supervisor: OnceLock<Result<Arc<Supervisor>>>,
}

fn run(mark: &str, folder: &Path, name: &str) -> Result<()> {
    // After sudo, the login's folder may be closed to this user.
    if std::env::current_dir().and_then(std::env::set_current_dir).is_err() {
        let _ = std::env::set_current_dir("/");
    }
    let (caller, head_start, folder) = (Caller::this_process(), HeadStart::new(), Folder::open(folder)?);
    let address = folder.address(name);
    let listener = loop {
        match Listener::bind(&address) {
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => match Stream::connect(&address) {
                Ok(stream) => {
                    drop((head_start, folder));
                    return relay(stream, mark);
                }
                // It is just coming or going.
                Err(_) => thread::sleep(Duration::from_millis(20)),
            },
            // A full disk is what a job may be there to mend. A later login then has only the journal.
            other => break other.ok().map(Arc::new),
        }
    };
    let (post, head_start) = (Arc::<Post>::default(), Mutex::new(Some(head_start)));
    let station = Arc::new(Station {
        folder,
        caller,
        began: crate::job::event::now(),
        post,
        head_start,
        opts: OnceLock::new(),
        supervisor: OnceLock::new(),
    });
    station.catch_signals()?;

    station.post.open_line();
    let (own, mark) = (station.clone(), mark.to_owned());
    spawn(move || own.serve(&mut io::stdin().lock(), Box::new(io::stdout()), mark))?;
    let acceptor = listener.clone().map(|listener| {
        let station = station.clone();
        spawn(move || station.accept(&listener))
    });
    let wipes = station.post.wait_until_done(|orphan| orphan.store());

    listener.into_iter().for_each(|listener| listener.close());
    acceptor.into_iter().flatten().for_each(|thread| drop(thread.join()));
    drop(lock(&station.head_start).take());
    station.supervisor.get().into_iter().flatten().for_each(|supervisor| supervisor.close());
    station.folder.leave(&address, wipes);
    Ok(())
}

fn spawn(work: impl FnOnce() + Send + 'static) -> Result<thread::JoinHandle<()>> {
    thread::Builder::new().stack_size(JOB_STACK).spawn(work).context("cannot start a thread")
}

/// Joins this login to the station that an earlier one started.
fn relay(stream: Stream, mark: &str) -> Result<()> {
    let (stream, mut output) = (Arc::new(stream), io::stdout());
    (&*stream).write_all(format!("{mark}\n").as_bytes()).context("the job's process has just ended")?;
    let upward = stream.clone();
    spawn(move || {
        drain(io::stdin(), |bytes| drop((&*upward).write_all(bytes)));
        upward.shutdown();
    })?;
    drain(&*stream, |bytes| {
        if output.write_all(bytes).and_then(|()| output.flush()).is_err() {
            stream.shutdown();
        }
    });
    Ok(())
}

struct SharedStream(Arc<Stream>);

impl Write for SharedStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (&*self.0).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Station {
    /// A hangup is only the end of a login. Catching it, unlike ignoring it, is not inherited by commands.
    fn catch_signals(&self) -> Result<()> {
        let post = self.post.clone();
        let handle = move |signal: Signal| {
            if matches!(signal, Signal::Interrupt | Signal::Terminate) {
                post.shut_down(&format!("was interrupted by {} on the host", signal.name()));
            }
        };
        Signals::catch(handle).and_then(Signals::handle_in_background).context("cannot catch signals")
    }

    fn accept(self: &Arc<Self>, listener: &Listener) {
        while let Ok(stream) = listener.accept() {
            let (station, stream) = (self.clone(), Arc::new(stream));
            let _ = spawn(move || {
                let (mut input, mut mark) = (BufReader::new(&*stream), String::new());
                if (&mut input).take(100).read_line(&mut mark).is_ok() && station.post.open_line() {
                    station.serve(&mut input, Box::new(SharedStream(stream.clone())), mark.trim().to_owned());
                }
                stream.shutdown();
            });
        }
    }

    /// Serves one login, which the post has counted.
    fn serve(self: &Arc<Self>, input: &mut impl BufRead, output: Box<dyn Write + Send>, mark: String) {
        let line = Line::open(output, mark, self.post.clone());
        let mut terms = None;
        let watch = |_: &[u8]| line.note_life();
        while let Ok(Some(bytes)) = talk::read_line(input, watch) {
            match (lang::json::parse_record(&bytes), &terms) {
                (Ok(ToHost::Terms(given)), _) => {
                    line.agree(&given);
                    self.post.agree(&given);
                    terms = Some(given);
                }
                (Ok(ToHost::Bye) | Err(_), _) | (_, None) => break,
                (Ok(message), Some(terms)) => self.obey(message, terms, &line),
            }
        }
        self.post.close_line(&line);
    }

    fn obey(self: &Arc<Self>, message: ToHost, terms: &Terms, line: &Arc<Line>) {
        match message {
            ToHost::Start(assignment) => self.start(*assignment, terms, line),
            ToHost::Follow { jid } => self.follow(jid, terms, line),
            ToHost::Cancel { jid, reason, at_once } => self.post.cancel(&jid, &reason, at_once),
            ToHost::Settle { jid } => self.settle(&jid, terms),
            ToHost::Answer { number, answer } => self.post.deliver(number, answer),
            ToHost::Terms(_) | ToHost::Pulse | ToHost::Bye => {}
        }
    }

    fn supervisor(&self, opts: &Opts) -> Result<Arc<Supervisor>> {
        let start = || {
            let post = self.post.clone();
            crate::supervise::log::start(opts, Box::new(move |entry| post.log(entry)))?;
            Supervisor::start(opts, false, lock(&self.head_start).take())
        };
        self.supervisor.get_or_init(start).clone()
    }
}
