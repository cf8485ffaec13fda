#include "matrices.hpp"

namespace symgrad::test {
namespace {

TEST_CASE_METHOD(Matrices, "many threads do not each get scratch memory for a tall matrix") {
  dtype = DType::float64;
  const int columns = GENERATE(3, 70);
  const Output a = noise({2, 1'500'000 / columns, columns});
  const auto [q, r] = qr(a);
  const Output error = reduce_max(abs(matmul(q, r) - a));
  Session session(graph, {.threads = 32});
  session.initialize_variables();
  Profiler profiler;
  CHECK(session.run({}, {error})[0].item<double>() < 1e-12);
  CHECK(profiler.profile().peak_bytes < 8 * a.shape().elements() * size_of(dtype));
}

}  // namespace
}  // namespace symgrad::test
