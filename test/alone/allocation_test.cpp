// Where a call may take memory from the heap, and where it may not.
#include <cstdlib>
#include <symgrad/autodiff/compiler/compile.hpp>

#include "counted_malloc.hpp"
#include "counted_new.hpp"
#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

// Above 0 if `action` takes memory from the heap in any way, on any thread.
template <class Action>
std::int64_t heap_uses_of(const Action& action) {
  const std::int64_t before = allocations + malloc_calls;
  action();
  return allocations + malloc_calls - before;
}

TEST_CASE("malloc and its relatives are seen, also inside other libraries") {
  void* volatile memory = nullptr;
  const auto is_seen = [&](void* (*allocate)()) {
    const std::int64_t uses = heap_uses_of([&] { memory = allocate(); });
    std::free(memory);
    return uses > 0;
  };
  CHECK_FALSE(is_seen([]() -> void* { return nullptr; }));
  CHECK(is_seen([] { return std::malloc(8); }));
  CHECK(is_seen([] { return std::calloc(1, 8); }));
  CHECK(is_seen([] { return std::realloc(nullptr, 8); }));
  CHECK(is_seen([]() -> void* { return realpath(".", nullptr); }));
  if (!counts_aligned_malloc) return;
  CHECK(is_seen([] { return std::aligned_alloc(64, 64); }));
  CHECK(is_seen([] {
    void* aligned = nullptr;
    return posix_memalign(&aligned, 64, 8) == 0 ? aligned : nullptr;
  }));
}

// Embeddings, a loop, dropout and Adam: sparse and dense updates, and extents that depend on values.
struct Model {
  struct Batch {
    std::vector<std::int64_t> ids, labels;
    std::vector<std::int32_t> bags;
  };

  Model() {
    const Output ids = graph.placeholder<std::int64_t>("ids", {any});
    const Output bags = graph.placeholder<std::int32_t>("bags", {any});
    const Output labels = graph.placeholder<std::int64_t>("labels", {any});
    const Output rate = graph.placeholder<float>("rate", {});
    const Variable table = graph.variable<float>("table", {5000, 32}, init::normal(0.1));
    const Variable weight = graph.variable<float>("weight", {32, 32}, init::glorot_uniform());
    const Output means = dropout(sparse_segment_mean(table, ids, bags), 0.1);
    const auto body = [&](const Outputs& h, const Outputs& x) {
      return ScanResult{{tanh(matmul(h[0], weight) + x[0])}, {}};
    };
    const Output logits = scan(body, {means}, {stack({means, gather(table, labels)})}).carry[0];
    const Output loss = reduce_mean(sparse_softmax_cross_entropy(logits, labels));
    const Operation update = Adam({.learning_rate = rate}).minimize(loss);
    Session session(graph, {.threads = GENERATE(1, 3)});
    session.initialize_variables();
    step = session.prepare({ids, bags, labels, rate}, {loss, logits}, {update});
  }

  Batch batch(int size) {
    Batch made;
    for (int i = 0; i < 3 * size; ++i) {
      made.ids.push_back(random() % 5000);
      made.bags.push_back(i / 3);
      if (i % 3 == 0) made.labels.push_back(random() % 32);
    }
    return made;
  }

  std::int64_t allocations_of(const Batch& b) {
    return heap_uses_of([&] { (*step)(b.ids, b.bags, b.labels, 0.01); });
  }

  Graph graph;
  std::optional<Callable> step;
  std::mt19937 random{1};
};

TEST_CASE_METHOD(Model, "a repeated step allocates nothing") {
  const std::vector<Batch> batches = {batch(600), batch(600), batch(40), batch(333), batch(1)};
  CHECK(allocations_of(batches[0]) > 0);
  for (const Batch& b : batches) allocations_of(b);
  for (int round = 0; round < 3; ++round) {
    for (const Batch& b : batches) CHECK(allocations_of(b) == 0);
  }
}

TEST_CASE("a repeated call allocates nothing in any family of ops, or in their gradients") {
  using Function = Output (*)(const Output& square);
  static constexpr auto images = [](const Output& a) { return reshape(a, {1, -1, 4, 16}); };
  static constexpr auto definite = [](const Output& a) { return matmul(a, a, {.transpose_b = true}); };
  const std::pair<const char*, Function> families[] = {
      {"solve", [](const Output& a) { return solve(a, a * a); }},
      {"inverse", [](const Output& a) { return inverse(a); }},
      {"log_determinant", [](const Output& a) { return log_determinant(a).log_abs; }},
      {"determinant", [](const Output& a) { return determinant(a); }},
      {"cholesky", [](const Output& a) { return cholesky(definite(a)); }},
      {"triangular_solve", [](const Output& a) { return triangular_solve(a, a * a); }},
      {"qr", [](const Output& a) { return qr(a).q; }},
      {"eigh", [](const Output& a) { return eigh(a).vectors * eigh(a).values; }},
      {"svd", [](const Output& a) { return svd(a).u * svd(a).s; }},
      {"matrix_exp", [](const Output& a) { return matrix_exp(a); }},
      {"least_squares", [](const Output& a) { return least_squares(concat({a, a}, 1), a * a); }},
      {"conv2d",
       [](const Output& a) {
         return conv2d(images(a), broadcast_to(reduce_max(a), {3, 3, 16, 16}), {.padding = Padding::same});
       }},
      {"max_pool", [](const Output& a) { return max_pool(images(a)); }},
      {"attention", [](const Output& a) { return attention(a, a, standardize(a), {.causal = true}); }},
      {"special functions",
       [](const Output& a) { return lgamma(a) + log_ndtr(a) + bessel_i0e(a) + ndtri(abs(a) / 2); }},
      {"distributions",
       [](const Output& a) {
         const Output row = abs(a[0]);
         return igamma(200 + row, 190 + row) + betainc(row, 2 + row, row / 2) + lbeta(row, 3);
       }},
      {"top_k", [](const Output& a) { return top_k(a, 5).values; }},
      {"sort", [](const Output& a) { return sort(reshape(sort(a, 0), {-1})); }},
      {"interp", [](const Output& a) { return interp(a, sort(a[0]), a[1]); }},
      {"random_gamma", [](const Output& a) { return random_gamma(a * a + 0.5); }},
      {"random_shuffle", [](const Output& a) { return random_shuffle(a); }},
      {"random_categorical", [](const Output& a) { return gather(a, random_categorical(a)); }},
      {"cumprod", [](const Output& a) { return cumprod(a, 1); }},
      {"unique", [](const Output& a) { return unique(reshape(a, {-1})).values; }},
      {"segments", [](const Output& a) { return unsorted_segment_sum(a, argmin(a, 1), dim(a, 0)); }},
      {"scatter", [](const Output& a) { return scatter_update(a, expand_dims(argmin(a, 1), 1), a * a); }},
      {"while_loop",
       [](const Output& a) {
         return while_loop([](const Outputs& c) { return reduce_max(c[0]) > 0.2; },
                           [](const Outputs& c) { return Outputs{sin(c[0]) / 2}; }, {a})[0];
       }},
  };
  const int order = GENERATE(16, 400);  // Eigen keeps small buffers on the stack.
  std::mt19937 random(1);
  const Tensor noise = random_tensor(random, DType::float32, {order, order}, -0.01, 0.01);
  for (const auto& [name, function] : families) {
    INFO(name << " of order " << order);
    Graph graph;
    const Output x = graph.placeholder<float>("x", {order, order});
    const Output y = function(x + eye(graph, order));
    Callable call = Session(graph, {.threads = 1}).prepare({x}, {y, gradients(y * y, {x})[0]});
    call(noise);
    CHECK(heap_uses_of([&] { call(noise); }) == 0);
  }
}

TEST_CASE("a branch allocates only when it is first taken") {
  Graph graph;
  const Output x = graph.placeholder<float>("x", {});
  const Outputs y = cond(x > 0, [&] { return Outputs{sqrt(x)}; }, [&] { return Outputs{exp(x)}; });
  Callable call = Session(graph).prepare({x}, y);
  call(4);
  call(-1);
  for (const int fed : {9, -2, 1}) CHECK(heap_uses_of([&] { call(fed); }) == 0);
}

TEST_CASE_METHOD(Model, "a new batch size compiles nothing") {
  const std::int64_t at_first = detail::compilations();
  allocations_of(batch(50));
  const std::int64_t compiled = detail::compilations();
  CHECK(compiled > at_first);
  for (const int size : {2, 32, 51, 700, 7}) allocations_of(batch(size));
  CHECK(detail::compilations() == compiled);
}

TEST_CASE("Session::run keeps its plans") {
  Graph graph;
  const Output x = graph.placeholder<float>("x", {any});
  const Output sum = reduce_sum(x * x);
  Session session(graph);
  session.run({{x, {1.F, 2.F}}}, {sum});
  const std::int64_t compiled = detail::compilations();
  CHECK(session.run({{x, {1.F, 2.F, 3.F}}}, {sum})[0].item<float>() == 14);
  CHECK(detail::compilations() == compiled);
}

}  // namespace
}  // namespace symgrad::test
