//! Answers the size of a large video site's.

use meshdog::video::{Job, Media, Outcome};
use meshdog::{Engine, async_trait};
use std::hash::{DefaultHasher, Hash, Hasher};

/// A URL of about 800 bytes that follows from `source`. A third of it is a signature, which does not compress.
pub fn signed_url(source: &str) -> String {
    let mut hasher = DefaultHasher::new();
    source.hash(&mut hasher);
    let mut random = fastrand::Rng::with_seed(hasher.finish());
    let signature: String = std::iter::repeat_with(|| random.alphanumeric()).take(270).collect();
    let settings: String = ('a'..='z').map(|name| format!("&{name}_option=value%2C{}", name as u8)).collect();
    format!("https://edge7.cdn.example/stream?sig={signature}{settings}")
}

/// Logs a line and answers at once. A request's `padding` comes back in the answer, and `brief` asks for a short URL.
#[derive(Clone)]
pub struct Signed;

#[async_trait]
impl Engine for Signed {
    fn concurrency(&self) -> usize {
        4096
    }

    async fn resolve(&self, job: &Job) -> Outcome {
        job.log("info", "extracting with the default config");
        let text = |text: &str| Some(text.into());
        let mut media = Media {
            url: if job.request.raw("brief").is_some() { job.url.to_string() } else { signed_url(job.url.as_str()) },
            container: text("mp4"),
            video_codec: text("h264"),
            audio_codec: text("aac"),
            protocol: text("http"),
            expires_at: "2099-01-01T00:00:00Z".parse().ok(),
            height: Some(720),
            ..Media::default()
        };
        media.extra.copy_from(&job.request, "padding");
        media.into()
    }
}
