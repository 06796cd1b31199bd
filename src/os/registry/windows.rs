//! The registry's calls.
#![allow(unsafe_code)]

use std::io::{Error, ErrorKind, Result};
use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::{ERROR_MORE_DATA, ERROR_NO_MORE_ITEMS};
use windows_sys::Win32::System::Registry::{self as api, HKEY};
use windows_sys::Win32::UI::WindowsAndMessaging::{
    HWND_BROADCAST, SMTO_ABORTIFHUNG, SendMessageTimeoutW, WM_SETTINGCHANGE,
};

use super::{Data, Hive, Key};
use crate::os::wide::{check_code, wide};

/// That of a value, with its final zero. A key's is shorter.
const LONGEST_NAME: usize = 1 << 14;

struct Open(HKEY);

impl Drop for Open {
    fn drop(&mut self) {
        // SAFETY: the key is open, and is not used again.
        unsafe { api::RegCloseKey(self.0) };
    }
}

fn root(key: &Key) -> HKEY {
    match key.hive {
        Hive::ClassesRoot => api::HKEY_CLASSES_ROOT,
        Hive::CurrentConfig => api::HKEY_CURRENT_CONFIG,
        Hive::CurrentUser => api::HKEY_CURRENT_USER,
        Hive::LocalMachine => api::HKEY_LOCAL_MACHINE,
        Hive::Users => api::HKEY_USERS,
    }
}

fn view(key: &Key) -> u32 {
    if key.is_32_bit { api::KEY_WOW64_32KEY } else { api::KEY_WOW64_64KEY }
}

fn open(key: &Key, access: u32) -> Result<Open> {
    open_with(key, 0, access)
}

fn open_with(key: &Key, options: u32, access: u32) -> Result<Open> {
    let (path, mut handle) = (wide(&key.path)?, null_mut());
    // SAFETY: the path ends in a zero.
    check_code(unsafe {
        api::RegOpenKeyExW(root(key), path.as_ptr(), options, access | view(key), &mut handle)
    })?;
    Ok(Open(handle))
}

/// The empty name is that of the key's default value.
pub fn read(key: &Key, name: &str) -> Result<Data> {
    let (key, name) = (open(key, api::KEY_QUERY_VALUE)?, wide(name)?);
    let (mut kind, mut size) = (0, 256);
    loop {
        let mut bytes = vec![0; size as usize];
        // SAFETY: the key is open, the name ends in a zero, and the buffer has `size` bytes.
        let code = unsafe {
            api::RegQueryValueExW(key.0, name.as_ptr(), null(), &mut kind, bytes.as_mut_ptr(), &mut size)
        };
        if code != ERROR_MORE_DATA {
            bytes.truncate(size as usize);
            return check_code(code).map(|()| Data { kind, bytes });
        }
    }
}

/// Makes the key if it is missing: a volatile one lasts until the system shuts down.
pub fn write(key: &Key, name: &str, data: &Data, is_volatile: bool) -> Result<()> {
    let (path, name, mut handle) = (wide(&key.path)?, wide(name)?, null_mut());
    let size = u32::try_from(data.bytes.len()).map_err(|_| Error::from(ErrorKind::FileTooLarge))?;
    let options = if is_volatile { api::REG_OPTION_VOLATILE } else { api::REG_OPTION_NON_VOLATILE };
    let (root, access) = (root(key), api::KEY_SET_VALUE | view(key));
    // SAFETY: the path ends in a zero, and the null arguments are optional.
    check_code(unsafe {
        api::RegCreateKeyExW(root, path.as_ptr(), 0, null(), options, access, null(), &mut handle, null_mut())
    })?;
    let key = Open(handle);
    // SAFETY: the key is open, the name ends in a zero, and the data has `size` bytes.
    check_code(unsafe { api::RegSetValueExW(key.0, name.as_ptr(), 0, data.kind, data.bytes.as_ptr(), size) })
}

pub fn remove_value(key: &Key, name: &str) -> Result<()> {
    let (key, name) = (open(key, api::KEY_SET_VALUE)?, wide(name)?);
    // SAFETY: the key is open, and the name ends in a zero.
    check_code(unsafe { api::RegDeleteValueW(key.0, name.as_ptr()) })
}

/// Removes a key that has no subkeys, with its values.
pub fn remove_key(key: &Key) -> Result<()> {
    let path = wide(&key.path)?;
    // SAFETY: the path ends in a zero.
    check_code(unsafe { api::RegDeleteKeyExW(root(key), path.as_ptr(), view(key), 0) })
}

pub fn is_link(key: &Key) -> bool {
    let Ok(key) = open_with(key, api::REG_OPTION_OPEN_LINK, api::KEY_QUERY_VALUE) else { return false };
    let (name, mut kind) = (windows_sys::w!("SymbolicLinkValue"), 0);
    // SAFETY: the key is open, the name ends in a zero, and no data is asked for.
    let code = unsafe { api::RegQueryValueExW(key.0, name, null(), &mut kind, null_mut(), null_mut()) };
    check_code(code).is_ok() && kind == api::REG_LINK
}

pub fn subkeys(key: &Key) -> Result<Vec<String>> {
    let key = open(key, api::KEY_ENUMERATE_SUB_KEYS)?;
    // SAFETY: the key is open, and `names` gives a buffer with its length.
    names(|index, name, length| unsafe {
        api::RegEnumKeyExW(key.0, index, name, length, null(), null_mut(), null_mut(), null_mut())
    })
}

pub fn value_names(key: &Key) -> Result<Vec<String>> {
    let key = open(key, api::KEY_QUERY_VALUE)?;
    // SAFETY: the key is open, and `names` gives a buffer with its length.
    names(|index, name, length| unsafe {
        api::RegEnumValueW(key.0, index, name, length, null(), null_mut(), null_mut(), null_mut())
    })
}

fn names(fetch: impl Fn(u32, *mut u16, *mut u32) -> u32) -> Result<Vec<String>> {
    let (mut names, mut buffer) = (Vec::new(), vec![0; LONGEST_NAME]);
    loop {
        let mut length = LONGEST_NAME as u32;
        match fetch(names.len() as u32, buffer.as_mut_ptr(), &mut length) {
            ERROR_NO_MORE_ITEMS => return Ok(names),
            code => check_code(code)?,
        }
        names.push(String::from_utf16_lossy(&buffer[..length as usize]));
    }
}

/// Asks this session's programs to read the stored variables again. Tells whether the message went out.
pub fn announce_environment() -> bool {
    const MILLISECONDS_FOR_EACH: u32 = 5000;
    let subject: Vec<u16> = "Environment\0".encode_utf16().collect();
    let (text, flags) = (subject.as_ptr() as isize, SMTO_ABORTIFHUNG);
    // SAFETY: the text ends in a zero, and outlives the call.
    unsafe {
        SendMessageTimeoutW(
            HWND_BROADCAST,
            WM_SETTINGCHANGE,
            0,
            text,
            flags,
            MILLISECONDS_FOR_EACH,
            null_mut(),
        ) != 0
    }
}
