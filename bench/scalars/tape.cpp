#include "tape.hpp"

#include <algorithm>
#include <cmath>
#include <random>
#include <stdexcept>

namespace scalars {
namespace {

constexpr int input_count = 64;
constexpr int window = 32;  // How many of the last values count as recent.

// Ops are drawn until one stays within these bounds. All values are positive, so nothing cancels. Without a bound on
// the degree, derivatives and rounding errors would grow exponentially with the length of the tape.
constexpr double least_value = 1e-4;
constexpr double largest_value = 4;
constexpr double largest_degree = 1000;

struct Drawn {
  double value;
  double degree;  // The relative change of the value for a relative change of all inputs.
  int place = 0;  // Its index on the tape.
  bool is_read = false;
};

Drawn result_of(const Op& op, const Drawn& left, const Drawn& right) {
  if (op.is_product) return {left.value * right.value, left.degree + right.degree};
  const double sum = left.value + right.value;
  return {sum, (left.value * left.degree + right.value * right.degree) / sum};
}

bool is_within_bounds(const Drawn& drawn) {
  return drawn.value >= least_value && drawn.value <= largest_value && drawn.degree <= largest_degree;
}

class TapeMaker {
 public:
  explicit TapeMaker(std::uint64_t seed) : random_(seed) {
    for (int i = 0; i < input_count; ++i) {
      tape_.inputs.push_back(0.25 + below(1 << 20) / double{1 << 20});
      drawn_.push_back({tape_.inputs.back(), 1, i});
    }
  }

  // A value that stops being recent before anything has read it is added to a running total, which is the result.
  Tape make(int count) && {
    int retired = 0;
    while (std::ssize(tape_.ops) + unread_ < count) {
      add_random_op();
      while (size() - retired > window) retire(drawn_[retired++]);
    }
    while (retired < size()) retire(drawn_[retired++]);
    return std::move(tape_);
  }

 private:
  int size() const { return static_cast<int>(drawn_.size()); }
  // The standard's distributions differ between libraries; its engines do not.
  int below(int limit) { return static_cast<int>(random_() % limit); }
  Drawn& recent() { return drawn_[size() - 1 - below(window)]; }

  Drawn& second_operand() {
    const int kind = below(10);
    if (kind == 0) return drawn_[below(size())];
    return kind == 1 ? drawn_[below(input_count)] : recent();
  }

  // Every op has a recent operand, so a duplicate can only be among the last ops.
  bool is_repeat(const Op& op) const {
    const auto first = tape_.ops.end() - std::min<std::ptrdiff_t>(2 * window, std::ssize(tape_.ops));
    return std::find(first, tape_.ops.end(), op) != tape_.ops.end();
  }

  void add_random_op() {
    while (true) {
      const bool is_product = below(2) == 0;
      Drawn& first = recent();
      Drawn& second = second_operand();
      const Op op = {is_product, std::max(first.place, second.place), std::min(first.place, second.place)};
      Drawn result = result_of(op, first, second);
      if (op.left == op.right || !is_within_bounds(result) || is_repeat(op)) continue;
      mark_as_read(first);
      mark_as_read(second);
      result.place = append(op);
      drawn_.push_back(result);
      ++unread_;
      return;
    }
  }

  void retire(Drawn& drawn) {
    if (drawn.is_read) return;
    if (total_ < 0) {
      drawn.is_read = true;  // The total takes its place among the unread values.
      total_ = drawn.place;
    } else {
      mark_as_read(drawn);
      total_ = append({false, total_, drawn.place});
    }
  }

  void mark_as_read(Drawn& drawn) {
    if (!drawn.is_read) --unread_;
    drawn.is_read = true;
  }

  int append(const Op& op) {
    tape_.ops.push_back(op);
    return input_count + static_cast<int>(tape_.ops.size()) - 1;
  }

  std::mt19937_64 random_;
  Tape tape_;
  std::vector<Drawn> drawn_;  // All values but those of the total.
  int total_ = -1;
  int unread_ = input_count - 1;  // The number of sums that would join the unread values.
};

}  // namespace

Tape random_tape(int count, std::uint64_t seed) { return TapeMaker(seed).make(count); }

Evaluation evaluate(const Tape& tape) {
  std::vector<double> values = tape.inputs;
  for (const Op& op : tape.ops) {
    values.push_back(op.is_product ? values[op.left] * values[op.right] : values[op.left] + values[op.right]);
  }
  std::vector<double> adjoints(values.size());
  adjoints.back() = 1;
  for (std::size_t i = tape.ops.size(); i-- > 0;) {
    const Op& op = tape.ops[i];
    const double adjoint = adjoints[tape.inputs.size() + i];
    adjoints[op.left] += op.is_product ? adjoint * values[op.right] : adjoint;
    adjoints[op.right] += op.is_product ? adjoint * values[op.left] : adjoint;
  }
  const auto is_normal = [](double x) { return std::isnormal(x); };
  if (!std::ranges::all_of(values, is_normal) || !std::ranges::all_of(adjoints, is_normal)) {
    throw std::runtime_error("the tape has a value or an adjoint that is not a normal number");
  }
  adjoints.resize(tape.inputs.size());
  return {values.back(), adjoints};
}

}  // namespace scalars
