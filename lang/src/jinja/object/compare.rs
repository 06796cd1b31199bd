//! Python's `==`, `<`, `in` and `is`.

use std::cmp::Ordering;
use std::mem::discriminant;
use std::rc::Rc;

use super::{Key, Kind, Obj, Part, Seq};
use crate::error::Result;
use crate::jinja::eval::Native;
use crate::jinja::limits;
use crate::jinja::syntax::ast::Comparison;
use crate::{bail, meter};

fn alike(a: &Seq, b: &Seq) -> bool {
    (a.is_tuple() && b.is_tuple())
        || (a.kind != Kind::Generator && discriminant(&a.kind) == discriminant(&b.kind))
}

impl Obj {
    pub fn compare(&self, comparison: Comparison, other: &Self) -> Result<bool> {
        meter::check()?;
        let ordered = |holds: fn(Ordering) -> bool| Ok(self.order(other, 0)?.is_some_and(holds));
        match comparison {
            Comparison::Equal => self.equals(other),
            Comparison::NotEqual => self.equals(other).map(|equal| !equal),
            Comparison::Less => ordered(Ordering::is_lt),
            Comparison::LessOrEqual => ordered(Ordering::is_le),
            Comparison::Greater => ordered(Ordering::is_gt),
            Comparison::GreaterOrEqual => ordered(Ordering::is_ge),
            Comparison::In => other.contains(self),
            Comparison::NotIn => other.contains(self).map(|found| !found),
        }
    }

    pub fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Seq(a), Self::Seq(b)) => Rc::ptr_eq(a, b),
            (Self::Dict(a), Self::Dict(b)) => Rc::ptr_eq(a, b),
            (Self::View(..), _) => false,
            _ => discriminant(self) == discriminant(other) && self.equals(other).unwrap_or(false),
        }
    }

    pub fn equals(&self, other: &Self) -> Result<bool> {
        self.equals_at(other, 0)
    }

    fn equals_at(&self, other: &Self, depth: usize) -> Result<bool> {
        Ok(match (self.defined()?, other.defined()?) {
            (Self::Str(a) | Self::Markup(a), Self::Str(b) | Self::Markup(b)) => a == b,
            (Self::None, Self::None) | (Self::Blank, Self::Blank) => true,
            (Self::Bytes(a), Self::Bytes(b)) => a == b,
            (Self::Native(a), Self::Native(b)) => Rc::ptr_eq(a, b),
            (Self::Seq(_), Self::Seq(_)) | (Self::Dict(_), Self::Dict(_)) if self.is_same(other) => true,
            (Self::Seq(a), Self::Seq(b)) => {
                alike(a, b) && a.len() == b.len() && first_difference(a, b, depth)?.is_none()
            }
            (Self::Dict(a), Self::Dict(b)) | (Self::View(Part::Items, a), Self::View(Part::Items, b)) => {
                if a.len() != b.len() {
                    return Ok(false);
                }
                for (key, value) in a.pairs() {
                    let Some(theirs) = b.get(&Key::new(key)?) else { return Ok(false) };
                    if !value.equals_at(&theirs, limits::deeper(depth)?)? {
                        return Ok(false);
                    }
                }
                true
            }
            (Self::View(Part::Keys, a), Self::View(Part::Keys, b)) => {
                a.len() == b.len() && a.keys().iter().all(|key| other.contains(key).unwrap_or(false))
            }
            _ => self.order_of_numbers(other) == Some(Some(Ordering::Equal)),
        })
    }

    /// Nothing unless both are numbers; then nothing again if one is not-a-number.
    fn order_of_numbers(&self, other: &Self) -> Option<Option<Ordering>> {
        match (self.as_int(), other.as_int()) {
            (Some(a), Some(b)) => Some(Some(a.cmp(&b))),
            _ => Some(self.as_float()?.partial_cmp(&other.as_float()?)),
        }
    }

    fn order(&self, other: &Self, depth: usize) -> Result<Option<Ordering>> {
        match (self.defined()?, other.defined()?) {
            (Self::Str(a) | Self::Markup(a), Self::Str(b) | Self::Markup(b)) => Ok(Some(a.cmp(b))),
            (Self::Bytes(a), Self::Bytes(b)) => Ok(Some(a.cmp(b))),
            (Self::Seq(a), Self::Seq(b)) if alike(a, b) => match first_difference(a, b, depth)? {
                Some((a, b)) => a.order(&b, limits::deeper(depth)?),
                None => Ok(Some(a.len().cmp(&b.len()))),
            },
            _ => match self.order_of_numbers(other) {
                Some(order) => Ok(order),
                None => bail!("{} and {} can't be put in order", self.kind(), other.kind()),
            },
        }
    }

    pub fn contains(&self, item: &Self) -> Result<bool> {
        match self {
            Self::Str(text) | Self::Markup(text) => Ok(text.contains(item.str()?)),
            Self::Dict(dict) | Self::View(Part::Keys, dict) => {
                Ok(dict.get(&Key::new(item.clone())?).is_some())
            }
            Self::Seq(seq) if seq.kind != Kind::Generator => {
                Ok(item.position_in(&seq.items.borrow())?.is_some())
            }
            Self::Native(native) if let Native::Salt(host) = &**native => Ok(host.has_function(item.str()?)),
            _ if self.is_iterable() => Ok(item.position_in(&self.items()?)?.is_some()),
            _ => Err(self.is_not("something to search in")),
        }
    }

    pub fn position_in(&self, items: &[Obj]) -> Result<Option<usize>> {
        for (index, item) in items.iter().enumerate() {
            if item.equals(self)? {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }
}

fn first_difference(a: &Seq, b: &Seq, depth: usize) -> Result<Option<(Obj, Obj)>> {
    for (a, b) in a.items.borrow().iter().zip(b.items.borrow().iter()) {
        if !a.equals_at(b, limits::deeper(depth)?)? {
            return Ok(Some((a.clone(), b.clone())));
        }
    }
    Ok(None)
}

/// A stable sort. It is a merge sort of our own because comparing can fail, and the standard library's may
/// panic when the order is not total.
pub fn sort_by_keys(items: Vec<Obj>, reverse: bool, key: impl Fn(&Obj) -> Result<Obj>) -> Result<Vec<Obj>> {
    fn sort(mut left: Vec<(Obj, Obj)>, before: Comparison) -> Result<Vec<(Obj, Obj)>> {
        if left.len() < 2 {
            return Ok(left);
        }
        let mut merged = Vec::with_capacity(left.len());
        let mut right = sort(left.split_off(left.len() / 2), before)?.into_iter().peekable();
        for entry in sort(left, before)? {
            while right.peek().map_or(Ok(false), |next| next.0.compare(before, &entry.0))? {
                merged.extend(right.next());
            }
            merged.push(entry);
        }
        merged.extend(right);
        Ok(merged)
    }
    let keyed = items
        .into_iter()
        .map(|item| meter::check().and_then(|()| Ok((key(&item)?, item))))
        .collect::<Result<_>>()?;
    let sorted = sort(keyed, if reverse { Comparison::Greater } else { Comparison::Less })?;
    Ok(sorted.into_iter().map(|(_, item)| item).collect())
}
