//! A template's text, and what its name and first line say of it.

use std::path::Path;

#[derive(Clone, Copy)]
pub struct Source<'a> {
    /// Its path below the roots, with forward slashes, if it has one. Relative imports start from here.
    pub name: Option<&'a str>,
    /// The file that messages name.
    pub path: &'a Path,
    pub text: &'a str,
}

/// The variables that tell a template which file below the roots it is.
pub fn file_variables(name: &str) -> [(&'static str, String); 3] {
    let folder = folder_of(name);
    [
        ("tplfile", name.to_owned()),
        ("tpldir", if folder.is_empty() { "." } else { folder }.to_owned()),
        ("tpldot", folder.replace('/', ".")),
    ]
}

pub fn folder_of(name: &str) -> &str {
    name.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The pipeline that the first line names. `#!/path` is meant for the kernel, not for us.
pub fn shebang(text: &str) -> Option<&str> {
    let line = text.trim_start_matches('\u{feff}').strip_prefix("#!")?.lines().next()?;
    (!line.starts_with('/')).then(|| line.trim())
}
