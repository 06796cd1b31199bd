//! The first bytes on a link, in a layout that every version can read.

use std::fmt;
use std::io::{self, Read, Write};

use crate::Error;

const MAGIC: [u8; 8] = *b"saltern\0";

/// A secret that proves a peer is the one that was invited. Pass it over a pipe, not in argv.
#[derive(Clone, Copy, Default, Eq)]
pub struct Token(pub [u8; 16]);

impl Token {
    /// Draws a token from the system's random source.
    pub fn random() -> io::Result<Self> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes)?;
        Ok(Self(bytes))
    }
}

impl PartialEq for Token {
    /// Takes the same time wherever the tokens differ.
    fn eq(&self, other: &Self) -> bool {
        self.0.iter().zip(other.0).fold(0, |difference, (a, b)| difference | (a ^ b)) == 0
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Token(..)")
    }
}

/// A greeting of 36 bytes: `saltern\0`, the version, the build (both little-endian) and the token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hello {
    /// The version of the protocol that follows.
    pub version: u32,
    /// Tells builds of a program apart. Zero, if any build will do.
    pub build: u64,
    /// The invitation. The default, if the socket's own checks are enough.
    pub token: Token,
}

impl Hello {
    /// Sends the greeting, in one write.
    pub fn write(&self, mut writer: impl Write) -> io::Result<()> {
        let fields = [&MAGIC[..], &self.version.to_le_bytes(), &self.build.to_le_bytes(), &self.token.0];
        writer.write_all(&fields.concat())
    }

    /// Receives a greeting, checking only its magic.
    pub fn read(mut reader: impl Read) -> Result<Self, Error> {
        if field(&mut reader)? != MAGIC {
            return Err(Error::Magic);
        }
        Ok(Self {
            version: u32::from_le_bytes(field(&mut reader)?),
            build: u64::from_le_bytes(field(&mut reader)?),
            token: Token(field(&mut reader)?),
        })
    }

    /// Receives a greeting that must equal this one.
    pub fn expect(&self, reader: impl Read) -> Result<(), Error> {
        let theirs = Self::read(reader)?;
        if theirs.token != self.token {
            Err(Error::Token)
        } else if theirs.version != self.version {
            Err(Error::Version { ours: self.version, theirs: theirs.version })
        } else if theirs.build != self.build {
            Err(Error::Build)
        } else {
            Ok(())
        }
    }
}

fn field<const N: usize>(mut reader: impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    reader.read_exact(&mut bytes)?;
    Ok(bytes)
}
