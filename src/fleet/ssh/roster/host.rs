//! One entry of a roster, checked, over the config's defaults.

use std::path::PathBuf;
use std::time::Duration;

use lang::error::Error;
use lang::value::{FromValue, Map, Value};

use crate::config::Opts;

/// It has no `Debug`, since it may hold passwords.
pub struct Host {
    pub id: String,
    pub address: String,
    /// Without these three, the user's config for `ssh` decides.
    pub user: Option<String>,
    pub port: Option<u16>,
    pub key: Option<PathBuf>,
    pub config_file: Option<PathBuf>,
    pub identities_only: bool,
    pub password: Option<String>,
    pub passphrase: Option<String>,
    pub options: Vec<String>,
    pub forwards: Vec<String>,
    pub keepalive: bool,
    pub keepalive_interval: Option<u64>,
    pub keepalive_count: u64,
    pub timeout: Duration,
    pub tty: bool,
    /// Whom to become.
    pub sudo: Option<String>,
    pub sudo_password: Option<String>,
    pub thin_dir: Option<String>,
    pub wipes: bool,
    pub path: Option<String>,
    pub umask: Option<u32>,
    pub grains: Map,
    /// For the host's config, with those grains.
    pub settings: Map,
}

/// Salt acts on these. Other fields are the user's own.
const REFUSED: [&str; 3] = ["winrm", "ssh_pre_flight", "ssh_pre_hook"];

/// With the field that is at fault.
type Checked<T> = Result<T, (&'static str, Error)>;

struct Fields<'a> {
    own: Map,
    opts: &'a Opts,
}

impl Fields<'_> {
    /// The config's default for a field is the key `ssh_FIELD`.
    fn get<T: FromValue>(&self, name: &'static str) -> Checked<Option<T>> {
        let default = || self.opts.raw().get(&format!("ssh_{}", name.trim_start_matches("ssh_")));
        let value = self.own.get(name).or_else(default).filter(|value| !value.is_null() && *value != "");
        value
            .map(|value| T::from_value(value.clone()).map_err(|error| (name, error.context(name))))
            .transpose()
    }

    fn flag(&self, name: &'static str) -> Checked<bool> {
        Ok(self.get(name)?.unwrap_or_default())
    }

    /// The config's mapping, under the host's own.
    fn merged(&self, name: &'static str) -> Checked<Map> {
        let mut all = self.opts.raw().get_map(&format!("ssh_{name}")).cloned().unwrap_or_default();
        all.extend(self.get::<Map>(name)?.unwrap_or_default());
        Ok(all)
    }

    fn text(&self, name: &'static str) -> Checked<Option<String>> {
        let text = self.get::<String>(name)?;
        refuse_if(text.iter().any(|it| it.contains(['\n', '\r', '\0'])), name, "must be one line")?;
        Ok(text)
    }

    /// `ssh` puts a name into the shell commands of its config, such as a `ProxyCommand`.
    fn name(&self, field: &'static str, default: Option<&str>) -> Checked<Option<String>> {
        let name = self.get::<String>(field)?.or(default.map(str::to_owned));
        let is_plain = |letter: char| letter.is_alphanumeric() || r"._-:%@+=\[]".contains(letter);
        let is_odd = name.as_ref().is_some_and(|name| name.starts_with('-') || !name.chars().all(is_plain));
        refuse_if(is_odd, field, "must be a plain name, with no space, no quote and no dash at its start")?;
        Ok(name)
    }
}

fn refuse_if(is_bad: bool, field: &'static str, why: &str) -> Checked<()> {
    if is_bad { Err((field, Error::new(format!("'{field}' {why}")))) } else { Ok(()) }
}

impl Host {
    pub fn new(id: &str, own: Map, opts: &Opts) -> Checked<Self> {
        for field in REFUSED {
            refuse_if(own.flag(field), field, "is not supported by saltern")?;
        }
        let fields = Fields { own, opts };
        let address = fields.name("host", Some(id))?.unwrap_or_default();
        let timeout = fields.get("timeout")?.unwrap_or(Duration::from_secs(60));
        refuse_if(timeout.is_zero(), "timeout", "must be more than 0")?;
        let password = fields.text("passwd")?;
        let sudo_user = fields.name("sudo_user", Some("root"))?;
        let forwards = fields.get::<Vec<String>>("remote_port_forwards")?.unwrap_or_default().join(",");
        let options = fields.get::<Vec<String>>("ssh_options")?.unwrap_or_default();

        let mut settings = fields.merged("minion_opts")?;
        let mut grains = settings.get_map("grains").cloned().unwrap_or_default();
        grains.extend(fields.merged("grains")?);
        settings.extend((!grains.is_empty()).then(|| ("grains", grains.clone())));
        settings.extend(fields.get::<Map>("mine_functions")?.map(|functions| ("mine_functions", functions)));

        let is_left_to_ssh = fields.own.get("user").is_some_and(Value::is_null);
        let usual_key =
            || Some(PathBuf::from(&opts.pki_dir).join("ssh/salt-ssh.rsa")).filter(|it| it.is_file());
        Ok(Self {
            id: id.to_owned(),
            address: address.trim_matches(['[', ']']).to_owned(),
            user: fields.name("user", (!is_left_to_ssh).then_some("root"))?,
            port: fields.get("port")?,
            key: match fields.text("priv")? {
                Some(key) => (key != "agent-forwarding").then(|| key.into()),
                None => usual_key().filter(|_| !opts.ssh_use_home_key),
            },
            config_file: None,
            identities_only: fields.flag("identities_only")?,
            passphrase: fields.text("priv_passwd")?,
            options: options.into_iter().map(unquoted).collect(),
            forwards: forwards
                .split(',')
                .filter(|it| !it.is_empty())
                .map(|it| it.trim().to_owned())
                .collect(),
            keepalive: fields.get("keepalive")?.unwrap_or(true),
            keepalive_interval: fields.get("keepalive_interval")?,
            keepalive_count: fields.get("keepalive_count_max")?.unwrap_or(3),
            timeout,
            tty: fields.flag("tty")?,
            sudo: if fields.flag("sudo")? { sudo_user } else { None },
            sudo_password: fields.text("sudo_passwd")?.or(password.clone()),
            password,
            thin_dir: fields.text("thin_dir")?,
            wipes: (opts.ssh_wipe || opts.rand_thin_dir) && !fields.flag("disable_wipe")?,
            path: fields.text("set_path")?,
            umask: fields.get::<u32>("cmd_umask")?.map(|mask| mask & 0o777),
            grains,
            settings,
        })
    }
}

/// Salt passes an option through a shell, so rosters have `ProxyCommand="ssh -W %h:%p gate"`.
fn unquoted(option: String) -> String {
    match shlex::split(&option).as_deref() {
        Some([word]) if option.ends_with(['"', '\'']) => word.clone(),
        _ => option,
    }
}
