//! Where `log_file` leads: a file, or a syslog server.

use std::io::{self, Write};
use std::net::{TcpStream, ToSocketAddrs, UdpSocket};
use std::path::{Path, PathBuf};
use std::time::Duration;

use lang::error::{Context, Result};
use tracing::Level;

/// How long a syslog server may hold up a run. After one failure it is left alone.
const PATIENCE: Duration = Duration::from_secs(2);

/// By their numbers.
const FACILITIES: &str = "KERN USER MAIL DAEMON AUTH SYSLOG LPR NEWS UUCP CRON AUTHPRIV FTP NTP SECURITY CONSOLE \
    SOLCRON LOCAL0 LOCAL1 LOCAL2 LOCAL3 LOCAL4 LOCAL5 LOCAL6 LOCAL7";

pub enum LogFile {
    Plain(PathBuf),
    Syslog { server: Server, facility: usize },
}

pub enum Server {
    Socket(PathBuf),
    Udp(String),
    Tcp(String),
}

impl LogFile {
    /// A path, or `file://SOCKET`, `udp://HOST:PORT` or `tcp://HOST:PORT`, each perhaps with `/LOG_FACILITY`.
    pub fn parse(written: &Path) -> Result<Self> {
        let Some((scheme @ ("file" | "udp" | "tcp"), rest)) =
            written.to_str().and_then(|it| it.split_once("://"))
        else {
            return Ok(Self::Plain(written.to_owned()));
        };
        let (address, name) = rest.rsplit_once("/LOG_").unwrap_or((rest, "USER"));
        let facility = FACILITIES.split(' ').position(|known| known == name);
        let facility =
            facility.with_context(|| format!("log_file: there is no syslog facility LOG_{name}"))?;
        let host = address.trim_end_matches('/');
        let has_port = host.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        let host = if has_port { host.to_owned() } else { format!("{host}:514") };
        let server = match scheme {
            "udp" => Server::Udp(host),
            "tcp" => Server::Tcp(host),
            _ => Server::Socket(address.into()),
        };
        Ok(Self::Syslog { server, facility })
    }

    pub fn is_remote(&self) -> bool {
        matches!(self, Self::Syslog { server: Server::Udp(_) | Server::Tcp(_), .. })
    }

    /// Makes a plain file before it has a line. A failure shows when there is one.
    pub fn create(&self) {
        if let Self::Plain(path) = self {
            let _ = open(path);
        }
    }

    /// The file is opened for each line, so it may be rotated under a daemon.
    pub fn write(&self, level: Level, line: &str) -> io::Result<()> {
        match self {
            Self::Plain(path) => {
                let now = chrono::Local::now().format("%Y-%m-%d %H:%M:%S,%3f");
                open(path)?.write_all(format!("{now} {line}").as_bytes())
            }
            Self::Syslog { server, facility } => {
                let severities = [(Level::ERROR, 3), (Level::WARN, 4), (Level::INFO, 6)];
                let severity = severities.into_iter().find(|it| it.0 == level).map_or(7, |it| it.1);
                let head = format!("<{}>saltern[{}]: ", facility * 8 + severity, std::process::id());
                line.lines().try_for_each(|part| server.send(format!("{head}{part}\n").as_bytes()))
            }
        }
    }
}

fn open(path: &Path) -> io::Result<std::fs::File> {
    crate::os::private::append(path).or_else(|_| {
        path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        crate::os::private::append(path)
    })
}

impl Server {
    fn send(&self, message: &[u8]) -> io::Result<()> {
        let resolve =
            |host: &str| host.to_socket_addrs()?.next().ok_or(io::Error::other("it has no address"));
        match self {
            Self::Socket(path) => crate::os::net::send_datagram(path, message, PATIENCE),
            Self::Udp(host) => {
                let address = resolve(host)?;
                let socket = UdpSocket::bind(if address.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" })?;
                socket.send_to(message, address).map(drop)
            }
            Self::Tcp(host) => {
                let mut stream = TcpStream::connect_timeout(&resolve(host)?, PATIENCE)?;
                stream.set_write_timeout(Some(PATIENCE))?;
                stream.write_all(message)
            }
        }
    }
}
