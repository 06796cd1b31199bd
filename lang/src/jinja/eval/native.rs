//! The values that are not data: their attributes, and what calling them does.

use std::cell::Cell;
use std::rc::Rc;

use super::Engine;
use super::files::Module;
use super::loops::Loop;
use super::macros::Closure;
use super::scope::Frame;
use crate::error::Result;
use crate::jinja::Host;
use crate::jinja::builtins::{Args, Builtin, Function};
use crate::jinja::object::{Dict, Obj, Seq};
use crate::jinja::syntax::ast::Name;

pub enum Native {
    Function(Name, Function),
    /// A method with the value that it belongs to.
    Method(Obj, Name, Builtin),
    Macro(Closure),
    Module(Module),
    Loop(Loop),
    Namespace(Dict),
    /// The items, and the place of the next.
    Cycler(Rc<Seq>, Cell<usize>),
    /// The separator, and whether it is due.
    Joiner(Name, Cell<bool>),
    Salt(Rc<dyn Host>),
    SaltModule(Name),
    SaltFunction(Name),
    /// `self`.
    Blocks(Frame),
    /// A block as the first file from this place in the lineage on has it.
    Block(Frame, Name, usize),
    /// `show_full_context`.
    Context(Frame),
}

impl Native {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Macro(_) => "a macro",
            Self::Module(_) => "an imported template",
            Self::Loop(_) => "a loop",
            Self::Namespace(_) => "a namespace",
            Self::Cycler(..) => "a cycler",
            Self::Salt(_) => "the table of execution functions",
            Self::SaltModule(_) => "an execution module",
            Self::Blocks(_) => "a template",
            _ => "a function",
        }
    }

    pub fn is_callable(&self) -> bool {
        use Native::{Blocks, Cycler, Module, Namespace, Salt, SaltModule};
        !matches!(self, Module(_) | Namespace(_) | Cycler(..) | Salt(_) | SaltModule(_) | Blocks(_))
    }
}

impl Engine<'_> {
    pub fn call(&self, callee: &Obj, args: Args) -> Result<Obj> {
        let Obj::Native(native) = callee else { return Err(callee.is_not("something to call")) };
        match &**native {
            Native::Macro(closure) => self.call_macro(closure, args),
            Native::SaltFunction(name) => self.call_salt(name, args),
            Native::Function(name, function) => function(self, args).map_err(|error| match &**name {
                "raise" => error,
                _ => error.context(format_args!("{name}()")),
            }),
            Native::Method(owner, name, method) => method
                .call(self, owner.clone(), args)
                .map_err(|error| error.context(format_args!("{name}()"))),
            Native::Loop(state) => self.recurse(state, args),
            Native::Block(frame, name, from) => {
                args.none().and_then(|()| self.block_text(name, *from, frame))
            }
            Native::Context(frame) => args.none().and_then(|()| self.full_context(frame)),
            Native::Joiner(separator, due) => {
                args.none().map(|()| if due.replace(true) { Obj::Str(separator.clone()) } else { "".into() })
            }
            _ => Err(callee.is_not("something to call")),
        }
    }

    pub(super) fn native_attribute(&self, native: &Rc<Native>, name: &Name) -> Result<Option<Obj>> {
        let method = |method| Some(Native::Method(Obj::Native(native.clone()), name.clone(), method).into());
        Ok(match (&**native, &**name) {
            (Native::Namespace(fields), _) => fields.get(&name.clone().into()),
            (Native::Module(module), _) => module.scope.export(name),
            (Native::Macro(closure), _) => closure.attribute(name),
            (Native::Loop(_), "cycle") => method(Builtin::With(Loop::cycle)),
            (Native::Loop(_), "changed") => method(Builtin::With(Loop::changed)),
            (Native::Loop(state), _) => state.attribute(self, name)?,
            (Native::Cycler(items, next), "current") => items.get(next.get()),
            (Native::Cycler(..), "next") => {
                method(Builtin::Plain(|cycler| Ok(turn(&cycler, |at| at + 1).into())))
            }
            (Native::Cycler(..), "reset") => {
                method(Builtin::Plain(|cycler| Ok(turn(&cycler, |_| 0).and(None::<Obj>).into())))
            }
            (Native::Salt(_), _) => Some(self.salt_member(name)),
            (Native::SaltModule(module), _) => Some(self.salt_member(&format!("{module}.{name}").into())),
            (Native::Blocks(frame), _) => frame.block_from(name, 0).map(|(place, _)| {
                let frame = Frame { scope: frame.page.top.clone(), ..frame.clone() };
                Native::Block(frame, name.clone(), place).into()
            }),
            (Native::Block(frame, block, place), "super") => Some(self.super_block(block, *place, frame)),
            _ => None,
        })
    }
}

/// Moves a cycler on, and returns the item that it was at.
fn turn(cycler: &Obj, to: fn(usize) -> usize) -> Option<Obj> {
    let Obj::Native(native) = cycler else { return None };
    let Native::Cycler(items, next) = &**native else { return None };
    items.get(next.replace(to(next.get()) % items.len()))
}
