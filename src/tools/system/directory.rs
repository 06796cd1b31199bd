//! The local users and groups of macOS, through `dscl` and `dseditgroup`.
//!
//! They are read from the directory and not from the C library, whose cache lags behind a change.

use std::ffi::OsStr;

use lang::bail;
use lang::error::{Context, Result};
use lang::value::Value;

use super::{ACCOUNTS, texts, tool};
use crate::function::Cx;
use crate::os::accounts::{Group, User};
use crate::tools::command::{Command, operand};
use crate::tools::plist;

/// The first id that macOS gives to a person's account. The login window hides users below 500.
const FIRST_ID: u32 = 501;
const SYSTEM_IDS: std::ops::Range<u32> = 200..500;
/// getpass(3) drops what is longer.
const LONGEST_PASSWORD: usize = 128;

struct Record(Value);

impl Record {
    fn all(&self, attribute: &str) -> Vec<String> {
        self.0.get(&format!("dsAttrTypeStandard:{attribute}")).map(texts).unwrap_or_default()
    }

    fn text(&self, attribute: &str) -> String {
        self.all(attribute).into_iter().next().unwrap_or_default()
    }

    /// `nobody` has -2, which the system reads as unsigned.
    fn id(&self, attribute: &str) -> Option<u32> {
        self.text(attribute).parse::<i64>().ok().map(|id| id as u32)
    }
}

fn records(cx: &Cx, folder: &str, attributes: &[&str]) -> Result<Vec<Record>> {
    let mut readall = tool("dscl").args(["-plist", ".", "-readall", folder, "RecordName"]).args(attributes);
    readall.is_unbounded = true;
    let listed = plist::parse(readall.read(cx)?.as_bytes()).context("cannot read the output of dscl")?;
    Ok(listed.as_array().into_iter().flatten().map(|it| Record(plist::to_value(it))).collect())
}

/// A record without its ids is no account yet.
pub fn users(cx: &Cx) -> Result<Vec<User>> {
    let attributes = ["Password", "UniqueID", "PrimaryGroupID", "RealName", "NFSHomeDirectory", "UserShell"];
    let user = |record: &Record| {
        Some(User {
            name: record.text("RecordName"),
            passwd: record.text("Password"),
            uid: record.id("UniqueID")?,
            gid: record.id("PrimaryGroupID")?,
            gecos: record.text("RealName"),
            home: record.text("NFSHomeDirectory").into(),
            shell: record.text("UserShell").into(),
        })
    };
    Ok(records(cx, "/Users", &attributes)?.iter().filter_map(user).collect())
}

pub fn groups(cx: &Cx) -> Result<Vec<Group>> {
    let group = |record: &Record| {
        Some(Group {
            name: record.text("RecordName"),
            passwd: record.all("Password").pop().unwrap_or_else(|| "*".into()),
            gid: record.id("PrimaryGroupID")?,
            members: record.all("GroupMembership"),
        })
    };
    let attributes = ["Password", "PrimaryGroupID", "GroupMembership"];
    Ok(records(cx, "/Groups", &attributes)?.iter().filter_map(group).collect())
}

/// Checks that a name means one record: dscl reads it as part of a path.
pub fn record_name(name: &str) -> Result<&str> {
    let is_special = |letter: char| letter.is_whitespace() || matches!(letter, '/' | '\\' | ':' | ',');
    if operand(name)?.contains(is_special) || matches!(name, "." | "..") {
        bail!("{name:?} is not a valid name for a user or a group");
    }
    Ok(name)
}

/// The lowest free id for a person, or the highest for the system, since Apple's own count upwards.
pub fn free_id(is_system: bool, is_taken: impl Fn(u32) -> bool) -> Result<u32> {
    let is_free = |id: &u32| !is_taken(*id);
    let found = if is_system { SYSTEM_IDS.rev().find(is_free) } else { (FIRST_ID..u32::MAX).find(is_free) };
    found.context("no id is free")
}

/// Runs a command that changes the directory, and has later look-ups by any program see that.
fn change(cx: &Cx, command: &Command) -> Result<()> {
    let _accounts = cx.lock(ACCOUNTS)?;
    command.read(cx)?;
    tool("dscacheutil").arg("-flushcache").read(cx).map(drop)
}

fn dscl(verb: &str, folder: &str, name: &str) -> Result<Command> {
    Ok(tool("dscl").args([".", verb, &format!("{folder}/{}", record_name(name)?)]))
}

/// `dscl . VERB FOLDER/NAME WORDS`.
pub fn edit(cx: &Cx, verb: &str, folder: &str, name: &str, words: &[&str]) -> Result<()> {
    change(cx, &dscl(verb, folder, name)?.args(words))
}

/// `dseditgroup -o OPERATION FLAGS GROUP`.
pub fn edit_group(cx: &Cx, operation: &str, flags: &[impl AsRef<OsStr>], group: &str) -> Result<()> {
    change(cx, &tool("dseditgroup").args(["-o", operation]).args(flags).arg(record_name(group)?))
}

/// A group lists a member both by name and by UUID, and only `dseditgroup` keeps the two alike.
pub fn set_member(cx: &Cx, group: &str, user: &str, is_member: bool) -> Result<()> {
    let flags = [if is_member { "-a" } else { "-d" }, record_name(user)?, "-t", "user"];
    match edit_group(cx, "edit", &flags, group) {
        // It can't take out a user who is gone.
        Err(error) if !is_member && error.message.contains("Record was not found") => {
            edit(cx, "-delete", "/Groups", group, &["GroupMembership", user])
        }
        outcome => outcome,
    }
}

/// Anyone may read a command line. Without a terminal, as in a worker, dscl's prompt reads stdin.
fn typing(command: Command, password: &str) -> Result<Command> {
    if password.len() > LONGEST_PASSWORD || password.contains(['\n', '\r', '\0']) {
        bail!("a password must be one line of at most {LONGEST_PASSWORD} bytes");
    }
    Ok(command.stdin(format!("{password}\n")))
}

pub fn set_password(cx: &Cx, user: &str, password: &str) -> Result<()> {
    change(cx, &typing(dscl("-passwd", "/Users", user)?, password)?)
}

pub fn has_password(cx: &Cx, user: &str, password: &str) -> Result<bool> {
    let login = tool("dscl").args([".", "-authonly", record_name(user)?]);
    Ok(typing(login, password)?.run(cx)?.succeeded())
}
