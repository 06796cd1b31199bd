//! Which Linux this is, by the names that Salt gives to what `os-release` and `lsb-release` say.

use lang::map;
use lang::value::Map;

use super::super::release_grains;

pub const KEYS: &[&str] = &[
    "os",
    "os_family",
    "osfullname",
    "oscodename",
    "osrelease",
    "osrelease_info",
    "osmajorrelease",
    "osfinger",
    "lsb_distrib_id",
    "lsb_distrib_release",
    "lsb_distrib_codename",
    "lsb_distrib_description",
];

/// The `os` grain, where it is not just the name without "Linux", by how that name begins.
const RENAMED: &[(&str, &str)] = &[
    ("Alibaba Cloud", "Alinux"),
    ("AlmaLinux", "AlmaLinux"),
    ("Amazon AMI", "Amazon"),
    ("Arch ARM", "ArchARM"),
    ("Astra (Orel)", "AstraLinuxCE"),
    ("Astra (Smolensk)", "AstraLinuxSE"),
    ("CloudLinux", "CloudLinux"),
    ("Fedora Remix", "Fedora"),
    ("Gentoo", "Gentoo"),
    ("Linux Mint", "Mint"),
    ("Oracle Server", "OEL"),
    ("Pop!_OS", "Pop"),
    ("Red Hat Enterprise", "RedHat"),
    ("Scientific", "ScientificLinux"),
    ("SLES Expanded", "RES"),
    ("SLES", "SUSE"),
    ("Univention", "Univention"),
    ("void", "Void"),
];

/// Each family with its members, between bars. Any other system is a family of its own.
const FAMILIES: &[(&str, &str)] = &[
    (
        "Debian",
        "antiX|AstraLinuxCE|AstraLinuxSE|Cumulus|Deepin|Devuan|elementary|elementary OS|Kali|KDE neon|Linaro|Mendel|\
         Mint|OSMC|Parrot OS|Pop|Raspbian|Trisquel|TurnKey|Ubuntu|Univention",
    ),
    (
        "RedHat",
        "Alinux|AlmaLinux|ALT|AlterOS|Amazon|CentOS|CentOS Stream|CloudLinux|Fedora|OEL|openEuler|RED OS|RES|Rocky|\
         Sangoma|ScientificLinux|Virtuozzo|VMware Photon OS|XCP-ng|XenServer",
    ),
    ("Suse", "openSUSE|openSUSE Leap|openSUSE Tumbleweed|SLED|SUSE|SUSE Enterprise Server"),
    ("Arch", "Antergos|Arch ARM|ArchARM|EndeavourOS|Manjaro|Manjaro ARM"),
    ("Gentoo", "Funtoo"),
];

/// A file of `NAME="value"` lines.
struct Assignments(Map);

impl Assignments {
    fn parse(text: Option<String>) -> Self {
        let unquoted =
            |value: &str| shlex::split(value).map_or_else(|| value.to_owned(), |words| words.join(" "));
        let pairs = text.iter().flat_map(|text| text.lines()).filter_map(|line| line.trim().split_once('='));
        Self(pairs.map(|(name, value)| (name, unquoted(value))).collect())
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.get_str(name)
    }
}

/// `read` gives the text of a file.
pub fn detect(read: &dyn Fn(&str) -> Option<String>) -> Map {
    let release = Assignments::parse(read("/etc/os-release").or_else(|| read("/usr/lib/os-release")));
    let lsb = Assignments::parse(read("/etc/lsb-release"));
    let mut full_name = release.get("NAME").or(lsb.get("DISTRIB_ID")).unwrap_or("Linux").trim();
    let mut os = short_name(full_name);
    let [mut id, mut number, mut codename, description] =
        ["ID", "RELEASE", "CODENAME", "DESCRIPTION"].map(|name| lsb.get(&format!("DISTRIB_{name}")));
    if id.is_none() {
        (id, number) = (release.get("NAME"), release.get("VERSION_ID"));
        codename = release.get("VERSION_CODENAME").or(release.get("PRETTY_NAME"));
        if release.get("CPE_NAME").is_some_and(|name| name.contains(":suse:") || name.contains(":opensuse:"))
        {
            os = "SUSE".into();
            full_name = if full_name == "openSUSE Leap" { "Leap" } else { full_name };
        }
    }
    // These give only their major release in `os-release`.
    if codename.is_some_and(|name| name.starts_with("CentOS Linux")) {
        number = None;
    }
    if matches!(&*os, "Rocky" | "AlmaLinux") {
        codename = codename.map(|name| bracketed(name).unwrap_or(name));
    }
    let elsewhere = || {
        let Some(text) = read("/etc/centos-release") else {
            return read("/etc/debian_version").map(|text| text.trim().to_owned());
        };
        text.split_whitespace()
            .find(|word| word.starts_with(|it: char| it.is_ascii_digit()))
            .map(str::to_owned)
    };
    let mut version =
        number.map(str::to_owned).or_else(elsewhere).or_else(|| release.get("VERSION_ID").map(Into::into));
    let in_version = release.get("VERSION").and_then(bracketed);
    let mut oscodename =
        codename.filter(|name| !name.is_empty() && !name.contains("Red Hat")).map(str::to_owned);
    if let Some((product, number)) =
        release.get("SUSE_SUPPORT_PRODUCT").zip(release.get("SUSE_SUPPORT_PRODUCT_VERSION"))
    {
        oscodename =
            Some(release.get("SUSE_PRETTY_NAME").map_or_else(|| format!("{product} {number}"), Into::into));
        version = Some(number.into());
        full_name = if product == "SUSE Linux Micro" { "SL-Micro" } else { full_name };
    }

    let family = FAMILIES.iter().find(|(_, members)| members.split('|').any(|member| member == os));
    let mut grains = map! {
        "os" => &os,
        "os_family" => family.map_or(&*os, |(family, _)| family),
        "osfullname" => full_name,
        "oscodename" => oscodename.as_deref().or(release.get("VERSION_CODENAME")).or(in_version).unwrap_or_default(),
    };
    grains.extend(release_grains(&os, full_name, &version.unwrap_or_default()));
    let lsb = [("id", id), ("release", number), ("codename", codename), ("description", description)];
    grains.extend(lsb.into_iter().filter_map(|(name, value)| Some((format!("lsb_distrib_{name}"), value?))));
    grains
}

fn short_name(full_name: &str) -> String {
    let name = full_name.replace(" GNU/Linux", "").replace(" Linux", "").replace("/Linux", "");
    RENAMED.iter().find(|(start, _)| name.starts_with(start)).map_or(name, |(_, os)| (*os).to_owned())
}

fn bracketed(text: &str) -> Option<&str> {
    Some(text.split_once('(')?.1.split_once(')')?.0)
}

#[cfg(test)]
mod tests {
    use lang::value::Value;

    use super::*;

    #[test]
    fn distributions_have_the_grains_that_salt_gives_them() {
        let table = lang::yaml::load(include_str!("releases.yaml"), "releases.yaml").unwrap();
        for (name, case) in table.as_map().unwrap() {
            let grains = detect(&|path| case.get(path).map(Value::to_string));
            assert_eq!(
                grains.sorted(),
                case.get("grains").and_then(Value::as_map).unwrap().sorted(),
                "{name}"
            );
        }
    }
}
