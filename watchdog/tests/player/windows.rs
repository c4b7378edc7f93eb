//! The named pipe.

use crate::*;
use std::os::windows::io::AsRawHandle;
use std::ptr::null_mut;
use windows_sys::Win32::Security::Authorization::{
    ConvertSecurityDescriptorToStringSecurityDescriptorW, SDDL_REVISION_1,
};
use windows_sys::Win32::Security::{
    DACL_SECURITY_INFORMATION, GetKernelObjectSecurity, LABEL_SECURITY_INFORMATION,
};

#[test]
fn the_pipe_admits_one_user_and_low_integrity() {
    let home = Home::new();
    let _watchdog = home.watchdog();
    let pipe = fs::File::options().read(true).write(true).open(&home.pipe).unwrap();
    let parts = DACL_SECURITY_INFORMATION | LABEL_SECURITY_INFORMATION;
    let (mut descriptor, mut text, mut length) = ([0u64; 128], null_mut(), 0);
    // SAFETY: the buffer is of the size given, and the text is read only once it has been made.
    let sddl = unsafe {
        let buffer = descriptor.as_mut_ptr().cast();
        assert_ne!(
            GetKernelObjectSecurity(pipe.as_raw_handle(), parts, buffer, 1024, &mut length),
            0
        );
        let made = ConvertSecurityDescriptorToStringSecurityDescriptorW(
            buffer,
            SDDL_REVISION_1,
            parts,
            &mut text,
            &mut length,
        );
        assert_ne!(made, 0);
        String::from_utf16_lossy(std::slice::from_raw_parts(text, length as usize))
    };
    assert!(sddl.contains("(ML;;NW;;;LW)") && sddl.matches("(A;").count() == 1, "{sddl}");
    assert!(sddl.contains(";;;S-1-5-21-") || sddl.contains(";;;LA)"), "{sddl}");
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
    let mut pipe = fs::File::options().read(true).write(true).open(&home.pipe).unwrap();
    let (id, video) = ("i".repeat(200_000), Site::start().video);
    writeln!(pipe, r#"{{"action":"resolve","id":"{id}","url":"{video}"}}"#).unwrap();
    watchdog.says("127.0.0.1");
    let mut answer = String::new();
    BufReader::new(pipe).read_line(&mut answer).unwrap();
    assert!(answer.contains(&id) && answer.ends_with("}\n"));
}
