//! The values that a run has decrypted or looked up, and their removal from all that it reports.
//!
//! A worker tells its supervisor of a secret before anything can use it. So the secret is known here before any
//! result or log line that has it, whichever worker or child job of the run that comes from.

mod diff;
mod spellings;
mod texts;

use std::sync::{Arc, Mutex, OnceLock, Weak};

use foldhash::{HashMap, HashSet};
use lang::error::Error;
use lang::value::{Map, Value};
use texts::Texts;

use crate::job::event::{Event, Planned};
use crate::job::secret::{self, MASK};
use crate::os::lock;

/// What separates the module, id, name and function in a tag.
const SEAM: &str = "_|-";

/// The keys of a report whose values are times and numbers of the engine's, and match a secret only by chance.
const MEASURES: &[&str] = &["start_time", "duration", "__run_num__", "__jid__"];

/// One for a job and all its descendants. Until it learns a secret, no method looks at its argument.
#[derive(Default)]
pub struct Secrets(OnceLock<Mutex<Texts>>);

/// The runs that have secrets. The log is one for all runs of a daemon.
static IN_USE: Mutex<Vec<Weak<Secrets>>> = Mutex::new(Vec::new());

pub fn mask_those_of_any_run(text: &mut String) {
    let runs: Vec<_> = lock(&IN_USE).iter().filter_map(Weak::upgrade).collect();
    runs.iter().for_each(|secrets| _ = secrets.mask_text(text));
}

impl Secrets {
    fn texts(self: &Arc<Self>) -> &Mutex<Texts> {
        self.0.get_or_init(|| {
            let mut runs = lock(&IN_USE);
            runs.retain(|run| run.strong_count() > 0);
            runs.push(Arc::downgrade(self));
            Mutex::default()
        })
    }

    /// For another run, which starts with these and keeps to itself what it learns.
    pub fn handed_on(&self) -> Arc<Self> {
        let heir = Arc::<Self>::default();
        if let Some(known) = self.0.get().map(|texts| lock(texts).clone()) {
            *lock(heir.texts()) = known;
        }
        heir
    }

    pub fn learn(self: &Arc<Self>, values: &[String]) {
        let mut texts = lock(self.texts());
        texts.originals.extend_from_slice(values);
        values.iter().flat_map(|value| spellings::of(value)).for_each(|spelling| texts.add(&spelling));
    }

    /// Each as it was learnt, for another machine that is to mask them too.
    pub fn originals(&self) -> Vec<String> {
        self.0.get().map(|texts| lock(texts).originals.clone()).unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.0.get().is_none()
    }

    pub fn occur_in(&self, value: &Value) -> bool {
        self.masked(value).is_some()
    }

    /// Nothing, if the value has no secret.
    pub fn masked(&self, value: &Value) -> Option<Value> {
        let mut masked = (!self.is_empty()).then(|| value.clone())?;
        self.mask_value(&mut masked);
        (masked != *value).then_some(masked)
    }

    /// Tells whether there was anything to mask.
    pub fn mask_text(&self, text: &mut String) -> bool {
        self.masked_text(text).map(|masked| *text = masked).is_some()
    }

    fn masked_text(&self, text: &str) -> Option<String> {
        let masked = lock(self.0.get()?).masked(text)?;
        Some(diff::without_predecessors(&masked).unwrap_or(masked))
    }

    pub fn mask_value(&self, value: &mut Value) {
        let masked = match value {
            _ if self.is_empty() => None,
            Value::Null | Value::Bool(_) => None,
            Value::Str(text) => self.masked_text(text),
            Value::Int(_) | Value::Float(_) => self.masked_text(&value.text()).filter(|it| it == MASK),
            Value::Bytes(bytes) => self.masked_text(&String::from_utf8_lossy(bytes)).map(|_| MASK.to_owned()),
            Value::List(items) => return items.iter_mut().for_each(|item| self.mask_value(item)),
            Value::Map(map) => return self.mask_map(map),
        };
        if let Some(masked) = masked {
            *value = masked.into();
        }
    }

    fn mask_map(&self, map: &mut Map) {
        let (is_report, mut names) = (map.contains("__run_num__"), Names::default());
        let entry = |(mut key, mut value): (Value, Value)| {
            if !(is_report && MEASURES.contains(&&*key.text())) {
                self.mask_value(&mut value);
            }
            if !secret::is_usual_key(&key)
                && let Some(masked) = names.masked(self, &key.text())
            {
                key = masked.into();
            }
            (key, value)
        };
        *map = std::mem::take(map).into_iter().map(entry).collect();
    }

    pub fn mask_error(&self, error: &mut Error) {
        self.mask_text(&mut error.message);
        error.location.iter_mut().flat_map(|it| &mut it.text).for_each(|line| _ = self.mask_text(line));
    }

    pub fn mask_plan(&self, states: &mut [Planned]) {
        if self.is_empty() {
            return;
        }
        let mut names = Names::default();
        for state in states {
            if let Some(tag) = names.masked(self, &state.tag) {
                state.tag = tag;
            }
            self.mask_text(&mut state.id);
            state.sls.iter_mut().for_each(|sls| _ = self.mask_text(sls));
        }
    }

    /// A plan is masked sooner, since a retry finds its states by their masked tags.
    pub fn mask_event(&self, event: &mut Event) {
        match event {
            Event::Arguments(arguments) => {
                [&mut arguments.args.0, &mut arguments.kwargs.0]
                    .into_iter()
                    .for_each(|it| self.mask_value(it));
            }
            Event::Result(finished) => {
                self.mask_value(&mut finished.report.0);
                finished.paths.iter_mut().for_each(|path| _ = self.mask_text(path));
            }
            Event::Fired { tag, data } => {
                self.mask_text(tag);
                self.mask_value(&mut data.0);
            }
            Event::End(end) => {
                self.mask_value(&mut end.value.0);
                end.error.iter_mut().for_each(|error| _ = self.mask_text(error));
            }
            Event::Heard { data, .. } => self.mask_event(data),
            Event::Print { text } | Event::Output { text, .. } => _ = self.mask_text(text),
            _ => {}
        }
    }
}

/// Masks the keys of one mapping or the tags of one plan, and numbers those that would then be alike.
#[derive(Default)]
struct Names {
    by_original: HashMap<String, String>,
    given: HashSet<String>,
    counts: HashMap<String, usize>,
}

impl Names {
    /// Nothing for a name that stays as it is.
    fn masked(&mut self, secrets: &Secrets, name: &str) -> Option<String> {
        // A tag keeps its module and its function, by which its result is shown.
        let (start, end) = match (name.find(SEAM), name.rfind(SEAM)) {
            (Some(first), Some(last)) if first < last => (first + SEAM.len(), last),
            _ => (0, name.len()),
        };
        let inner = &name[start..end];
        let inner = secrets.masked_text(inner).or_else(|| inner.contains(MASK).then(|| inner.to_owned()))?;
        if let Some(known) = self.by_original.get(name) {
            return Some(known.clone());
        }
        let numbered = |number: &str| [&name[..start], &inner, number, &name[end..]].concat();
        let mut masked = numbered("");
        let count = self.counts.entry(masked.clone()).or_insert(1);
        while !self.given.insert(masked.clone()) {
            *count += 1;
            masked = numbered(&count.to_string());
        }
        self.by_original.insert(name.to_owned(), masked.clone());
        Some(masked)
    }
}
