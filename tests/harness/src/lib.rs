//! Runs `#[test]` functions as Rust's own harness does, and lets one [`skip`] itself.
//!
//! Rust's harness decides what to ignore when it compiles, so a test that finds no root or no tool could only pass
//! or fail. A target that uses this one has `harness = false` in its manifest, and in its root:
//!
//! ```text
//! #[macro_use]
//! extern crate harness; // takes the place of `#[test]` in every module
//!
//! fn main() -> std::process::ExitCode {
//!     harness::main()
//! }
//! ```
//!
//! A test returns nothing, and may be marked `#[ignore = "reason"]`. What it prints is not captured. One
//! that hangs fails after ten minutes, so that the run ends and names it.

use std::panic::resume_unwind;
use std::process::ExitCode;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

pub use harness_attribute::test;
#[doc(hidden)]
pub use inventory;
use libtest_mimic::{Arguments, Completion, Failed, Trial};

const LONGEST_TEST: Duration = Duration::from_secs(600);

/// Ends the running test, which is reported as ignored for this reason. Call it on the test's own thread.
pub fn skip(reason: impl ToString) -> ! {
    // Unlike a panic, this prints nothing.
    resume_unwind(Box::new(Skipped(reason.to_string())))
}

struct Skipped(String);

pub fn main() -> ExitCode {
    let mut trials: Vec<_> = inventory::iter::<Test>().map(Test::trial).collect();
    assert!(!trials.is_empty(), "no tests were found: is `#[macro_use] extern crate harness` missing?");
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    libtest_mimic::run(&arguments(&trials), trials).exit_code()
}

/// Adds what Rust's harness has and `libtest_mimic` lacks: several filters, and `RUST_TEST_THREADS`.
fn arguments(trials: &[Trial]) -> Arguments {
    const WITH_VALUE: [&str; 6] = ["--color", "--format", "--logfile", "--skip", "--test-threads", "-Z"];
    let (mut options, mut filters) = (Vec::<String>::new(), Vec::new());
    for word in std::env::args() {
        let is_value = options.last().is_none_or(|last| WITH_VALUE.contains(&last.as_str()));
        if is_value || word.starts_with('-') { &mut options } else { &mut filters }.push(word);
    }
    let mut arguments = Arguments::from_iter(options);
    let fits = |trial: &Trial, filter: &String| {
        !Arguments { filter: Some(filter.clone()), ..arguments.clone() }.is_filtered_out(trial)
    };
    if !filters.is_empty() {
        let unwanted = trials.iter().filter(|trial| !filters.iter().any(|filter| fits(trial, filter)));
        arguments.skip = unwanted.map(|trial| trial.name().into()).collect();
        arguments.exact = true;
    }
    let threads = std::env::var("RUST_TEST_THREADS").ok().and_then(|count| count.parse().ok());
    arguments.test_threads = arguments.test_threads.or(threads);
    arguments
}

#[doc(hidden)]
pub struct Test {
    /// Begins with the crate's name.
    pub path: &'static str,
    pub ignored: bool,
    pub function: fn(),
}

inventory::collect!(Test);

impl Test {
    fn name(&self) -> &'static str {
        self.path.split_once("::").map_or(self.path, |(_, name)| name)
    }

    fn trial(&'static self) -> Trial {
        Trial::ignorable_test(self.name(), || self.run()).with_ignored_flag(self.ignored)
    }

    /// On a thread with the test's name, which a panic prints beside its place.
    fn run(&self) -> Result<Completion, Failed> {
        let ((running, ended), function) = (mpsc::channel::<()>(), self.function);
        let thread = std::thread::Builder::new().name(self.name().into()).spawn(move || {
            let _until_it_ends = running;
            function();
        })?;
        if ended.recv_timeout(LONGEST_TEST) == Err(RecvTimeoutError::Timeout) {
            return Err(format!("still running after {LONGEST_TEST:?}").into());
        }
        match thread.join().map_err(|payload| payload.downcast::<Skipped>()) {
            Ok(()) => Ok(Completion::Completed),
            Err(Ok(skipped)) => Ok(Completion::ignored_with(skipped.0)),
            Err(Err(panic)) => resume_unwind(panic),
        }
    }
}

#[doc(hidden)]
#[macro_export]
macro_rules! register {
    (@$ignored:literal [$($kept:tt)*] #[ignore $(= $reason:literal)?] $($rest:tt)*) => {
        $crate::register! { @true [$($kept)*] $($rest)* }
    };
    (@$ignored:literal [$($kept:tt)*] #[should_panic $($detail:tt)*] $($rest:tt)*) => {
        compile_error!("this harness has no `should_panic`");
    };
    (@$ignored:literal [$($kept:tt)*] #$attribute:tt $($rest:tt)*) => {
        $crate::register! { @$ignored [$($kept)* #$attribute] $($rest)* }
    };
    (@$ignored:literal [$($kept:tt)*] fn $name:ident $($rest:tt)*) => {
        $($kept)* fn $name $($rest)*
        $crate::inventory::submit! {
            $crate::Test { path: concat!(module_path!(), "::", stringify!($name)), ignored: $ignored, function: $name }
        }
    };
    (@$($other:tt)*) => {
        compile_error!("a test must be a private function");
    };
    ($($function:tt)*) => {
        $crate::register! { @false [] $($function)* }
    };
}
