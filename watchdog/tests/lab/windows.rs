//! A recording's file, which Windows creates in a way of its own.

use std::process::Command;

#[test]
fn probe_records_to_a_new_file_only() {
    let folder = tempfile::tempdir().unwrap();
    let probe = || {
        let mut command = Command::new(env!("CARGO_BIN_EXE_meshdog"));
        command.args(["probe", "--record", "session.jsonl", "--set", "node.engines=direct"]).current_dir(&folder);
        command.env("MESHDOG_STATE_DIR", folder.path()).output().unwrap()
    };
    assert!(probe().status.success());
    assert!(String::from_utf8_lossy(&probe().stderr).contains("already exists"));
    assert!(std::fs::read_to_string(folder.path().join("session.jsonl")).unwrap().contains("client_hello"));
}
