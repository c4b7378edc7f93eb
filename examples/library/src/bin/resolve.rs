#[tokio::main]
async fn main() -> meshdog::Result<()> {
    for page in std::env::args().skip(1) {
        let media = meshdog::resolve(&page).await?;
        println!("{}", media.url);
    }
    Ok(())
}
