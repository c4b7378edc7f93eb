// A node tells all its links, unprompted, that a URL is stale, and each watchdog forgets its answer.

const FEATURE = "stale";
const LAYOUTS = #{ stale: ["url"] };

let version = 0;

// In a node: a site that replaces each stream after three seconds.
fn engine(request) {
    if host_of(request.url) != "live.example" { return; }
    after(3000, || {
        evict(request.url);
        broadcast(#{ action: "stale", url: request.url });
    });
    version += 1;
    resolved(`https://cdn.example/live-${version}.m3u8`)
}

// In a watchdog.
fn incoming(message) {
    if role() == "watchdog" && message.action == "stale" {
        evict(message.url);
        print(`an answer for ${host_of(message.url)} is stale`);
        consume();
    }
}
