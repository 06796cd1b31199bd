//! The compressions of a tar file. Whoever reads one to its end has had its checksums verified.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};

use bzip2::bufread::BzDecoder;
use flate2::bufread::GzDecoder;
use ruzstd::decoding::{FrameDecoder, StreamingDecoder};

const MAX_XZ_MEMORY_KIB: u32 = 1 << 20;

type Input = BufReader<File>;
type ZstdDecoder = StreamingDecoder<Input, FrameDecoder>;

/// The first bytes tell the compression, whatever the name says.
pub fn decompressed(mut file: Input) -> io::Result<Box<dyn Read>> {
    Ok(match file.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(Parts(GzDecoder::next(file)?)),
        [b'B', b'Z', b'h', b'1'..=b'9', 0x31, 0x41, ..] => Box::new(Parts(BzDecoder::next(file)?)),
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => {
            Box::new(lzma_rust2::XzReader::new_mem_limit(file, true, MAX_XZ_MEMORY_KIB))
        }
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            Box::new(Parts(<ZstdDecoder as Part>::next(file)?))
        }
        _ => Box::new(file),
    })
}

/// A file may be several compressed parts in a row. What follows the last is padding, as tar adds in a pipe.
struct Parts<P>(Option<P>);

trait Part: Read + Sized {
    /// The part that begins here, if one does.
    fn next(input: Input) -> io::Result<Option<Self>>;

    /// Once all has been read.
    fn finish(self) -> io::Result<Input>;
}

impl<P: Part> Read for Parts<P> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(mut part) = self.0.take() {
            match part.read(buffer) {
                Ok(0) if !buffer.is_empty() => self.0 = P::next(part.finish()?)?,
                result => {
                    self.0 = Some(part);
                    return result;
                }
            }
        }
        Ok(0)
    }
}

impl Part for GzDecoder<Input> {
    fn next(mut input: Input) -> io::Result<Option<Self>> {
        Ok(input.fill_buf()?.starts_with(&[0x1f]).then(|| Self::new(input)))
    }

    fn finish(self) -> io::Result<Input> {
        Ok(self.into_inner())
    }
}

impl Part for BzDecoder<Input> {
    fn next(mut input: Input) -> io::Result<Option<Self>> {
        Ok(input.fill_buf()?.starts_with(b"B").then(|| Self::new(input)))
    }

    fn finish(self) -> io::Result<Input> {
        Ok(self.into_inner())
    }
}

impl Part for ZstdDecoder {
    fn next(mut input: Input) -> io::Result<Option<Self>> {
        loop {
            match input.fill_buf()? {
                [0x28, ..] => return Self::new(input).map(Some).map_err(io::Error::other),
                // A frame that is to be skipped, such as an index.
                [0x50..=0x5f, ..] => {
                    let mut header = [[0; 4]; 2];
                    input.read_exact(header.as_flattened_mut())?;
                    input.seek_relative(u32::from_le_bytes(header[1]).into())?;
                }
                _ => return Ok(None),
            }
        }
    }

    /// The crate works the checksum out, and leaves the comparison to us.
    fn finish(self) -> io::Result<Input> {
        let (input, frame) = self.into_parts();
        match frame.get_checksum_from_data() {
            Some(stated) if Some(stated) != frame.get_calculated_checksum() => {
                Err(io::Error::other("the zstd checksum does not match"))
            }
            _ => Ok(input),
        }
    }
}
