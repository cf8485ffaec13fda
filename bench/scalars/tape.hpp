// A random program of sums and products, and its plain evaluation.
#pragma once

#include <cstdint>
#include <vector>

namespace scalars {

/// `left + right` or `left * right`. Operands count the inputs first, and then the results of the ops.
struct Op {
  bool is_product;
  int left;
  int right;

  bool operator==(const Op&) const = default;
};

/// Its result is that of the last op, which every other op reaches. No two ops are equal.
struct Tape {
  std::vector<double> inputs;
  std::vector<Op> ops;
};

struct Evaluation {
  double value;
  std::vector<double> gradient;
};

/// A tape of `count` ops, or one fewer. Most operands are recent values; some are inputs, or lie anywhere before.
Tape random_tape(int count, std::uint64_t seed);

/// One pass forwards and one backwards. Throws if a value or an adjoint is zero, subnormal or not finite.
Evaluation evaluate(const Tape& tape);

}  // namespace scalars
