// The entry points for libFuzzer. tools/fuzz.sh builds and runs it.
#include <cstdlib>

#include "targets.hpp"
#include "text_mutation.hpp"

extern "C" std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t capacity);

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  static const char* const name = std::getenv("SYMGRAD_FUZZ_TARGET");
  symgrad::test::is_accepted(symgrad::test::fuzz_targets().at(name != nullptr ? name : "graph"), {data, size});
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t capacity, unsigned seed) {
  static symgrad::test::TextGraphMutator mutator;
  if (seed % 4 != 0 && std::string_view(data, size).starts_with("node {")) {
    return mutator.mutate({data, size}, seed).copy(data, capacity);
  }
  return LLVMFuzzerMutate(data, size, capacity);
}
