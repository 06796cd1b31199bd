//! Ties together the histories of paths that share a file: by a hard link, a move or a copy.

use std::collections::HashMap;

use super::{Facts, History, Holds, Identity, Shared, identity};
use crate::job::undo::{Entry, Name, Reach};

/// So many of a file's other names are tried, to link it to one that is back already.
const MAX_TWINS: usize = 8;

pub(super) fn share_attributes(all: &mut Vec<History>, mut shared: indexmap::IndexMap<Identity, Shared>) {
    let mut covered = Vec::new();
    for History { step, records, .. } in all.iter_mut() {
        if let Some((key, known)) = identity(step.old.as_ref()).and_then(|key| shared.get_key_value(&key)) {
            let is_later = known.records.first() < records.first();
            step.old.iter_mut().filter(|_| is_later).for_each(|old| old.take_attributes_of(&known.first));
            covered.extend((step.reach == Reach::Attributes).then_some(*key));
        }
        if let Some((new, known)) =
            step.latest().cloned().zip(identity(step.latest()).and_then(|it| shared.get(&it)))
        {
            for attributes in [&known.last, &known.first] {
                let mut variant = new.clone();
                variant.take_attributes_of(attributes);
                step.left.push(Some(variant));
            }
        }
    }
    covered.iter().for_each(|key| _ = shared.swap_remove(key));
    for Shared { path, first, last, mut records } in shared.into_values() {
        let mut history = History::new(&path, Some(first), Reach::Attributes);
        // It is undone at the place of its last record, while the file still has the names that it had then.
        records.reverse();
        (history.step.left, history.step.is_by_inode, history.records) = (vec![Some(last)], true, records);
        all.push(history);
    }
}

pub(super) fn find_twins(all: &mut [History]) {
    let (mut groups, mut by_inode) = (HashMap::<Identity, Vec<usize>>::new(), HashMap::new());
    for (place, History { step, .. }) in all.iter().enumerate().rev() {
        match identity(step.old.as_ref()) {
            Some(key) if step.is_by_inode => _ = by_inode.insert(key, place),
            Some(key) => groups.entry(key).or_default().push(place),
            None => {}
        }
    }
    for (key, mut group) in groups {
        let names = group.iter().filter_map(|&it| Some(all[it].step.old.as_ref()?.names)).max().unwrap_or(1);
        group.sort_by_key(|&it| !all[it].step.still_has_old_file());
        let twins: Vec<Name> = group.iter().take(MAX_TWINS).map(|&it| all[it].step.path.clone()).collect();
        let keepers = group.iter().copied().take(MAX_TWINS).filter(|&it| all[it].step.still_has_old_file());
        let mut keepers: Vec<usize> = keepers.collect();
        if let Some(&place) = by_inode.get(&key) {
            // Only a step by name knows of the changes that were made once the file had no other.
            all[place].after.extend(&keepers);
            keepers.push(place);
        }
        for &place in group.iter().filter(|_| names > 1) {
            let History { step, after, .. } = &mut all[place];
            // The file is put right under the names that it still has, and then gets its others back.
            after.extend(keepers.iter().filter(|_| !step.still_has_old_file()));
            step.twins = twins.iter().filter(|it| **it != step.path).cloned().collect();
            step.has_unknown_names = names > group.len() as u64;
            step.old.iter_mut().for_each(|old| old.names = names);
        }
    }
}

/// To undo the move or the copy of a file that was not kept must not be the end of that file.
pub(super) fn guard_lost_files(all: &mut [History], facts: &impl Facts) {
    let (mut holders, mut copies) = (HashMap::<_, Vec<usize>>::new(), HashMap::<_, Vec<usize>>::new());
    for (place, History { step, .. }) in all.iter().enumerate() {
        let Some(new) = step.latest().filter(|it| it.is_file() && step.reach == Reach::Whole) else {
            continue;
        };
        holders.entry((new.inode, new.size, new.modified)).or_default().push(place);
        // Of a file that was not read, any of its size may be a copy.
        for digest in [None, new.digest.clone()].into_iter().filter(|_| new.size > 0) {
            copies.entry((new.size, digest)).or_default().push(place);
        }
    }
    for place in 0..all.len() {
        let step = &all[place].step;
        let is_lost = |old: &Entry| old.is_file() && step.reach == Reach::Whole && !facts.is_kept(old);
        let Some(lost) = step.old.clone().filter(is_lost) else { continue };
        match holders.get_mut(&(lost.inode, lost.size, lost.modified)).and_then(Vec::pop) {
            Some(holder) if holder == place => {}
            Some(holder) => {
                all[holder].after.push(place);
                all[holder].step.holds = Holds::MovedFile;
                let path = all[holder].step.path.clone();
                all[place].step.twins.push(path);
            }
            None => {
                for copy in copies.remove(&(lost.size, lost.digest)).into_iter().flatten() {
                    if copy != place && all[copy].step.holds == Holds::Nothing {
                        all[copy].step.holds = Holds::OnlyCopy;
                    }
                }
            }
        }
    }
}
