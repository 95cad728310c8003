//! How large the heap may be.

use jit::abi::{CODE, HEAP, ZONES};

use crate::options::Options;

const GRANULE: usize = 2 << 20;
const SMALLEST_HEAP: usize = 2 * GRANULE;

pub fn maximum_heap(options: &Options) -> Result<usize, String> {
    let size = match options.max_heap {
        Some(size) if size > HEAP.len() => {
            return Err(format!("a heap of {} MB is too large: the limit is {} MB", size >> 20, HEAP.len() >> 20));
        }
        Some(size) if size < GRANULE => return Err("Too small maximum heap".into()),
        Some(size) if options.initial_heap.is_some_and(|initial| initial > size) => {
            return Err("Initial heap size set to a larger value than the maximum heap size".into());
        }
        Some(size) => size,
        None => {
            let share = available_memory() as f64 * options.max_ram_percentage.unwrap_or(25.0) / 100.0;
            (share as usize).min(spare_address_space() / 2).max(options.initial_heap.unwrap_or(0)).min(HEAP.len())
        }
    };
    Ok(size.next_multiple_of(GRANULE).max(SMALLEST_HEAP))
}

/// The machine's memory, or the container's share of it.
fn available_memory() -> usize {
    // SAFETY: sysconf only reads a setting.
    let physical = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) } as usize * super::pages::PAGE_SIZE;
    container_limit().map_or(physical, |limit| limit.min(physical))
}

/// The lowest memory limit of this process's control group and its ancestors, in version 2 or 1.
pub fn container_limit() -> Option<usize> {
    lowest_limit(|path| std::fs::read_to_string(path).ok())
}

fn lowest_limit(read: impl Fn(&str) -> Option<String>) -> Option<usize> {
    let groups = read("/proc/self/cgroup")?;
    let limit_of = |line: &str| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        let (mount, file) = match controllers {
            "" => ("/sys/fs/cgroup", "memory.max"),
            "memory" => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes"),
            _ => return None,
        };
        let read = |group: &std::path::Path| read(&format!("{mount}{}/{file}", group.display()));
        std::path::Path::new(path).ancestors().filter_map(|group| read(group)?.trim().parse().ok()).min()
    };
    groups.lines().filter_map(limit_of).min()
}

/// What `ulimit -v` leaves beside the fixed regions and the code cache's second view.
fn spare_address_space() -> usize {
    address_space_limit().unwrap_or(usize::MAX).saturating_sub(HEAP.start - ZONES.start + CODE.len())
}

pub fn address_space_limit() -> Option<usize> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: getrlimit writes only to `limit`.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) };
    (limit.rlim_cur != libc::RLIM_INFINITY).then_some(limit.rlim_cur as usize)
}

#[cfg(test)]
mod tests {
    fn limit(files: &[(&str, &str)]) -> Option<usize> {
        super::lowest_limit(|path| Some(files.iter().find(|file| file.0 == path)?.1.to_owned()))
    }

    #[test]
    fn the_lowest_limit_of_a_group_and_its_ancestors_counts() {
        let group = ("/proc/self/cgroup", "0::/pod/app\n");
        let unlimited = ("/sys/fs/cgroup/pod/app/memory.max", "max\n");
        assert_eq!(limit(&[group, unlimited]), None);
        assert_eq!(limit(&[group, unlimited, ("/sys/fs/cgroup/pod/memory.max", "4096\n")]), Some(4096));
        let old_group = ("/proc/self/cgroup", "5:cpu:/other\n4:memory:/app\n");
        assert_eq!(limit(&[old_group, ("/sys/fs/cgroup/memory/app/memory.limit_in_bytes", "8192\n")]), Some(8192));
    }
}
