//! What a wrapper and its watchdog say to each other.

use crate::{Call, Route, port};
use serde::Deserialize;
use serde_json::{Value, json};
use std::time::{Duration, Instant};

/// A notice is a courtesy, and the player is waiting.
const NOTICE_PATIENCE: Duration = Duration::from_millis(500);

pub enum Reply {
    Playable(String),
    Refused(Refusal),
}

/// A `fallback_native`, and what the notices that follow it need.
pub struct Refusal {
    route: Route,
    asked: Instant,
    url: String,
    answer: Answer,
}

#[derive(Deserialize)]
struct Answer {
    action: String,
    id: String,
    url: Option<String>,
    reason: Option<String>,
    public_message: Option<String>,
}

/// `None` if there is no watchdog, or it gives no sound answer in time.
pub fn ask(route: Route, call: &Call, patience: Duration) -> Option<Reply> {
    let (asked, id) = (Instant::now(), hex::encode(port::random::<16>().ok()?));
    let request = json!({
        "action": "resolve",
        "id": id,
        "url": call.url,
        "player": call.player(),
        "maxHeight": call.max_height(),
        "vrchat_format_arg": call.selector,
        "wrapper_deadline_ms": patience.as_millis() as u64,
    });
    let line = route.ask(without_nulls(request), patience).ok()?;
    let answer = serde_json::from_str(&line).ok().filter(|answer: &Answer| answer.id == id)?;
    match &*answer.action {
        "resolved" => answer.url.filter(|url| is_playable(url)).map(Reply::Playable),
        "fallback_native" => Some(Reply::Refused(Refusal { route, asked, url: call.url.clone(), answer })),
        _ => None,
    }
}

impl Refusal {
    /// Why the watchdog refused, on one line.
    pub fn explanation(&self) -> Option<String> {
        let Answer { public_message, reason, .. } = &self.answer;
        Some(public_message.as_ref().or(reason.as_ref())?.replace(char::is_control, " "))
    }

    pub fn report_fallback(&self) {
        self.send(json!({"action": "og_fallback_notify"}));
    }

    pub fn report_failure(&self, exit_code: Option<i32>, preview: &str) {
        self.send(json!({"action": "wrapper_og_failed", "exit_code": exit_code, "error_preview": preview}));
    }

    fn send(&self, mut notice: Value) {
        notice["url"] = json!(self.url);
        notice["reason"] = json!(self.answer.reason);
        notice["elapsed_ms"] = json!(self.asked.elapsed().as_millis() as u64);
        notice["rid"] = json!(self.answer.id);
        notice["public_message"] = json!(self.answer.public_message);
        let _ = self.route.tell(without_nulls(notice), NOTICE_PATIENCE);
    }
}

fn without_nulls(mut message: Value) -> String {
    if let Some(fields) = message.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    message.to_string()
}

fn is_playable(url: &str) -> bool {
    let is_web = url.split_once("://").is_some_and(|(scheme, rest)| {
        !rest.is_empty() && ["http", "https"].iter().any(|web| scheme.eq_ignore_ascii_case(web))
    });
    is_web && !url.contains(char::is_control)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::paths::PORT_FILE;
    use crate::port::{End, Nonce, Port};
    use std::io::{Read, Write};

    #[test]
    fn a_watchdog_that_hangs_is_given_up_on() {
        let folder = tempfile::tempdir().unwrap();
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let port = Port::new(listener.local_addr().unwrap().port()).unwrap();
        std::fs::write(folder.path().join(PORT_FILE), port.to_line()).unwrap();
        let hanging = std::thread::spawn(move || {
            let (mut stream, mut nonces) = (listener.accept().unwrap().0, [Nonce::default(); 2]);
            stream.read_exact(&mut nonces[0]).unwrap();
            stream.write_all(&[&nonces[1][..], &port.prove(End::Watchdog, nonces)].concat()).unwrap();
            stream.read_exact(&mut [0; 64]).unwrap();
            stream
        });
        let route = Route { pipe: folder.path().join("none"), folder: folder.path().into() };
        let call = Call { url: "https://example.com/v".into(), selector: None };
        assert!(ask(route, &call, Duration::from_millis(200)).is_none());
        hanging.join().expect("the request was sent");
    }
}
