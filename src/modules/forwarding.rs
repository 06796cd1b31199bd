//! Arguments that a state accepts only to hand them to the execution function that does its work.

/// As [`arguments!`](crate::arguments), with further parameters that `forwarded()` returns as keywords.
macro_rules! forwarding {
    ($($visible:vis struct $name:ident { $($own:tt)* } forwards { $($passed:ident),* $(,)? })*) => {$(
        $crate::arguments! {
            $visible struct $name { $($own)* $($passed: Option<lang::value::Value>,)* }
        }

        impl $name {
            fn forwarded(&self) -> lang::value::Map {
                let given = [$((stringify!($passed), &self.$passed)),*];
                given.into_iter().filter_map(|(name, value)| Some((name, value.as_ref()?))).collect()
            }
        }
    )*};
}

pub(super) use forwarding;
