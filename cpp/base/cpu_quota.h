// The limit that a container or a service manager puts on this process's CPU time.
#pragma once

#include <optional>
#include <string>

namespace lineal {

// In CPUs, rounded up: the tightest quota of the process's Linux control groups and of their
// parents, in either version of them. `root` is put before each path, so that tests can move it.
std::optional<int> cpu_quota(const std::string& root = "");

}  // namespace lineal
