//! Finds what a misspelt name may have meant.

/// The end of a message: "; did you mean 'x'?" if a candidate is near, or nothing.
pub fn hint<T: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = T>) -> String {
    let reach = (name.len() / 3).clamp(1, 3);
    candidates
        .into_iter()
        .map(|candidate| (strsim::osa_distance(name, candidate.as_ref()), candidate))
        .filter(|(distance, _)| (1..=reach).contains(distance))
        .min_by_key(|(distance, _)| *distance)
        .map_or_else(String::new, |(_, near)| format!("; did you mean '{}'?", near.as_ref()))
}
