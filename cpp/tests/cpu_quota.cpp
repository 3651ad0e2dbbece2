#include "base/cpu_quota.h"

#include <filesystem>
#include <fstream>
#include <map>
#include <random>

#include "tests/harness.h"

namespace lineal::tests {

// The quota on a machine that has just these files.
std::optional<int> quota_with(const std::map<std::string, std::string>& files) {
  namespace fs = std::filesystem;
  const fs::path root =
      fs::temp_directory_path() / ("lineal-" + std::to_string(std::random_device()()));
  for (const auto& [name, text] : files) {
    fs::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }
  const std::optional<int> quota = cpu_quota(root);
  fs::remove_all(root);
  return quota;
}

TEST(the_tightest_version_2_quota_counts_and_is_rounded_up) {
  CHECK(quota_with({{"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/cpu.max", "50000 100000\n"}}) ==
        1);
  CHECK(quota_with({{"proc/self/cgroup", "0::/pod/task\n"},
                    {"sys/fs/cgroup/pod/task/cpu.max", "max 100000\n"},
                    {"sys/fs/cgroup/pod/cpu.max", "250000 100000\n"},
                    {"sys/fs/cgroup/cpu.max", "800000 100000\n"}}) == 3);
}

TEST(a_version_1_quota_is_found_where_a_container_mounts_it) {
  CHECK(quota_with({{"proc/self/cgroup", "5:cpuset:/docker/a\n4:cpu,cpuacct:/docker/a\n"},
                    {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "400000\n"},
                    {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}) == 4);
}

TEST(no_quota_is_no_limit) {
  CHECK(!quota_with({}));
  CHECK(!quota_with({{"proc/self/cgroup", "4:cpu:/\n"},
                     {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"},
                     {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}));
}

}  // namespace lineal::tests
