#include <cmath>
#include <map>
#include <symgrad/autodiff/cpu/cpu_quota.hpp>

#include "support/catch.hpp"
#include "support/files.hpp"

namespace symgrad::test {
namespace {

// The quota on a machine that has these files.
double quota_with(const std::map<std::string, std::string>& files) {
  const TemporaryFolder root;
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    root.write(name, text);
  }
  return detail::cpu_quota(root.path());
}

TEST_CASE("the smallest quota from the top cgroup down to the process's own counts") {
  const auto [top, parent, own, cores] = GENERATE(table<int, int, int, double>({{-1, -1, -1, HUGE_VAL},
                                                                                {-1, -1, 100'000, 2},
                                                                                {-1, 150'000, -1, 3},
                                                                                {200'000, -1, -1, 4},
                                                                                {400'000, 100'000, 300'000, 2},
                                                                                {-1, 400'000, 50'001, 2},
                                                                                {-1, -1, 1000, 1}}));
  const std::map<std::string, int> groups = {
      {"", top}, {"jobs/", parent}, {"jobs/a:b c/", own}, {"jobs/other/", 1000}, {"jobs/a:b c/child/", 1000}};
  std::map<std::string, std::string> version_2 = {
      {"proc/self/cgroup", "0::/jobs/a:b c\n"},
      {"proc/self/mountinfo", "30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"}};
  std::map<std::string, std::string> version_1 = {
      {"proc/self/cgroup", "5:cpuset:/jobs/other\n4:cpuacct,cpu:/jobs/a:b c\n1:name=systemd:/\n0::/jobs/other\n"},
      {"proc/self/mountinfo",
       "24 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
       "33 24 0:29 / /sys/fs/cgroup/cpu,cpuacct rw shared:9 master:2 - cgroup cgroup rw,cpu,cpuacct\n"}};
  for (const auto& [group, quota] : groups) {
    version_2["sys/fs/cgroup/" + group + "cpu.max"] = (quota < 0 ? "max" : std::to_string(quota)) + " 50000\n";
    version_1["sys/fs/cgroup/cpu,cpuacct/" + group + "cpu.cfs_quota_us"] = std::to_string(quota) + "\n";
    version_1["sys/fs/cgroup/cpu,cpuacct/" + group + "cpu.cfs_period_us"] = "50000\n";
  }
  CHECK(quota_with(version_2) == cores);
  CHECK(quota_with(version_1) == cores);
}

TEST_CASE("a container's mount of cgroups may start below the top, and lie anywhere") {
  CHECK(quota_with({{"proc/self/cgroup", "0::/pods/my pod/job\n"},
                    {"proc/self/mountinfo",
                     "30 24 0:26 /pods/my\\040pod /my\\040groups rw - cgroup2 none rw\n"
                     "31 24 0:26 /pods/my /other rw - cgroup2 none rw\n"},
                    {"my groups/job/cpu.max", "300000 100000\n"},
                    {"other/cpu.max", "100000 100000\n"}}) == 3);
}

TEST_CASE("without /proc, the quota of the top cgroup counts") {
  CHECK(quota_with({}) == HUGE_VAL);
  CHECK(quota_with({{"sys/fs/cgroup/cpu.max", "250000 100000\n"}}) == 3);
  CHECK(quota_with({{"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n"},
                    {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}) == 2);
}

}  // namespace
}  // namespace symgrad::test
