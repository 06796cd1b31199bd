//! Holds a render to its limits of memory and time.
//!
//! Neither is estimated. The program's allocator reports what it hands out, and the time is the processor's, so
//! a busy machine or a stopped process uses none up. Whatever repeats or grows in a render calls [`check`], so a
//! render overshoots by one operation at most. Outside a render [`check`] always passes.

#![allow(clippy::missing_const_for_thread_local, reason = "they are const; the lint misfires on windows-gnu")]

use std::cell::{Cell, RefCell};
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crate::error::{Error, Result};

const CHECKS_PER_GLANCE: u32 = 64;
/// The processor's clock costs a system call, and most renders end before it is first read.
const READ_CLOCK_EVERY: Duration = Duration::from_millis(20);
/// A shorter call counts as the template's own work, so that an endless loop of lookups ends too.
const BRIEF_CALL: Duration = Duration::from_millis(1);

#[derive(Clone, Copy)]
pub struct Limits {
    /// In bytes.
    pub memory: Option<u64>,
    pub time: Option<Duration>,
    /// The processor time that this thread has used.
    pub clock: fn() -> Duration,
}

/// The bytes in use. They are the whole process's, as a render frees what other threads made for it.
static HEAP: AtomicIsize = AtomicIsize::new(0);

thread_local! {
    static RENDER: RefCell<Option<Render>> = const { RefCell::new(None) };
    /// What [`HEAP`] may reach.
    static CEILING: Cell<isize> = const { Cell::new(isize::MAX) };
    /// The checks that are left until the next glance at the time.
    static COUNTDOWN: Cell<u32> = const { Cell::new(0) };
    /// The processor's clock when time was last charged, unless the time since then is free.
    static CHARGED_UNTIL: Cell<Option<Duration>> = const { Cell::new(None) };
}

struct Render {
    limits: Limits,
    spent: Duration,
    next_reading: Instant,
    /// A refusal stands, even where the first to hear of it can't pass it on.
    refusal: Option<Error>,
}

/// For the allocator. A locked addition would slow every allocation, and a rare lost update does no harm.
#[inline]
pub fn note_heap_change(bytes: isize) {
    HEAP.store(HEAP.load(Relaxed).wrapping_add(bytes), Relaxed);
}

/// Runs the render of `file`. One that begins inside another shares the limits of that.
pub fn within<T>(
    limits: Limits,
    file: impl std::fmt::Display,
    render: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let _outermost = RENDER.with_borrow(Option::is_none).then(|| Metering::start(limits));
    let rendered = render()?;
    check().map(|()| rendered).map_err(|error| error.context(file))
}

/// Runs something that a template asked of the world. Its time is free, but the memory that it keeps is not.
pub fn outside<T>(call: impl FnOnce() -> T) -> T {
    let (charged_until, began) = (CHARGED_UNTIL.take(), Instant::now());
    let result = call();
    CHARGED_UNTIL.set(charged_until.filter(|_| began.elapsed() < BRIEF_CALL));
    result
}

/// Fails if this thread's render has passed a limit.
#[inline]
pub fn check() -> Result<()> {
    let countdown = COUNTDOWN.get();
    if countdown == 0 || HEAP.load(Relaxed) > CEILING.get() {
        return check_closely();
    }
    COUNTDOWN.set(countdown - 1);
    Ok(())
}

#[cold]
fn check_closely() -> Result<()> {
    let verdict = RENDER.with_borrow_mut(|render| render.as_mut().map_or(Ok(()), Render::verdict));
    COUNTDOWN.set(if verdict.is_ok() { CHECKS_PER_GLANCE } else { 0 });
    verdict
}

impl Render {
    fn verdict(&mut self) -> Result<()> {
        if self.refusal.is_none() {
            self.refusal = self.lack_of_memory().or_else(|| self.lack_of_time()).map(Error::new);
        }
        self.refusal.clone().map_or(Ok(()), Err)
    }

    fn lack_of_memory(&self) -> Option<String> {
        let limit = self.limits.memory.filter(|_| HEAP.load(Relaxed) > CEILING.get())?;
        let mebibytes = limit as f64 / f64::from(1 << 20);
        Some(format!("the render needs more memory than the limit of {mebibytes} MiB (render_max_memory)"))
    }

    fn lack_of_time(&mut self) -> Option<String> {
        let (limit, now) = (self.limits.time?, Instant::now());
        if now >= self.next_reading {
            self.next_reading = now + READ_CLOCK_EVERY;
            let reading = (self.limits.clock)();
            self.spent += reading.saturating_sub(CHARGED_UNTIL.replace(Some(reading)).unwrap_or(reading));
        }
        let seconds = limit.as_secs_f64();
        (self.spent > limit)
            .then(|| format!("the render takes more time than the limit of {seconds} s (render_timeout)"))
    }
}

/// The limits hold for as long as it lives.
struct Metering(());

impl Metering {
    fn start(limits: Limits) -> Self {
        let ceiling = limits.memory.and_then(|bytes| HEAP.load(Relaxed).checked_add(bytes.try_into().ok()?));
        CEILING.set(ceiling.unwrap_or(isize::MAX));
        CHARGED_UNTIL.set(None);
        let next_reading = Instant::now() + READ_CLOCK_EVERY;
        RENDER.set(Some(Render { limits, spent: Duration::ZERO, next_reading, refusal: None }));
        Self(())
    }
}

impl Drop for Metering {
    fn drop(&mut self) {
        CEILING.set(isize::MAX);
        RENDER.set(None);
    }
}
