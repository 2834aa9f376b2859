//! How much more memory the process may touch. Linux grants a mapping beyond that, and then kills it.

use std::fs::read_to_string;
use std::path::Path;

/// The names that one version of control groups has for things.
struct Version {
    /// What stands between the colons of its line in `/proc/self/cgroup`, and its folder in the mount.
    controller: &'static str,
    limit: &'static str,
    usage: &'static str,
    /// The lines of `memory.stat` for cached files, which the kernel drops before it kills.
    cache: [&'static str; 2],
}

const VERSIONS: [Version; 2] = [
    Version {
        controller: "",
        limit: "memory.max",
        usage: "memory.current",
        cache: ["active_file", "inactive_file"],
    },
    Version {
        controller: "memory",
        limit: "memory.limit_in_bytes",
        usage: "memory.usage_in_bytes",
        cache: ["total_active_file", "total_inactive_file"],
    },
];

/// What the whole machine has to give.
pub(super) fn on_the_host() -> Option<u64> {
    field(&read_to_string("/proc/meminfo").ok()?, "MemAvailable:")?.checked_mul(1024)
}

/// What the process's container may still use; none if it has no limit.
pub(super) fn in_the_container() -> Option<u64> {
    let groups = read_to_string("/proc/self/cgroup").unwrap_or_default();
    under(Path::new("/sys/fs/cgroup"), &groups)
}

/// A limit on any group above ours binds too. In a container the mount may begin anywhere on that path.
fn under(mount: &Path, groups: &str) -> Option<u64> {
    let rooms = VERSIONS.iter().flat_map(|version| {
        let own = groups.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            let is_ours = controllers
                .split(',')
                .any(|name| name == version.controller);
            is_ours.then(|| path.trim_start_matches('/'))
        });
        let folders = Path::new(own.unwrap_or("")).ancestors();
        folders.filter_map(|folder| version.room(&mount.join(version.controller).join(folder)))
    });
    rooms.min()
}

impl Version {
    fn room(&self, folder: &Path) -> Option<u64> {
        let number = |name| {
            read_to_string(folder.join(name))
                .ok()?
                .trim()
                .parse::<u64>()
                .ok()
        };
        let limit = number(self.limit)?;
        let statistics = read_to_string(folder.join("memory.stat")).unwrap_or_default();
        let cache = self
            .cache
            .iter()
            .filter_map(|name| field(&statistics, name));
        let used = number(self.usage).unwrap_or(0).saturating_sub(cache.sum());
        Some(limit.saturating_sub(used))
    }
}

/// The number after `name`, on the line that begins with it.
fn field(text: &str, name: &str) -> Option<u64> {
    let mut lines = text.lines().map(str::split_whitespace);
    let mut words = lines.find_map(|mut words| (words.next() == Some(name)).then_some(words))?;
    words.next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn room_with(name: &str, groups: &str, files: &[(&str, &str)]) -> Option<u64> {
        let mount = std::env::temp_dir().join(format!("cudamem-{}-{name}", std::process::id()));
        for (file, text) in files {
            std::fs::create_dir_all(mount.join(file).parent().unwrap()).unwrap();
            std::fs::write(mount.join(file), text).unwrap();
        }
        let room = under(&mount, groups);
        std::fs::remove_dir_all(mount).unwrap();
        room
    }

    #[test]
    fn the_tightest_group_on_the_path_binds_and_cached_files_do_not_count() {
        let files = [
            ("batch/memory.max", "1000\n"),
            ("batch/memory.current", "900\n"),
            (
                "batch/memory.stat",
                "anon 300\ninactive_file 400\nactive_file 200\n",
            ),
            ("batch/job/memory.max", "max\n"),
            ("batch/job/step/memory.max", "800\n"),
            ("batch/job/step/memory.current", "50\n"),
        ];
        assert_eq!(
            room_with("nested", "0::/batch/job/step\n", &files),
            Some(700)
        );
        assert_eq!(room_with("elsewhere", "0::/other\n", &files), None);
    }

    #[test]
    fn a_container_of_the_first_version_sees_its_own_group_at_the_top() {
        let files = [
            ("memory/memory.limit_in_bytes", "1000\n"),
            ("memory/memory.usage_in_bytes", "1200\n"),
            (
                "memory/memory.stat",
                "inactive_file 5\ntotal_inactive_file 300\n",
            ),
        ];
        let groups = "5:cpu,cpuacct:/docker/1f\n4:memory:/docker/1f\n";
        assert_eq!(room_with("first", groups, &files), Some(100));
    }
}
