#include "cpu_quota.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

namespace symgrad::detail {
namespace {

/// A place where the hierarchy of cgroups that limits CPU time, or a part of it, can be read.
struct CgroupMount {
  bool is_version_2;
  std::filesystem::path top_group;
  std::filesystem::path folder;
};

bool lists_cpu(const std::string& controllers) { return ("," + controllers + ",").find(",cpu,") != std::string::npos; }

// The kernel writes a space, a tab, a line end or a backslash as a backslash and three octal digits.
std::string unescape_mount_path(std::string path) {
  for (std::size_t at = path.find('\\'); at != std::string::npos && at + 4 <= path.size();
       at = path.find('\\', at + 1)) {
    int code = 0;
    std::from_chars(path.data() + at + 1, path.data() + at + 4, code, 8);
    path.replace(at, 4, 1, static_cast<char>(code));
  }
  return path;
}

std::vector<CgroupMount> cgroup_mounts(const std::filesystem::path& root) {
  // The usual places count even if a sandbox does not list them.
  std::vector<CgroupMount> mounts = {{true, "/", "/sys/fs/cgroup"}, {false, "/", "/sys/fs/cgroup/cpu"}};
  std::ifstream table(root / "proc/self/mountinfo");
  for (std::string line; std::getline(table, line);) {
    std::istringstream fields(line);
    std::string skipped, top_group, folder, type, options;
    fields >> skipped >> skipped >> skipped >> top_group >> folder;
    while (fields && skipped != "-") fields >> skipped;
    fields >> type >> skipped >> options;
    if (type == "cgroup2" || (type == "cgroup" && lists_cpu(options))) {
      mounts.push_back({type == "cgroup2", unescape_mount_path(top_group), unescape_mount_path(folder)});
    }
  }
  return mounts;
}

// Each line is "number:controllers:path", and that of version 2 names no controllers.
std::filesystem::path own_cgroup(const std::filesystem::path& root, bool is_version_2) {
  std::ifstream table(root / "proc/self/cgroup");
  std::string number, controllers, path;
  while (std::getline(table, number, ':') && std::getline(table, controllers, ':') && std::getline(table, path)) {
    if (is_version_2 ? controllers.empty() : lists_cpu(controllers)) return path;
  }
  return "/";
}

// For no quota, version 2 writes "max" and version 1 writes -1.
double quota_of_cgroup(const std::filesystem::path& folder, bool is_version_2) {
  double quota = 0;
  double period = 0;
  if (is_version_2) {
    std::ifstream(folder / "cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::ceil(quota / period) : HUGE_VAL;
}

}  // namespace

double cpu_quota(const std::filesystem::path& root) {
  double smallest = HUGE_VAL;
  for (const CgroupMount& mount : cgroup_mounts(root)) {
    const std::filesystem::path way_down = own_cgroup(root, mount.is_version_2).lexically_relative(mount.top_group);
    if (way_down.empty() || *way_down.begin() == "..") continue;  // This mount shows other groups.
    std::filesystem::path folder = root / mount.folder.relative_path();
    smallest = std::min(smallest, quota_of_cgroup(folder, mount.is_version_2));
    for (const std::filesystem::path& group : way_down) {
      folder /= group;
      smallest = std::min(smallest, quota_of_cgroup(folder, mount.is_version_2));
    }
  }
  return smallest;
}

}  // namespace symgrad::detail
