//! How much memory the process could have before the kernel ends it.

use std::path::Path;
use std::sync::LazyLock;

/// Any machine or container has this much, so a small program need not ask.
const SURE: usize = 32 << 20;

pub(super) fn holds(wanted: usize) -> bool {
    wanted <= SURE || wanted <= bytes()
}

/// The memory of the machine or of the process's container, whichever is less, and the swap space.
pub(super) fn bytes() -> usize {
    static CONTAINER: LazyLock<Option<u64>> =
        LazyLock::new(|| least_limit(Path::new("/sys/fs/cgroup"), &std::fs::read_to_string("/proc/self/cgroup").ok()?));
    // SAFETY: the structure is all integers, and `sysinfo` only fills it in.
    let (status, info) = unsafe {
        let mut info: libc::sysinfo = std::mem::zeroed();
        (libc::sysinfo(&mut info), info)
    };
    if status != 0 {
        return usize::MAX;
    }
    let [memory, swap] = [info.totalram, info.totalswap].map(|units| units.saturating_mul(info.mem_unit.into()));
    memory.min(CONTAINER.unwrap_or(u64::MAX)).saturating_add(swap) as usize
}

/// The least memory limit of the listed control groups and of those above them, which are mounted under `root`.
fn least_limit(root: &Path, listing: &str) -> Option<u64> {
    let limit = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let file = match controllers {
            "" => "memory.max",
            "memory" => "memory.limit_in_bytes",
            _ => return None,
        };
        let read = |group| std::fs::read_to_string(root.join(controllers).join(group).join(file)).ok();
        let groups = Path::new(group.trim_start_matches('/')).ancestors();
        groups.filter_map(|group| read(group)?.trim().parse().ok()).min()
    };
    listing.lines().filter_map(limit).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_group_counts_in_either_version_of_cgroups() {
        let root = tempfile::tempdir().unwrap();
        let files = [
            ("jobs/memory.max", "4096\n"),
            ("jobs/one/memory.max", "max\n"),
            ("jobs/two/memory.max", "1024\n"),
            ("memory/memory.limit_in_bytes", "512\n"),
        ];
        for (name, text) in files {
            let path = root.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        let limit = |listing| least_limit(root.path(), listing);
        assert_eq!(limit("0::/jobs/one\n"), Some(4096));
        assert_eq!(limit("0::/jobs/two\n"), Some(1024));
        assert_eq!(limit("0::/\n3:cpu:/jobs/two\n"), None);
        // A container may see its own group at the root, under the name that the host has for it.
        assert_eq!(limit("4:memory:/docker/12ab\n0::/\n"), Some(512));
    }
}
