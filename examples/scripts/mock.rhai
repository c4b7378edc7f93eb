// A mock server for a client of your own: run `meshdog node` with it, and no site is asked.

fn engine(request) {
    switch host_of(request.url) {
        "down.example" => refuse("warp_down", "The mock is down for this host."),
        "late.example" => wait(2000, || resolved("https://cdn.example/late.mp4")),
        _ => resolved(`https://cdn.example/${host_of(request.url)}.mp4`) + #{ container: "mp4", protocol: "http" },
    }
}

// Without a FEATURE, this sees every link, and may answer with any frame at all.
fn incoming(message) {
    if role() == "node" && message.action == "resolve" && host_of(message.url ?? "") == "busy.example" {
        send(#{ action: "rate_limited", id: message.id, meshAction: "resolve", retryAfterSeconds: 1 });
        consume();
    }
}
