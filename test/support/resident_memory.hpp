#pragma once

#include <cstdint>
#include <fstream>
#include <stdexcept>
#include <string>

namespace symgrad::test {

/// The most memory that this process has had resident, in bytes. Unlike getrusage, it leaves out the parent's.
inline std::int64_t peak_resident_bytes() {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("VmHWM:")) return std::stoll(line.substr(6)) * 1024;
  }
  throw std::runtime_error("/proc/self/status has no VmHWM");
}

}  // namespace symgrad::test

/// ASan would hold freed memory back, which counts as resident. Only programs of one file may include this header,
/// since an inline definition would not replace ASan's own.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming,misc-definitions-in-headers)
extern "C" const char* __asan_default_options() { return "quarantine_size_mb=0"; }
