//! The named pipe.

use crate::*;
use std::ffi::c_void;
use std::os::windows::io::AsRawHandle;
use std::ptr::null_mut;
use windows_sys::Win32::Security::Authorization::{
    ConvertSecurityDescriptorToStringSecurityDescriptorW, SDDL_REVISION_1,
};
use windows_sys::Win32::Security::{DACL_SECURITY_INFORMATION, GetKernelObjectSecurity, LABEL_SECURITY_INFORMATION};
use windows_sys::Win32::System::Threading::{CreateRemoteThread, LPTHREAD_START_ROUTINE};

unsafe extern "system" {
    fn GetModuleHandleA(name: *const u8) -> *mut c_void;
    fn GetProcAddress(library: *mut c_void, name: *const u8) -> LPTHREAD_START_ROUTINE;
}

/// The pipe is busy between one caller and the watchdog's next instance.
fn open_pipe(home: &Home) -> fs::File {
    let mut pipe = None;
    testkit::eventually("the pipe opens", || {
        pipe = fs::File::options().read(true).write(true).open(&home.pipe).ok();
        pipe.is_some()
    });
    pipe.unwrap()
}

#[test]
fn the_pipe_admits_one_user_and_low_integrity() {
    let home = Home::new();
    let _watchdog = home.watchdog();
    let pipe = open_pipe(&home);
    let parts = DACL_SECURITY_INFORMATION | LABEL_SECURITY_INFORMATION;
    let mut descriptor = [0u64; 128];
    let mut text = null_mut();
    let mut length = 0;
    // SAFETY: the buffer is of the size given, and the text is read only once it has been made.
    let sddl = unsafe {
        let buffer = descriptor.as_mut_ptr().cast();
        assert_ne!(GetKernelObjectSecurity(pipe.as_raw_handle(), parts, buffer, 1024, &mut length), 0);
        let made = ConvertSecurityDescriptorToStringSecurityDescriptorW(
            buffer,
            SDDL_REVISION_1,
            DACL_SECURITY_INFORMATION,
            &mut text,
            &mut length,
        );
        assert_ne!(made, 0);
        String::from_utf16_lossy(std::slice::from_raw_parts(text, length as usize))
    };
    assert!(sddl.matches("(A;").count() == 1, "{sddl}");
    assert!(sddl.contains(";;;S-1-5-21-") || sddl.contains(";;;LA)"), "{sddl}");
    // Wine cannot write a label as text. These are the entry's header, "no write up", and S-1-16-4096.
    let low_label = b"\x11\0\x14\0\x01\0\0\0\x01\x01\0\0\0\0\0\x10\0\x10\0\0";
    let bytes = descriptor.map(u64::to_ne_bytes);
    assert!(memchr::memmem::find(bytes.as_flattened(), low_label).is_some(), "{descriptor:x?}");
}

#[test]
fn a_name_that_another_program_holds_is_refused() {
    let home = Home::new();
    let _first = home.watchdog();
    let (mut second, _) = Server::start(&mut home.meshdog(&["run"]), "already running");
    assert!(!second.process.wait().unwrap().success());
}

#[test]
fn a_path_that_is_not_a_pipe_is_refused_with_the_right_form() {
    fails_saying(&mut Home::new().meshdog(&["--set", "pipe.path=meshdog.sock"]), r"\\.\pipe\NAME");
}

#[test]
fn a_caller_that_reads_late_still_gets_its_whole_answer() {
    let home = Home::new();
    let watchdog = home.watchdog();
    let mut pipe = open_pipe(&home);
    let id = "i".repeat(200_000);
    let video = Site::start().video;
    writeln!(pipe, r#"{{"action":"resolve","id":"{id}","url":"{video}"}}"#).unwrap();
    watchdog.says("127.0.0.1");
    let mut answer = String::new();
    BufReader::new(pipe).read_line(&mut answer).unwrap();
    assert!(answer.contains(&id) && answer.ends_with("}\n"));
}

#[test]
fn ctrl_c_ctrl_break_and_closing_the_console_stop_it_cleanly() {
    const CTRL_EVENTS: [usize; 3] = [0, 1, 2];
    for event in CTRL_EVENTS {
        let home = Home::new();
        let mut watchdog = home.watchdog();
        // A console delivers an event by starting a thread at `CtrlRoutine`. No API closes just one program's.
        // SAFETY: system libraries lie at one address in every process, and the routine is a thread's entry point.
        let thread = unsafe {
            let library = GetModuleHandleA(c"kernelbase.dll".as_ptr().cast());
            let routine = GetProcAddress(library, c"CtrlRoutine".as_ptr().cast()).unwrap();
            let process = watchdog.process.as_raw_handle();
            CreateRemoteThread(process, null_mut(), 0, Some(routine), event as _, 0, null_mut())
        };
        assert!(!thread.is_null());
        watchdog.says("stopping");
        assert!(watchdog.process.wait().unwrap().success(), "event {event}");
    }
}

#[test]
fn a_worker_ends_with_a_watchdog_that_is_killed() {
    let home = Home::wrapped();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let ytdlp = format!("plugins.ytdlp.path={}", home.original().display());
    let mut meshdog = home.meshdog(&["--set", "node.engines=ytdlp", "--set", &ytdlp]);
    meshdog.env(original::REPORT_TO, listener.local_addr().unwrap().to_string());
    let watchdog = Server::start(&mut meshdog, "waiting for callers");
    let mut worker = None;
    listener.set_nonblocking(true).unwrap();
    testkit::eventually("a worker starts", || {
        worker = listener.accept().ok();
        worker.is_some()
    });
    let (worker, _) = worker.unwrap();
    worker.set_nonblocking(true).unwrap();
    drop(watchdog);
    testkit::eventually("it ends", || {
        !worker.peek(&mut [0]).is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock)
    });
}
