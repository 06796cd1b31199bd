//! Runs whole files: `include`, `import`, `extends` and blocks.

use std::rc::Rc;
use std::sync::Arc;

use super::scope::{Frame, Page, Scope};
use super::{Engine, Native};
use crate::bail;
use crate::error::{Context, Error, Result};
use crate::jinja::builtins::Args;
use crate::jinja::limits::Level;
use crate::jinja::object::Obj;
use crate::jinja::syntax::Template;
use crate::jinja::syntax::ast::{Binding, Expr, Name};
use crate::jinja::{file_variables, folder_of};

/// A file that has been imported.
pub struct Module {
    pub name: String,
    pub text: String,
    pub(super) scope: Rc<Scope>,
}

impl Frame {
    /// The first file that has this block, from a place in the lineage on, and the file's place.
    pub fn block_from(&self, name: &str, from: usize) -> Option<(usize, Arc<Template>)> {
        self.page
            .lineage
            .borrow()
            .iter()
            .cloned()
            .enumerate()
            .skip(from)
            .find(|(_, it)| it.blocks.contains_key(name))
    }
}

impl Engine<'_> {
    /// Runs a file and then those that it extends. Returns the scope of their top-level variables.
    pub(super) fn run(
        &self,
        template: Arc<Template>,
        context: Option<Rc<Scope>>,
        out: &mut String,
    ) -> Result<Rc<Scope>> {
        let top = Scope::within(context);
        let page =
            Rc::new(Page { top: top.clone(), lineage: vec![template].into(), extended_at: None.into() });
        let mut levels = Vec::new();
        loop {
            let template = page.lineage.borrow()[levels.len()].clone();
            levels.push(Level::enter()?);
            self.execute(
                &template.body,
                &Frame { scope: top.clone(), template: template.clone(), page: page.clone() },
                out,
            )?;
            match page.extended_at.take() {
                Some(length) => out.truncate(out.floor_char_boundary(length)),
                None => return Ok(top),
            }
        }
    }

    /// Finds a file by its name below the roots, or from the running file's folder after `./` or `../`.
    fn find(&self, written: &str, frame: &Frame) -> Result<Option<Arc<Template>>> {
        let relative = matches!(written.split('/').next(), Some("." | ".."));
        let start = match &frame.template.name {
            _ if !relative => "",
            Some(name) => folder_of(name),
            None => self.variables.get_str("tpldir").unwrap_or_default(),
        };
        let mut parts = Vec::new();
        for part in start.split('/').chain(written.split('/')) {
            match part {
                "" | "." => {}
                ".." => drop(
                    parts.pop().with_context(|| format!("the template '{written}' is outside the roots"))?,
                ),
                _ => parts.push(part),
            }
        }
        let name = parts.join("/");
        if let Some(known) = self.templates.borrow().get(&name) {
            return Ok(Some(known.clone()));
        }
        let Some(path) = self.host.find_template(&name) else { return Ok(None) };
        let template =
            self.cache.template(Some(&name), &path, &crate::text::read(&path)?, &self.dialect, None)?;
        self.templates.borrow_mut().insert(name, template.clone());
        Ok(Some(template))
    }

    /// The first that exists of one name or a list of them.
    fn select(&self, names: &Obj, frame: &Frame) -> Result<Option<Arc<Template>>> {
        let Obj::Seq(_) = names else { return self.find(names.str()?, frame) };
        let names = names.items()?;
        let mut known = names.iter().filter(|name| !name.is_undefined());
        known.find_map(|name| name.str().and_then(|name| self.find(name, frame)).transpose()).transpose()
    }

    fn not_found(&self, names: &Obj) -> Error {
        let (names, saltenv) = (names.repr().unwrap_or_default(), self.host.saltenv());
        Error::new(format!("the template {names} was not found in the environment '{saltenv}'"))
    }

    fn require(&self, file: &Expr, frame: &Frame) -> Result<Arc<Template>> {
        let names = self.eval(file, frame)?;
        self.select(&names, frame)?.ok_or_else(|| self.not_found(&names))
    }

    /// Without a context a file runs once in a render, and learns where it is itself.
    fn module(&self, template: Arc<Template>, context: Option<Rc<Scope>>) -> Result<Obj> {
        let name = template.name.clone().unwrap_or_default();
        let shared = context.is_none();
        if shared && let Some(known) = self.modules.borrow().get(&name) {
            return Ok(known.clone());
        }
        let context = context.unwrap_or_else(|| {
            let own = Scope::within(None);
            file_variables(&name)
                .into_iter()
                .for_each(|(variable, value)| own.set(variable.into(), value.into()));
            own
        });
        let mut text = String::new();
        let scope = self.run(template, Some(context), &mut text)?;
        let module = Obj::from(Native::Module(Module { name: name.clone(), text, scope }));
        if shared {
            self.modules.borrow_mut().insert(name, module.clone());
        }
        Ok(module)
    }

    pub(super) fn include(
        &self,
        file: &Expr,
        with_context: bool,
        ignore_missing: bool,
        frame: &Frame,
        out: &mut String,
    ) -> Result<()> {
        let names = self.eval(file, frame)?;
        match self.select(&names, frame)? {
            Some(template) if with_context => self.run(template, Some(frame.scope.clone()), out).map(drop),
            Some(template) => self.module(template, None)?.write(out),
            None if ignore_missing => Ok(()),
            None => Err(self.not_found(&names)),
        }
    }

    pub(super) fn import(
        &self,
        file: &Expr,
        with_context: bool,
        binding: &Binding,
        frame: &Frame,
    ) -> Result<()> {
        let module = self.module(self.require(file, frame)?, with_context.then(|| frame.scope.snapshot()))?;
        match binding {
            Binding::Module(name) => frame.scope.set_imported(name.clone(), module),
            Binding::Data(name, load) => {
                frame.scope.set(name.clone(), load.apply("filter", self, module, Args::default())?)
            }
            Binding::Members(members) => {
                for (name, alias) in members {
                    frame.scope.set_imported(alias.clone(), self.attribute(&module, name)?);
                }
            }
        }
        Ok(())
    }

    pub(super) fn extend(&self, file: &Expr, frame: &Frame, written: usize) -> Result<()> {
        if !Rc::ptr_eq(&frame.scope, &frame.page.top) {
            bail!("'extends' must be at the top level of a file");
        }
        if frame.page.extended_at.replace(Some(written)).is_some() {
            bail!("a template can extend only one other");
        }
        let parent = self.require(file, frame)?;
        frame.page.lineage.borrow_mut().push(parent);
        Ok(())
    }

    /// A `block` tag where it stands.
    pub(super) fn place_block(&self, name: &Name, frame: &Frame, out: &mut String) -> Result<()> {
        if frame.page.extended_at.get().is_some() {
            return Ok(());
        }
        let scope = if frame.template.blocks[name].scoped { &frame.scope } else { &frame.page.top };
        self.block_text(name, 0, &Frame { scope: scope.clone(), ..frame.clone() })?.write(out)
    }

    pub(super) fn block_text(&self, name: &Name, from: usize, around: &Frame) -> Result<Obj> {
        let _level = Level::enter()?;
        let (place, template) =
            around.block_from(name, from).with_context(|| format!("no block '{name}'"))?;
        let block = &template.blocks[name];
        if block.required {
            bail!("the block '{name}' is required, and no template fills it");
        }
        let frame = Frame { template: template.clone(), ..around.inner() };
        frame.scope.set("super".into(), self.super_block(name, place, around));
        self.capture(&block.body, &frame).map(Obj::from)
    }

    /// The block that the one at this place in the lineage overrides.
    pub(super) fn super_block(&self, name: &Name, place: usize, around: &Frame) -> Obj {
        match around.block_from(name, place + 1) {
            Some((above, _)) => Native::Block(around.clone(), name.clone(), above).into(),
            None => self.missing(format!("no parent template has a block '{name}'")),
        }
    }
}
