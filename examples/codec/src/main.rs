use meshdog::{Codec, Layouts, Message, NoOptions, Result, TaggedRow};

struct Postcard;

impl Codec for Postcard {
    fn encode(&self, message: &Message, layouts: &Layouts) -> Result<Vec<u8>> {
        Ok(postcard::to_stdvec(&TaggedRow(layouts.row(message)?))?)
    }

    fn decode(&self, payload: &[u8], layouts: &Layouts) -> Result<Message> {
        let TaggedRow(row) = postcard::from_bytes(payload)?;
        layouts.message(&row)
    }
}

fn main() -> std::process::ExitCode {
    meshdog::main(|registry| {
        registry.codec("postcard", "Postcard arrays", |_: NoOptions, _| Ok(Postcard));
    })
}

#[test]
fn keeps_the_codec_contract() {
    meshdog::testkit::check_codec(&Postcard);
}
