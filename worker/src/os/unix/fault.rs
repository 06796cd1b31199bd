//! SIGSEGV and SIGBUS. The Rust runtime catches them to name a stack overflow, and otherwise returns and
//! counts on the fault to repeat. One that another process sent does not repeat, and would be lost.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

use nix::sys::signal::{self, SaFlags, SigAction, SigHandler, SigSet, Signal};

const FAULTS: [Signal; 2] = [Signal::SIGSEGV, Signal::SIGBUS];

static EARLIER: [OnceLock<SigHandler>; 2] = [OnceLock::new(), OnceLock::new()];

pub fn make_fatal() -> nix::Result<()> {
    let flags = SaFlags::SA_ONSTACK | SaFlags::SA_RESETHAND;
    let action = SigAction::new(SigHandler::SigAction(die), flags, SigSet::empty());
    for (fault, earlier) in FAULTS.into_iter().zip(&EARLIER) {
        // SAFETY: the handler neither allocates nor locks.
        let _ = earlier.set(unsafe { signal::sigaction(fault, &action) }?.handler());
    }
    Ok(())
}

extern "C" fn die(number: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    if let Some(SigHandler::SigAction(earlier)) = EARLIER[usize::from(number == libc::SIGBUS)].get() {
        earlier(number, info, context);
    }
    // SAFETY: the call is safe in a handler. The signal has its default action again.
    unsafe { libc::raise(number) };
}
