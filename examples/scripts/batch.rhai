// {"action":"batch","id":"1","urls":[…]} is answered by the node with {"action":"batch_result","answers":[…]}.

// It counts against the node's limits as one request for each URL.
fn cost_batch(request) {
    if type_of(request.urls) == "array" { request.urls.len() } else { 1 }
}

fn serve_batch(request) {
    if type_of(request.urls) != "array" {
        return refuse("protocol_error", "A batch needs a list of `urls`.");
    }
    resolve(request.urls, |answers| #{ answers: answers })
}
