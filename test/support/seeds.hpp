#pragma once

#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <vector>

#include "catch.hpp"

namespace symgrad::test {

/// Those below `usual`, unless SYMGRAD_TEST_SEEDS=FIRST,END asks for others.
inline std::vector<unsigned> seeds(unsigned usual) {
  unsigned first = 0;
  if (const char* range = std::getenv("SYMGRAD_TEST_SEEDS")) REQUIRE(std::sscanf(range, "%u,%u", &first, &usual) == 2);
  std::vector<unsigned> all(usual - first);
  std::iota(all.begin(), all.end(), first);
  return all;
}

}  // namespace symgrad::test
