//! Where variables live, and what else a piece of a template runs in.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use crate::jinja::limits;
use crate::jinja::object::Obj;
use crate::jinja::syntax::Template;
use crate::jinja::syntax::ast::Name;

#[derive(Default)]
pub struct Scope {
    /// A list, since each turn of a loop has a scope, with a variable or two.
    variables: RefCell<Vec<Variable>>,
    parent: Option<Rc<Scope>>,
}

struct Variable {
    name: Name,
    value: Obj,
    /// What a file has imported is not passed on to those who import it.
    exported: bool,
}

impl Drop for Scope {
    fn drop(&mut self) {
        limits::dispose((self.variables.take(), self.parent.take()));
    }
}

impl Scope {
    pub fn within(parent: Option<Rc<Self>>) -> Rc<Self> {
        Rc::new(Self { variables: RefCell::default(), parent })
    }

    fn outwards(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |scope| scope.parent.as_deref())
    }

    pub fn get(&self, name: &str) -> Option<Obj> {
        self.outwards().find_map(|scope| {
            Some(scope.variables.borrow().iter().find(|it| *it.name == *name)?.value.clone())
        })
    }

    pub fn set(&self, name: Name, value: Obj) {
        self.put(Variable { name, value, exported: true });
    }

    pub fn set_imported(&self, name: Name, value: Obj) {
        self.put(Variable { name, value, exported: false });
    }

    fn put(&self, variable: Variable) {
        let mut variables = self.variables.borrow_mut();
        match variables.iter_mut().find(|it| it.name == variable.name) {
            Some(known) => *known = variable,
            None => variables.push(variable),
        }
    }

    pub fn export(&self, name: &str) -> Option<Obj> {
        let variables = self.variables.borrow();
        variables
            .iter()
            .find(|it| *it.name == *name && it.exported && !name.starts_with('_'))
            .map(|it| it.value.clone())
    }

    pub fn names(&self) -> BTreeSet<Name> {
        self.outwards()
            .flat_map(|scope| scope.variables.borrow().iter().map(|it| it.name.clone()).collect::<Vec<_>>())
            .collect()
    }

    /// All that is visible here, safe from later assignments.
    pub fn snapshot(&self) -> Rc<Self> {
        let copy = Self::within(None);
        for (name, value) in
            self.names().into_iter().filter_map(|name| Some((name.clone(), self.get(&name)?)))
        {
            copy.set(name, value);
        }
        copy
    }

    pub fn clear(&self) {
        self.variables.take();
    }
}

/// One run of a file together with the files that it extends.
pub struct Page {
    pub top: Rc<Scope>,
    /// The file, its parent, and so on, as far as they are known.
    pub lineage: RefCell<Vec<Arc<Template>>>,
    /// How long the output was when the running file named its parent. The rest of its output is dropped.
    pub extended_at: Cell<Option<usize>>,
}

#[derive(Clone)]
pub struct Frame {
    pub scope: Rc<Scope>,
    /// The file that the running code is written in.
    pub template: Arc<Template>,
    pub page: Rc<Page>,
}

impl Frame {
    /// Makes it as good as a new [`Self::inner`] of `outer`. Its scope serves again, unless a macro has kept it.
    pub fn renew(&mut self, outer: &Self) {
        match Rc::get_mut(&mut self.scope) {
            Some(scope) => scope.variables.get_mut().clear(),
            None => self.scope = Scope::within(Some(outer.scope.clone())),
        }
    }

    /// A frame whose assignments are not seen outside it.
    pub fn inner(&self) -> Self {
        Self {
            scope: Scope::within(Some(self.scope.clone())),
            template: self.template.clone(),
            page: self.page.clone(),
        }
    }
}
