// Seeded random graphs. A file adds ops to them with a `const AddGenerators` object.
#pragma once

#include <functional>

#include "support/numbers.hpp"

namespace symgrad::test {

/// What becomes of the constants that a graph asks to have fed.
enum class Constants {
  keep_shapes,    // They get other values, unless shapes depend on them.
  change_shapes,  // They all get other values.
  placeholders    // The same, but the graph has placeholders in their place.
};

/// A graph under construction. Each of its values is a float matrix with one row for each example of the batch.
class RandomGraph {
 public:
  /// `rows` may be `any`.
  RandomGraph(unsigned seed, DType dtype, std::int64_t rows, Constants constants)
      : graph({.seed = seed}), dtype(dtype), random_(seed), rows_(rows), constants_(constants) {}

  /// In [0, limit).
  int below(int limit) { return static_cast<int>(random_() % limit); }
  std::int64_t width() { return std::array{1, 3, 8, 17, 32, 70}[below(6)]; }

  /// A value, more likely a recent one.
  Output pick() {
    const int count = static_cast<int>(values.size());
    return values[count - 1 - below(below(2) == 0 ? std::min(count, 2) : count)];
  }
  /// A value with that many columns.
  Output pick(std::int64_t columns) {
    for (int attempt = 0; attempt < 4; ++attempt) {
      if (Output x = pick(); x.shape()[1] == columns) return x;
    }
    const Output x = pick();
    return matmul(x, weight({x.shape()[1], columns}));
  }

  /// A new variable, scaled so that products keep their size.
  Variable weight(const Shape& shape) {
    const double scale = shape.rank() == 2 ? 1 / std::sqrt(std::min<double>(shape[0], 70)) : 0.5;
    return graph.variable(fmt::format("w{}", graph.variables().size()), dtype, shape, init::normal(scale));
  }
  /// A new input, fed with numbers in [-1, 1).
  Output input(std::int64_t columns) { return feed(dtype, {rows_, columns}, -1, 1); }
  /// A new input: one integer in [0, limit) for each row.
  Output indices(std::int64_t limit) { return feed(below(2) == 0 ? DType::int32 : DType::int64, {rows_}, 0, limit); }
  /// A new input with a number of rows of its own, from 1 to 6 in each batch.
  Output ragged(std::int64_t columns) {
    const Output input = feed(dtype, {any, columns}, -1, 1);
    sources_.back().is_ragged = has_ragged_inputs = true;
    return input;
  }
  /// An int32 constant that is `built` in the graph, and is fed a number from `built` to `built + 2`.
  Output fed_constant(int built, bool sets_shapes) {
    const bool stays = sets_shapes && constants_ == Constants::keep_shapes;
    if (constants_ == Constants::placeholders) return feed(DType::int32, {}, built, built + 3);
    sources_.push_back({graph.constant(built), static_cast<double>(built), built + (stays ? 0.0 : 3.0)});
    return sources_.back().placeholder;
  }

  Outputs placeholders() const {
    Outputs all;
    for (const Source& source : sources_) all.push_back(source.placeholder);
    return all;
  }
  std::vector<Argument> batch(std::int64_t rows) {
    std::vector<Argument> arguments;
    for (const auto& [placeholder, low, high, is_ragged] : sources_) {
      detail::Dims dims = placeholder.shape().dims();
      if (!dims.empty()) dims[0] = is_ragged ? 1 + below(6) : rows;
      const Shape shape = Shape::of(dims);
      arguments.emplace_back(random_tensor(random_, placeholder.dtype(), shape, low, high));
    }
    return arguments;
  }

  Graph graph;
  DType dtype;
  Outputs values;
  bool has_ragged_inputs = false;

 private:
  struct Source {
    Output placeholder;
    double low, high;
    bool is_ragged = false;
  };

  Output feed(DType type, const Shape& shape, double low, double high) {
    sources_.push_back({graph.placeholder(fmt::format("x{}", sources_.size()), type, shape), low, high});
    return sources_.back().placeholder;
  }

  std::mt19937 random_;
  std::int64_t rows_;
  Constants constants_;
  std::vector<Source> sources_;
};

struct Generator {
  std::string name;
  /// Makes a new value from `x` and whatever else it picks. It should be about as large as they are.
  std::function<Output(RandomGraph& g, const Output& x)> make;
  /// False if rounding can flip it or its gradient. It is then used only in float64.
  bool is_smooth = true;
  /// If given, a pattern that the plan must match, to show that the generator reached its pass or rule.
  std::string reaches = {};
};

inline std::vector<Generator>& generators() {
  static std::vector<Generator> all;
  return all;
}

struct AddGenerators {
  AddGenerators(std::initializer_list<Generator> rows) { generators().insert(generators().end(), rows); }
};

}  // namespace symgrad::test
