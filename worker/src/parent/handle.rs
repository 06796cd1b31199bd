//! The end of a job, for a thread to wait for or a task to await.

use std::cell::RefCell;
use std::pin::Pin;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender, TryRecvError};
use std::sync::{Arc, LazyLock, Mutex};
use std::task::{Context, Poll, Waker};

use super::engine::{Output, Sink};
use super::{Event, Ticket};
use crate::{JobError, Vigil, lock};

type Outcome<O> = Result<O, JobError<O>>;

/// A submitted job. [`wait`](Self::wait) for it, or `.await` it on any runtime.
///
/// Dropping it lets the job run on, so a task that gives up on it should cancel its [`ticket`](Self::ticket).
#[derive(Debug)]
pub struct Handle<O> {
    ticket: Ticket,
    result: Receiver<Outcome<O>>,
    waker: Arc<Mutex<Option<Waker>>>,
}

impl<O> Handle<O> {
    pub(super) fn new(submit: impl FnOnce(Sink<O>) -> Ticket) -> Self
    where
        O: Output,
    {
        let ((sender, result), waker) = (mpsc::sync_channel(1), Arc::<Mutex<_>>::default());
        let promise = Promise { sender, bell: Bell(waker.clone()) };
        Self { ticket: submit(Arc::new(move |event| promise.hear(event))), result, waker }
    }

    /// Blocks this thread until the job ends.
    pub fn wait(self) -> Outcome<O> {
        thread_local!(static VIGIL: RefCell<Vigil> = RefCell::default());
        VIGIL.with_borrow_mut(|vigil| vigil.receive(&self.result, None, None)).unwrap_or_else(|_| lost())
    }

    /// The means to end the job, from any thread.
    pub fn ticket(&self) -> &Ticket {
        &self.ticket
    }
}

impl<O> Future for Handle<O> {
    type Output = Outcome<O>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Outcome<O>> {
        // Held across the look, so that the bell can't ring in between.
        let mut waker = lock(&self.waker);
        match self.result.try_recv() {
            Ok(outcome) => Poll::Ready(outcome),
            Err(TryRecvError::Disconnected) => Poll::Ready(lost()),
            Err(TryRecvError::Empty) => {
                *waker = Some(context.waker().clone());
                Poll::Pending
            }
        }
    }
}

/// The pool went away with the job.
fn lost<O>() -> Outcome<O> {
    Err(JobError::Cancelled { started: false, output: None })
}

/// If it is dropped unkept, the bell rings after the channel has closed.
struct Promise<O> {
    sender: SyncSender<Outcome<O>>,
    bell: Bell,
}

impl<O> Promise<O> {
    fn hear(&self, event: Event<O>) {
        if let Event::Finished(outcome) = event {
            let _ = self.sender.send(outcome);
            self.bell.ring();
        }
    }
}

struct Bell(Arc<Mutex<Option<Waker>>>);

impl Bell {
    /// The pool may be locked, and a waker may poll or drop its task at once. So another thread wakes it.
    fn ring(&self) {
        static WAKERS: LazyLock<Sender<Waker>> = LazyLock::new(|| {
            let (sender, wakers) = mpsc::channel();
            let wake = move || wakers.into_iter().for_each(Waker::wake);
            let _ = std::thread::Builder::new().name("waker".into()).spawn(wake);
            sender
        });
        let waker = lock(&self.0).take();
        if let Some(Err(unsent)) = waker.map(|waker| WAKERS.send(waker)) {
            unsent.0.wake();
        }
    }
}

impl Drop for Bell {
    fn drop(&mut self) {
        self.ring();
    }
}
