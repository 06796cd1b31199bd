//! Binds positional and keyword arguments to a typed struct, by Python's rules.

use lang::error::{Error, Result};
use lang::value::{Map, Value};

use super::{Args, FromValue, ParameterInfo, Parameters};

/// Builds [`Args`]: `args![path, 3; "follow_symlinks" => false]`.
#[macro_export]
macro_rules! args {
    ($($item:expr),* $(; $($key:expr => $value:expr),* $(,)?)?) => {
        $crate::function::Args {
            positional: vec![$($item.into()),*],
            keywords: lang::map! { $($($key => $value),*)? },
        }
    };
}

/// Declares a function's parameters as a struct, in positional order.
///
/// A field is required unless it is an `Option` or has `= default`; a null counts as not given. A field of
/// type [`Rest`] or [`Keywords`] is Python's `*args` or `**kwargs`. `r#type` is the parameter `type`.
#[macro_export]
macro_rules! arguments {
    ($(
        $(#[$meta:meta])*
        $visible:vis struct $name:ident {
            $($(#[doc = $doc:literal])* $field:ident: $type:ty $(= $default:expr)?),* $(,)?
        }
    )*) => {$(
        $(#[$meta])*
        $visible struct $name {
            $($(#[doc = $doc])* $visible $field: $type,)*
        }

        impl $crate::function::Arguments for $name {
            const PARAMETERS: $crate::function::Parameters = $crate::function::Parameters::new(
                concat!($(stringify!($field), $(stringify!($default),)? $($doc,)*)*),
                &$crate::function::Span::in_a_row([$(
                    $crate::function::Span::new::<$type>(
                        stringify!($field),
                        concat!($(stringify!($default))?),
                        concat!($($doc),*),
                    )
                ),*]),
            );

            fn bind(binder: &mut $crate::function::Binder) -> lang::error::Result<Self> {
                Ok(Self { $($field: $crate::arguments!(@take binder, $type $(, $default)?),)* })
            }
        }
    )*};
    (@take $binder:ident, $type:ty) => {
        <$type as $crate::function::Parameter>::take($binder)?
    };
    (@take $binder:ident, $type:ty, $default:expr) => {
        match <Option<$type> as $crate::function::Parameter>::take($binder)? {
            Some(given) => given,
            None => $crate::arguments!(@default $default),
        }
    };
    (@default $default:expr) => {
        $crate::function::FromValue::from_value(lang::value::Value::from($default))?
    };
}

/// A struct that [`arguments!`] declared.
pub trait Arguments: Sized {
    const PARAMETERS: Parameters;

    fn bind(binder: &mut Binder) -> Result<Self>;
}

/// Hands out the arguments of a call, one parameter after another.
pub struct Binder {
    parameters: Parameters,
    next: usize,
    positional: std::vec::IntoIter<Value>,
    keywords: Map,
}

impl Binder {
    pub(super) fn new(parameters: Parameters, args: Args) -> Self {
        Self { parameters, next: 0, positional: args.positional.into_iter(), keywords: args.keywords }
    }

    pub(super) fn finish(&self) -> Result<()> {
        match self.positional.len() {
            0 => Ok(()),
            spare => Err(Error::usage(format!("{spare} positional argument(s) too many"))),
        }
    }

    /// The parameter that was bound last, and so the one that an error is about.
    pub(super) fn latest(&self) -> ParameterInfo {
        self.parameters.at(self.next.saturating_sub(1))
    }

    fn advance(&mut self) -> &'static str {
        self.next += 1;
        self.parameters.at(self.next - 1).name()
    }

    fn next_value(&mut self) -> Result<(&'static str, Option<Value>)> {
        let name = self.advance();
        match (self.positional.next(), self.keywords.get(name)) {
            (Some(_), Some(_)) => Err(Error::usage(format!("the argument '{name}' is given twice"))),
            (by_place, by_name) => Ok((name, by_place.or_else(|| by_name.cloned()))),
        }
    }
}

/// A type that a field of an argument struct can have.
pub trait Parameter: Sized {
    const STARS: u8 = 0;
    const REQUIRED: bool = false;

    fn take(binder: &mut Binder) -> Result<Self>;
}

fn convert<T: FromValue>(name: &str, value: Value) -> Result<T> {
    T::from_value(value).map_err(|error| Error::usage(format!("argument '{name}': {}", error.message)))
}

impl<T: FromValue> Parameter for T {
    const REQUIRED: bool = !T::IS_OPTIONAL;

    // Inlined into every function's binding, this would be much of a release build.
    #[inline(never)]
    fn take(binder: &mut Binder) -> Result<Self> {
        match binder.next_value()? {
            (name, None) if Self::REQUIRED => Err(Error::usage(format!("the argument '{name}' is missing"))),
            (name, value) => convert(name, value.unwrap_or_default()),
        }
    }
}

/// An optional argument for which a null is a value like any other.
pub struct Given(pub Option<Value>);

impl Given {
    pub fn or(self, default: impl Into<Value>) -> Value {
        self.0.unwrap_or_else(|| default.into())
    }
}

impl Parameter for Given {
    fn take(binder: &mut Binder) -> Result<Self> {
        Ok(Self(binder.next_value()?.1))
    }
}

/// The positional arguments that no earlier parameter took.
pub struct Rest(pub Vec<Value>);

impl Parameter for Rest {
    const STARS: u8 = 1;

    fn take(binder: &mut Binder) -> Result<Self> {
        binder.advance();
        Ok(Self(binder.positional.by_ref().collect()))
    }
}

/// The keyword arguments that name no other parameter.
pub struct Keywords(pub Map);

impl Parameter for Keywords {
    const STARS: u8 = 2;

    fn take(binder: &mut Binder) -> Result<Self> {
        binder.advance();
        let named = |key: &Value| binder.parameters.iter().any(|it| it.stars() == 0 && key == it.name());
        Ok(Self(binder.keywords.iter().filter(|(key, _)| !named(key)).collect()))
    }
}

/// The arguments of a function that takes none.
pub struct NoArgs;

impl Arguments for NoArgs {
    const PARAMETERS: Parameters = Parameters::new("", &[]);

    fn bind(_: &mut Binder) -> Result<Self> {
        Ok(Self)
    }
}
