// Kernels read whole vectors where they can. None may read past the end of an operand.
#include <sys/mman.h>
#include <unistd.h>

#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

using std::int64_t;

/// Memory whose next page cannot be read.
class GuardedMemory {
 public:
  GuardedMemory() {
    REQUIRE(start_ != MAP_FAILED);
    REQUIRE(mprotect(end(), page_, PROT_NONE) == 0);
  }
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;
  ~GuardedMemory() { munmap(start_, bytes + page_); }

  /// Small integers, placed so that the last one is just before the guard page.
  template <class T>
  Tensor ending_at_guard(const Shape& shape) {
    T* values = reinterpret_cast<T*>(end()) - shape.elements();
    for (int64_t i = 0; i < shape.elements(); ++i) values[i] = static_cast<T>(i % 7 - 3);
    return Tensor::borrow(values, shape);
  }

 private:
  static constexpr std::size_t bytes = 1 << 20;

  std::byte* end() const { return static_cast<std::byte*>(start_) + bytes; }

  std::size_t page_ = sysconf(_SC_PAGESIZE);
  void* start_ = mmap(nullptr, bytes + page_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
};

TEMPLATE_TEST_CASE("a product of any width stops at the end of its operands", "", float, double) {
  GuardedMemory memory[2];
  Graph graph;
  const Output a = graph.placeholder<TestType>("a", {any, any});
  const Output b = graph.placeholder<TestType>("b", {any, any});
  Callable multiply = Session(graph).prepare({a, b}, {matmul(a, b)});
  for (const auto& [m, k] : {std::pair<int64_t, int64_t>(7, 1), {5, 2}, {13, 5}, {1, 40}, {60, 23}, {200, 530}}) {
    for (int64_t n = 1; n <= 41; ++n) {
      INFO(m << " by " << k << " by " << n);
      const Tensor left = memory[0].ending_at_guard<TestType>({m, k});
      const Tensor right = memory[1].ending_at_guard<TestType>({k, n});
      const Doubles x = doubles(left);
      const Doubles y = doubles(right);
      Doubles expected(m * n);
      for (int64_t entry = 0; entry < m * n; ++entry) {
        for (int64_t i = 0; i < k; ++i) expected[entry] += x[entry / n * k + i] * y[i * n + entry % n];
      }
      REQUIRE(doubles(multiply(left, right)[0]) == expected);
    }
  }
}

TEMPLATE_TEST_CASE("a shifted map of any length stops at the end of its operand", "", float, double) {
  GuardedMemory memory;
  for (const int64_t shortest : {2, 300}) {
    for (int64_t length = shortest; length < shortest + 17; ++length) {
      INFO("length " << length);
      Graph graph;
      const Output x = graph.placeholder<TestType>("x", {length});
      const Output rolled = concat({slice(x, {Slice{-1, {}}}), 2 * slice(x, {Slice{{}, -1}})}, 0);
      const Tensor fed = memory.ending_at_guard<TestType>({length});
      const Doubles values = doubles(fed);
      Doubles expected = {values.back() + values[0]};
      for (int64_t i = 1; i < length; ++i) expected.push_back(2 * values[i - 1] + values[i]);
      CHECK(doubles(Session(graph).run({{x, fed}}, {rolled + x})[0]) == expected);
    }
  }
}

}  // namespace
}  // namespace symgrad::test
