#pragma once

#include <filesystem>

namespace symgrad::detail {

/// The smallest CPU quota on this process's cgroup and its parents, in cores, rounded up; infinite if there is none.
/// It reads versions 1 and 2 of cgroups. `root` is the folder that holds /proc and /sys.
double cpu_quota(const std::filesystem::path& root);

}  // namespace symgrad::detail
