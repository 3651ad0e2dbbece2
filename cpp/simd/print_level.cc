// CMake runs this to learn the best level, when it builds for this machine alone.
#include <cstdio>
#include <cstring>

#include "levels.h"

int main() {
  const char* levels = lineal::supported_levels();
  std::fwrite(levels, 1, std::strcspn(levels, " "), stdout);
}
