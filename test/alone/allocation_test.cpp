// This program replaces operator new, to count allocations and to fail them. It also counts those of the C library.
#include <atomic>
#include <cstdlib>
#include <new>
#include <symgrad/autodiff/compiler/compile.hpp>
#include <symgrad/autodiff/io/state_value.hpp>

#include "counted_malloc.hpp"
#include "support/numbers.hpp"

namespace {

std::atomic<std::int64_t> allocations = 0;
std::atomic<std::int64_t> failing_allocation = -1;

void* counted(std::size_t bytes, std::size_t alignment) {
  if (allocations++ == failing_allocation) throw std::bad_alloc();
  void* memory = std::aligned_alloc(alignment, (bytes / alignment + 1) * alignment);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

}  // namespace

void* operator new(std::size_t bytes) { return counted(bytes, alignof(std::max_align_t)); }
void* operator new(std::size_t bytes, const std::nothrow_t&) noexcept try {
  return operator new(bytes);
} catch (const std::bad_alloc&) {
  return nullptr;
}
void* operator new(std::size_t bytes, std::align_val_t to) { return counted(bytes, static_cast<std::size_t>(to)); }
void* operator new(std::size_t bytes, std::align_val_t to, const std::nothrow_t&) noexcept try {
  return operator new(bytes, to);
} catch (const std::bad_alloc&) {
  return nullptr;
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t, std::align_val_t) noexcept { std::free(memory); }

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

// Fails allocation `number` of `action`, counted from 0. False if there are not so many.
bool fails_at(std::int64_t number, const std::function<void()>& action) {
  failing_allocation = allocations + number;
  bool has_thrown = true;
  try {
    action();
    has_thrown = false;
  } catch (const std::bad_alloc&) {
  } catch (const ResourceExhausted&) {
  }
  failing_allocation = -1;
  return has_thrown;
}

// As small as a step with sparse and dense slots and a random op can be, since each of its allocations is a run.
struct Small {
  Small() {
    const Variable table = graph.variable<float>("table", {9, 2}, init::constant(1));
    const Variable scale = graph.variable<float>("scale", {}, init::constant(2));
    const Output rows = gather(table, ids);
    loss = reduce_sum(rows * scale * random_uniform(graph, Shape{}));
    train = Momentum({.learning_rate = 0.1}).minimize(loss);
  }
  Session start() const {
    Session session(graph, {.threads = 1});
    session.initialize_variables();
    return session;
  }
  void step(Session& session, const std::vector<int>& batch) const { session.run({{ids, batch}}, {loss}, {*train}); }
  static Doubles state_of(const Session& session) {
    Doubles all;
    const detail::Snapshot snapshot(session);
    for (const detail::StateValue& value : snapshot.values()) {
      const Tensor tensor = detail::allocate_tensor(value.dtype, value.shape);
      value.read(0, tensor.size(), detail::bytes_of(tensor));
      std::ranges::copy(doubles(tensor), std::back_inserter(all));
    }
    return all;
  }

  Graph graph;
  Output ids = graph.placeholder<int>("ids", {any});
  Output loss;
  std::optional<Operation> train;
};

TEST_CASE_METHOD(Small, "each allocation of a step may fail: nothing changes, and the next step works") {
  // The first step compiles, and makes room for the slots. A later one binds a larger batch, and copies a held table.
  const bool is_first = GENERATE(true, false);
  const std::vector<int> batch = {1, 7, 1, 3, 4, 5, 8};
  const auto prepared = [&] {
    Session session = start();
    if (!is_first) step(session, {1, 2});
    return std::pair(session, session.read(graph.variables()[0]));
  };
  Session reference = prepared().first;
  const Doubles before = state_of(reference);
  step(reference, batch);
  const Doubles after = state_of(reference);

  const std::int64_t total = [&] {
    auto pair = prepared();
    const std::int64_t start = allocations;
    step(pair.first, batch);
    return allocations - start;
  }();
  std::int64_t failures = 0;
  for (std::int64_t number = 0; number < total; ++number) {
    INFO("allocation " << number << " of " << total);
    auto pair = prepared();
    // A sort, for one, does without the memory that it is refused.
    if (fails_at(number, [&] { step(pair.first, batch); })) {
      ++failures;
      REQUIRE(state_of(pair.first) == before);
      step(pair.first, batch);
    }
    REQUIRE(state_of(pair.first) == after);
  }
  CHECK(failures > total * 9 / 10);
}

TEST_CASE("LBFGS changes all of its variables or none") {
  Graph graph;
  const Variable a = graph.variable<double>("a", {}, init::constant(1));
  const Variable b = graph.variable<double>("b", {}, init::constant(2));
  const LBFGS lbfgs(square(a) + square(b), {.max_iterations = 1});
  const auto start = [&] {
    Session session(graph, {.threads = 1});
    session.initialize_variables();
    return session;
  };
  Session reference = start();
  const Doubles before = Small::state_of(reference);
  lbfgs.minimize(reference);
  reference = start();
  const std::int64_t first = allocations;
  lbfgs.minimize(reference);
  const std::int64_t total = allocations - first;
  // It stores its results at the end.
  for (std::int64_t number = total - 30; number < total; ++number) {
    Session session = start();
    REQUIRE(fails_at(number, [&] { lbfgs.minimize(session); }));
    REQUIRE(Small::state_of(session) == before);
  }
}

}  // namespace
}  // namespace symgrad::test
