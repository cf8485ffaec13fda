#include "samples.hpp"
#include "support/sparse_comparison.hpp"

namespace symgrad::test {
namespace {

/// A sample as a function of one vector, which holds all its inputs.
struct JoinedSample {
  explicit JoinedSample(const GradientSample& sample) : sample(sample) {
    for (const Tensor& input : point_for(sample)) {
      std::ranges::copy(doubles(input), std::back_inserter(point));
      sizes.push_back(input.size());
    }
  }

  /// If `zero` is given, it is added to the extents, which makes them unknown until the run.
  Output operator()(const Output& x, const std::optional<Output>& zero = {}) const {
    Outputs inputs = split_sizes(x, sizes, 0);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      inputs[i] = reshape(inputs[i], sample.shapes[i]);
      if (zero && sample.shapes[i].rank() > 0) inputs[i] = reshape(inputs[i], shape_of(inputs[i]) + *zero);
    }
    return reshape(sample.function(inputs), {-1});
  }

  const GradientSample& sample;
  Doubles point;
  std::vector<std::int64_t> sizes;
};

TEST_CASE("sparse derivatives are the dense ones, for every registered rule") {
  const bool hides_extents = GENERATE(false, true);
  for (const GradientSample& sample : gradient_samples()) {
    if (hides_extents && !sample.takes_unknown_extents) continue;
    CAPTURE(sample.op, hides_extents);
    const JoinedSample function(sample);
    Graph graph;
    const Output x = graph.variable("x", Tensor::from(function.point));
    const Output zero = graph.variable("zero", Tensor::scalar<std::int64_t>(0));
    const Output y = function(x, hides_extents ? std::optional(zero) : std::nullopt);
    Session session(graph, {.threads = 1});
    session.initialize_variables();
    const Output fixed = reshape(y, {session.run({}, {y})[0].size()});
    const SparseMatrix first = sparse_jacobian(fixed, x);
    const SparseMatrix second = sparse_hessian(sin(y), x);
    const auto results = session.run({}, {first.values, jacobian(fixed, x), second.values, hessian(sin(y), x)});
    check_close(filled_in(first, results[0]), doubles(results[1]), 1e-9, 1e-10);
    check_close(filled_in(second, results[2]), doubles(results[3]), 1e-9, 1e-10);
  }
}

Entries twice_along_the_diagonal(const SparseMatrix& block) {
  Entries entries = entries_of(block);
  for (const auto& [row, column] : entries_of(block))
    entries.emplace_back(row + block.row_count, column + block.column_count);
  return entries;
}

TEST_CASE("vmap repeats a pattern along the diagonal, for every registered rule") {
  for (const GradientSample& sample : gradient_samples()) {
    CAPTURE(sample.op);
    const JoinedSample function(sample);
    Graph graph;
    const Output x = graph.placeholder<double>("x", {function.point.size()});
    const Output y = function(x);
    if (!y.shape().is_known()) continue;
    const Output xs = graph.placeholder<double>("xs", {2, function.point.size()});
    const Output ys = vmap([&](const Outputs& row) { return Outputs{function(row[0])}; }, {xs})[0];
    CHECK(entries_of(sparse_jacobian(ys, xs)) == twice_along_the_diagonal(sparse_jacobian(y, x)));
    // The gradient of a batched branch has terms for both sides together.
    if (sample.op == "If") continue;
    CHECK(entries_of(sparse_hessian(sin(ys), xs)) == twice_along_the_diagonal(sparse_hessian(sin(y), x)));
  }
}

}  // namespace
}  // namespace symgrad::test
