//! A watchdog that the test plays, and ways to see what the wrapper then did.

use crate::original::{COMPLAINT, EXIT_CODE, echo};
use crate::{Home, text};
use meshdog_wrapper::paths::PORT_FILE;
use meshdog_wrapper::port::{End, Nonce, Port, Proof};
use serde_json::Value;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Output, Stdio};

pub const SOURCE: &str = "https://example.com/watch?v=1&list=2";

pub struct Mock {
    pub listener: TcpListener,
    pub port: Port,
}

impl Mock {
    pub fn beside(home: &Home) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = Port::new(listener.local_addr().unwrap().port()).unwrap();
        fs::write(home.tools.join(PORT_FILE), port.to_line()).unwrap();
        Self { listener, port }
    }

    pub fn greet(&self, port: &Port) -> TcpStream {
        let (mut stream, _) = self.listener.accept().unwrap();
        let mut nonces = [Nonce::default(); 2];
        stream.read_exact(&mut nonces[0]).unwrap();
        stream.write_all(&[&nonces[1][..], &port.prove(End::Watchdog, nonces)].concat()).unwrap();
        stream
    }

    pub fn hear(&self) -> (Value, TcpStream) {
        let mut stream = self.greet(&self.port);
        let mut line = String::new();
        stream.read_exact(&mut Proof::default()).unwrap();
        BufReader::new(&stream).read_line(&mut line).unwrap();
        (serde_json::from_str(&line).unwrap(), stream)
    }

    #[track_caller]
    pub fn assert_not_asked(&self) {
        self.listener.set_nonblocking(true).unwrap();
        assert!(self.listener.accept().is_err());
    }

    /// Answers one request, with its id in place of `ID`.
    pub fn answer(&self, line: &str) -> Value {
        let (request, mut stream) = self.hear();
        let _hung_up = stream.write_all(line.replace("ID", &request["id"].to_string()).as_bytes());
        request
    }
}

pub fn start(home: &Home, arguments: &[&str]) -> Child {
    home.wrapper().args(arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

#[track_caller]
pub fn assert_ran_original(wrapper: Child, arguments: &[&str]) {
    let Output { status, stdout, stderr } = wrapper.wait_with_output().unwrap();
    assert_eq!((text(stdout), text(stderr)), (echo(arguments), COMPLAINT.into()));
    assert_eq!(status.code(), Some(EXIT_CODE.into()));
}

#[track_caller]
pub fn error_line(wrapper: Child) -> String {
    let Output { status, stdout, stderr } = wrapper.wait_with_output().unwrap();
    let error = text(stderr);
    assert!(!status.success() && stdout.is_empty(), "{error}");
    assert!(error.starts_with("ERROR: ") && error.lines().count() == 1, "{error}");
    error
}

pub const RESOLVED: &str = "{\"action\":\"resolved\",\"id\":ID,\"url\":\"https://cdn.example/v\"}\n";
pub const REFUSAL: &str =
    "{\"action\":\"fallback_native\",\"id\":ID,\"reason\":\"warp_down\",\"public_message\":\"Not\\nnow\"}\n";
