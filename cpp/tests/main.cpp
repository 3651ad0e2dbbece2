#include <cstdio>

#include "tests/harness.h"

namespace lineal::tests {

auto& all_tests() {
  static std::vector<std::pair<const char*, void (*)()>> tests;
  return tests;
}

bool register_test(const char* name, void (*body)()) {
  all_tests().emplace_back(name, body);
  return true;
}

}  // namespace lineal::tests

int main() {
  int num_failed = 0;
  for (const auto& [name, body] : lineal::tests::all_tests()) {
    try {
      body();
    } catch (const std::exception& failure) {
      std::printf("FAILED %s, line %s\n", name, failure.what());
      ++num_failed;
    }
  }
  std::printf("%zu C++ tests, %d failed\n", lineal::tests::all_tests().size(), num_failed);
  return num_failed > 0;
}
