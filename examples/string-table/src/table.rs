use meshdog::{Codec, Layouts, Message, Result, lock};

/// Each slot is a line of JSON, or else an empty line if it is the same as in the link's last message.
#[derive(Default)]
pub struct Table(std::sync::Mutex<Vec<String>>);

impl Codec for Table {
    fn for_link(&self) -> Option<Box<dyn Codec>> {
        Some(Box::new(Self::default()))
    }

    fn encode(&self, message: &Message, layouts: &Layouts) -> Result<Vec<u8>> {
        let mut table = lock(&self.0);
        let sent = std::mem::replace(&mut *table, layouts.row(message)?.slots().map(String::from).collect());
        let lines = table.iter().enumerate().map(|(at, slot)| if sent.get(at) == Some(slot) { "" } else { slot });
        Ok(Vec::from_iter(lines).join("\n").into())
    }

    fn decode(&self, payload: &[u8], layouts: &Layouts) -> Result<Message> {
        let mut table = lock(&self.0);
        let slot = |(at, line): (usize, &str)| table.get(at).filter(|_| line.is_empty()).map_or(line, |it| it).into();
        *table = str::from_utf8(payload)?.split('\n').take(512).enumerate().map(slot).collect();
        meshdog::anyhow::ensure!(table.iter().map(String::len).sum::<usize>() <= 4 << 20, "it is over 4 MiB");
        layouts.message(&serde_json::from_str(&format!("[{}]", table.join(",")))?)
    }
}
