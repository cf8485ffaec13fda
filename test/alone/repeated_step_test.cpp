// This program replaces operator new, to count allocations.
#include <atomic>
#include <cstdlib>
#include <new>
#include <symgrad/autodiff/compiler/compile.hpp>

#include "support/numbers.hpp"

namespace {

std::atomic<std::int64_t> allocations = 0;

void* counted(std::size_t bytes, std::size_t alignment) {
  ++allocations;
  void* memory = std::aligned_alloc(alignment, (bytes / alignment + 1) * alignment);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

}  // namespace

void* operator new(std::size_t bytes) { return counted(bytes, alignof(std::max_align_t)); }
void* operator new(std::size_t bytes, const std::nothrow_t&) noexcept { return operator new(bytes); }
void* operator new(std::size_t bytes, std::align_val_t to) { return counted(bytes, static_cast<std::size_t>(to)); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t, std::align_val_t) noexcept { std::free(memory); }

namespace symgrad::test {
namespace {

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
    const std::int64_t before = allocations;
    (*step)(b.ids, b.bags, b.labels, 0.01);
    return allocations - before;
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
