// The entry point for libFuzzer. tools/fuzz.sh builds and runs it.
#include <cstdlib>

#include "targets.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  static const char* const name = std::getenv("SYMGRAD_FUZZ_TARGET");
  symgrad::test::is_accepted(symgrad::test::fuzz_targets().at(name != nullptr ? name : "graph"), {data, size});
  return 0;
}
