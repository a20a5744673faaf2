//! The JSON report of a server's `report` and of `raido bench --profile`, in Futhark's layout.

use std::time::Duration;

use serde_json::{Value as Json, json};

#[derive(Default)]
pub struct Report {
    events: Vec<Json>,
    /// The events are laid end to end.
    end: Duration,
}

impl Report {
    pub fn add(&mut self, name: &str, place: &str, took: Duration) {
        let start = self.end.as_micros();
        self.end += took;
        let end = self.end.as_micros();
        let duration = took.as_secs_f64() * 1e6;
        let event = json!({ "name": name, "provenance": place, "start": start, "end": end, "duration": duration, "details": {} });
        self.events.push(event);
    }

    pub fn to_json(&self) -> Json {
        json!({ "memory": peak_memory(), "events": self.events })
    }
}

/// The most bytes that the process has had resident, under Futhark's name for the host's memory.
pub fn peak_memory() -> Json {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kibibytes =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse::<u64>().ok());
    kibibytes.map_or_else(|| json!({}), |kibibytes| json!({ "default space": kibibytes << 10 }))
}

/// Starts the peak afresh. Where the system does not allow that, it goes on counting from the start.
pub fn reset_peak_memory() {
    _ = std::fs::write("/proc/self/clear_refs", "5");
}
