//! Takes a journal apart into records. A plan is never held as text: one of version 1 lists its requisites pair by
//! pair, and may be larger than memory.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use lang::json::Plain;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::job::event::{End, Planned, Summary};
use crate::job::plan::Shape;

pub const PLAN_BEGINS: &[u8] = br#"{"event":"plan","#;

pub enum Record<S> {
    Plan(serde_json::Result<Plan<S>>),
    Other(Vec<u8>),
}

/// With as much of each state as `S` has.
#[derive(Deserialize)]
pub struct Plan<S> {
    pub shape: Shape,
    pub test: bool,
    pub states: Vec<S>,
}

/// As much of a planned state as a reader wants.
pub trait Detail: DeserializeOwned {
    fn is_optional(&self) -> bool;
    fn into_planned(self) -> Option<Planned>;
}

impl Detail for Planned {
    fn is_optional(&self) -> bool {
        self.optional
    }

    fn into_planned(self) -> Option<Planned> {
        Some(self)
    }
}

/// Enough to count it.
#[derive(Deserialize)]
pub struct Counted {
    optional: bool,
}

impl Detail for Counted {
    fn is_optional(&self) -> bool {
        self.optional
    }

    fn into_planned(self) -> Option<Planned> {
        None
    }
}

/// Reads one line, if there is another.
pub fn next<S: Detail>(file: &mut impl BufRead) -> io::Result<Option<Record<S>>> {
    let mut line = Vec::new();
    file.take(PLAN_BEGINS.len() as u64).read_until(b'\n', &mut line)?;
    if line == PLAN_BEGINS {
        let mut rest = RestOfLine(Some(file));
        let plan = serde_json::from_reader(BufReader::new(PLAN_BEGINS.chain(&mut rest)));
        io::copy(&mut rest, &mut io::sink())?;
        return Ok(Some(Record::Plan(plan)));
    }
    if !line.ends_with(b"\n") {
        file.read_until(b'\n', &mut line)?;
    }
    Ok((!line.is_empty()).then_some(Record::Other(line)))
}

/// The last record without its value, if that is the job's end. The file is left at its start.
pub fn end(file: &mut (impl BufRead + Seek)) -> io::Result<Option<End>> {
    #[derive(Deserialize)]
    struct Ending {
        time: f64,
        retcode: i32,
        stopped: Option<String>,
        error: Option<String>,
        summary: Option<Summary>,
    }
    let found = seek_last_line(file).map(|()| serde_json::from_reader(&mut *file).ok());
    file.rewind()?;
    let end = |Ending { time, retcode, stopped, error, summary }| End {
        time,
        retcode,
        stopped,
        value: Plain(().into()),
        error,
        summary,
    };
    Ok(found?.map(end))
}

/// How many bytes there are up to the end of the last whole line.
pub fn whole_length(file: &mut (impl Read + Seek)) -> io::Result<u64> {
    seek_last_line(file)?;
    let (start, mut line) = (file.stream_position()?, Vec::new());
    file.read_to_end(&mut line)?;
    Ok(if line.ends_with(b"\n") { start + line.len() as u64 } else { start })
}

fn seek_last_line(file: &mut (impl Read + Seek)) -> io::Result<()> {
    let mut buffer = [0; 4096];
    // The line's own end does not count.
    let mut start = file.seek(SeekFrom::End(0))?.saturating_sub(1);
    while start > 0 {
        let piece = &mut buffer[..start.min(4096) as usize];
        start = file.seek(SeekFrom::Start(start - piece.len() as u64))?;
        file.read_exact(piece)?;
        if let Some(place) = piece.iter().rposition(|&byte| byte == b'\n') {
            start += place as u64 + 1;
            break;
        }
    }
    file.seek(SeekFrom::Start(start)).map(drop)
}

/// It lets go of the file at the end of the line.
struct RestOfLine<R>(Option<R>);

impl<R: BufRead> Read for RestOfLine<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(file) = &mut self.0 else { return Ok(0) };
        let mut piece = Vec::with_capacity(buffer.len());
        file.take(buffer.len() as u64).read_until(b'\n', &mut piece)?;
        self.0.take_if(|_| piece.ends_with(b"\n"));
        piece.as_slice().read(buffer)
    }
}
