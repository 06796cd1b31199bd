//! The calls for accounts and security descriptors.
#![allow(unsafe_code)]

use std::io::{Error, ErrorKind, Result};
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::Path;
use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::Security::Authorization::{
    GetNamedSecurityInfoW, SE_FILE_OBJECT, SetNamedSecurityInfoW,
};
use windows_sys::Win32::Security::{self as api, ACL, PSID, TOKEN_PRIVILEGES};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

use super::{Ace, Security, Sid, acl};
use crate::os::wide::{check, check_code, wide};

/// More than the longest name of an account or a domain, and than the words of an identifier.
const ROOM: usize = 512;

/// The calls want identifiers and lists aligned.
fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().copied().map(u32::from_ne_bytes).collect()
}

/// # Safety
///
/// The pointer is to a valid identifier.
unsafe fn sid_at(sid: PSID) -> Sid {
    // SAFETY: an identifier is as long as the call says.
    Sid(unsafe { std::slice::from_raw_parts(sid.cast(), api::GetLengthSid(sid) as usize) }.to_vec())
}

fn own_token(access: u32) -> Result<OwnedHandle> {
    let mut token = null_mut();
    // SAFETY: the token is owned only once it is open.
    unsafe {
        check(OpenProcessToken(GetCurrentProcess(), access, &mut token))
            .map(|()| OwnedHandle::from_raw_handle(token))
    }
}

pub fn current_user() -> Result<Sid> {
    let (token, mut buffer, mut size) = (own_token(api::TOKEN_QUERY)?, [0_u64; ROOM], ROOM as u32);
    let record = buffer.as_mut_ptr().cast::<api::TOKEN_USER>();
    // SAFETY: the token is open, and the buffer is as large as is said. The identifier lies in it, after the record.
    unsafe {
        check(api::GetTokenInformation(
            token.as_raw_handle(),
            api::TokenUser,
            record.cast(),
            size,
            &mut size,
        ))?;
        Ok(sid_at((*record).User.Sid))
    }
}

/// The account of a name, `DOMAIN\name`, `.\name` or an identifier such as `S-1-5-18`.
pub fn sid_of(account: &str) -> Option<Sid> {
    if let Some(sid) = Sid::parse(account) {
        return Some(sid);
    }
    let name = wide(account.strip_prefix(r".\").unwrap_or(account)).ok().filter(|name| name.len() > 1)?;
    let (mut sid, mut domain) = ([0_u32; ROOM], [0; ROOM]);
    let (sid, mut size, mut length, mut kind) = (sid.as_mut_ptr().cast(), ROOM as u32, ROOM as u32, 0);
    // SAFETY: the name ends in a zero, each buffer is as large as is said, and `sid` is read only once filled.
    unsafe {
        let domain = domain.as_mut_ptr();
        check(api::LookupAccountNameW(null(), name.as_ptr(), sid, &mut size, domain, &mut length, &mut kind))
            .ok()
            .map(|()| sid_at(sid))
    }
}

/// The name without its domain, or the identifier if no account has it.
pub fn name_of(sid: &Sid) -> String {
    let (mut aligned, mut name, mut domain) = (words(&sid.0), [0; ROOM], [0; ROOM]);
    let (mut length, mut domain_length, mut kind) = (ROOM as u32, ROOM as u32, 0);
    // SAFETY: the identifier is whole, and each buffer is as large as is said.
    let found = unsafe {
        let (sid, name, domain) = (aligned.as_mut_ptr().cast(), name.as_mut_ptr(), domain.as_mut_ptr());
        api::LookupAccountSidW(null(), sid, name, &mut length, domain, &mut domain_length, &mut kind)
    };
    if found == 0 { sid.to_string() } else { String::from_utf16_lossy(&name[..length as usize]) }
}

pub fn read(path: &Path) -> Result<Security> {
    let (name, parts) = (wide(path)?, api::OWNER_SECURITY_INFORMATION | api::DACL_SECURITY_INFORMATION);
    let (mut owner, mut list, mut descriptor) = (null_mut(), null_mut::<ACL>(), null_mut());
    let (mut control, mut revision) = (0, 0);
    // SAFETY: the name ends in a zero. The owner and the list are null or lie in the descriptor, and are copied
    // before that is freed.
    let (owner, list) = unsafe {
        let (name, kind) = (name.as_ptr(), SE_FILE_OBJECT);
        let (group, audit) = (null_mut(), null_mut());
        check_code(GetNamedSecurityInfoW(
            name,
            kind,
            parts,
            &mut owner,
            group,
            &mut list,
            audit,
            &mut descriptor,
        ))?;
        api::GetSecurityDescriptorControl(descriptor, &mut control, &mut revision);
        let owner = (!owner.is_null()).then(|| sid_at(owner));
        let size = list.as_ref().map(|head| head.AclSize.into());
        let list = size.map(|size| std::slice::from_raw_parts(list.cast::<u8>(), size).to_vec());
        LocalFree(descriptor);
        (owner, list)
    };
    // A file without a list is open to everyone.
    let open_to_all = || Some(vec![Ace::new(Ace::GRANT, 0, Ace::FULL_CONTROL, &Sid::parse("S-1-1-0")?)]);
    let entries = list.map_or_else(open_to_all, |list| acl::decode(&list));
    Ok(Security {
        owner: owner.ok_or_else(|| Error::new(ErrorKind::Unsupported, "its file system keeps no owners"))?,
        entries: entries.ok_or_else(|| Error::new(ErrorKind::InvalidData, "its access list is damaged"))?,
        inherits: control & api::SE_DACL_PROTECTED == 0,
    })
}

pub fn set_owner(path: &Path, owner: &Sid) -> Result<()> {
    // One lets us take a file that we have no right to, and the other give it away.
    let _privileges = ["SeTakeOwnershipPrivilege", "SeRestorePrivilege"].map(Privilege::enable);
    set(path, api::OWNER_SECURITY_INFORMATION, Some(&owner.0), None)
}

/// Sets the file's own entries. The system adds those that it inherits, and hands changes down a folder.
pub fn set_acl(path: &Path, entries: &[Ace], inherits: bool) -> Result<()> {
    let list = acl::encode(entries).ok_or_else(|| Error::other("the access list is too long"))?;
    let protection = match inherits {
        true => api::UNPROTECTED_DACL_SECURITY_INFORMATION,
        false => api::PROTECTED_DACL_SECURITY_INFORMATION,
    };
    set(path, api::DACL_SECURITY_INFORMATION | protection, None, Some(&list))
}

fn set(path: &Path, parts: u32, owner: Option<&[u8]>, list: Option<&[u8]>) -> Result<()> {
    let (name, mut owner, list) = (wide(path)?, owner.map(words), list.map(words));
    let owner = owner.as_mut().map_or(null_mut(), |owner| owner.as_mut_ptr().cast());
    let list = list.as_ref().map_or(null(), |list| list.as_ptr().cast());
    // SAFETY: the name ends in a zero, and what `parts` names is whole and aligned.
    check_code(unsafe {
        SetNamedSecurityInfoW(name.as_ptr(), SE_FILE_OBJECT, parts, owner, null_mut(), list, null())
    })
}

/// A privilege of this process that is switched on until it drops, so that no later command starts with it.
struct Privilege {
    token: OwnedHandle,
    before: TOKEN_PRIVILEGES,
}

impl Privilege {
    /// One that the process lacks stays off, and the call that needs it says so.
    fn enable(name: &str) -> Result<Self> {
        let (name, token) = (wide(name)?, own_token(api::TOKEN_ADJUST_PRIVILEGES | api::TOKEN_QUERY)?);
        let mut wanted = TOKEN_PRIVILEGES { PrivilegeCount: 1, ..Default::default() };
        wanted.Privileges[0].Attributes = api::SE_PRIVILEGE_ENABLED;
        let (mut before, mut size) = (TOKEN_PRIVILEGES::default(), size_of::<TOKEN_PRIVILEGES>() as u32);
        // SAFETY: the name ends in a zero, the token is open, and `before` has room for one.
        unsafe {
            check(api::LookupPrivilegeValueW(null(), name.as_ptr(), &mut wanted.Privileges[0].Luid))?;
            check(api::AdjustTokenPrivileges(
                token.as_raw_handle(),
                0,
                &wanted,
                size,
                &mut before,
                &mut size,
            ))?;
            Ok(Self { token, before })
        }
    }
}

impl Drop for Privilege {
    fn drop(&mut self) {
        let token = self.token.as_raw_handle();
        // SAFETY: the token is open, and the record is one that the system filled.
        unsafe { api::AdjustTokenPrivileges(token, 0, &self.before, 0, null_mut(), null_mut()) };
    }
}
