//! A value in its wire form, for processes that only pass it on.

use std::marker::PhantomData;
use std::sync::Arc;

use lang::error::{Context, Result};
use serde::de::{DeserializeOwned, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// An encoded `T`. It is free to clone, and costs a copy of its bytes to send or receive.
#[derive(Clone, Debug)]
pub struct Packed<T>(Arc<[u8]>, PhantomData<fn() -> T>);

impl<T: Serialize + DeserializeOwned> Packed<T> {
    pub fn new(value: &T) -> Result<Self> {
        Ok(Self(saltern_ipc::encode(value).context("cannot send the data")?.into(), PhantomData))
    }

    pub fn unpack(&self) -> Result<T> {
        saltern_ipc::decode(&self.0).context("cannot read the data")
    }
}

/// A packed value whose type only the workers know.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Opaque(Packed<()>);

impl Opaque {
    pub fn new<T: Serialize + DeserializeOwned>(value: &T) -> Result<Self> {
        Ok(Self(Packed(Packed::new(value)?.0, PhantomData)))
    }

    pub fn unpack<T: Serialize + DeserializeOwned>(self) -> Result<T> {
        Packed(self.0.0, PhantomData).unpack()
    }
}

impl<T> Serialize for Packed<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl<'de, T> Deserialize<'de> for Packed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_bytes(Bytes).map(|bytes| Self(bytes, PhantomData))
    }
}

struct Bytes;

impl Visitor<'_> for Bytes {
    type Value = Arc<[u8]>;

    fn expecting(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("bytes")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self::Value, E> {
        Ok(bytes.into())
    }
}
