//! `file` and `remote-exec` against the lab's `sshd`, which each test serves on a loopback port of its own.

use std::cell::RefCell;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::process::{Command, Stdio};
use std::thread;

use tempfile::TempDir;
use terrane_provider::rules::with_members;
use terrane_value::{Marks, Type};

use super::*;
use crate::{connection_schema, schema};

struct Server {
    dir: TempDir,
    port: u16,
}

/// Serves each connection to a new loopback port on a thread of its own.
fn listen(serve: impl Fn(TcpStream) -> io::Result<()> + Clone + Send + 'static) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let serve = serve.clone();
            thread::spawn(move || serve(stream));
        }
    });
    port
}

fn shell(dir: &std::path::Path, commands: &str) -> String {
    let output = Command::new("/bin/sh").args(["-ec", commands]).current_dir(dir).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

impl Server {
    /// It accepts the keys `user` and `rsa`, and certificates from `ca`, which also signed its own key `host`.
    fn start() -> Self {
        let dir = tempfile::tempdir().unwrap();
        shell(
            dir.path(),
            r#"for name in host user ca certified stranger; do ssh-keygen -q -N '' -t ed25519 -f $name; done
            ssh-keygen -q -N '' -t rsa -b 2048 -m PEM -f rsa
            ssh-keygen -q -s ca -I user -n "$(id -un)" certified.pub
            ssh-keygen -q -s ca -I host -h -n 127.0.0.1 host.pub
            cat user.pub rsa.pub >authorized
            printf '%s\n' "HostKey $PWD/host" "HostCertificate $PWD/host-cert.pub" "AuthorizedKeysFile $PWD/authorized" \
                "TrustedUserCAKeys $PWD/ca.pub" 'StrictModes no' 'PasswordAuthentication no' \
                'KbdInteractiveAuthentication no' 'PermitUserRC no' "SetEnv HOME=$PWD \"PATH=$PATH\"" >config"#,
        );
        let lab = env::var_os("LAB").expect("these tests need the lab: run lab/install, then `source lab/env`");
        let (sshd, config) = (PathBuf::from(lab).join("env/bin/sshd"), dir.path().join("config"));
        assert!(sshd.exists(), "{} is missing: run lab/install", sshd.display());
        let port = listen(move |stream| {
            let mut server = Command::new(&sshd);
            server.args(["-i", "-e", "-f"]).arg(&config).stdin(OwnedFd::from(stream.try_clone()?));
            server.stdout(OwnedFd::from(stream)).stderr(Stdio::piped());
            server.output().map(|ended| eprintln!("{}", String::from_utf8_lossy(&ended.stderr)))
        });
        Self { dir, port }
    }

    fn path(&self, name: &str) -> String {
        self.dir.path().join(name).display().to_string()
    }

    fn read(&self, name: &str) -> Value {
        fs::read_to_string(self.path(name)).unwrap().into()
    }

    fn connection(&self, more: &[(&str, Value)]) -> Value {
        let basics = [
            ("host", "127.0.0.1".into()),
            ("port", i64::from(self.port).into()),
            ("user", shell(self.dir.path(), "id -un").into()),
            ("private_key", self.read("user")),
            ("script_path", self.path("script %RAND%.sh").into()),
            ("timeout", "60s".into()),
        ];
        with_members(&with_members(&connection_schema().empty_value(), &basics), more)
    }

    fn provision(
        &self,
        kind: &str,
        arguments: &[(&str, Value)],
        more: &[(&str, Value)],
    ) -> Result<Vec<String>, Diagnostic> {
        let config = with_members(&schema(kind).unwrap().empty_value(), arguments);
        let agent = Some(self.dir.path().join("agent")).filter(|socket| socket.exists());
        let lines = RefCell::new(Vec::new());
        let output = |line: &str| lines.borrow_mut().push(line.to_owned());
        let settings = Settings::read(&self.connection(more), agent)?;
        run_with(kind, &config, &settings, &RootDir::CURRENT, &mut Report::new(kind, false, &output), &|| false)?;
        Ok(lines.take())
    }

    /// The last line of output.
    fn exec(&self, lines: &[&str], more: &[(&str, Value)]) -> Result<String, Diagnostic> {
        let inline = Value::list(Type::String, lines.iter().map(|line| (*line).into()));
        Ok(self.provision("remote-exec", &[("inline", inline)], more)?.pop().unwrap())
    }

    /// Why one attempt to connect fails.
    fn refusal(&self, more: &[(&str, Value)]) -> String {
        let settings = Settings::read(&self.connection(more), None).unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(connect::attempt(&settings)).err().unwrap()
    }
}

#[test]
fn scripts_run_on_a_terminal_and_are_emptied_afterwards() {
    let server = Server::start();
    assert_eq!(server.exec(&["x=é", "test -t 1 && printf $x"], &[]).unwrap(), "é");
    let failed = server.exec(&["echo oops", "exit 3"], &[]).unwrap_err();
    assert!(failed.detail.ends_with("Process exited with status 3. Output: oops"), "{failed}");
    assert_eq!(shell(server.dir.path(), "ls script* | wc -l; cat script*"), "2");

    shell(server.dir.path(), "echo 'echo one' >1; printf '#!/bin/cat\ntwo' >2");
    let scripts = Value::list(Type::String, ["1", "2"].map(|name| server.path(name).into()));
    assert_eq!(
        server.provision("remote-exec", &[("scripts", scripts)], &[]).unwrap()[2..],
        ["one", "#!/bin/cat", "two"]
    );
}

#[test]
fn files_and_directories_arrive_under_names_that_stay_text() {
    let server = Server::start();
    shell(
        server.dir.path(),
        r#"mkdir -p tree/inner/empty a b "it's \$(x)"; head -c 3000000 /dev/urandom >tree/inner/big"#,
    );
    let send = |what: (&str, String), to: &str| {
        server.provision("file", &[(what.0, what.1.into()), ("destination", server.path(to).into())], &[])
    };
    send(("content", "text".into()), "it's $(x)/a b").unwrap();
    assert_eq!(server.read("it's $(x)/a b"), "text".into());
    send(("source", server.path("tree")), "a").unwrap();
    send(("source", server.path("tree/")), "b").unwrap();
    send(("source", server.path("config")), "copy").unwrap();
    assert_eq!(shell(server.dir.path(), "diff -r tree a/tree; diff -r tree b; cmp config copy; echo same"), "same");
    assert!(send(("content", String::new()), "missing/file").unwrap_err().detail.contains("No such file"));
    assert!(send(("source", server.path("missing")), "a").unwrap_err().detail.contains("cannot be read"));
}

#[test]
fn keys_certificates_and_host_keys_are_checked() {
    let server = Server::start();
    let certified = [("private_key", server.read("certified")), ("certificate", server.read("certified-cert.pub"))];
    for accepted in [
        &certified[..],
        &[("private_key", server.read("rsa"))],
        &[("host_key", server.read("host.pub"))],
        &[("host_key", server.read("ca.pub"))],
    ] {
        assert_eq!(server.exec(&["echo in"], accepted).unwrap(), "in");
    }
    assert_eq!(
        server.refusal(&[("private_key", server.read("stranger")), ("password", "wrong".into())]),
        "the host refused the private key and the password"
    );
    assert!(server.refusal(&[("host_key", server.read("stranger.pub"))]).contains("not the one configured"));
    assert!(server.refusal(&[("host_key", server.read("ca.pub")), ("host", "127.1".into())]).contains("for this host"));
}

#[test]
fn an_agent_logs_in_and_is_forwarded() {
    let server = Server::start();
    let mut agent =
        Command::new("ssh-agent").args(["-D", "-a", &server.path("agent")]).stdout(Stdio::piped()).spawn().unwrap();
    // It prints its socket once it listens.
    let mut printed = BufReader::new(agent.stdout.take().unwrap());
    printed.read_line(&mut String::new()).unwrap();
    shell(server.dir.path(), "SSH_AUTH_SOCK=agent ssh-add -q stranger user");
    let keyless = [("private_key", Value::null(Type::String)), ("agent_identity", server.path("user").into())];
    let keys = server.exec(&["ssh-add -l | grep -c ED25519"], &keyless);
    agent.kill().unwrap();
    agent.wait().unwrap();
    assert_eq!(keys.unwrap(), "2");
}

/// A proxy that leads only to `port`, after a handshake of the given requests and answers.
fn proxy(port: u16, script: Vec<(Vec<u8>, &'static [u8])>) -> Value {
    let port = listen(move |mut client| {
        for (expected, answer) in &script {
            let mut request = vec![0; expected.len()];
            client.read_exact(&mut request)?;
            assert_eq!(request, *expected);
            client.write_all(answer)?;
        }
        let mut server = TcpStream::connect(("127.0.0.1", port))?;
        let (mut from, mut to) = (server.try_clone()?, client.try_clone()?);
        thread::spawn(move || io::copy(&mut from, &mut to));
        io::copy(&mut client, &mut server)?;
        server.shutdown(std::net::Shutdown::Both)
    });
    i64::from(port).into()
}

#[test]
fn bastions_and_proxies_lead_to_the_host() {
    let (server, bastion) = (Server::start(), Server::start());
    let hop = [
        ("bastion_host", "127.0.0.1".into()),
        ("bastion_port", i64::from(bastion.port).into()),
        ("bastion_private_key", bastion.read("user")),
        ("bastion_host_key", bastion.read("host.pub")),
        ("host_key", server.read("host.pub")),
    ];
    assert_eq!(server.exec(&["echo $HOME"], &hop).unwrap(), server.dir.path().display().to_string());
    assert_eq!(server.refusal(&hop[..2]), "at the bastion, the host refused the private key");

    let target = format!("127.0.0.1:{}", server.port);
    let connect = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\nProxy-Authorization: Basic dTpw\r\n\r\n");
    let http = proxy(server.port, vec![(connect.into(), b"HTTP/1.1 200 OK\r\n\r\n")]);
    let request = [&[5, 1, 0, 1, 127, 0, 0, 1][..], &server.port.to_be_bytes()].concat();
    let socks = proxy(
        server.port,
        vec![
            (vec![5, 2, 0, 2], &[5, 2]),
            (b"\x01\x01u\x01p".into(), &[1, 0]),
            (request, &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]),
        ],
    );
    for (scheme, port) in [("http", http), ("socks5", socks)] {
        let login = [("proxy_user_name", "u".into()), ("proxy_user_password", "p".into())];
        let through = [("proxy_scheme", scheme.into()), ("proxy_host", "127.0.0.1".into()), ("proxy_port", port)];
        assert_eq!(server.exec(&["echo in"], &[&through[..], &login].concat()).unwrap(), "in");
    }
}

#[test]
fn a_timeout_gives_its_cause_and_hides_a_sensitive_host() {
    let server = Server::start();
    let silent = listen(|mut stream| io::copy(&mut stream, &mut io::sink()).map(drop));
    let host = Value::from("127.0.0.1").with_marks(Marks::SENSITIVE);
    let error =
        server.exec(&["true"], &[("host", host), ("port", i64::from(silent).into()), ("timeout", "100ms".into())]);
    assert_eq!(error.unwrap_err().detail, "No SSH connection to (sensitive value) within 100ms: there was no answer.");
    for name in ["private_key", "host_key", "timeout", "target_platform"] {
        let error = server.exec(&["true"], &[(name, "hunter2".into())]).unwrap_err();
        assert!(error.detail.contains(name) && !error.to_string().contains("hunter2"), "{error}");
    }
}
