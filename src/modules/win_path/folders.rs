//! A search path of Windows. Its folders compare in any case and spelling, and are kept as they were written.

#[derive(Clone, PartialEq)]
pub struct Folders(pub Vec<String>);

/// With single backslashes and none at the end, and without `.` and `..`.
pub fn normalize(folder: &str) -> String {
    let folder = folder.replace('/', r"\");
    let below = folder.trim_start_matches('\\');
    let mut parts: Vec<&str> = Vec::new();
    for part in below.split('\\').filter(|part| !matches!(*part, "" | ".")) {
        match parts.last() {
            Some(last) if part == ".." && last.ends_with(':') => {}
            Some(last) if part == ".." && *last != ".." && !last.contains('%') => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    let is_drive = matches!(parts[..], [only] if only.ends_with(':'));
    [&folder[..folder.len() - below.len()], &parts.join(r"\"), if is_drive { r"\" } else { "" }].concat()
}

fn is_same(one: &str, other: &str) -> bool {
    normalize(one.trim_matches('"')).to_lowercase() == normalize(other).to_lowercase()
}

impl Folders {
    pub fn parse(path: &str) -> Self {
        Self(path.split(';').filter(|folder| !folder.is_empty()).map(str::to_owned).collect())
    }

    /// From the front, or if `index` is below zero from the end, where -1 is the last.
    pub fn position(&self, folder: &str, index: Option<i64>) -> Option<i64> {
        let at = self.0.iter().position(|known| is_same(known, folder))? as i64;
        Some(if index.is_some_and(i64::is_negative) { at - self.0.len() as i64 } else { at })
    }

    pub fn without(&self, folder: &str) -> Self {
        Self(self.0.iter().filter(|known| !is_same(known, folder)).cloned().collect())
    }

    /// An index beyond an end means that end. Without one, a folder stays where it is, or else goes last.
    pub fn with(&self, folder: &str, index: Option<i64>) -> Self {
        let mut changed = self.without(folder);
        let others = changed.0.len() as i64;
        let at = index.map_or(others, |index| if index < 0 { others + 1 + index } else { index });
        changed.0.insert(at.clamp(0, others) as usize, folder.to_owned());
        let now = self.position(folder, index);
        let is_placed = now.is_some() && (index.is_none() || now == changed.position(folder, index));
        if is_placed { self.clone() } else { changed }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_a_folder_become_one() {
        let cases = [("C:/a//b/", r"C:\a\b"), (r"C:\a\.\..\..", r"C:\"), (r"\\host\share\", r"\\host\share")];
        for (given, normal) in cases.into_iter().chain([(r"%HOME%\..\a", r"%HOME%\..\a")]) {
            assert_eq!(normalize(given), normal);
        }
    }

    #[test]
    fn a_folder_goes_where_the_index_says_and_stays_there() {
        let path = Folders::parse(r"a\;B;c;");
        for (folder, index, wanted) in [
            ("x", None, r"a\;B;c;x"),
            ("b", None, r"a\;B;c"),
            ("b", Some(1), r"a\;B;c"),
            ("x", Some(0), r"x;a\;B;c"),
            ("x", Some(-2), r"a\;B;x;c"),
            ("A", Some(-1), "B;c;A"),
            ("A", Some(99), "B;c;A"),
            ("c", Some(-99), r"c;a\;B"),
        ] {
            let changed = path.with(folder, index);
            assert_eq!(changed.0.join(";"), wanted);
            assert!(changed.with(folder, index) == changed);
        }
        assert_eq!(Folders::parse(r#"a;"b\";c;B"#).without("b").0, ["a", "c"]);
    }
}
