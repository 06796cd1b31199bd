//! Makes the steps of an undo into the nodes of a plan.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::plan::Item;
use crate::function::prelude::*;
use crate::job::Packed;
use crate::job::confinement::Confinement;
use crate::job::needs::Target;
use crate::job::plan::{Node, Requisite, Rules};
use crate::job::undo::Secrecy;

/// The items by their turns, each after those that must come before it.
fn order(items: &[Item]) -> Vec<usize> {
    let mut ahead: Vec<(usize, bool)> = (0..items.len()).map(|it| (it, false)).collect();
    ahead.sort_by_key(|&(it, _)| (items[it].turn, items[it].records.first().copied(), Reverse(it)));
    let (mut order, mut is_seen) = (Vec::new(), vec![false; items.len()]);
    while let Some((item, is_ready)) = ahead.pop() {
        if is_ready {
            order.push(item);
        } else if !std::mem::replace(&mut is_seen[item], true) {
            ahead.push((item, true));
            ahead.extend(items[item].after.iter().map(|&it| (it, false)));
        }
    }
    order
}

/// Each has the id of the undone job for its SLS.
pub fn of(cx: &Cx, jid: &str, items: Vec<Item>, force: bool) -> Result<Vec<Node>> {
    let (mut nodes, mut places, mut tags) = (Vec::new(), vec![None; items.len()], HashMap::new());
    for number in order(&items) {
        let Item { function, id, name, change, secrecy, folder, watched, terms, .. } = &items[number];
        // The name is only shown, and must not be taken for a slot.
        let name = if name.starts_with("__slot__") { format!("({name})") } else { name.clone() };
        let count: &mut usize = tags.entry((id, name.clone(), function)).or_default();
        *count += 1;
        let id = if *count > 1 { format!("{id} ({count})") } else { id.clone() };
        let no_log = *secrecy == Secrecy::NoLog;
        let low = map! {
            "state" => "undo",
            "fun" => *function,
            "__id__" => &id,
            "name" => &name,
            "change" => change,
            "force" => force,
            "show_changes" => *secrecy == Secrecy::Open,
            "no_log" => no_log,
        };
        let required = folder.iter().map(|it| (Requisite::Require, it));
        let needs = required.chain(watched.iter().map(|it| (Requisite::Onchanges, it)));
        let needs = needs.filter_map(|(kind, &item)| Some((kind, Target::State(places[item]?)))).collect();
        places[number] = Some(nodes.len());
        nodes.push(Node {
            tag: ["undo", &id, &name, function].join("_|-"),
            id,
            sls: Some(jid.to_owned()),
            name: name.into(),
            paths: Vec::new(),
            low: Packed::new(&low)?,
            rules: Rules { needs, ..Rules::default() },
            retry: None,
            timeout: cx.opts().state_timeout,
            confinement: terms.as_ref().map_or(Ok(None), |it| Confinement::of(it, cx.opts(), !cx.test()))?,
            no_log,
            rescues: false,
        });
    }
    Ok(nodes)
}
