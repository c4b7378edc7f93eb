//! The gateway's figures. It needs ffmpeg.

#[cfg(target_os = "linux")]
mod linux;

fn main() {
    #[cfg(target_os = "linux")]
    linux::main();
    #[cfg(not(target_os = "linux"))]
    panic!("this benchmark reads /proc");
}
