//! The time of a log line, as text.

use jiff::Timestamp;

/// Formats the time again only when the text would differ.
#[derive(Default)]
pub struct Clock {
    millisecond: i64,
    pub utc: String,
    pub local: String,
}

impl Clock {
    pub fn advance(&mut self) {
        let now = Timestamp::now();
        let millisecond = now.as_millisecond();
        if millisecond == self.millisecond {
            return;
        }
        if millisecond / 1000 != self.millisecond / 1000 {
            let [hour, minute, second] = local_time(now);
            self.local = format!("{hour:02}:{minute:02}:{second:02}");
        }
        self.millisecond = millisecond;
        self.utc = format!("{now:.3}");
    }
}

/// The system is asked, because jiff would index the zone database at each start, and bundle it on Windows.
#[cfg(unix)]
fn local_time(now: Timestamp) -> [i32; 3] {
    // SAFETY: `tm` is plain data for which zeros are valid, and both pointers are to live values.
    let time = unsafe {
        let mut time: libc::tm = std::mem::zeroed();
        libc::localtime_r(&(now.as_second() as _), &mut time);
        time
    };
    [time.tm_hour, time.tm_min, time.tm_sec]
}

#[cfg(windows)]
fn local_time(_now: Timestamp) -> [u16; 3] {
    let mut time = windows_sys::Win32::Foundation::SYSTEMTIME::default();
    // SAFETY: the pointer is to a live value.
    unsafe { windows_sys::Win32::System::SystemInformation::GetLocalTime(&mut time) };
    [time.wHour, time.wMinute, time.wSecond]
}

/// It runs itself again with `TZ` set, since the environment belongs to the whole process.
#[cfg(unix)]
#[test]
fn the_console_has_local_time_and_the_file_has_utc() {
    const ZONE: &str = "IST-5:30";
    if std::env::var("TZ").as_deref() != Ok(ZONE) {
        let mut again = std::process::Command::new(std::env::current_exe().unwrap());
        let report = again.arg("the_console_has_local_time").env("TZ", ZONE).output().unwrap().stdout;
        return assert!(String::from_utf8(report).unwrap().contains(" 1 passed"));
    }
    let mut clock = Clock::default();
    clock.advance();
    let utc: Timestamp = clock.utc.parse().unwrap();
    assert_eq!(clock.utc.len(), "2026-01-01T00:00:00.000Z".len());
    assert_eq!(clock.local, (utc + jiff::SignedDuration::from_mins(330)).strftime("%T").to_string());
}
