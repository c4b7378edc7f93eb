// A caller on the pipe writes a request with the action "prefetch", and is answered at once. The watchdog resolves
// it in the background, so that the same request with the action "resolve" finds its answer in the cache.

fn pipe_prefetch(request) {
    // It is not accepted while 16 others are under way.
    #{ accepted: prefetch(request) }
}
