//! The floor: a relay with a watchdog's sockets and none of its work. Lines go up and come back in order.

use super::signed::signed_url;
use meshdog::Message;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, BufWriter};
use tokio::net::{TcpListener, TcpStream, UnixListener, UnixStream};
use tokio::sync::mpsc;

/// Serves `meshdog.sock` in the current folder, through the line server at the address in its first argument.
pub async fn relay() {
    let upstream = TcpStream::connect(std::env::args().nth(1).unwrap()).await.unwrap();
    upstream.set_nodelay(true).unwrap();
    let (down, up) = upstream.into_split();
    let (asking, mut asked) = mpsc::channel::<(String, UnixStream)>(4096);
    let (waiting, mut waiters) = mpsc::channel(4096);
    tokio::spawn(async move {
        let mut up = BufWriter::with_capacity(1 << 16, up);
        while let Some((line, caller)) = asked.recv().await {
            waiting.send(caller).await.unwrap();
            up.write_all(line.as_bytes()).await.unwrap();
            if asked.is_empty() {
                up.flush().await.unwrap();
            }
        }
    });
    tokio::spawn(async move {
        let mut down = BufReader::with_capacity(1 << 16, down);
        let mut line = Vec::new();
        while down.read_until(b'\n', &mut line).await.unwrap() > 0 {
            waiters.recv().await.unwrap().write_all(&line).await.unwrap();
            line.clear();
        }
    });
    let pipe = UnixListener::bind("meshdog.sock").unwrap();
    while let Ok((mut caller, _)) = pipe.accept().await {
        let asking = asking.clone();
        tokio::spawn(async move {
            let mut line = String::new();
            BufReader::with_capacity(1024, &mut caller).read_line(&mut line).await.unwrap();
            asking.send((line, caller)).await.unwrap();
        });
    }
}

/// Starts what the floor talks to, and returns its address.
pub async fn line_server() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(async move {
        let (stream, _) = listener.accept().await.unwrap();
        stream.set_nodelay(true).unwrap();
        let (requests, answers) = stream.into_split();
        let mut requests = BufReader::with_capacity(1 << 16, requests).lines();
        let mut answers = BufWriter::with_capacity(1 << 16, answers);
        while let Ok(Some(line)) = requests.next_line().await {
            let request = Message::parse(line).unwrap();
            let answer =
                Message::new("resolved").with("id", request.id()).with("url", signed_url(&request.str("url").unwrap()));
            answers.write_all((answer.into_json() + "\n").as_bytes()).await.unwrap();
            if requests.get_ref().buffer().is_empty() {
                answers.flush().await.unwrap();
            }
        }
    });
    address
}
