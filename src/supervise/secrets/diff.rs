//! A diff that brings a new secret also shows the old one, which the run has never seen as a value.

use foldhash::HashSet;

use crate::job::secret::MASK;

/// Masks the rest of each removed line that begins as an added line does up to its first mask. Nothing, if the
/// text is no unified diff.
pub fn without_predecessors(masked: &str) -> Option<String> {
    let (heading, hunks) = masked.split_at(masked.find("\n@@ -")? + 1);
    let lines: Vec<&str> = hunks.split_inclusive('\n').flat_map(unglued).collect();
    let mut out = heading.to_owned();
    for hunk in lines.chunk_by(|_, next| !next.starts_with("@@ -")) {
        let leads: HashSet<&str> =
            hunk.iter().filter_map(|line| Some(line.strip_prefix('+')?.split_once(MASK)?.0)).collect();
        let mut lengths = Vec::from_iter(leads.iter().map(|lead| lead.len()));
        lengths.sort_unstable();
        lengths.dedup();
        for line in hunk {
            let old = line.strip_prefix('-').filter(|old| !old.trim().is_empty());
            let lead =
                old.and_then(|old| lengths.iter().find_map(|&end| leads.get(old.get(..end)?).copied()));
            match lead {
                Some(lead) => {
                    out.extend(["-", lead, MASK, &line[line.trim_end_matches(['\r', '\n']).len()..]])
                }
                None => out.push_str(line),
            }
        }
    }
    Some(out)
}

/// As in Salt, the first added line is joined to a removed one that had no line end.
fn unglued(line: &str) -> impl Iterator<Item = &str> {
    let seam = line.split_once(MASK).filter(|_| line.starts_with('-')).and_then(|(lead, _)| lead.rfind('+'));
    let (first, second) = line.split_at(seam.unwrap_or(line.len()));
    [first, second].into_iter().filter(|part| !part.is_empty())
}
