//! What a wrapper and its watchdog say to each other.

use crate::port;
use crate::question::{Question, Wanted};
use crate::route::Route;
use serde::Deserialize;
use serde_json::{Value, json};
use std::time::{Duration, Instant};

/// A notice is a courtesy, and the player is waiting.
const NOTICE_PATIENCE: Duration = Duration::from_millis(500);

pub enum Reply {
    /// What to print.
    Output(String),
    Refused(Box<Refusal>),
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
    json: Option<String>,
    reason: Option<String>,
    public_message: Option<String>,
}

/// `None` if there is no watchdog, or it gives no sound answer in time.
pub fn ask(route: Route, question: Question) -> Option<Reply> {
    let asked = Instant::now();
    let id = hex::encode(port::random::<16>().ok()?);
    let mut request = question.fields;
    request["action"] = json!("resolve");
    request["id"] = json!(id);
    request["url"] = json!(question.url);
    request["wrapper_deadline_ms"] = json!(question.patience.as_millis() as u64);
    let line = route.ask(without_nulls(request), question.patience).ok()?;
    let answer = serde_json::from_str(&line).ok().filter(|answer: &Answer| answer.id == id)?;
    match (&*answer.action, question.wanted) {
        ("resolved", Wanted::Url) => answer.url.filter(|url| is_playable(url)).map(Reply::Output),
        ("resolved", Wanted::Json) => answer.json.map(Reply::Output),
        ("fallback_native", _) => Some(Reply::Refused(Box::new(Refusal { route, asked, url: question.url, answer }))),
        _ => None,
    }
}

impl Refusal {
    /// Whether a rule forbids the URL, to the original too.
    pub fn is_block(&self) -> bool {
        self.answer.reason.as_deref() == Some("blocked")
    }

    /// The explanation, unless the watchdog has none or only stepped aside, which tells the user nothing of the video.
    pub fn advice(&self) -> Option<String> {
        let stepped_aside = matches!(self.answer.reason.as_deref(), Some("original" | "node_busy"));
        (self.answer.public_message.is_some() && !stepped_aside).then(|| self.explanation())
    }

    /// Why the watchdog refused, on one line.
    pub fn explanation(&self) -> String {
        let Answer { public_message, reason, .. } = &self.answer;
        public_message.as_deref().or(reason.as_deref()).unwrap_or("no reason").replace(char::is_control, " ")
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
            let (mut stream, _) = listener.accept().unwrap();
            let mut nonces = [Nonce::default(); 2];
            stream.read_exact(&mut nonces[0]).unwrap();
            stream.write_all(&[&nonces[1][..], &port.prove(End::Watchdog, nonces)].concat()).unwrap();
            stream.read_exact(&mut [0; 64]).unwrap();
            stream
        });
        let route = Route { pipe: folder.path().join("none"), folder: folder.path().into() };
        let patience = Duration::from_millis(200);
        let question =
            Question { url: "https://example.com/v".into(), wanted: Wanted::Url, fields: json!({}), patience };
        assert!(ask(route, question).is_none());
        hanging.join().expect("the request was sent");
    }
}
