//! Messages on a byte stream: four bytes of little-endian length, then that many bytes.

use std::io::{self, ErrorKind, Read, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, codec};

/// The largest frame, in bytes.
pub const MAX_FRAME: usize = 256 << 20;

const HEADER: usize = size_of::<u32>();

/// The most that is reserved on a peer's word. Past this, memory grows only as bytes arrive.
const TRUSTED_LENGTH: usize = 64 << 10;

/// Encodes a value as a whole frame, for sending later or more than once.
pub fn to_frame<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>, Error> {
    let mut frame = Vec::with_capacity(512);
    frame.extend([0; HEADER]);
    codec::append(value, &mut frame)?;
    let header = header(frame.len() - HEADER)?;
    frame[..HEADER].copy_from_slice(&header);
    Ok(frame)
}

/// Sends a value as one frame, in one write.
pub fn send<T: Serialize + ?Sized>(mut writer: impl Write, value: &T) -> Result<(), Error> {
    Ok(writer.write_all(&to_frame(value)?)?)
}

/// Sends bytes as one frame, in one write.
pub fn write_frame(mut writer: impl Write, bytes: &[u8]) -> Result<(), Error> {
    Ok(writer.write_all(&[&header(bytes.len())?, bytes].concat())?)
}

/// Receives a value, or `None` if the stream ends between frames.
pub fn receive<T: DeserializeOwned>(reader: impl Read) -> Result<Option<T>, Error> {
    receive_capped(reader, MAX_FRAME)
}

/// As [`receive`], but refuses a frame of more than `cap` bytes.
pub fn receive_capped<T: DeserializeOwned>(reader: impl Read, cap: usize) -> Result<Option<T>, Error> {
    read_frame(reader, cap)?.map(|bytes| codec::decode(&bytes)).transpose()
}

/// Receives the bytes of a frame no larger than `cap`, or `None` if the stream ends between frames.
///
/// Nothing past the frame is read, so wrap a socket in a [`BufReader`](io::BufReader) for speed.
pub fn read_frame(mut reader: impl Read, cap: usize) -> Result<Option<Vec<u8>>, Error> {
    let mut header = [0; HEADER];
    let first = loop {
        match reader.read(&mut header) {
            Ok(0) => return Ok(None),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            read => break read?,
        }
    };
    reader.read_exact(&mut header[first..])?;
    let (size, limit) = (u32::from_le_bytes(header) as usize, cap.min(MAX_FRAME));
    if size > limit {
        return Err(Error::TooLarge { size, limit });
    }
    let mut bytes = Vec::with_capacity(size.min(TRUSTED_LENGTH));
    if reader.take(size as u64).read_to_end(&mut bytes)? < size {
        return Err(io::Error::new(ErrorKind::UnexpectedEof, "the stream ended inside a message").into());
    }
    Ok(Some(bytes))
}

fn header(size: usize) -> Result<[u8; HEADER], Error> {
    if size > MAX_FRAME {
        return Err(Error::TooLarge { size, limit: MAX_FRAME });
    }
    Ok((size as u32).to_le_bytes())
}
