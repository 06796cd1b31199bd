//! Text and errors in the form that Windows' calls have them.
#![allow(unsafe_code)]

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::os::windows::ffi::OsStrExt;

/// With a final zero. One within the text would cut it short, and so name something else.
pub fn wide(text: impl AsRef<OsStr>) -> io::Result<Vec<u16>> {
    let mut units: Vec<u16> = text.as_ref().encode_wide().collect();
    if units.contains(&0) {
        return Err(io::Error::new(ErrorKind::InvalidInput, "the text has a NUL character"));
    }
    units.push(0);
    Ok(units)
}

/// # Safety
///
/// The pointer is null, or to text that ends in a zero and outlives the slice.
pub unsafe fn units_at<'a>(start: *const u16) -> &'a [u16] {
    if start.is_null() {
        return &[];
    }
    // SAFETY: nothing after the zero is read.
    unsafe { std::slice::from_raw_parts(start, (0..).take_while(|&at| *start.add(at) != 0).count()) }
}

/// # Safety
///
/// The pointer is null, or to texts that each end in a zero, with an empty one last. They outlive the slices.
pub unsafe fn list_at<'a>(mut start: *const u16) -> Vec<&'a [u16]> {
    let mut texts = Vec::new();
    // SAFETY: another text follows each one that is not empty.
    unsafe {
        while let text @ [_, ..] = units_at(start) {
            texts.push(text);
            start = start.add(text.len() + 1);
        }
    }
    texts
}

/// For a call that returns whether it succeeded.
pub fn check(succeeded: i32) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// For a call that returns its error's number.
pub fn check_code(code: u32) -> io::Result<()> {
    if code == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(code.cast_signed())) }
}

pub fn is_error(error: &io::Error, code: u32) -> bool {
    error.raw_os_error() == Some(code.cast_signed())
}
