//! Sorts a graph into the order in which Salt would run it.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use lang::value::Value;

use super::Graph;
use super::urgency::{self, Claim};
use crate::job::needs::{Countdown, Need, Target};

/// How far `last` lies beyond every number in use.
const FAR: f64 = 1_000_000.0;

impl Graph {
    /// Of the states whose needs are met, the next is the one that is wanted soonest.
    pub(super) fn sort(&mut self, claims: &[Claim]) {
        let (written, settled) = self.settle_orders();
        let order_of = |vertex: usize| written[self.vertices[vertex].chunk];
        let wanted_by = urgency::wanted_by(self.vertices.len(), claims, &self.groups, order_of);
        let mut ranked: Vec<(f64, f64, usize)> = (0..self.vertices.len())
            .map(|vertex| {
                let own = settled[self.vertices[vertex].chunk];
                (own.min(wanted_by[vertex]), own, vertex)
            })
            .collect();
        ranked.sort_by(|a, b| {
            a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)).then_with(|| self.label(a.2).cmp(&self.label(b.2)))
        });
        let mut rank = vec![0; ranked.len()];
        ranked.iter().enumerate().for_each(|(place, &(.., vertex))| rank[vertex] = place);

        let mut countdown = Countdown::new(self.vertices.iter().map(|it| it.needs.as_slice()), &self.groups);
        let mut unsorted = 0..self.vertices.len();
        let free = unsorted.clone().filter(|&vertex| !countdown.is_waiting(vertex));
        let mut ready: BinaryHeap<_> = free.map(|vertex| Reverse(rank[vertex])).collect();
        let mut passed = vec![0; self.groups.count()];
        loop {
            let vertex = match ready.pop() {
                Some(Reverse(place)) => ranked[place].2,
                // Breaking a cycle lets the search for further ones go on.
                None => match unsorted.clone().find(|&vertex| countdown.is_waiting(vertex)) {
                    Some(stuck) => {
                        unsorted.start = stuck;
                        self.report_cycle(stuck, &countdown, &mut passed)
                    }
                    None => return,
                },
            };
            self.order.push(vertex);
            countdown.end(vertex, |dependant| ready.push(Reverse(rank[dependant])));
        }
    }

    fn label(&self, vertex: usize) -> (String, String, bool) {
        let chunk = self.chunk(vertex);
        (format!("{}{}{}", chunk.module, chunk.name, chunk.function), chunk.tag(), self.is_probe(vertex))
    }

    /// Each chunk's order as a number: as written, and with negatives and `names` worked in.
    fn settle_orders(&mut self) -> (Vec<f64>, Vec<f64>) {
        let whole = self.chunks.iter().filter_map(|chunk| chunk.low.get("order")?.as_i64());
        let cap =
            whole.fold(1, |cap, order| if order >= cap { order.saturating_add(100) } else { cap }) as f64;
        let settle = |chunk: &mut super::Chunk| {
            let order = chunk.low.entry("order");
            let written = order.as_f64().unwrap_or_else(|| match order.as_str() {
                Some("first") => 0.0,
                Some("last") => cap + FAR,
                _ => cap,
            });
            let mut settled = written + chunk.name_order as f64 / 10_000.0;
            if settled < 0.0 {
                settled += cap + FAR;
            }
            if order.as_f64() != Some(settled) {
                *order = if settled.fract() == 0.0 { Value::Int(settled as i128) } else { settled.into() };
            }
            (written, settled)
        };
        self.chunks.iter_mut().map(settle).unzip()
    }

    /// Follows unmet needs from `stuck` until they repeat, and returns a vertex of that cycle. `passed` has how
    /// many of the first states of each group are known to be sorted.
    fn report_cycle(&mut self, stuck: usize, countdown: &Countdown, passed: &mut [usize]) -> usize {
        let mut unmet = |&(kind, target): &Need| match target {
            Target::State(need) => countdown.is_waiting(need).then_some((kind, need)),
            Target::Group(group) => {
                let states = &self.groups[group];
                passed[group] +=
                    states[passed[group]..].iter().take_while(|&&it| !countdown.is_waiting(it)).count();
                Some((kind, *states.get(passed[group])?))
            }
        };
        let (mut path, mut seen, mut vertex) = (Vec::new(), HashMap::new(), stuck);
        while !seen.contains_key(&vertex) {
            seen.insert(vertex, path.len());
            let Some((kind, need)) = self.vertices[vertex].needs.iter().find_map(&mut unmet) else { break };
            path.push((kind, need));
            vertex = need;
        }
        let shown = |vertex| {
            let origin = &self.chunk(vertex).origin;
            origin.sls().map_or_else(|| origin.id.clone(), |sls| format!("{sls}.{}", origin.id))
        };
        let steps: String = path[seen[&vertex]..]
            .iter()
            .map(|&(kind, need)| format!(" -({})-> {}", kind.name(), shown(need)))
            .collect();
        let problem = format!("Recursive requisites were found, in this cycle: {}{steps}", shown(vertex));
        self.problems.note(&self.chunks[self.vertices[vertex].chunk].origin, "", problem);
        vertex
    }
}
