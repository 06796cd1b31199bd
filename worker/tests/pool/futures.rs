//! Jobs that are awaited, by an executor that knows nothing of the pool.

use std::pin::{Pin, pin};
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};

use saltern_worker::{JobError, Pool};

use crate::{Subject, Task, builder};

struct Ring<F>(F);

impl<F: Fn()> Wake for Ring<F> {
    fn wake(self: Arc<Self>) {
        self.0();
    }
}

fn block_on<T>(future: impl Future<Output = T> + Send) -> T {
    let (sender, woken) = mpsc::channel();
    let (waker, mut future) = (Waker::from(Arc::new(Ring(move || _ = sender.send(())))), pin!(future));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => woken.recv().unwrap(),
        }
    }
}

#[test]
fn a_job_can_be_awaited() {
    let pool = builder().workers(2).start(&7).unwrap();
    block_on(async {
        for _ in 0..200 {
            assert_eq!(pool.submit(&Task::Context).await.unwrap(), 7);
        }
        assert!(matches!(pool.submit(&Task::Exit).await, Err(JobError::Crashed { .. })));
    });
}

#[test]
fn the_latest_waker_is_woken_and_may_use_the_pool() {
    let pool: Arc<Pool<Subject>> = builder().start(&1).unwrap().into();
    pool.submit(&Task::Sleep);
    // The cancel of a queued job ends it under the pool's lock.
    let (mut queued, (sender, woken), same) = (pool.submit(&Task::Sleep), mpsc::channel(), pool.clone());
    let waker = Waker::from(Arc::new(Ring(move || _ = sender.send(same.status()))));
    for waker in [Waker::noop(), &waker] {
        assert!(Pin::new(&mut queued).poll(&mut Context::from_waker(waker)).is_pending());
    }
    queued.ticket().cancel();
    woken.recv().unwrap();
    assert!(matches!(block_on(queued), Err(JobError::Cancelled { started: false, .. })));
}
