//! The official builds of yt-dlp and deno, for machines without Python.

use crate::managed::progress::Progress;
use crate::options::Options;
use crate::program::executable;
use meshdog_core::anyhow::{Context, bail, ensure};
use meshdog_core::{Result, blocking};
use meshdog_engine_common::http_client;
use reqwest::{Client, Response};
use sha2::{Digest, Sha256};
use std::env::consts::{ARCH, EXE_SUFFIX, OS};
use std::io::Read;
use std::path::Path;
use std::time::Duration;
use tokio::fs;
use tokio::io::AsyncWriteExt;
use url::Url;

const MAX_PROGRAM_BYTES: u64 = 512 << 20;
const MAX_CHECKSUM_BYTES: usize = 64 << 10;
const STALL_TIMEOUT: Duration = Duration::from_secs(30);

/// A file in a release.
struct Asset<'a> {
    program: &'static str,
    release: &'a Url,
    name: String,
    /// The file that holds its checksum.
    sums: String,
}

fn assets(options: &Options) -> Result<[Asset<'_>; 2]> {
    let (ytdlp, deno_system) = match (OS, ARCH) {
        ("windows", "x86_64") => ("yt-dlp.exe", "pc-windows-msvc"),
        ("windows", "aarch64") => ("yt-dlp_arm64.exe", "pc-windows-msvc"),
        ("linux", "x86_64") => ("yt-dlp_linux", "unknown-linux-gnu"),
        ("linux", "aarch64") => ("yt-dlp_linux_aarch64", "unknown-linux-gnu"),
        ("macos", _) => ("yt-dlp_macos", "apple-darwin"),
        _ => bail!("there is no build for {OS} on {ARCH}; install Python instead"),
    };
    let deno = format!("deno-{ARCH}-{deno_system}.zip");
    let ytdlp_release = &options.ytdlp_release_url;
    let deno_release = &options.deno_release_url;
    Ok([
        Asset { program: "yt-dlp", release: ytdlp_release, name: ytdlp.into(), sums: "SHA2-256SUMS".into() },
        Asset { program: "deno", release: deno_release, sums: format!("{deno}.sha256sum"), name: deno },
    ])
}

/// Fills `folder`. What has not changed since the install in `old` is copied from there.
pub async fn install(folder: &Path, old: Option<&Path>, options: &Options, progress: Progress) -> Result<()> {
    let client = client(options).await?;
    for asset in assets(options)? {
        let target = executable(folder, asset.program);
        fs::create_dir_all(target.parent().unwrap_or(folder)).await?;
        let checksum = asset.published_checksum(&client).await?;
        match old {
            Some(old) if asset.is_in(old, &checksum).await => {
                fs::copy(executable(old, asset.program), &target).await?;
            }
            _ => {
                let download = folder.join(&asset.name);
                asset.download(&client, &download, &checksum, progress).await?;
                blocking(move || unpack(&download, &target, asset.program)).await?;
            }
        }
        fs::write(folder.join(asset.program).with_extension("sha256"), checksum).await?;
    }
    Ok(())
}

pub async fn is_outdated(folder: &Path, options: &Options) -> Result<bool> {
    let [ytdlp, _] = assets(options)?;
    let checksum = ytdlp.published_checksum(&client(options).await?).await?;
    Ok(!ytdlp.is_in(folder, &checksum).await)
}

async fn client(options: &Options) -> Result<Client> {
    let builder = Client::builder().connect_timeout(STALL_TIMEOUT).read_timeout(STALL_TIMEOUT);
    // No redirect may take a download off TLS.
    let urls = [&options.ytdlp_release_url, &options.deno_release_url];
    let builder = builder.https_only(urls.iter().all(|url| url.scheme() == "https"));
    http_client(builder, options.proxy.as_ref()).await
}

impl Asset<'_> {
    async fn get(&self, client: &Client, name: &str) -> Result<Response> {
        let url = format!("{}/{name}", self.release.as_str().trim_end_matches('/'));
        Ok(client.get(url).send().await?.error_for_status()?)
    }

    async fn is_in(&self, folder: &Path, checksum: &str) -> bool {
        let recorded = fs::read_to_string(folder.join(self.program).with_extension("sha256")).await;
        recorded.is_ok_and(|recorded| recorded == checksum)
    }

    async fn published_checksum(&self, client: &Client) -> Result<String> {
        let mut response = self.get(client, &self.sums).await?;
        let mut text = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            text.extend_from_slice(&chunk);
            ensure!(text.len() <= MAX_CHECKSUM_BYTES, "{} is too long", self.sums);
        }
        checksum_in(&String::from_utf8_lossy(&text), &self.name)
            .with_context(|| format!("{} has no checksum for {}", self.sums, self.name))
    }

    async fn download(&self, client: &Client, path: &Path, checksum: &str, progress: Progress) -> Result<()> {
        let mut response = self.get(client, &self.name).await?;
        let bar = progress.download(self.program, response.content_length());
        let mut file = fs::File::create(path).await?;
        let mut digest = Sha256::new();
        while let Some(chunk) = response.chunk().await? {
            bar.inc(chunk.len() as u64);
            ensure!(bar.position() <= MAX_PROGRAM_BYTES, "{} is too large", self.name);
            digest.update(&chunk);
            file.write_all(&chunk).await?;
        }
        file.flush().await?;
        ensure!(
            hex::encode(digest.finalize()) == checksum,
            "{} does not match its published checksum; try again later",
            self.name
        );
        Ok(())
    }
}

/// Reads `sha256sum`'s lines, and the `Hash : …` that PowerShell writes for deno's Windows build.
fn checksum_in(text: &str, name: &str) -> Option<String> {
    let hash = text.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [hash, file] if file.trim_start_matches('*') == name => Some(hash),
        ["Hash", ":", hash] => Some(hash),
        _ => None,
    });
    hash.map(str::to_lowercase)
}

/// Makes `download`, or the program inside it, the executable `target`.
fn unpack(download: &Path, target: &Path, program: &str) -> Result<()> {
    let mut source = std::fs::File::open(download)?;
    let mut file = std::fs::File::create(target)?;
    if download.extension().is_some_and(|extension| extension == "zip") {
        let mut archive = zip::ZipArchive::new(source)?;
        let entry = archive.by_name(&format!("{program}{EXE_SUFFIX}"))?;
        std::io::copy(&mut entry.take(MAX_PROGRAM_BYTES), &mut file)?;
    } else {
        std::io::copy(&mut source, &mut file)?;
    }
    #[cfg(unix)]
    file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
    file.sync_all()?;
    Ok(std::fs::remove_file(download)?)
}

#[cfg(test)]
mod tests {
    use super::checksum_in;

    #[test]
    fn a_checksum_is_read_in_both_published_forms() {
        let list = "aa  yt-dlp\nbb  yt-dlp_linux.zip\ncc *yt-dlp_linux\n";
        assert_eq!(checksum_in(list, "yt-dlp_linux").as_deref(), Some("cc"));
        assert_eq!(checksum_in(list, "yt-dlp.exe"), None);
        let powershell = "\r\nAlgorithm : SHA256\r\nHash      : 0AFF\r\nPath      : C:\\a\\deno.zip\r\n";
        assert_eq!(checksum_in(powershell, "deno.zip").as_deref(), Some("0aff"));
    }
}
