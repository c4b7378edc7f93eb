//! One caller's connection.

use std::io;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

/// A connection on which one line is read and answered.
pub trait Caller: Send + 'static {
    /// Appends to `buffer`, within its capacity. Zero bytes means that the caller has no more to write.
    fn read(&mut self, buffer: &mut Vec<u8>) -> impl Future<Output = io::Result<usize>> + Send;

    /// Writes all of `bytes`.
    fn write_all(&mut self, bytes: &[u8]) -> impl Future<Output = io::Result<()>> + Send;

    /// Returns once nobody could read an answer.
    fn hung_up(&mut self) -> impl Future<Output = ()> + Send;
}

/// A caller on a stream where the end of its input means that it has left.
pub struct StreamCaller<S>(pub S);

impl<S: AsyncRead + AsyncWrite + Unpin + Send + 'static> Caller for StreamCaller<S> {
    async fn read(&mut self, buffer: &mut Vec<u8>) -> io::Result<usize> {
        self.0.read_buf(buffer).await
    }

    async fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes).await
    }

    async fn hung_up(&mut self) {
        while let Ok(1..) = self.0.read(&mut [0; 256]).await {}
    }
}
