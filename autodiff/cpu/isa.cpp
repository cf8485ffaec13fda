#include "isa.hpp"

#include <fmt/format.h>
#include <sched.h>
#include <strings.h>

#include <algorithm>
#include <cstdlib>
#include <string>
#include <thread>

#include "../tensor/error.hpp"
#include "cpu_quota.hpp"
#include "dispatch.hpp"

namespace symgrad {
namespace {

using detail::Isa;

#ifdef __x86_64__
constexpr const char* isa_names[] = {"sse2", "avx2", "avx512"};

Isa widest_isa() {
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return Isa::baseline;
  const bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512cd") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
                          __builtin_cpu_supports("avx512vl");
  return has_avx512 ? Isa::avx512 : Isa::avx2;
}
#else
constexpr const char* isa_names[] = {"baseline"};

Isa widest_isa() { return Isa::baseline; }
#endif

Isa choose_isa() {
  const char* wanted = std::getenv("SYMGRAD_ISA");
  if (wanted == nullptr || *wanted == '\0') return widest_isa();
  std::string choices;
  for (int isa = 0; isa <= static_cast<int>(widest_isa()); ++isa) {
    if (strcasecmp(wanted, isa_names[isa]) == 0) return static_cast<Isa>(isa);
    choices += fmt::format(" {}", isa_names[isa]);
  }
  throw InvalidArgument(fmt::format("SYMGRAD_ISA is \"{}\", but this processor can run only:{}", wanted, choices));
}

}  // namespace

Isa detail::active_isa() {
  static const Isa isa = choose_isa();
  return isa;
}

std::string_view instruction_set() { return isa_names[static_cast<int>(detail::active_isa())]; }

int available_cores() {
  static const double quota = detail::cpu_quota("/");
  cpu_set_t mask;
  const bool has_mask = sched_getaffinity(0, sizeof mask, &mask) == 0;
  const double cores = has_mask ? CPU_COUNT(&mask) : std::thread::hardware_concurrency();
  return static_cast<int>(std::max(1.0, std::min(cores, quota)));
}

}  // namespace symgrad
