//! `nftables`: Linux's packet filter, through `nft`.

mod functions;
mod nft;
mod rule;
mod states;

use crate::function::Module;

pub fn register(module: &mut Module) {
    module.state_facts = super::firewall::FACTS;
    module.function("build_rule", rule::build, "Returns the rule that keywords stand for.");
    functions::register(module);
    states::register(module);
}
