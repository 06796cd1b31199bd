//! Makes the struct of options, its defaults and its checks from the one list in `keys.rs`.

use lang::error::{Context, Error};
use lang::value::{Map, Value};

use super::setting::Setting;

/// Keeps the first failure for the end. A return after each key would drop all earlier ones, in code that grows with
/// the square of their number.
pub struct Reader<'a> {
    pub raw: &'a Map,
    pub failure: Option<Error>,
}

impl Reader<'_> {
    #[inline(never)]
    pub fn read<T: Setting>(&mut self, key: &str, default: Value) -> T {
        let value = self.raw.get(key).filter(|value| !value.is_null()).unwrap_or(&default);
        T::read(value).with_context(|| format!("option '{key}'")).unwrap_or_else(|error| {
            self.failure.get_or_insert(error);
            T::read(&default).expect("each key accepts its default")
        })
    }
}

macro_rules! first {
    ($first:expr $(, $rest:expr)*) => {
        $first
    };
}

macro_rules! declare_keys {
    ($($group:ident {$(
        $(#[doc = $doc:literal])*
        $field:ident $(as $key:literal)?: $type:ty $(= $default:expr)? $(=> $check:expr)?;
    )*})*) => {
        /// The options of a job, each in its own type.
        pub struct Keys {
            $($($(#[doc = $doc])* pub $field: $type,)*)*
        }

        /// Whether a key's default is in the raw mapping.
        enum Group {
            Listed,
            Unlisted,
        }

        impl Keys {
            /// A key that is missing or null has its default.
            pub(super) fn read(raw: &Map) -> Result<Self> {
                let mut reader = $crate::config::declare::Reader { raw, failure: None };
                let keys = Self {$($(
                    $field: reader.read(first!($($key,)? stringify!($field)), first!($($default.into(),)? Value::Null)),
                )*)*};
                reader.failure.map_or(Ok(keys), Err)
            }

            pub(super) fn listed_defaults() -> Map {
                let mut defaults = Map::new();
                $(if let Group::Listed = Group::$group {
                    defaults.extend([$(
                        (first!($($key,)? stringify!($field)), first!($(Value::from($default),)? Value::Null)),
                    )*]);
                })*
                defaults
            }

            /// Any other key passes: users keep their own in the config, for `config.get`.
            pub(super) fn check(key: &str, value: &Value) -> Result<()> {
                $($(if key == first!($($key,)? stringify!($field)) {
                    $($check(value)?;)?
                    return <$type>::read(value).map(drop);
                })*)*
                Ok(())
            }
        }
    };
}
