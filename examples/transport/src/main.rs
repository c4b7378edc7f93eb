use meshdog::stream::StreamTransport;
use meshdog::{Endpoint, NoOptions};
use tokio::net::{UnixListener, UnixStream};

fn address(endpoint: Endpoint) -> String {
    format!("\0{}", endpoint.url().path())
}

fn main() -> std::process::ExitCode {
    meshdog::main(|registry| {
        registry.transport("abstract", "Linux's abstract sockets", &["abstract"], |_: NoOptions, _| {
            let dialling = StreamTransport::new(async |url| Ok(UnixStream::connect(address(url)).await?));
            Ok(dialling.listening(async |url| Ok(UnixListener::bind(address(url))?)))
        });
    })
}
