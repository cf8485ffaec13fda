// The entry points for libFuzzer. tools/fuzz.sh builds and runs it.
#include <cstdlib>

#include "onnx_mutation.hpp"
#include "targets.hpp"
#include "text_mutation.hpp"

extern "C" std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t capacity);

static const std::string& target_name() {
  static const char* const given = std::getenv("SYMGRAD_FUZZ_TARGET");
  static const std::string name = given != nullptr ? given : "graph";
  return name;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  symgrad::test::is_accepted(symgrad::test::fuzz_targets().at(target_name()), {data, size});
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t capacity, unsigned seed) {
  static symgrad::test::TextGraphMutator mutator;
  if (seed % 4 != 0 && std::string_view(data, size).starts_with("node {")) {
    return mutator.mutate({data, size}, seed).copy(data, capacity);
  }
  if (seed % 4 != 0 && target_name() == "onnx") {
    const std::string changed = symgrad::test::mutated_model({data, size}, seed);
    if (!changed.empty() && changed.size() <= capacity) return changed.copy(data, capacity);
  }
  return LLVMFuzzerMutate(data, size, capacity);
}
