#pragma once

#include <cstdint>

namespace symgrad::detail {

/// A bijection whose output bits each depend on every input bit (the finaliser of SplitMix64).
constexpr std::uint64_t mix(std::uint64_t z) {
  z += 0x9E3779B97F4A7C15;
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
  return z ^ (z >> 31);
}

}  // namespace symgrad::detail
