//! Values to bytes and back. The only module that knows the encoding is bincode.

use bincode::config;
use bincode::error::DecodeError;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::bounded::{self, Budget};
use crate::{Error, MAX_FRAME};

/// Encodes a value. One that would not fit in a frame is an error.
pub fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::with_capacity(256);
    append(value, &mut bytes)?;
    Ok(bytes)
}

pub(crate) fn append<T: Serialize + ?Sized>(value: &T, bytes: &mut Vec<u8>) -> Result<(), Error> {
    match bincode::serde::encode_into_std_write(value, bytes, config::standard()) {
        Ok(size) if size > MAX_FRAME => Err(Error::TooLarge { size, limit: MAX_FRAME }),
        Ok(_) => Ok(()),
        Err(error) => Err(Error::Encode(error.to_string())),
    }
}

/// Decodes exactly one value, within [`MAX_DEPTH`](crate::MAX_DEPTH) and [`MAX_DECODED`](crate::MAX_DECODED).
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    let budget = Budget::new();
    match bincode::serde::seed_decode_from_slice(bounded::seed(&budget), bytes, config::standard()) {
        Ok((value, used)) if used == bytes.len() => Ok(value),
        Ok((_, used)) => Err(Error::Decode(format!("{} bytes follow the value", bytes.len() - used))),
        Err(DecodeError::OtherString(reason)) => Err(Error::Decode(reason)),
        Err(DecodeError::UnexpectedEnd { .. }) => Err(Error::Decode("it ends too soon".into())),
        Err(error) => Err(Error::Decode(error.to_string())),
    }
}
