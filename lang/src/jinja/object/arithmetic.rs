//! Python's arithmetic operators, on numbers and on sequences.

use super::{Kind, Obj, Part, Set, percent_format};
use crate::bail;
use crate::error::{Context, Result};
use crate::jinja::limits;
use crate::jinja::syntax::ast::Operator;

impl Obj {
    pub fn operate(&self, operator: Operator, other: &Self) -> Result<Self> {
        if let (Operator::Modulo, Some(template)) = (operator, self.as_str()) {
            return percent_format(template, other).map(Self::from);
        }
        if let (Some(a), Some(b)) = (self.as_int(), other.as_int()) {
            return on_integers(a, operator, b);
        }
        if let (Some(a), Some(b)) = (self.as_float(), other.as_float()) {
            return on_floats(a, operator, b).map(Self::Float);
        }
        let result = match (operator, self.defined()?, other.defined()?) {
            (Operator::Add, ..) => self.followed_by(other)?,
            (Operator::Multiply, sequence, times) | (Operator::Multiply, times, sequence)
                if let Some(times) = times.as_int() =>
            {
                sequence.repeated(usize::try_from(times.max(0)).unwrap_or(usize::MAX))?
            }
            (Operator::Subtract, Self::View(Part::Keys | Part::Items, _), _) => {
                Some(self.without(other)?.into())
            }
            _ => None,
        };
        result.with_context(|| {
            format!("'{}' does not apply to {} and {}", operator.symbol(), self.kind(), other.kind())
        })
    }

    /// The items that are not in `other`.
    pub fn without(&self, other: &Self) -> Result<Vec<Self>> {
        let (mut kept, other) = (Vec::new(), Set::of(other.items()?)?);
        for item in self.items()? {
            if !other.contains(&item)? {
                kept.push(item);
            }
        }
        Ok(kept)
    }

    fn followed_by(&self, other: &Self) -> Result<Option<Self>> {
        Ok(Some(match (self, other) {
            (Self::Str(a), Self::Str(b)) => Self::checked_text([&**a, b].concat())?,
            (Self::Str(_) | Self::Markup(_), Self::Str(_) | Self::Markup(_)) => {
                let joined = [self.escaped()?.str()?, other.escaped()?.str()?].concat();
                limits::text(joined.len())?;
                Self::Markup(joined.into())
            }
            (Self::Bytes(a), Self::Bytes(b)) => {
                limits::text(a.len() + b.len())?;
                Self::Bytes([&**a, b].concat().into())
            }
            (Self::Seq(a), Self::Seq(b))
                if a.kind == b.kind && matches!(a.kind, Kind::List | Kind::Tuple) =>
            {
                limits::items(a.len() + b.len())?;
                Self::seq(a.kind, [&a.items.borrow()[..], &b.items.borrow()[..]].concat())
            }
            _ => return Ok(None),
        }))
    }

    fn repeated(&self, times: usize) -> Result<Option<Self>> {
        Ok(Some(match self {
            Self::Str(text) | Self::Markup(text) => {
                limits::text(text.len().saturating_mul(times))?;
                text.repeat(times).into()
            }
            Self::Seq(seq) if matches!(seq.kind, Kind::List | Kind::Tuple) => {
                let count = seq.len().saturating_mul(times);
                limits::items(count)?;
                Self::seq(
                    seq.kind,
                    seq.items.borrow().iter().cycle().take(count).cloned().collect::<Vec<_>>(),
                )
            }
            _ => return Ok(None),
        }))
    }
}

fn on_integers(a: i128, operator: Operator, b: i128) -> Result<Obj> {
    // Python rounds a quotient down, so a remainder has the sign of the divisor.
    let overshoots = a.checked_rem(b).is_some_and(|rest| rest != 0 && (rest < 0) != (b < 0));
    let result = match operator {
        Operator::Add => a.checked_add(b),
        Operator::Subtract => a.checked_sub(b),
        Operator::Multiply => a.checked_mul(b),
        Operator::FloorDivide if b != 0 => a.checked_div(b).map(|quotient| quotient - i128::from(overshoots)),
        Operator::Modulo if b != 0 => a.checked_rem(b).map(|rest| if overshoots { rest + b } else { rest }),
        Operator::Power if b >= 0 => u32::try_from(b).ok().and_then(|power| a.checked_pow(power)),
        _ => return on_floats(a as f64, operator, b as f64).map(Obj::Float),
    };
    result.map(Obj::Int).context("the integer does not fit in 128 bits")
}

fn on_floats(a: f64, operator: Operator, b: f64) -> Result<f64> {
    let remainder = || match a % b {
        0.0 => 0.0_f64.copysign(b),
        rest if (rest < 0.0) != (b < 0.0) => rest + b,
        rest => rest,
    };
    Ok(match operator {
        Operator::Add => a + b,
        Operator::Subtract => a - b,
        Operator::Multiply => a * b,
        Operator::Power if a == 0.0 && b < 0.0 => bail!("division by zero"),
        Operator::Power => {
            Some(a.powf(b)).filter(|power| power.is_finite()).context("the power is out of range")?
        }
        _ if b == 0.0 => bail!("division by zero"),
        Operator::Divide => a / b,
        Operator::FloorDivide => ((a - remainder()) / b).round(),
        Operator::Modulo => remainder(),
    })
}
