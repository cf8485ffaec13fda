// What all random ops share. They are pure: their last inputs, the key, are the run counter and the loop indices, and
// the attr `seed2` numbers their stream.
//
// Under `vmap`, some parts of the key are arrays, all of one shape. The op's output is then split into as many equal
// rows as such a part has elements, and each row is drawn as it would be alone.
#pragma once

#include "../../autodiff/graph/node_data.hpp"
#include "../../autodiff/tensor/hash.hpp"

namespace symgrad::detail {

/// `attrs`, and the declarations of the two seeds.
Attrs with_seeds(Attrs attrs);

/// Adds a node of a random op to `graph`, with its key and a new stream.
Output draw(const Graph& graph, const OpDef& op, Inputs inputs, Attrs attrs = {});

/// For a shape rule: the shape of the parts of the key that have axes. The key starts at input `first`.
Extents key_shape(const InferContext& c, int first);
/// Requires `shape` to start with the `key_shape`.
void require_key_rows(const InferContext& c, int first, const Extents& shape);

/// The key of each row, for a kernel.
class RowKeys {
 public:
  RowKeys(const PrepareContext& c, int first);

  std::int64_t rows() const { return rows_; }
  std::uint64_t of(const Task& task, std::int64_t row) const;

 private:
  std::uint64_t stream_;
  int first_;
  std::span<std::int64_t> strides_;
  std::int64_t rows_ = 1;
};

/// The draws from `first` up to `last` of one row, which has `length`.
struct Draws {
  std::uint64_t key;
  std::int64_t row, length, first, last;
};

/// Adds the stage that covers the elements of output 0 with calls of `function(task, draws)`.
template <class Function>
void for_draws(PrepareContext& c, const RowKeys& keys, double draw_cost, const Function& function) {
  const std::int64_t count = c.output_shape(0).elements();
  if (count == 0) return;
  const std::int64_t length = count / keys.rows();
  // Each row's key takes about 20 nanoseconds.
  const double cost = draw_cost + 20.0 / static_cast<double>(length + 1);
  c.for_ranges(count, cost, [=](const Task& task, std::int64_t first, std::int64_t last) {
    for (std::int64_t row = first / length; row * length < last; ++row) {
      function(task, Draws{keys.of(task, row), row, length, std::max<std::int64_t>(first - row * length, 0),
                           std::min(last - row * length, length)});
    }
  });
}

/// A SplitMix64 stream for one draw, which may use any number of words. They depend only on the key and the draw's
/// number.
class DrawBits {
 public:
  DrawBits(std::uint64_t key, std::int64_t number) : state_(mix(key + static_cast<std::uint64_t>(number) * step)) {}

  std::uint64_t next() { return mix(state_ += step); }
  /// In (0, 1), and symmetric about its middle.
  double uniform() { return (static_cast<double>(next() >> 12) + 0.5) * 0x1p-52; }

 private:
  static constexpr std::uint64_t step = 0x9E3779B97F4A7C15;
  std::uint64_t state_;
};

}  // namespace symgrad::detail
