//! From SLS files to a plan: high data, declarations, low chunks, their graph, and its nodes.
//!
//! Each step notes what is wrong and goes on with the rest, so that one pass finds every problem.

mod chunk;
mod declaration;
mod edges;
mod exclude;
mod graph;
mod high;
mod listen;
mod locate;
mod lookup;
mod nodes;
mod order;
mod overlap;
mod problems;
mod rewrite;
mod search;
mod urgency;

pub use chunk::Chunk;
pub use edges::Vertex;
pub use graph::Graph;
pub use high::High;
pub use problems::Problems;

use crate::function::Cx;
use crate::job::SharedLists;

/// Up to this many targets are copied to each state that has them. More are shared.
const FEW: usize = 16;

/// How far the declarations are rewritten before they become chunks.
#[derive(Clone, Copy, PartialEq)]
pub enum Rewrite {
    /// As they were written, as `state.show_low_sls` shows them.
    None,
    /// With `extend`, `_in` requisites, `use` and `exclude` applied.
    All,
}

impl High {
    /// Checks the declarations, and goes no further.
    pub fn verify(&mut self) {
        declaration::read(self.data.clone(), &mut self.problems);
    }

    pub fn compile(mut self, cx: &Cx, rewrite: Rewrite) -> Graph {
        let mut declarations = declaration::read(std::mem::take(&mut self.data), &mut self.problems);
        let mut lists = match rewrite {
            Rewrite::None => SharedLists::default(),
            Rewrite::All => {
                rewrite::apply(cx, &mut declarations, &self.extends, &self.excludes, &mut self.problems)
            }
        };
        let mut chunks = Vec::with_capacity(declarations.len());
        declarations
            .into_iter()
            .for_each(|it| chunk::expand(it, &mut chunks, &mut lists, &mut self.problems));
        for chunk in &mut chunks {
            chunk.has_automatic_order = self.is_automatic(&chunk.origin.id, chunk.low.get("order"));
        }
        Graph::new(cx, chunks, lists, self.includes, self.problems)
    }
}
