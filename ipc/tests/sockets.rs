//! Real sockets and pipes, in scratch folders.

#[macro_use]
extern crate harness;

use std::io::{ErrorKind, Read};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use saltern_ipc::{Address, Listener, Stream, read_frame, receive, send, write_frame};

fn main() -> std::process::ExitCode {
    harness::main()
}

fn pair() -> [Stream; 2] {
    let listener = Listener::temporary(None).unwrap();
    [Stream::connect(listener.address()).unwrap(), listener.accept().unwrap()]
}

#[test]
fn one_thread_reads_while_another_writes() {
    let (ends, message) = (pair(), vec![7; 3 << 20]);
    thread::scope(|scope| {
        for end in &ends {
            scope.spawn(|| assert_eq!(read_frame(&*end, usize::MAX).unwrap().as_ref(), Some(&message)));
            scope.spawn(|| write_frame(&*end, &message).unwrap());
        }
    });
}

#[test]
fn the_last_message_arrives_before_the_end() {
    let [client, server] = pair();
    send(&server, "goodbye").unwrap();
    drop(server);
    assert_eq!(receive(&client).unwrap(), Some("goodbye".to_owned()));
    assert_eq!(receive::<String>(&client).unwrap(), None);
}

#[test]
fn a_shutdown_frees_a_reader_and_a_writer_at_either_end() {
    for round in 0..40 {
        let ends = pair();
        let mut end = &ends[round % 2];
        thread::scope(|scope| {
            scope.spawn(move || assert_eq!(end.read(&mut [0]).unwrap(), 0));
            scope.spawn(move || assert!(write_frame(end, &vec![0; 4 << 20]).is_err()));
            // Sometimes before the threads block, and sometimes after.
            (0..round * 10).for_each(|_| thread::yield_now());
            end.shutdown();
        });
    }
}

#[test]
fn closing_wakes_accept_and_does_not_wait_for_it() {
    let listener = Listener::temporary(None).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::NotConnected));
        listener.close();
    });
    let unattended = Listener::temporary(None).unwrap();
    let _waiting = Stream::connect(unattended.address()).unwrap();
    unattended.close();
}

#[test]
fn closing_wakes_accept_however_the_two_meet() {
    for round in 0..1000 {
        let (listener, is_accepting) = (Listener::temporary(None).unwrap(), AtomicBool::new(false));
        if round % 2 == 1 {
            // On Windows, a client that has come and gone keeps the pipe busy.
            drop(Stream::connect(listener.address()).unwrap());
        }
        thread::scope(|scope| {
            scope.spawn(|| {
                is_accepting.store(true, Ordering::SeqCst);
                let error = std::iter::repeat_with(|| listener.accept()).find_map(Result::err);
                assert_eq!(error.unwrap().kind(), ErrorKind::NotConnected);
            });
            while !is_accepting.load(Ordering::SeqCst) {
                thread::yield_now();
            }
            listener.close();
        });
    }
}

#[test]
fn a_fixed_address_has_one_listener_at_a_time() {
    let folder = tempfile::tempdir().unwrap();
    let address = Address::new(folder.path(), "daemon");
    assert_eq!(address, Address::new(&folder.path().join("."), "daemon"));
    let absent = Stream::connect(&address).unwrap_err();
    assert!(absent.kind() == ErrorKind::NotFound && absent.to_string().contains(&address.to_string()));
    let first = Listener::bind(&address).unwrap();
    assert_eq!(Listener::bind(&address).unwrap_err().kind(), ErrorKind::AddrInUse);
    drop(first);
    let second = Listener::bind(&address).unwrap();
    send(Stream::connect(&address).unwrap(), &1_u8).unwrap();
    assert_eq!(receive(second.accept().unwrap()).unwrap(), Some(1_u8));
}

#[cfg(unix)]
mod unix {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::PermissionsExt;
    use std::os::unix::net::UnixListener;

    use super::*;

    #[test]
    fn a_socket_lives_in_a_private_folder_that_goes_with_it() {
        let listener = Listener::temporary(None).unwrap();
        let folder = listener.address().path().parent().unwrap().to_owned();
        assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o700);
        drop(listener);
        assert!(!folder.exists());
    }

    #[test]
    fn a_long_folder_still_gives_a_path_that_macos_can_bind() {
        let scratch = tempfile::tempdir().unwrap();
        let long = scratch.path().join("x".repeat(120));
        let (fixed, temporary) = (Address::new(&long, "daemon"), Listener::temporary(Some(&long)).unwrap());
        assert_ne!(fixed, Address::new(&long, "other"));
        for address in [&fixed, temporary.address()] {
            assert!(address.path().as_os_str().len() < 104, "{address}");
        }
        Stream::connect(temporary.address()).unwrap();
    }

    #[test]
    fn a_stale_socket_is_replaced_but_an_open_folder_is_refused() {
        let scratch = tempfile::tempdir_in("/tmp").unwrap();
        let address = Address::new(scratch.path(), "daemon");
        drop(Listener::bind(&address).unwrap());
        drop(UnixListener::bind(address.path()).unwrap());
        drop(Listener::bind(&address).unwrap());
        fs::set_permissions(scratch.path().join("daemon"), Permissions::from_mode(0o755)).unwrap();
        assert!(Listener::bind(&address).unwrap_err().to_string().contains("must be 0700"));
    }

    #[test]
    #[ignore = "a process that another test starts"]
    fn stranger() {
        let Some(folder) = std::env::var_os("FOLDER").map(std::path::PathBuf::from) else { return };
        let listener = UnixListener::bind(folder.join("theirs")).unwrap();
        let mut turned_away = std::os::unix::net::UnixStream::connect(folder.join("ours/socket")).unwrap();
        assert_eq!(turned_away.read(&mut [0]).unwrap(), 0);
        println!("\nturned away");
        assert_eq!(listener.accept().unwrap().0.read(&mut [0]).unwrap(), 0);
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn neither_end_talks_to_another_user_even_if_the_folder_lets_them_in() {
        use std::io::{BufRead, BufReader};
        use std::os::unix::process::CommandExt;
        use std::process::{Command, Stdio};

        if !nix::unistd::geteuid().is_root() {
            harness::skip("only root can start a process as another user");
        }
        let scratch = tempfile::tempdir_in("/tmp").unwrap();
        let listener = Listener::bind(&Address::new(scratch.path(), "ours")).unwrap();
        for path in listener.address().path().ancestors().take(3) {
            fs::set_permissions(path, Permissions::from_mode(0o777)).unwrap();
        }
        let accepting = thread::spawn(move || receive::<u8>(listener.accept().unwrap()).unwrap());
        // This path works even where the other user may not enter the build folder.
        let mut command = Command::new("/proc/self/exe");
        command.args(["--exact", "--ignored", "--nocapture", "unix::stranger"]).env("FOLDER", scratch.path());
        let mut stranger = command.uid(65534).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(stranger.stdout.take().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap() == "turned away"));

        let refusal = Stream::connect(&Address::from_path(scratch.path().join("theirs"))).unwrap_err();
        assert!(refusal.to_string().ends_with("belongs to another user"), "{refusal}");
        assert!(stranger.wait().unwrap().success());
        send(Stream::connect(&Address::new(scratch.path(), "ours")).unwrap(), &1_u8).unwrap();
        assert_eq!(accepting.join().unwrap(), Some(1));
    }
}

#[test]
fn input_can_be_waited_for_and_a_closed_peer_is_seen() {
    let listener = Listener::temporary(None).unwrap();
    let client = Stream::connect(listener.address()).unwrap();
    let (server, long) = (listener.accept().unwrap(), std::time::Duration::from_secs(60));
    assert!(!server.wait_for_input(std::time::Duration::ZERO) && !server.is_closed());
    saltern_ipc::write_frame(&client, b"hello").unwrap();
    assert!(server.wait_for_input(long));
    saltern_ipc::read_frame(&server, 5).unwrap();
    drop(client);
    assert!(server.wait_for_input(long) && server.is_closed());
}
