//! Parts of a file by their offsets. These write in place, so a program that has the file open sees the change.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};

use crate::function::prelude::*;
use crate::tools::files::{self, FilePath, MAX_TEXT};

pub fn register(module: &mut Module) {
    module.function("seek_read", seek_read, "Returns up to `size` bytes from an offset in a file.");
    module.function("seek_write", seek_write, "Writes at an offset in a file, and returns how many bytes.");
    module.function("truncate", truncate, "Cuts a file to a length, or fills it up with zeros.");
}

arguments! {
    struct SeekRead { path: FilePath, size: u64, offset: u64 }
    struct SeekWrite { path: FilePath, data: Value, offset: u64 }
    struct Truncate { path: FilePath, length: u64 }
}

fn seek_read(_: &Cx, SeekRead { path, size, offset }: SeekRead) -> Result<Value> {
    let mut bytes = Vec::new();
    File::open(&*path)
        .and_then(|mut file| {
            file.seek(SeekFrom::Start(offset))?;
            file.take(size.min(MAX_TEXT + 1)).read_to_end(&mut bytes)
        })
        .with_context(|| format!("cannot read {path}"))?;
    if bytes.len() as u64 > MAX_TEXT {
        bail!("{size} bytes are more than the limit of {} MiB", MAX_TEXT >> 20);
    }
    Ok(Value::Bytes(bytes))
}

fn seek_write(cx: &Cx, SeekWrite { path, data, offset }: SeekWrite) -> Result<usize> {
    let bytes = if let Value::Bytes(bytes) = data { bytes } else { String::from_value(data)?.into() };
    files::change_in_place(&files::lock(cx, &path)?, |file| {
        file.seek(SeekFrom::Start(offset))?;
        file.write_all(&bytes)
    })?;
    Ok(bytes.len())
}

fn truncate(cx: &Cx, Truncate { path, length }: Truncate) -> Result<()> {
    files::change_in_place(&files::lock(cx, &path)?, |file| file.set_len(length))
}
