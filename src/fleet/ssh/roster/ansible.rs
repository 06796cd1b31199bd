//! An Ansible inventory. As in Salt it is `ansible-inventory` that reads it, so scripts, plugins and vaults all work.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::process::{Command, Stdio};

use indexmap::{IndexMap, IndexSet};
use lang::bail;
use lang::error::{Context, Result};
use lang::json::Plain;
use lang::value::{Map, Value};

/// The later of two names for one field wins.
const FIELDS: [(&str, &str); 17] = [
    ("ansible_host", "host"),
    ("ansible_ssh_host", "host"),
    ("ansible_port", "port"),
    ("ansible_ssh_port", "port"),
    ("ansible_user", "user"),
    ("ansible_ssh_user", "user"),
    ("ansible_password", "passwd"),
    ("ansible_ssh_pass", "passwd"),
    ("ansible_ssh_password", "passwd"),
    ("ansible_private_key_file", "priv"),
    ("ansible_ssh_private_key_file", "priv"),
    ("ansible_become", "sudo"),
    ("ansible_become_user", "sudo_user"),
    ("ansible_become_password", "sudo_passwd"),
    ("ansible_become_pass", "sudo_passwd"),
    ("ansible_sudo_pass", "sudo_passwd"),
    ("ansible_ssh_timeout", "timeout"),
];

type Groups = HashMap<String, Vec<String>>;

pub fn read(file: &Path) -> Result<(IndexMap<String, Value>, Groups)> {
    let mut command = Command::new("ansible-inventory");
    // It would otherwise only warn of an inventory that it can't parse, and list no host.
    command.arg("--list").arg("-i").arg(file).env("ANSIBLE_INVENTORY_UNPARSED_FAILED", "true");
    let output =
        command.stdin(Stdio::null()).output().context("the ansible roster needs ansible-inventory")?;
    let cannot_read = || format!("ansible-inventory cannot read {}", file.display());
    if !output.status.success() {
        bail!("{}: {}", cannot_read(), String::from_utf8_lossy(&output.stderr).trim());
    }
    let Plain(inventory) = lang::json::parse_record(&output.stdout).with_context(cannot_read)?;
    let names = inventory.as_map().into_iter().flat_map(Map::keys).map(Value::to_string);
    let groups: Groups =
        names.filter(|name| name != "_meta").map(|name| (name.clone(), members(&inventory, &name))).collect();
    let variables = |host: &str| inventory.get("_meta")?.get("hostvars")?.get(host)?.as_map().cloned();
    let hosts = groups.get("all").into_iter().flatten();
    let entries = hosts.map(|host| (host.clone(), entry(variables(host).unwrap_or_default()))).collect();
    Ok((entries, groups))
}

fn members(inventory: &Value, group: &str) -> Vec<String> {
    let (mut hosts, mut seen, mut due) = (IndexSet::new(), HashSet::new(), vec![group.to_owned()]);
    while let Some(group) = due.pop() {
        let list = |key| inventory.get(&group).and_then(|it| it.get(key)?.as_list()).unwrap_or_default();
        hosts.extend(list("hosts").iter().map(Value::to_string));
        due.extend(list("children").iter().rev().map(Value::to_string).filter(|it| seen.insert(it.clone())));
    }
    hosts.into_iter().collect()
}

/// As in Salt, the other variables are the host's config.
fn entry(mut variables: Map) -> Value {
    let mut fields = Map::new();
    if variables.contains("ansible_sudo_pass") {
        fields.insert("sudo", true);
    }
    for (variable, field) in FIELDS {
        let value = variables.remove(variable).map(|value| match value.as_str() {
            Some(text) if field == "sudo" => lang::yaml::scalar(text),
            _ => value,
        });
        fields.extend(value.map(|value| (field, value)));
    }
    fields.extend((!variables.is_empty()).then_some(("minion_opts", variables)));
    fields.into()
}
