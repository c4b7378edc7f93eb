use meshdog::{Extension, Layouts, Message, Result, Role, Session};
use serde::{Deserialize, Serialize};

/// `[plugins.tally]`
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Options {
    label: String,
}

/// Each link gets its own clone, and so its own count.
#[derive(Clone)]
struct Tally {
    label: String,
    resolves: u64,
}

impl Extension for Tally {
    fn layouts(&self, layouts: &mut Layouts) -> Result<()> {
        layouts.add("tally", &["label", "resolves"])
    }

    fn incoming(&mut self, session: &mut Session, message: Message) -> Option<Message> {
        match (session.role(), &*message.action()) {
            (Role::Node, "resolve") => self.resolves += 1,
            (Role::Node, "get_tally") => {
                session.send(Message::new("tally").with("label", &self.label).with("resolves", self.resolves));
                return None;
            }
            _ => {}
        }
        Some(message)
    }
}

fn main() -> std::process::ExitCode {
    meshdog::main(|registry| {
        registry.extension("tally", "Counts a link's resolves", |options: Options, _| {
            Ok(Tally { label: options.label, resolves: 0 })
        });
    })
}
