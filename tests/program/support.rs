//! Runs the binary in a folder of its own, on ports that the system picks.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_junctionmq");
pub const PATIENCE: Duration = Duration::from_secs(60);

/// The working folder of a test's commands. Their data folder is the default one, `data`, within it.
pub struct Home(TempDir);

impl Home {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Any program, without the `JUNCTIONMQ_*` variables of whoever runs the tests.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        for (name, _) in env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("JUNCTIONMQ_")) {
            command.env_remove(name);
        }
        command.current_dir(self.0.path()).env("JUNCTIONMQ_FREE_PORTS", "true");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// The binary, with the words of `line` as its arguments.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(line.split_whitespace());
        command
    }

    pub fn serve(&self, flags: &str) -> Broker<'_> {
        self.launch(self.command("serve").args(flags.split_whitespace()))
    }

    /// Serves with `text` as the configuration file.
    pub fn serve_configured(&self, text: &str) -> Broker<'_> {
        self.write("mq.toml", text);
        self.serve("--config mq.toml")
    }

    /// Runs a command that serves, until it says that it is ready.
    pub fn launch(&self, command: &mut Command) -> Broker<'_> {
        let log = fs::File::create(self.path("stderr")).unwrap();
        let mut child = command.stderr(log).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        let banner: Vec<_> = lines.take_while(|line| line != "Ready.").collect();
        let broker = Broker { home: self, child, banner };
        assert!(!broker.banner.is_empty(), "the broker did not start: {}", broker.log());
        broker
    }
}

impl Drop for Home {
    /// Ends a broker that a failed test left in the background.
    fn drop(&mut self) {
        if thread::panicking() {
            self.command("stop").output().ok();
        }
    }
}

/// A broker in the foreground. Dropping it is `kill -9`.
pub struct Broker<'a> {
    home: &'a Home,
    child: Child,
    pub banner: Vec<String>,
}

impl Broker<'_> {
    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    /// The URL that the broker printed for a listener.
    pub fn url(&self, listener: &str) -> &str {
        let line = self.banner.iter().find_map(|line| line.strip_prefix(&format!("  {listener} ")));
        line.and_then(|line| line.split_whitespace().next()).expect("the listener is open")
    }

    pub fn address(&self, listener: &str) -> &str {
        self.url(listener).split_once("://").unwrap().1
    }

    /// A command such as `send` that is aimed at this broker.
    pub fn client(&self, line: &str) -> Command {
        let mut command = self.home.command(line);
        command.env("JUNCTIONMQ_AMQP_URL", self.url("amqp")).env("JUNCTIONMQ_URL", self.url("http"));
        command
    }

    /// A command that reads `input`.
    pub fn client_given(&self, line: &str, input: &str) -> Command {
        self.home.write("input", input);
        let mut command = self.client(line);
        command.stdin(fs::File::open(self.home.path("input")).unwrap());
        command
    }

    /// A listener's URL with `USER:PASSWORD` in it.
    pub fn url_as(&self, listener: &str, login: &str) -> String {
        self.url(listener).replace("://", &format!("://{login}@"))
    }

    pub fn log(&self) -> String {
        self.home.read("stderr")
    }

    pub fn wait_for_log(&self, text: &str) {
        wait_until(text, || self.log().contains(text));
    }

    pub fn wait(mut self) -> ExitStatus {
        wait_until("the broker to end", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap()
    }

    pub fn stop_with(self, signal: Signal) -> ExitStatus {
        kill_process(self.pid(), signal).unwrap();
        self.wait()
    }

    pub fn stop(self) {
        assert!(self.stop_with(Signal::TERM).success());
    }
}

impl Drop for Broker<'_> {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

/// The ways in which a command is expected to end.
pub trait Expect {
    /// Its standard output, after success.
    fn succeeds(&mut self) -> String;

    /// Its one line of error, after exit code 1.
    fn fails(&mut self) -> String;

    /// Its exit code.
    fn exits(&mut self) -> Option<i32>;

    fn json(&mut self) -> Value {
        serde_json::from_str(&self.succeeds()).unwrap()
    }
}

/// Runs a command to its end. One that hangs is killed, and so fails its test.
fn finish(command: &mut Command) -> Output {
    let child = command.spawn().unwrap();
    let (pid, (ended, output)) = (Pid::from_child(&child), mpsc::channel());
    thread::spawn(move || ended.send(child.wait_with_output().unwrap()));
    output.recv_timeout(PATIENCE).unwrap_or_else(|_| {
        kill_process(pid, Signal::KILL).unwrap();
        output.recv().unwrap()
    })
}

impl Expect for Command {
    fn exits(&mut self) -> Option<i32> {
        finish(self).status.code()
    }

    #[track_caller]
    fn succeeds(&mut self) -> String {
        let Output { status, stdout, stderr } = finish(self);
        assert!(status.success(), "{self:?} ended with {status}: {}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }

    #[track_caller]
    fn fails(&mut self) -> String {
        let output = finish(self);
        let error = String::from_utf8(output.stderr).unwrap();
        assert_eq!((output.status.code(), error.lines().count()), (Some(1), 1), "{self:?} said {error:?}");
        error
    }
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in {text:?}");
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting for: {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

/// Connects and sends `greeting`.
pub fn dial(address: &str, greeting: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(greeting).unwrap();
    stream
}

/// Everything that the peer sends until it closes or resets the connection.
pub fn read_until_closed(mut stream: TcpStream) -> String {
    let mut bytes = Vec::new();
    if let Err(error) = stream.read_to_end(&mut bytes) {
        assert_eq!(error.kind(), std::io::ErrorKind::ConnectionReset);
    }
    String::from_utf8_lossy(&bytes).into()
}

pub const HEALTH_REQUEST: &[u8] = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n";

#[track_caller]
pub fn assert_healthy(address: &str) {
    assert_mentions(&read_until_closed(dial(address, HEALTH_REQUEST)), &["HTTP/1.1 200", r#"{"role":"leader"}"#]);
}
