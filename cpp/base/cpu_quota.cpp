#include "base/cpu_quota.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <limits>
#include <memory>

namespace lineal {
namespace {

constexpr double kUnlimited = std::numeric_limits<double>::infinity();

struct Closer {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Closer>;

File open_file(const std::string& path) { return File(std::fopen(path.c_str(), "r")); }

// Zero where the file is absent or holds a word, as "max" is.
double read_number(const File& file) {
  long long number = 0;
  return file && std::fscanf(file.get(), "%lld", &number) == 1 ? double(number) : 0;
}

double quota_in(const std::string& folder) {
  double quota = read_number(open_file(folder + "/cpu.cfs_quota_us"));
  double period = read_number(open_file(folder + "/cpu.cfs_period_us"));
  if (const File both = open_file(folder + "/cpu.max")) {  // version 2
    quota = read_number(both);
    period = read_number(both);
  }
  return quota > 0 && period > 0 ? quota / period : kUnlimited;
}

// A container may see its own group at the mount itself, so every parent is looked at.
double tightest_quota(const std::string& mount, std::string group) {
  double least = quota_in(mount + group);
  while (group.find('/') != std::string::npos) {
    group.erase(group.rfind('/'));
    least = std::min(least, quota_in(mount + group));
  }
  return least;
}

}  // namespace

std::optional<int> cpu_quota(const std::string& root) {
  const File groups = open_file(root + "/proc/self/cgroup");
  double least = kUnlimited;
  char line[4096];  // "number:controllers:group", with no controllers in version 2
  while (groups && std::fgets(line, sizeof line, groups.get())) {
    const std::string text(line, std::strcspn(line, "\n"));
    const size_t first = text.find(':'), second = text.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = text.substr(first + 1, second - first - 1);
    const bool has_cpu = ("," + controllers + ",").find(",cpu,") != std::string::npos;
    if (!has_cpu && !controllers.empty()) continue;
    const std::string mount = root + (has_cpu ? "/sys/fs/cgroup/cpu" : "/sys/fs/cgroup");
    least = std::min(least, tightest_quota(mount, text.substr(second + 1)));
  }
  if (least > 1e6) return {};
  return int(std::ceil(least));
}

}  // namespace lineal
