//! The forms that a `source` can take.

use std::fmt::{self, Display};
use std::path::PathBuf;

use lang::bail;
use lang::error::{Error, Result};
use lang::value::Value;

use super::Roots;
use crate::function::{Cx, Review};
use crate::tools::download;

/// `Display` leaves out a URL's password.
#[derive(Clone, Debug, PartialEq)]
pub enum Location {
    /// Below the file roots.
    Served {
        name: String,
        saltenv: String,
    },
    Local(PathBuf),
    Web(String),
}

impl Location {
    /// `saltenv` is for a `salt://` URL that names none itself.
    pub fn parse(source: &str, saltenv: &str) -> Result<Self> {
        let is_scheme =
            |it: &str| it.len() > 1 && it.chars().all(|it| it.is_ascii_alphanumeric() || it == '+');
        let Some((scheme, rest)) = source.split_once("://").filter(|(scheme, _)| is_scheme(scheme)) else {
            return Ok(Self::Local(source.into()));
        };
        match &*scheme.to_ascii_lowercase() {
            "salt" => {
                let (name, saltenv) = rest.split_once("?saltenv=").unwrap_or((rest, saltenv));
                let name = name.split_once("?env=").map_or(name, |(name, _)| name);
                Ok(Self::Served {
                    name: name.trim_start_matches(['/', '|']).to_owned(),
                    saltenv: saltenv.to_owned(),
                })
            }
            "file" if cfg!(windows) && rest.get(2..3) == Some(":") => {
                Ok(Self::Local(rest.trim_start_matches('/').into()))
            }
            "file" => Ok(Self::Local(rest.into())),
            "http" | "https" => Ok(Self::Web(source.to_owned())),
            _ => Err(Error::usage(format!("saltern does not support {scheme}:// sources"))),
        }
    }

    /// The file, if it is on this machine.
    pub fn find(&self, cx: &Cx) -> Option<PathBuf> {
        match self {
            Self::Served { name, saltenv } => Roots::files(cx, saltenv).find(name),
            Self::Local(path) => {
                cx.note_copied(path);
                path.is_file().then(|| path.clone())
            }
            Self::Web(_) => None,
        }
    }

    pub fn is_served(&self) -> bool {
        matches!(self, Self::Served { .. })
    }

    pub fn exists(&self, cx: &Cx) -> bool {
        match self {
            Self::Served { name, saltenv } => {
                let roots = Roots::files(cx, saltenv);
                roots.find(name).or_else(|| roots.find_dir(name)).is_some()
            }
            Self::Local(path) => path.is_absolute() && path.exists(),
            Self::Web(url) => cx.frame.review.is_none() && probe(cx, url, true).is_ok(),
        }
    }

    /// The last part of the path.
    pub fn file_name(&self) -> &str {
        let path = match self {
            Self::Served { name, .. } => name,
            Self::Local(path) => path.to_str().unwrap_or_default(),
            Self::Web(url) => url.split(['?', '#']).next().unwrap_or_default(),
        };
        path.rsplit(std::path::is_separator).next().unwrap_or_default()
    }

    /// For a state that is being checked: a source that is not here now may be there when the state runs.
    pub fn foresee(&self, cx: &Cx, review: &Review) -> Result<PathBuf> {
        self.find(cx).ok_or_else(|| match self {
            Self::Served { .. } if self.exists(cx) => Error::new(format!("the source {self} is a folder")),
            Self::Served { saltenv, .. } => {
                let query =
                    if saltenv == cx.saltenv() { String::new() } else { format!("?saltenv={saltenv}") };
                review.notes().missing.push(format!("{self}{query}"));
                Review::unknowable()
            }
            Self::Local(path) if path.is_relative() => self.not_found(),
            Self::Local(_) | Self::Web(_) => Review::unknowable(),
        })
    }

    pub fn not_found(&self) -> Error {
        Error::new(match self {
            Self::Served { saltenv, .. } => format!("Source file {self} not found in saltenv '{saltenv}'"),
            Self::Local(_) => format!("Source file {self} not found: it does not exist, or is no file"),
            Self::Web(_) => format!("Source file {self} not found"),
        })
    }
}

impl Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Served { name, .. } => write!(out, "salt://{name}"),
            Self::Local(path) => path.display().fmt(out),
            Self::Web(url) => out.write_str(&download::split_credentials(url).0),
        }
    }
}

/// A server that refuses HEAD may serve the file all the same, as S3 does for a signed URL.
fn probe(cx: &Cx, url: &str, verify_ssl: bool) -> Result<()> {
    let ask = |method| {
        let mut request = download::Request::new(method, url);
        request.verify_ssl = verify_ssl;
        request.send(cx).map(|response| response.status())
    };
    if ask("HEAD")?.is_success() {
        return Ok(());
    }
    match ask("GET")? {
        status if status.is_success() => Ok(()),
        status => bail!("HTTP {status}"),
    }
}

/// The source, or the first of a list that exists, with the hash that the list gives for it as `source: hash`.
pub fn choose(cx: &Cx, sources: &Value, saltenv: &str) -> Result<(String, Option<String>)> {
    choose_verifying(cx, sources, saltenv, true)
}

/// As [`choose`], for a state that has `verify_ssl`.
pub fn choose_verifying(
    cx: &Cx,
    sources: &Value,
    saltenv: &str,
    verify_ssl: bool,
) -> Result<(String, Option<String>)> {
    let Value::List(sources) = sources else { return Ok((sources.to_string(), None)) };
    let mut tried = Vec::new();
    for item in sources {
        let (source, hash) =
            item.as_map().and_then(|pair| pair.iter().next()).unwrap_or((item, &Value::Null));
        let location = Location::parse(&source.text(), saltenv)?;
        let missing = match &location {
            Location::Web(url) if cx.frame.review.is_none() => {
                probe(cx, url, verify_ssl).err().map(|error| format!("{location} ({error})"))
            }
            _ => (!location.exists(cx)).then(|| location.to_string()),
        };
        match missing {
            Some(missing) => tried.push(missing),
            None => return Ok((source.to_string(), hash.is_truthy().then(|| hash.to_string()))),
        }
    }
    // `check` itself reports a list of which all are missing from the file roots.
    if cx.frame.review.is_some() && !tried.is_empty() {
        return Err(Review::unknowable());
    }
    bail!("none of the specified sources were found: {}", tried.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_may_name_its_environment_and_never_shows_its_password() {
        let served = Location::Served { name: "a/b".into(), saltenv: "dev".into() };
        assert_eq!(Location::parse("salt:///a/b?saltenv=dev", "base").unwrap(), served);
        let web = Location::parse("https://me:p@ss@host.invalid/a@b.tgz?x=/1", "base").unwrap();
        assert_eq!((&*web.to_string(), web.file_name()), ("https://host.invalid/a@b.tgz?x=/1", "a@b.tgz"));
    }
}
