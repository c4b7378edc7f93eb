use axum::{Router, extract::ConnectInfo, routing::get};
use std::net::SocketAddr;

#[tokio::main]
async fn main() -> meshdog::Result<()> {
    let socket = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("ws://{}/mesh", socket.local_addr()?);
    let (mesh, listener) =
        meshdog::websocket::mount(url.parse()?, |request| request.get::<ConnectInfo<SocketAddr>>().map(|peer| peer.0));
    let node = meshdog::start_node(meshdog::config::Sources::default().read()?).await?;
    node.serve(Box::new(listener))?;
    println!("{url}");
    let app = Router::new().route("/", get("A site of your own")).route_service("/mesh", mesh);
    Ok(axum::serve(socket, app.into_make_service_with_connect_info::<SocketAddr>()).await?)
}
