//! The bounds on what a template may make, and on how deeply it may recurse.
//!
//! These are asked wherever a template repeats or grows, so each also consults the render's [`meter`].

#![allow(clippy::missing_const_for_thread_local, reason = "they are const; the lint misfires on windows-gnu")]

use std::cell::{Cell, RefCell};

use crate::error::Result;
use crate::value::Value;
use crate::{bail, meter};

/// The bytes in the output, and in any one string.
const MAX_TEXT: usize = 64 << 20;
/// The items in any one list or dict.
pub const MAX_ITEMS: usize = 2_000_000;
/// The same as in Jinja's sandbox.
pub const MAX_RANGE: usize = 100_000;
/// Tags and brackets inside one another, in one file.
pub const MAX_NESTING: usize = 100;
/// Macros, includes and renders under way at once. Python gives out at about this depth too.
const MAX_CALLS: usize = 200;
/// Calls and nesting multiply, so the stack itself is measured as well. Jobs have twice this.
const MAX_STACK: usize = 4 << 20;

pub fn text(bytes: usize) -> Result<()> {
    if bytes > MAX_TEXT {
        bail!("the text is longer than the limit of {} MiB", MAX_TEXT >> 20);
    }
    meter::check()
}

pub fn items(count: usize) -> Result<()> {
    if count > MAX_ITEMS {
        bail!("the collection is larger than the limit of {MAX_ITEMS} items");
    }
    meter::check()
}

/// The depth one level further into a value.
pub fn deeper(depth: usize) -> Result<usize> {
    if depth >= crate::value::MAX_DEPTH {
        bail!("a list or dict contains itself, or nests deeper than the limit of {depth} levels");
    }
    meter::check().map(|()| depth + 1)
}

/// Bounds a deep copy, which for a value that holds the same list many times is far larger than the value.
#[derive(Default)]
pub struct Budget(usize);

impl Budget {
    /// Accounts for one item that has `bytes` of text.
    pub fn spend(&mut self, bytes: usize) -> Result<()> {
        self.0 += bytes + 32;
        if self.0 > 4 * MAX_TEXT {
            bail!("the value is larger than the limit of {} MiB", (4 * MAX_TEXT) >> 20);
        }
        meter::check()
    }

    /// Accounts for a value that is written out with `margin` spaces before it, and `indent` more on each level.
    fn spend_on(&mut self, value: &Value, margin: usize, indent: usize) -> Result<()> {
        self.spend(margin + value.as_str().map_or(0, str::len))?;
        let mut within = |part| self.spend_on(part, margin + indent, indent);
        match value {
            Value::List(items) => items.iter().try_for_each(within),
            Value::Map(map) => map.iter().try_for_each(|(key, item)| within(key).and_then(|()| within(item))),
            _ => Ok(()),
        }
    }
}

/// Passes a value that is fit to be written out. Shared mappings and indentation can make it far larger as text.
pub fn writable(value: Value, indent: usize) -> Result<Value> {
    Budget::default().spend_on(&value, 0, indent).map(|()| value)
}

// These belong to the thread, because a template can call a function that renders another.
thread_local! {
    static CALLS: Cell<usize> = const { Cell::new(0) };
    static STACK_START: Cell<usize> = const { Cell::new(0) };
    static DROPS: Cell<usize> = const { Cell::new(0) };
    static DEFERRED: RefCell<Vec<Box<dyn std::any::Any>>> = const { RefCell::new(Vec::new()) };
}

/// One level of recursion, for as long as it lives.
pub struct Level(());

impl Level {
    pub fn enter() -> Result<Self> {
        let calls = CALLS.get();
        let here = (&raw const calls).addr();
        if calls == 0 {
            STACK_START.set(here);
        }
        if calls >= MAX_CALLS || STACK_START.get().abs_diff(here) > MAX_STACK {
            bail!("the recursion is too deep: macros, includes and imports may nest {MAX_CALLS} levels");
        }
        meter::check()?;
        CALLS.set(calls + 1);
        Ok(Self(()))
    }
}

impl Drop for Level {
    fn drop(&mut self) {
        CALLS.set(CALLS.get() - 1);
    }
}

/// Drops a container's contents without recursing further than a few levels, however deeply they nest.
pub fn dispose<T: 'static>(contents: T) {
    let depth = DROPS.get();
    if depth >= 32 {
        return DEFERRED.with_borrow_mut(|deferred| deferred.push(Box::new(contents)));
    }
    DROPS.set(depth + 1);
    drop(contents);
    if depth == 0 {
        while let Some(deferred) = DEFERRED.with_borrow_mut(Vec::pop) {
            drop(deferred);
        }
    }
    DROPS.set(depth);
}
