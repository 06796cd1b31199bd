//! Turns a state's keywords into the options of a rule, in the order that iptables needs them.

use super::Family;
use crate::function::is_global;
use crate::function::prelude::*;
use crate::tools::command;
use crate::tools::system::{comma_list, texts};

/// The options of targets, which iptables knows only after `--jump`.
const OF_TARGETS: &str = "j jump add-set and-mark and-tos checksum-fill clamp-mss-to-pmtu clustermac ctevents \
    ctmask del-set ecn-tcp-remove exist expevents gateway hash-init hashmode helper label local-node \
    log-ip-options log-level log-prefix log-tcp-options log-tcp-sequence log-uid map-set mask mss new nfmask \
    nflog-group nflog-prefix nflog-range nflog-threshold nodst notrack on-ip on-port or-mark or-tos persistent \
    queue-balance queue-bypass queue-num random random-fully rateest-ewmalog rateest-interval rateest-name \
    reject-with restore restore-mark sack-perm save-mark selctx set-class set-dscp set-dscp-class set-mark \
    set-mss set-tos set-xmark strip-options timeout timestamp to to-destination to-ports to-source total-nodes \
    tproxy-mark ttl-dec ttl-inc ttl-set type ulog-cprange ulog-nlgroup ulog-prefix ulog-qthreshold wscale \
    xor-mark xor-tos zone zone-orig zone-reply dst-pfx hl-dec hl-inc hl-set hmark-dport-mask hmark-dst-prefix \
    hmark-mod hmark-offset hmark-proto-mask hmark-rnd hmark-spi-mask hmark-sport-mask hmark-src-prefix \
    hmark-tuple led-always-blink led-delay led-trigger-id queue-cpu-fanout src-pfx to-port addr and-mask delude \
    honeypot or-mask prefix reset reuse set-mac shift static tarpit tname ttl";

/// The matches that have an option `--name`, which a state gives as `name_`.
const NAMED_MATCHES: [&str; 3] = ["pknock", "quota2", "recent"];

arguments! {
    pub(super) struct Build {
        table: String = "filter",
        chain: Option<String>,
        /// With `full`: the action, such as `A` or `insert`.
        command: Option<String>,
        position: String = "",
        /// Return a whole command line.
        full: bool = false,
        family: Family = "ipv4",
        options: Keywords,
    }
}

pub(super) fn build(cx: &Cx, args: Build) -> Result<String> {
    let rule = options(args.options.0)?;
    if !args.full {
        return Ok(rule);
    }
    let Build { table, position, family, .. } = args;
    let (chain, action) = args.chain.zip(args.command).context("'full' needs a chain and a command")?;
    let program = command::which(cx, family.program()).unwrap_or_else(|| family.program().into());
    Ok(format!("{} --wait -t {table} {} {chain} {position} {rule}", program.display(), flag(&action)))
}

fn flag(name: &str) -> String {
    format!("{}{name}", if name.len() == 1 { "-" } else { "--" })
}

/// Parts `! ` or nothing from a value that may begin with `!` or `not`.
fn negation(value: &str) -> (&'static str, &str) {
    let after_not = || value.strip_prefix("not").filter(|rest| !rest.starts_with(char::is_alphabetic));
    value.strip_prefix('!').or_else(after_not).map_or(("", value), |rest| ("! ", rest.trim_start()))
}

/// One word, whatever it holds. Quotes that the user put around it are not a part of it.
fn quoted(text: &str) -> String {
    let text = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(text);
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

/// A null is the value of an option that takes none.
fn text_of(value: &Value) -> String {
    texts(value).join(",")
}

struct Builder {
    given: Map,
    parts: Vec<String>,
}

impl Builder {
    fn push(&mut self, flag: &str, value: &str) {
        let (not, value) = negation(value);
        self.parts.push(format!("{not}{flag} {value}").trim_end().to_owned());
    }

    fn take(&mut self, key: &str, flag: &str) {
        if let Some(value) = self.given.remove(key) {
            self.push(flag, &text_of(&value));
        }
    }

    fn load(&mut self, extension: &str) {
        let part = format!("-m {extension}");
        if !self.parts.contains(&part) {
            self.parts.push(part);
        }
    }

    fn rename(&mut self, from: &str, to: &str) {
        if let Some(value) = self.given.remove(from) {
            self.given.insert(to, value);
        }
    }

    fn matches(&mut self) {
        for name in comma_list(&self.given.remove("match").unwrap_or_default()) {
            self.parts.push(format!("-m {name}"));
            if NAMED_MATCHES.contains(&&*name) {
                self.take("name_", "--name");
            }
        }
        self.take("proto", "--proto");
        for set in texts(&self.given.remove("match-set").unwrap_or_default()) {
            self.parts.push("-m set".into());
            self.push("--match-set", &set);
        }
        if self.given.contains("connstate") {
            self.load("state");
            self.take("connstate", "--state");
        }
    }

    fn ports(&mut self, has_protocol: bool) -> Result<()> {
        self.take("dport", "--dport");
        self.take("sport", "--sport");
        for key in ["dports", "sports"] {
            let Some(ports) = self.given.remove(key).as_ref().map(texts) else { continue };
            if !has_protocol {
                bail!("'{key}' needs a protocol");
            }
            // One `!` negates the whole list.
            let (nots, ports): (String, Vec<_>) = ports.iter().map(|port| negation(port)).unzip();
            self.load("multiport");
            self.parts.push(format!(
                "{}--{key} {}",
                if nots.is_empty() { "" } else { "! " },
                ports.join(",")
            ));
        }
        Ok(())
    }

    fn take_target(&mut self) -> Vec<String> {
        let option = |key: &str| {
            Some(match text_of(&self.given.remove(key)?) {
                value if value.is_empty() => format!("--{key}"),
                value if value.contains(char::is_whitespace) => format!("--{key} {}", quoted(&value)),
                value => format!("--{key} {value}"),
            })
        };
        OF_TARGETS.split_whitespace().filter_map(option).collect()
    }
}

pub fn options(mut given: Map) -> Result<String> {
    given.retain(|key, _| !is_global(&key.text()) && key != "name" && key != "save");
    let mut rule = Builder { given, parts: Vec::new() };
    rule.rename("target", "jump");
    if rule.given.get_str("match") != Some("policy") {
        rule.rename("proto", "protocol");
    }
    let has_protocol = ["protocol", "p"].iter().any(|key| rule.given.contains(key));
    for (key, flag) in [("if", "-i"), ("of", "-o"), ("protocol", "-p"), ("p", "-p")] {
        rule.take(key, flag);
    }
    rule.matches();
    rule.ports(has_protocol)?;
    if let Some(comment) = rule.given.remove("comment") {
        rule.load("comment");
        rule.parts.push(format!("--comment {}", quoted(&comment.text())));
    }
    // Without a value, `set` is the option of the match `recent`.
    if rule.given.flag("set") {
        rule.take("set", "--match-set");
    }
    let target = rule.take_target();
    for (key, value) in std::mem::take(&mut rule.given) {
        rule.push(&flag(&key.text()), &text_of(&value));
    }
    Ok([rule.parts, target].concat().join(" "))
}
