//! `for` loops and their `loop` variable.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use super::scope::Frame;
use super::statement::{Flow, assign};
use super::{Engine, Native};
use crate::bail;
use crate::error::Result;
use crate::jinja::builtins::Args;
use crate::jinja::limits::{self, Level};
use crate::jinja::object::{Kind, Obj, Seq};
use crate::jinja::syntax::ast::{For, Name};

/// A loop under way. Items are drawn only when they are needed, so the loop sees what its body appends, and
/// its condition sees what the body has changed.
pub struct Loop {
    tag: Arc<For>,
    outside: Frame,
    depth: usize,
    source: Rc<Seq>,
    drawn: Cell<usize>,
    /// The drawn items that met the condition.
    accepted: Seq,
    index: Cell<usize>,
    /// What `changed` was given last.
    watched: Seq,
}

impl Loop {
    fn item(&self, engine: &Engine, index: usize) -> Result<Option<Obj>> {
        let Some(condition) = &self.tag.condition else { return Ok(self.source.get(index)) };
        let _level = Level::enter()?;
        while self.accepted.len() <= index
            && let Some(item) = self.source.get(self.drawn.get())
        {
            self.drawn.update(|drawn| drawn + 1);
            let frame = self.outside.inner();
            assign(&self.tag.target, item.clone(), &frame)?;
            if engine.holds(condition, &frame)? {
                self.accepted.items.borrow_mut().push(item);
            }
        }
        Ok(self.accepted.get(index))
    }

    fn length(&self, engine: &Engine) -> Result<usize> {
        self.item(engine, usize::MAX)?;
        Ok(if self.tag.condition.is_some() { &self.accepted } else { &self.source }.len())
    }

    pub fn attribute(&self, engine: &Engine, name: &str) -> Result<Option<Obj>> {
        let index = self.index.get();
        let absent = |which| engine.missing(format!("the loop has no {which} item"));
        Ok(Some(match name {
            "index" => (index + 1).into(),
            "index0" => index.into(),
            "first" => (index == 0).into(),
            "last" => self.item(engine, index + 1)?.is_none().into(),
            "length" => self.length(engine)?.into(),
            "revindex" => self.length(engine)?.saturating_sub(index).into(),
            "revindex0" => self.length(engine)?.saturating_sub(index + 1).into(),
            "depth" => (self.depth + 1).into(),
            "depth0" => self.depth.into(),
            "previtem" if index == 0 => absent("previous"),
            "previtem" => self.item(engine, index - 1)?.into(),
            "nextitem" => self.item(engine, index + 1)?.unwrap_or_else(|| absent("next")),
            _ => return Ok(None),
        }))
    }

    fn of(value: &Obj) -> Result<&Self> {
        match value {
            Obj::Native(native) if let Native::Loop(state) = &**native => Ok(state),
            _ => Err(value.is_not("a loop")),
        }
    }

    pub fn cycle(state: Obj, args: Args) -> Result<Obj> {
        let mut choices = args.only_positional()?;
        match Self::of(&state)?.index.get().checked_rem(choices.len()) {
            Some(place) => Ok(choices.swap_remove(place)),
            None => bail!("there is nothing to cycle through"),
        }
    }

    pub fn changed(state: Obj, args: Args) -> Result<Obj> {
        let now = Obj::tuple(args.only_positional()?);
        let before = Self::of(&state)?.watched.items.replace(vec![now.clone()]);
        Ok(now.position_in(&before)?.is_none().into())
    }
}

impl Engine<'_> {
    pub(super) fn run_loop(
        &self,
        tag: &Arc<For>,
        items: Obj,
        depth: usize,
        frame: &Frame,
        out: &mut String,
    ) -> Result<Flow> {
        let list = |items| Seq { kind: Kind::List, items: RefCell::new(items) };
        let source = match &items {
            Obj::Seq(seq) if seq.kind != Kind::Generator => seq.clone(),
            other => list(other.items()?).into(),
        };
        let (tag, outside, (drawn, index)) = (tag.clone(), frame.clone(), Default::default());
        let (accepted, watched) = (list(Vec::new()), list(Vec::new()));
        let variable =
            Native::Loop(Loop { tag, outside, depth, source, drawn, accepted, index, watched }).into();
        let (state, name) = (Loop::of(&variable)?, Name::from("loop"));
        // Jinja runs `else` unless a turn reached the end of the body, so also where each was cut short.
        let (mut count, mut inner, mut reached_end) = (0, frame.inner(), false);
        while let Some(item) = state.item(self, count)? {
            state.index.set(count);
            count += 1;
            limits::items(count)?;
            inner.renew(frame);
            assign(&state.tag.target, item, &inner)?;
            if state.tag.uses_loop {
                inner.scope.set(name.clone(), variable.clone());
            }
            match self.execute(&state.tag.body, &inner, out)? {
                Flow::Done => reached_end = true,
                Flow::Continue => {}
                Flow::Break => break,
            }
        }
        if reached_end {
            return Ok(Flow::Done);
        }
        inner.renew(frame);
        self.execute(&state.tag.otherwise, &inner, out)
    }

    /// `loop(items)`.
    pub(super) fn recurse(&self, state: &Loop, args: Args) -> Result<Obj> {
        if !state.tag.recursive {
            bail!("only a loop that is marked 'recursive' can be called");
        }
        let _level = Level::enter()?;
        let mut out = String::new();
        self.run_loop(&state.tag, args.one("iterable")?, state.depth + 1, &state.outside, &mut out)?;
        Ok(out.into())
    }
}
