// test/data/fuzz/TARGET holds the seeds of a fuzzer, and each input with which it has found a fault.
#include <random>

#include "support/catch.hpp"
#include "targets.hpp"

namespace symgrad::test {
namespace {

TEST_CASE("each saved input, and damaged copies of it, are read or refused with an Error") {
  for (const auto& entry : fuzz_targets()) {
    const FuzzTarget target = entry.second;
    int accepted = 0;
    for (const auto& file : std::filesystem::directory_iterator(data_path("fuzz/" + entry.first))) {
      const std::string bytes = contents_of(file.path());
      INFO(file.path());
      CHECK_NOTHROW(accepted += is_accepted(target, bytes) ? 1 : 0);
      std::mt19937 random(1);
      for (int round = 0; round < 40; ++round) {
        std::string damaged = bytes;
        damaged[random() % damaged.size()] ^= static_cast<char>(1 << random() % 8);
        if (round % 4 == 0) damaged.resize(random() % damaged.size());
        INFO("round " << round);
        CHECK_NOTHROW(is_accepted(target, damaged));
      }
    }
    INFO(entry.first);
    CHECK(accepted > 0);
  }
}

}  // namespace
}  // namespace symgrad::test
