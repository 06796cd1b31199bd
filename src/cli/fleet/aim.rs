//! The words that say which hosts a command is about.

use clap::Args;
use lang::error::{Context, Result};

use crate::job::remote::Target;

#[derive(Args, Clone, Default)]
pub struct Aim {
    /// The hosts: a glob of their ids, unless a flag says otherwise
    pub target: Option<String>,
    /// The target is a list of ids, joined by commas
    #[arg(short = 'L', long, group = "kind")]
    list: bool,
    /// The target is a regular expression for ids
    #[arg(short = 'E', long, group = "kind")]
    pcre: bool,
    /// The target is a group of the config's nodegroups
    #[arg(short = 'N', long, group = "kind")]
    nodegroup: bool,
    /// The target is GRAIN:GLOB, by the grains last seen
    #[arg(short = 'G', long, group = "kind")]
    grain: bool,
    /// The target is GRAIN:REGEX
    #[arg(short = 'P', long, group = "kind")]
    grain_pcre: bool,
    /// The target is KEY:GLOB, of the pillar
    #[arg(short = 'I', long, group = "kind")]
    pillar: bool,
    /// The target is KEY:REGEX, of the pillar
    #[arg(short = 'J', long, group = "kind")]
    pillar_pcre: bool,
    /// The target is an address or a network
    #[arg(short = 'S', long, group = "kind")]
    ipcidr: bool,
    /// The target is others, joined by and, or and not
    #[arg(short = 'C', long, group = "kind")]
    compound: bool,
    /// What parts the keys in a target [default: ":"]
    #[arg(long, value_name = "TEXT")]
    delimiter: Option<String>,
}

impl Aim {
    pub fn target(&self) -> Result<Target> {
        let kinds = [
            (self.list, "list"),
            (self.pcre, "pcre"),
            (self.nodegroup, "nodegroup"),
            (self.grain, "grain"),
            (self.grain_pcre, "grain_pcre"),
            (self.pillar, "pillar"),
            (self.pillar_pcre, "pillar_pcre"),
            (self.ipcidr, "ipcidr"),
            (self.compound, "compound"),
        ];
        let mut expression = self.target.clone().context("no target is given; '*' means every host")?;
        if self.list && !expression.contains(',') {
            expression = expression.split_whitespace().collect::<Vec<_>>().join(",");
        }
        Ok(Target {
            kind: kinds.into_iter().find(|(is_set, _)| *is_set).map_or("glob", |(_, kind)| kind).to_owned(),
            expression,
            delimiter: self.delimiter.clone().filter(|it| !it.is_empty()).unwrap_or(":".into()),
        })
    }
}
