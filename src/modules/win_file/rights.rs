//! Salt's names for the rights to a file, and for how far an entry on a folder reaches.

use crate::function::prelude::*;
use crate::os::security::Ace;

/// What a state says, the bits, and what a report says.
type Named<T> = (&'static str, T, &'static str);

const BASIC: &[Named<u32>] = &[
    ("full_control", Ace::FULL_CONTROL, "Full control"),
    ("modify", 0x13_01bf, "Modify"),
    ("read_execute", Ace::READ_AND_EXECUTE, "Read & execute"),
    ("read", 0x12_0089, "Read"),
    ("write", 0x10_0116, "Write"),
];

const ADVANCED: &[Named<u32>] = &[
    ("read_data", 0x1, "List folder / read data"),
    ("write_data", 0x2, "Create files / write data"),
    ("append_data", 0x4, "Create folders / append data"),
    ("read_ea", 0x8, "Read extended attributes"),
    ("write_ea", 0x10, "Write extended attributes"),
    ("execute_file", 0x20, "Traverse folder / execute file"),
    ("delete_subfolders_files", 0x40, "Delete subfolders and files"),
    ("read_attributes", 0x80, "Read attributes"),
    ("write_attributes", 0x100, "Write attributes"),
    ("delete", 0x1_0000, "Delete"),
    ("read_permissions", 0x2_0000, "Read permissions"),
    ("change_permissions", 0x4_0000, "Change permissions"),
    ("take_ownership", 0x8_0000, "Take ownership"),
];

/// What four of those bits are called on a folder.
const FOR_FOLDERS: &[(&str, u32)] =
    &[("list_folder", 0x1), ("create_files", 0x2), ("create_folders", 0x4), ("traverse_folder", 0x20)];

pub const ALL_BELOW: u8 = 3;

const REACHES: &[Named<u8>] = &[
    ("this_folder_only", 0, "This folder only"),
    ("this_folder_files", 1, "This folder and files"),
    ("this_folder_subfolders", 2, "This folder and subfolders"),
    ("this_folder_subfolders_files", ALL_BELOW, "This folder, subfolders and files"),
    ("files_only", 9, "Files only"),
    ("subfolders_only", 10, "Subfolders only"),
    ("subfolders_files", 11, "Subfolders and files only"),
];

fn find<T>(word: &str, known: impl Iterator<Item = (&'static str, T)> + Clone) -> Result<T> {
    known.clone().find(|(name, _)| name.eq_ignore_ascii_case(word)).map(|(_, bits)| bits).ok_or_else(|| {
        let names: Vec<_> = known.map(|(name, _)| name).collect();
        Error::usage(format!("'{word}' is not one of {}", names.join(", ")))
    })
}

/// Of one name or a list.
pub fn bits(permissions: &Value) -> Result<u32> {
    let known =
        BASIC.iter().chain(ADVANCED).map(|&(name, bits, _)| (name, bits)).chain(FOR_FOLDERS.iter().copied());
    permissions.as_items().iter().try_fold(0, |sum, word| Ok(sum | find(&word.text(), known.clone())?))
}

pub fn reach(word: &str) -> Result<u8> {
    find(word, REACHES.iter().map(|&(name, flags, _)| (name, flags)))
}

pub fn describe(entry: &Ace) -> Map {
    let parts = || ADVANCED.iter().filter(|(_, bit, _)| entry.rights & bit != 0).map(|it| it.2).collect();
    let permissions = BASIC.iter().find(|it| it.1 == entry.rights).map_or_else(parts, |it| Value::from(it.2));
    let reach = REACHES
        .iter()
        .find(|it| it.1 == entry.flags)
        .map_or(u32::from(entry.flags).into(), |it| Value::from(it.2));
    map! { "applies to" => reach, "permissions" => permissions }
}
