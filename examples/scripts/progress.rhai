// A slow engine that says how it is going. `meshdog resolve` shows each report as it comes.

// Reports cross a link only if both ends list this feature.
const FEATURE = "progress";

fn engine(request) {
    if host_of(request.url) == "slow.example" {
        work_from(0)
    }
}

fn work_from(percent) {
    if percent == 100 {
        return resolved("https://cdn.example/slow.mp4");
    }
    progress(#{ percent: percent, message: "converting" });
    wait(500, || work_from(percent + 25))
}
