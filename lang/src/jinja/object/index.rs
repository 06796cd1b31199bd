//! Python's subscripts and slices.

use super::{Key, Kind, Obj};
use crate::bail;
use crate::error::Result;

impl Obj {
    /// The entry or item, if there is one.
    pub fn index(&self, key: &Self) -> Result<Option<Self>> {
        let place = |length: usize| {
            let index = key.as_int()?;
            usize::try_from(if index < 0 { index + length as i128 } else { index }).ok()
        };
        key.defined()?;
        Ok(match self {
            Self::Dict(dict) => Key::new(key.clone()).ok().and_then(|key| dict.get(&key)),
            Self::Seq(seq) if seq.kind != Kind::Generator => place(seq.len()).and_then(|at| seq.get(at)),
            Self::Str(text) | Self::Markup(text) => {
                place(self.len()?).and_then(|at| text.chars().nth(at)).map(Self::from)
            }
            Self::Bytes(bytes) => {
                place(bytes.len()).and_then(|at| bytes.get(at)).map(|&it| Self::Int(it.into()))
            }
            _ => None,
        })
    }

    pub fn slice(&self, bounds: &[Self; 3]) -> Result<Self> {
        fn pick<T: Clone>(items: &[T], bounds: &[Obj; 3]) -> Result<Vec<T>> {
            Ok(places(items.len(), bounds)?.map(|place| items[place].clone()).collect())
        }
        Ok(match self {
            Self::Str(text) | Self::Markup(text) => {
                String::from_iter(pick(&text.chars().collect::<Vec<_>>(), bounds)?).into()
            }
            Self::Bytes(bytes) => Self::Bytes(pick(bytes, bounds)?.into()),
            Self::Seq(seq) if seq.kind != Kind::Generator => Self::seq(
                if seq.is_tuple() { Kind::Tuple } else { Kind::List },
                pick(&seq.items.borrow(), bounds)?,
            ),
            _ => return Err(self.is_not("something to slice")),
        })
    }
}

fn places(length: usize, [start, stop, step]: &[Obj; 3]) -> Result<impl Iterator<Item = usize>> {
    let given = |bound: &Obj| if bound.is_none() { Ok(None) } else { bound.int().map(Some) };
    let (length, step) = (length as i128, given(step)?.unwrap_or(1));
    if step == 0 {
        bail!("the step of a slice can't be zero");
    }
    let (low, high) = if step > 0 { (0, length) } else { (-1, length - 1) };
    let within = |bound: i128| if bound < 0 { bound + length } else { bound }.clamp(low, high);
    let (first, last) = if step > 0 { (low, high) } else { (high, low) };
    let (start, stop) = (given(start)?.map_or(first, within), given(stop)?.map_or(last, within));
    let places = std::iter::successors(Some(start), move |place| place.checked_add(step));
    Ok(places.take_while(move |&at| if step > 0 { at < stop } else { at > stop }).map(|at| at as usize))
}
