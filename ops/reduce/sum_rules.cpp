#include "sum_rules.hpp"

#include <algorithm>

#include "../../autodiff/graph/forms.hpp"
#include "../array/shape.hpp"
#include "../array/views.hpp"
#include "../elementwise/elementwise.hpp"
#include "../elementwise/map_ops.hpp"
#include "reduction.hpp"

namespace symgrad::detail {
namespace {

using AxisSet = unsigned;

std::vector<int> list_of(AxisSet axes) {
  std::vector<int> list;
  for (; axes != 0; axes &= axes - 1) list.push_back(std::countr_zero(axes));
  return list;
}

bool is_long(const Extents& shape, AxisSet axes) {
  Extent length = 1;
  for (const int axis : list_of(axes)) length = length * shape[axis];
  return !known_less(length, costs::least_repeats);
}

// For each axis of `fine`, the axis of `coarse` that it is a part of, or -1. Empty unless `fine` only splits axes.
std::optional<Dims> owners_in(const Extents& coarse, const Extents& fine) {
  Dims owners;
  for (int axis = 0; axis < coarse.size(); ++axis) {
    for (Extent covered = 1; !(covered == coarse[axis]); owners.push_back(axis)) {
      if (owners.size() == fine.size()) return {};
      covered = covered * fine[owners.size()];
    }
  }
  while (owners.size() < fine.size()) owners.push_back(-1);
  return owners;
}

// Reshapes `x` to `shape`, which may have at most one unknown extent that `x` lacks.
Output reshaped_to(const Output& x, const Extents& shape) {
  const Extents& own = type_of(x).shape;
  const bool has_one_unknown = std::ranges::count(shape, false, &Extent::is_known) <= 1;
  std::vector<Input> extents;
  for (const Extent extent : shape) {
    const auto axis = static_cast<int>(std::ranges::find(own, extent) - own.begin());
    extents.push_back(extent.is_known() || has_one_unknown || axis == own.size() ? Input(extent.value())
                                                                                 : dim(x, axis));
  }
  return reshape(x, extents);
}

// As `reshaped_to`, but returns `x` itself if it already broadcasts like a value of that shape.
Output in_shape(const Output& x, const Extents& shape) {
  const Extents& own = type_of(x).shape;
  const bool is_same = own.size() <= shape.size() && std::equal(own.begin(), own.end(), shape.end() - own.size());
  return is_same && product(own) == product(shape) ? x : reshaped_to(x, shape);
}

/// Analyses the summand as a sum of products. All its values are indexed over one space, whose axes are fine enough to
/// express every reshape in it.
class FactoredSum {
 public:
  explicit FactoredSum(const Node& sum)
      : sum_(sum), graph_(Handles::graph(sum)), summand_(Handles::node(sum).inputs[0]), space_(summand_.type().shape) {}

  std::optional<Output> run() {
    add_terms(summand_, false);
    const bool is_reshaped = std::ranges::any_of(parts_, [&](const Part& part) { return !(part.frame == space_); }) ||
                             !(space_ == summand_.type().shape);
    if (has_failed_ || (is_reshaped && std::ranges::count(space_, false, &Extent::is_known) > 1)) return {};
    const Dims owners = owners_in(summand_.type().shape, space_).value();
    const std::vector<int> axes = reduced_axes(sum_);
    for (int axis = 0; axis < space_.size(); ++axis) {
      if (std::ranges::count(axes, owners[axis]) > 0 && !(space_[axis] == 1)) reduced_ |= 1U << axis;
    }
    if (!std::ranges::all_of(terms_, [&](Term& term) { return choose_factors(term); })) return {};
    std::optional<Output> total;
    for (const Term& term : terms_) {
      const Output value = sum_of(term);
      total = !total ? (term.is_negative ? 0 - value : value) : term.is_negative ? *total - value : *total + value;
    }
    if (type_of(*total).shape == Handles::node(sum_).outputs[0].shape) return total;
    if (is_reshaped) return reshape(*total, to_shape(Handles::node(sum_).outputs[0].shape));
    return squeeze(*total, axes);
  }

 private:
  static constexpr std::size_t most_parts = 24;

  /// A factor, or the product of the two parts in `operands`. It broadcasts to `frame`.
  struct Part {
    Value value;
    Extents frame;
    std::array<int, 2> operands = {-1, -1};
    bool is_taken_out = false;
  };
  /// One product in the sum. Its parts are those from `first` to `root`, which is the whole product.
  struct Term {
    int first, root;
    bool is_negative;
    AxisSet inner_axes = 0;
  };

  static bool is_a(Value value, std::string_view op) { return value.node->op == &map_op(op); }
  static bool is_whole(Value value, const Extents& frame) { return value.type().shape == frame; }

  // Looks through the reshapes that made a value, for as long as `space_` can be refined to express both of their
  // shapes.
  Value under_reshapes(Value value) {
    while (is_reshape(*value.node) && only_rearranges(value)) {
      const Extents& shape = value.node->inputs[0].type().shape;
      if (!owners_in(shape, space_)) {
        if (!owners_in(space_, shape)) break;
        space_ = shape;
      }
      value = value.node->inputs[0];
    }
    return value;
  }

  // A difference in the user's own code is not split, since its two sums could cancel.
  void add_terms(Value value, bool is_negative) {
    value = under_reshapes(value);
    const NodeData& node = *value.node;
    const auto is_term = [&](Value operand) { return is_whole(operand, value.type().shape); };
    has_failed_ = has_failed_ || parts_.size() + ++sums_ > 2 * most_parts;
    if (has_failed_) return;
    if (is_a(value, "Neg")) return add_terms(node.inputs[0], !is_negative);
    if ((is_a(value, "AddV2") || is_a(value, "Sub")) && node.origin->is_in_gradient &&
        std::ranges::all_of(node.inputs, is_term)) {
      add_terms(node.inputs[0], is_negative);
      return add_terms(node.inputs[1], is_negative != is_a(value, "Sub"));
    }
    const auto first = static_cast<int>(parts_.size());
    terms_.push_back({first, add_part(value, value.type().shape, 0), is_negative});
  }

  int add_part(Value value, const Extents& frame, std::size_t depth) {
    while (is_broadcast(value) && only_rearranges(value)) value = value.node->inputs[0];
    Part part = {value, frame};
    const Extents& shape = value.type().shape;
    const auto fits = [](Extent own, Extent whole) { return own == 1 || own == whole; };
    has_failed_ = has_failed_ || !std::equal(shape.begin(), shape.end(), frame.end() - shape.size(), fits);
    if (is_whole(value, frame)) {
      part.value = under_reshapes(value);
      part.frame = part.value.type().shape;
      if ((is_a(part.value, "Mul") || is_a(part.value, "MulNoNan")) && parts_.size() + depth < most_parts) {
        for (int i = 0; i < 2; ++i) part.operands[i] = add_part(part.value.node->inputs[i], part.frame, depth + 1);
      }
    }
    parts_.push_back(part);
    return static_cast<int>(parts_.size()) - 1;
  }

  Extents shape_in_space(const Part& part) const {
    const Dims owners = owners_in(part.frame, space_).value();
    const Extents& own = part.value.type().shape;
    Extents shape = space_;
    for (int axis = 0; axis < shape.size(); ++axis) {
      const auto place = static_cast<int>(owners[axis]) - (part.frame.size() - own.size());
      if (place < 0 || own[place] == 1) shape[axis] = 1;
    }
    return shape;
  }

  // False if nothing but scalars could be taken out, which saves no pass.
  bool choose_factors(Term& term) {
    term.inner_axes = reduced_;
    bool is_worthwhile = false;
    bool has_whole_factor = false;
    for (int i = term.first; i <= term.root; ++i) {
      Part& part = parts_[i];
      if (part.operands[0] >= 0) continue;
      const Extents shape = shape_in_space(part);
      AxisSet constant_axes = 0;
      for (int axis = 0; axis < shape.size(); ++axis) constant_axes |= shape[axis] == 1 ? 1U << axis : 0;
      has_whole_factor = has_whole_factor || shape == space_;
      part.is_taken_out = is_long(space_, term.inner_axes & constant_axes);
      if (part.is_taken_out) term.inner_axes &= constant_axes;
      is_worthwhile = is_worthwhile || (part.is_taken_out && !(product(shape) == 1));
    }
    return is_worthwhile && has_whole_factor;
  }

  Output in_space(const Part& part) const { return in_shape(Handles::wrap(graph_, part.value), shape_in_space(part)); }

  bool loses_factors(const Part& part) const {
    if (part.operands[0] < 0) return part.is_taken_out;
    return loses_factors(parts_[part.operands[0]]) || loses_factors(parts_[part.operands[1]]);
  }

  // The product without the factors that were taken out. The others keep their order, so each MulNoNan still guards the
  // same operand.
  std::optional<Output> rest_of(const Part& part) const {
    if (!loses_factors(part)) return in_space(part);
    if (part.is_taken_out) return {};
    const std::optional<Output> left = rest_of(parts_[part.operands[0]]);
    const std::optional<Output> right = rest_of(parts_[part.operands[1]]);
    return left && right ? apply_op(*part.value.node->op, {*left, *right})[0] : left ? left : right;
  }

  // If the term has a MulNoNan, any factor may be a zero gradient, so the factors that were taken out use
  // `zero_product`.
  Output sum_of(const Term& term) const {
    const auto sum_over = [](const Output& x, AxisSet axes) {
      return axes == 0 ? x : reduce_sum(x, {.axes = list_of(axes), .keep_dims = true});
    };
    Output rest = rest_of(parts_[term.root]).value();
    if (!(type_of(rest).shape == space_)) rest = reshaped_to(rest, space_);
    Output total = sum_over(rest, term.inner_axes);
    const bool is_guarded = std::any_of(parts_.begin() + term.first, parts_.begin() + term.root + 1,
                                        [](const Part& part) { return is_a(part.value, "MulNoNan"); });
    for (int i = term.first; i <= term.root; ++i) {
      if (!parts_[i].is_taken_out) continue;
      total = is_guarded ? zero_product(in_space(parts_[i]), total) : in_space(parts_[i]) * total;
    }
    return sum_over(total, reduced_ & ~term.inner_axes);
  }

  const Node& sum_;
  GraphData& graph_;
  Value summand_;
  Extents space_;
  AxisSet reduced_ = 0;
  std::vector<Part> parts_;
  std::vector<Term> terms_;
  std::size_t sums_ = 0;
  bool has_failed_ = false;
};

}  // namespace

std::optional<Output> take_factors_out(const Node& sum) {
  const NodeData& node = Handles::node(sum);
  const ValueType& summand = node.inputs[0].type();
  const bool is_empty = std::ranges::count(summand.shape, 0) > 0;
  if (!node.origin->is_in_gradient || !is_float(summand.dtype) || is_empty) return {};
  return has_at_most(summand, costs::most_unarranged_elements) ? std::nullopt : FactoredSum(sum).run();
}

std::optional<Output> reduce_last_axis_last(const Node& reduction) {
  const Output x = reduction.inputs()[0];
  const Extents& shape = type_of(x).shape;
  if (has_at_most(type_of(x), costs::most_unarranged_elements)) return {};
  AxisSet earlier = 0;
  for (const int axis : reduced_axes(reduction)) earlier |= 1U << axis;
  int kept = shape.size() - 1;
  for (; kept >= 0 && ((earlier >> kept & 1) != 0 || shape[kept] == 1); --kept) earlier &= ~(1U << kept);
  const Extent row = product(shape, kept + 1);
  if (!known_less(1, row) || !known_less(row, costs::least_row_elements) || !is_long(shape, earlier)) return {};
  const Output rows = apply_reduction(reduction.op(), x, {.axes = list_of(earlier), .keep_dims = true});
  return apply_op(reduction.op(), {rows, reduction.inputs()[1]}, Handles::node(reduction).attrs)[0];
}

}  // namespace symgrad::detail
