//! How much more memory we may take. In a container, running out could get the target killed.

use std::path::Path;

use procfs_core::process::{MountInfo, MountInfos};
use procfs_core::{Meminfo, ProcessCGroups};

use super::table;

/// For version 2 of cgroups and for version 1: the file with a group's limit, and the lines of
/// `memory.stat` for what it holds and cannot drop.
const LIMITS: [(&str, [&str; 2]); 2] = [
    ("memory.max", ["anon ", "shmem "]),
    ("memory.limit_in_bytes", ["total_rss ", "total_shmem "]),
];

pub(super) fn available_bytes() -> Option<u64> {
    let in_machine = table::<Meminfo>("/proc/meminfo").ok().and_then(|it| it.mem_available);
    in_groups(Path::new("/proc/self")).into_iter().chain(in_machine).min()
}

/// The least that is left in a process's groups and in those above them.
fn in_groups(process: &Path) -> Option<u64> {
    let groups = table::<ProcessCGroups>(process.join("cgroup")).ok()?.0;
    let mounts = table::<MountInfos>(process.join("mountinfo")).ok()?.0;
    let in_mount = |mount: &MountInfo| {
        let controller = match &*mount.fs_type {
            "cgroup2" => None,
            "cgroup" if mount.super_options.contains_key("memory") => Some("memory".to_owned()),
            _ => return None,
        };
        let group = groups.iter().find(|group| match &controller {
            Some(name) => group.controllers.contains(name),
            None => group.hierarchy == 0,
        })?;
        // A container's mount can start at its own group.
        let below = Path::new(&group.pathname).strip_prefix(&mount.root).unwrap_or(Path::new(""));
        below.ancestors().filter_map(|group| left_in(&mount.mount_point.join(group))).min()
    };
    mounts.iter().filter_map(in_mount).min()
}

fn left_in(group: &Path) -> Option<u64> {
    let number = |file: &str, label: &str| {
        let text = std::fs::read_to_string(group.join(file)).ok()?;
        text.lines().find_map(|line| line.strip_prefix(label))?.parse::<u64>().ok()
    };
    LIMITS.iter().find_map(|(limit, held)| {
        let limit = number(limit, "")?;
        Some(limit.saturating_sub(held.iter().filter_map(|it| number("memory.stat", it)).sum()))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_tightest_group_of_either_version_counts() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        let write = |name: &str, text: &str| {
            std::fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
            std::fs::write(root.join(name), text).unwrap();
        };
        let mounts = "1 0 0:1 / ROOT/two rw - cgroup2 cgroup2 rw\n\
                      2 0 0:2 /docker ROOT/one rw - cgroup cgroup rw,memory\n";
        write("mountinfo", &mounts.replace("ROOT", root.to_str().unwrap()));
        write("cgroup", "4:memory:/docker/app\n0::/slice/unit\n");
        write("two/slice/unit/memory.max", "max\n");
        assert_eq!(super::in_groups(root), None);
        write("two/slice/memory.max", "1000\n");
        write("two/slice/memory.stat", "anon 300\nfile 600\nshmem 100\nanon_thp 7\n");
        assert_eq!(super::in_groups(root), Some(600));
        write("one/app/memory.limit_in_bytes", "500\n");
        write("one/app/memory.stat", "rss 1\ntotal_rss 200\ntotal_shmem 0\n");
        assert_eq!(super::in_groups(root), Some(300));
    }
}
