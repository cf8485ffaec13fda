// Every kind of draw follows from the seed, the run and the enclosing loops, and from nothing else.
#include <set>

#include "statistics.hpp"
#include "support/files.hpp"
#include "support/row_loop.hpp"

namespace symgrad::test {
namespace {

/// Draws in the shape of `x`, a float64 vector that also gives their parameters.
using Sampler = Output (*)(const Output& x);

const std::pair<const char*, Sampler> samplers[] = {
    {"integers", [](const Output& x) { return cast<double>(random_integers(x.graph(), shape_of(x), -5, 1000)); }},
    {"integers with a computed bound",
     [](const Output& x) { return cast<double>(random_integers(x.graph(), shape_of(x), 0, cast<int>(99 * x[0]))); }},
    {"permutation", [](const Output& x) { return cast<double>(random_permutation(x.graph(), dim(x, 0))); }},
    {"shuffle", [](const Output& x) { return random_shuffle(cumsum(x, 0)); }},
    {"categorical", [](const Output& x) { return cast<double>(random_categorical(x, dim(x, 0))); }},
    {"categorical by lines",
     [](const Output& x) { return cast<double>(random_categorical(expand_dims(x, 1) * Doubles{0, 0.1, 0.2, 0.3})); }},
    {"exponential", [](const Output& x) { return random_exponential(x.graph(), shape_of(x), DType::float64); }},
    {"gamma", [](const Output& x) { return random_gamma(x); }},
    {"gamma of a number", [](const Output& x) { return random_gamma(x.graph(), shape_of(x), 0.7, DType::float64); }},
};

TEST_CASE("draws are the same on any number of threads, and new in each run and for each op") {
  for (const auto& [name, sampler] : samplers) {
    INFO(name);
    Graph graph({.seed = 1});
    const Output x = ones<double>(graph, {30'001});
    const Outputs draws = {sampler(x), sampler(x)};
    Session session(graph, {.threads = 3});
    const std::vector<Tensor> first = session.run({}, draws);
    CHECK((doubles(first[0]) == doubles(Session(graph, {.threads = 1, .optimize = false}).run({}, draws)[0])));
    CHECK((doubles(first[0]) != doubles(first[1])));
    CHECK((doubles(first[0]) != doubles(session.run({}, draws)[0])));
  }
}

TEST_CASE("nested vmaps draw what nested loops do, and no two rows draw the same") {
  const bool has_equal_rows = GENERATE(true, false);
  for (const auto& [name, sampler] : samplers) {
    INFO(name);
    const auto mapped = [&, sample = sampler](RowMapper outer, RowMapper inner) {
      Graph graph({.seed = 2});
      const Output x = reshape(linspace<double>(graph, 1, has_equal_rows ? 1 : 3, 120), {2, 3, 20});
      const auto of_row = [&](const Outputs& row) { return Outputs{sample(row[0])}; };
      return drawn(outer([&](const Outputs& rows) { return inner(of_row, rows); }, {x})[0]);
    };
    const Doubles looped = mapped(by_loop, by_loop);
    CHECK(mapped(by_vmap, by_vmap) == looped);
    CHECK(mapped(by_vmap, by_loop) == looped);
    CHECK(mapped(by_loop, by_vmap) == looped);
    std::set<Doubles> rows;
    for (auto row = looped.begin(); row != looped.end(); row += 20) rows.emplace(row, row + 20);
    CHECK(rows.size() == 6);
  }
}

// Each result is the scale times a sum of draws. At scale 1 it equals its gradient only if both see the same draws.
TEST_CASE("the gradient of a loop, of a branch and of recompute sees the draws of the forward pass") {
  for (const auto& [name, sampler] : samplers) {
    INFO(name);
    Graph graph({.seed = 3});
    const Output scale = graph.placeholder<double>("scale", {});
    const Output x = linspace<double>(graph, 1, 2, 9);
    const auto term = [&, sample = sampler](const Output& factor) { return factor * reduce_sum(sample(x) * x); };
    const auto step = [&](const Outputs& carry) { return Outputs{carry[0] + 1, carry[1] + term(scale)}; };
    const Outputs totals = {reduce_sum(by_loop([&](const Outputs&) { return Outputs{term(scale)}; }, {x})[0]),
                            while_loop([](const Outputs& carry) { return carry[0] < 3; }, step, {scale, 0 * scale})[1],
                            cond(
                                scale > 0, [&] { return Outputs{term(scale)}; }, [&] { return Outputs{scale}; })[0],
                            recompute([&](const Outputs& in) { return Outputs{term(in[0])}; }, {scale})[0]};
    for (const Output& total : totals) {
      const std::vector<Tensor> got = Session(graph).run({{scale, 1}}, {total, gradients(total, {scale})[0]});
      check_close(got[1], doubles(got[0]), 1e-12);
    }
  }
}

TEST_CASE("a checkpoint resumes the draws, and a GraphDef keeps them") {
  const TemporaryFolder folder;
  for (const auto& [name, sampler] : samplers) {
    INFO(name);
    Graph graph({.seed = 4});
    const Output draws = identity(sampler(ones<double>(graph, {30}))).named("draws");
    Session session(graph);
    const Doubles first = doubles(session.run({}, {draws})[0]);
    save_checkpoint(session, folder / "state.safetensors");
    Session resumed(graph);
    restore_checkpoint(resumed, folder / "state.safetensors");
    CHECK(doubles(resumed.run({}, {draws})[0]) == doubles(session.run({}, {draws})[0]));
    CHECK(drawn(import_graph_def(to_graph_def(graph)).output("draws")) == first);
  }
}

TEST_CASE("a row that takes the other branch cannot make a draw fail") {
  Graph graph;
  const Output rows = log(graph.constant({{0.0, 1.0}, {0.0, 0.0}}));
  const auto of_row = [&](const Outputs& row) {
    return cond(
        reduce_max(row[0]) > -1, [&] { return Outputs{random_categorical(row[0])}; },
        [&] { return Outputs{graph.constant(std::int64_t{-1})}; });
  };
  CHECK(drawn(vmap(of_row, {rows})[0]) == Doubles{1, -1});
}

}  // namespace
}  // namespace symgrad::test
