// A node counts the resolves on each link, and tells the watchdog after each.
const FEATURE = "tally";
const LAYOUTS = #{ tally: ["resolves"] };

fn incoming(message) {
    if role() == "node" && message.action == "resolve" {
        this.resolves = (this.resolves ?? 0) + 1;
        send(#{ action: "tally", resolves: this.resolves });
    } else if message.action == "tally" {
        print(`${message.resolves} so far`);
        consume();
    }
}
