//! Groups, through the shadow suite.

use super::{Add, ChangeId, Groups};
use crate::function::prelude::*;
use crate::os::accounts::{self, Group};
use crate::tools::command::operand;
use crate::tools::system::{self, change_account, tool};

pub struct ShadowSuite;

impl Groups for ShadowSuite {
    fn find(&self, _: &Cx, name: &str) -> Result<Option<Group>> {
        Ok(accounts::group_by_name(name))
    }

    fn all(&self, cx: &Cx) -> Result<Vec<Group>> {
        Ok(system::account_names(cx, "group")?.iter().filter_map(|it| accounts::group_by_name(it)).collect())
    }

    fn add(&self, cx: &Cx, args: Add) -> Result<bool> {
        let groupadd =
            tool("groupadd").args(id_flags(args.gid, args.non_unique)).args(args.system.then_some("-r"));
        change_account(cx, groupadd, &args.name)
    }

    fn delete(&self, cx: &Cx, name: &str) -> Result<bool> {
        change_account(cx, tool("groupdel"), name)
    }

    fn set_id(&self, cx: &Cx, args: ChangeId) -> Result<bool> {
        change_account(cx, tool("groupmod").args(id_flags(Some(args.gid), args.non_unique)), &args.name)
    }

    fn set_member(&self, cx: &Cx, name: &str, user: &str, is_member: bool) -> Result<bool> {
        let flag = if is_member { "--add" } else { "--delete" };
        change_account(cx, tool("gpasswd").args([flag, operand(user)?]), name)
    }

    fn set_members(&self, cx: &Cx, name: &str, users: &[String]) -> Result<bool> {
        change_account(cx, tool("gpasswd").arg("--members").arg(users.join(",")), name)
    }
}

fn id_flags(gid: Option<u32>, non_unique: bool) -> impl Iterator<Item = String> {
    gid.into_iter()
        .flat_map(move |gid| [format!("--gid={gid}")].into_iter().chain(non_unique.then(|| "-o".into())))
}
