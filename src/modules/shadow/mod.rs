//! `shadow`: passwords and their ageing.

mod crypt;

use crate::function::prelude::*;
use crate::tools::command::operand;
use crate::tools::system::{self, Lines, change_account, tool};

/// The fields of /etc/shadow after the name and the password.
const AGES: [&str; 6] = ["lstchg", "min", "max", "warn", "inact", "expire"];

/// Registers functions that set one field with `chage`, each under the name that Salt gives its argument.
macro_rules! chage {
    ($module:ident: $($function:literal $field:ident $flag:literal $doc:literal,)*) => {$({
        arguments! {
            struct Age {
                name: String,
                $field: String,
            }
        }
        let set = |cx: &Cx, it: Age| change_account(cx, tool("chage").args([$flag, &it.$field]), &it.name);
        $module.function($function, set, $doc).unsupported(&["root"]);
    })*};
}

pub fn register(module: &mut Module) {
    module.survives_namesake = &[Kind::Execution];
    module.providers = &["linux_shadow", "mac_shadow"];
    module.function("info", info, "Returns a user's entry in /etc/shadow.").unsupported(&["root"]);
    module.function("list_users", list_users, "Lists the users in /etc/shadow.").unsupported(&["root"]);
    module.function("default_hash", |_, NoArgs| Ok("!"), "Returns what stands for no password.");
    module.function("gen_password", gen_password, "Returns a password's hash, for /etc/shadow.");
    module
        .function("set_password", set_password, "Sets a user's password hash.")
        .takes_secrets()
        .lenient()
        .unsupported(&["root"]);
    module
        .function("del_password", |cx, args| passwd(cx, args, "-d"), "Makes a user's password empty.")
        .unsupported(&["root"]);
    module
        .function("lock_password", |cx, args| passwd(cx, args, "-l"), "Locks a user's password.")
        .unsupported(&["root"]);
    module
        .function("unlock_password", |cx, args| passwd(cx, args, "-u"), "Unlocks a user's password.")
        .unsupported(&["root"]);
    chage! { module:
        "set_date" date "-d" "Sets the day of the last password change, in days since 1970.",
        "set_mindays" mindays "-m" "Sets the fewest days between password changes.",
        "set_maxdays" maxdays "-M" "Sets the most days between password changes.",
        "set_warndays" warndays "-W" "Sets how many days before its password expires a user is warned.",
        "set_inactdays" inactdays "-I" "Sets how many days after its password expires an account is locked.",
        "set_expire" expire "-E" "Sets the day on which an account expires, in days since 1970.",
    }
}

arguments! {
    struct Name {
        name: String,
    }

    struct Password {
        name: String,
        /// A hash. Only macOS takes the password itself.
        password: String,
    }

    struct Generate {
        password: String,
        /// Random by default.
        crypt_salt: Option<String>,
        /// `sha512` or `sha256`.
        algorithm: String = "sha512",
    }
}

/// Every field is empty if there is no such user, or if we may not read the file.
fn info(_: &Cx, Name { name }: Name) -> Result<Map> {
    let entries = Lines::read("/etc/shadow").unwrap_or_default();
    let Some(entry) = entries.iter().find(|entry| entry.split(':').next() == Some(&name)) else {
        return Ok(["name", "passwd"].into_iter().chain(AGES).map(|key| (key, "")).collect());
    };
    let mut fields = entry.split(':').skip(1);
    let mut info = map! { "name" => &name, "passwd" => fields.next().unwrap_or_default() };
    info.extend(AGES.map(|key| (key, fields.next().and_then(|days| days.parse::<i64>().ok()).unwrap_or(-1))));
    Ok(info)
}

fn list_users(cx: &Cx, _: NoArgs) -> Result<Vec<String>> {
    system::require_linux(cx, "passwords")?;
    let entries = Lines::read("/etc/shadow")?;
    let mut names: Vec<_> =
        entries.iter().filter_map(|entry| Some(entry.split_once(':')?.0.to_owned())).collect();
    names.sort();
    Ok(names)
}

fn gen_password(_: &Cx, args: Generate) -> Result<String> {
    crypt::hash(&args.algorithm, &args.password, &args.crypt_salt.map_or_else(crypt::random_salt, Ok)?)
}

fn set_password(cx: &Cx, Password { name, password }: Password) -> Result<bool> {
    if system::is_macos(cx)? {
        return system::directory::set_password(cx, &name, &password).map(|()| true);
    }
    system::require_linux(cx, "passwords")?;
    if [operand(&name)?, &password].iter().any(|field| field.contains([':', '\n'])) {
        bail!("a user's name and password hash can't have a colon or a line break");
    }
    let _accounts = cx.lock(system::ACCOUNTS)?;
    // On stdin, since anyone may read a command line.
    let chpasswd = tool("chpasswd").arg("--encrypted").stdin(format!("{name}:{password}\n"));
    crate::tools::undo::accounts::recording(cx, Some(&name), || chpasswd.read(cx).map(|_| true))
}

fn passwd(cx: &Cx, Name { name }: Name, flag: &str) -> Result<bool> {
    change_account(cx, tool("passwd").arg(flag), &name)
}
