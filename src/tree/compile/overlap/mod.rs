//! `--parallel sls`: frees serial states from the single file, and keeps the order that can be seen to matter.
//!
//! A state ends only after all that it waits for. So it need not name a state that it waits for through
//! another, which is what keeps a plan from growing with the pairs of its states.

mod files;
mod resources;
#[cfg(test)]
mod tests;
mod touched;

use files::Files;
use resources::Resources;
use touched::{is_barrier, touched};

use super::Graph;
use crate::function::Cx;
use crate::job::needs::Target;
use crate::job::plan::{Node, Pace, Requisite};

impl Graph {
    pub(super) fn overlap_files(&self, cx: &Cx, nodes: &mut [Node]) {
        let (mut barrier, mut files, mut resources) =
            (None, Files::new(&self.includes), Resources::default());
        for (place, (node, &vertex)) in nodes.iter_mut().zip(&self.order).enumerate() {
            let chunk = self.chunk(vertex);
            let facts = cx.runtime.state_facts(&chunk.module, &chunk.function);
            let sls = chunk.origin.sls().unwrap_or_default();
            let (is_barrier, uses) = (is_barrier(chunk, facts), touched(chunk, facts));

            let mut after = if is_barrier { files.latest_of_each() } else { files.before(sls) };
            after.extend(barrier);
            after.extend(resources.before(&uses));
            after.sort_unstable();
            after.dedup();
            node.rules
                .needs
                .extend(after.into_iter().map(|earlier| (Requisite::After, Target::State(earlier))));

            // Nothing waits for a parallel state in a serial run either.
            if node.rules.pace != Pace::Serial {
                continue;
            }
            node.rules.pace = Pace::Free;
            if is_barrier {
                (barrier, files, resources) = (Some(place), Files::new(&self.includes), Resources::default());
            } else {
                files.note(sls, place);
                resources.note(&uses, place);
            }
        }
    }
}
