#include "einsum.hpp"

#include <map>

#include "../../autodiff/graph/node_data.hpp"
#include "../array/dims.hpp"
#include "../elementwise/check.hpp"
#include "../elementwise/elementwise.hpp"
#include "../op_table.hpp"
#include "../reduce/reduce.hpp"
#include "diagonal.hpp"
#include "einsum_equation.hpp"
#include "matmul.hpp"

namespace symgrad {
namespace detail {
namespace {

bool has_label(const std::string& labels, char label) { return labels.find(label) != std::string::npos; }

/// The distinct labels for which `passes` is true, in order.
std::string labels_where(const std::string& labels, const std::function<bool(char)>& passes) {
  std::string chosen;
  for (const char label : labels) {
    if (passes(label) && !has_label(chosen, label)) chosen += label;
  }
  return chosen;
}

/// A value with a label for each axis.
struct Factor {
  Output value;
  std::string labels;

  /// The value transposed to the labels in `order`. Axes with the same label keep their relative order.
  Output arranged(const std::string& order) const {
    if (order == labels) return value;
    std::string unused = labels;
    std::vector<int> permutation;
    for (const char label : order) {
      permutation.push_back(static_cast<int>(unused.find(label)));
      unused[permutation.back()] = ' ';
    }
    return transpose(value, permutation);
  }

  std::vector<Input> extents(const std::string& wanted) const {
    std::vector<Input> found;
    for (const char label : wanted) {
      const int axis = static_cast<int>(labels.find(label));
      found.push_back(dims_of(value, axis, axis + 1)[0]);
    }
    return found;
  }

  /// The labels without the first occurrence of `label`.
  std::string others(char label) const { return std::string(labels).erase(labels.find(label), 1); }
};

// Takes the diagonals of repeated labels, and sums over the axes that are not `needed`.
Factor reduced(Factor term, const std::string& needed) {
  for (const char label : std::string(term.labels)) {
    if (std::ranges::count(term.labels, label) < 2) continue;
    const std::string rest = Factor{{}, term.others(label)}.others(label);
    term = {diagonal(term.arranged(rest + label + label)), rest + label};
  }
  std::vector<int> axes;
  for (int axis = 0; axis < std::ssize(term.labels); ++axis) {
    if (!has_label(needed, term.labels[axis])) axes.push_back(axis);
  }
  if (axes.empty()) return term;
  return {reduce_sum(term.value, {axes}),
          labels_where(term.labels, [&](char each) { return has_label(needed, each); })};
}

// One product of [batch..., own axes of a, summed axes] and [batch..., summed axes, own axes of b].
Factor contracted(const Factor& a, const Factor& b, const std::string& needed) {
  const auto is_shared = [&](char label) { return has_label(a.labels, label) && has_label(b.labels, label); };
  const std::string batch =
      labels_where(a.labels, [&](char each) { return is_shared(each) && has_label(needed, each); });
  const std::string inner = labels_where(a.labels, [&](char each) { return !has_label(needed, each); });
  const std::string rows = labels_where(a.labels, std::not_fn(is_shared));
  const std::string columns = labels_where(b.labels, std::not_fn(is_shared));
  const auto as_matrices = [&](const Factor& term, const std::string& first, const std::string& second) {
    std::vector<Input> shape = term.extents(batch);
    shape.push_back(product_of(term.extents(first)));
    shape.push_back(product_of(term.extents(second)));
    return reshape(term.arranged(batch + first + second), shape);
  };
  const Output left = as_matrices(a, rows, inner);
  const Output right = as_matrices(b, inner, columns);
  const Output product = inner.empty() ? left * right : matmul(left, right);
  std::vector<Input> shape = dims_of(product, 0, static_cast<int>(batch.size()));
  std::ranges::copy(a.extents(rows), std::back_inserter(shape));
  std::ranges::copy(b.extents(columns), std::back_inserter(shape));
  return {reshape(product, shape), batch + rows + columns};
}

// A label that the result repeats puts the values on a diagonal.
Output finished(Factor term, const std::string& output) {
  for (const char label : output) {
    if (std::ranges::count(term.labels, label) == std::ranges::count(output, label)) continue;
    const std::string rest = term.others(label);
    term = {diagonal_matrix(term.arranged(rest + label)), rest + label + label};
  }
  return term.arranged(output);
}

// Each letter takes its extent from its first axis, so that a run in which another differs is an error.
std::vector<Factor> checked_terms(const Outputs& operands, const EinsumEquation& equation) {
  std::map<char, Input> extents;
  std::vector<Factor> terms;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    std::vector<Input> shape = dims_of(operands[i]);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const char label = equation.inputs[i][axis];
      if (!EinsumEquation::broadcasts(label)) shape[axis] = extents.try_emplace(label, shape[axis]).first->second;
    }
    terms.push_back({with_checked_shape(operands[i], shape), equation.inputs[i]});
  }
  return terms;
}

EinsumEquation equation_of(const NodeContext& c) {
  std::vector<int> ranks;
  for (const Value input : c.node_data().inputs) ranks.push_back(input.type().shape.size());
  return {c.attr<std::string>("equation"), ranks};
}

Outputs expand_einsum(const Node& node) {
  const EinsumEquation equation = equation_of(NodeContext(Handles::node(node)));
  const std::vector<Factor> terms = checked_terms(node.inputs(), equation);
  const auto needed_after = [&](std::size_t last) {
    std::string needed = equation.output;
    for (std::size_t i = last + 1; i < terms.size(); ++i) needed += terms[i].labels;
    return needed;
  };
  Factor total = reduced(terms[0], needed_after(0));
  for (std::size_t i = 1; i < terms.size(); ++i) {
    total = contracted(total, reduced(terms[i], needed_after(i) + total.labels), needed_after(i));
  }
  return {finished(total, equation.output)};
}

void infer_einsum(InferContext& c) {
  const EinsumEquation equation = equation_of(c);
  if (!equation.error.empty()) c.fail("{}", equation.error);
  std::map<char, Extent> extents;
  for (int i = 0; i < c.inputs(); ++i) {
    for (int axis = 0; axis < c.rank(i); ++axis) {
      const char label = equation.inputs[i][axis];
      const Extent given = c.shape(i)[axis];
      Extent& extent = extents.try_emplace(label, given).first->second;
      extent = EinsumEquation::broadcasts(label) ? c.broadcast({extent}, {given})[0]
                                                 : c.same(extent, given, fmt::format("the extents of axis {}", label));
    }
  }
  Extents shape;
  for (const char label : equation.output) shape.push_back(extents.at(label));
  c.set(0, shape);
}

const OpDef& einsum_op() {
  static const OpDef op = {.name = "Einsum",
                           .signature = "inputs: N*T -> output: T; T: signed",
                           .attrs = {required_attr<std::string>("equation")},
                           .infer = infer_einsum,
                           .expand = expand_einsum};
  return op;
}

// TensorFlow's op takes one or two operands, and an equation with an arrow and without spaces.
std::string plain_equation(const std::vector<std::string>& inputs, const std::string& output) {
  const auto spelled = [](std::string term) {
    const auto first = std::ranges::find_if(term, EinsumEquation::broadcasts);
    if (first != term.end()) term.insert(first - term.begin(), "...");
    std::erase_if(term, [](char label) { return label != '.' && EinsumEquation::broadcasts(label); });
    return term;
  };
  return spelled(inputs[0]) + (inputs.size() > 1 ? "," + spelled(inputs[1]) : "") + "->" + spelled(output);
}

}  // namespace

void add_einsum_ops(OpTable& ops) { ops.add(einsum_op()); }

}  // namespace detail

Output einsum(std::string_view equation, const Inputs& operands) {
  using detail::EinsumEquation;
  const Outputs values = operands.outputs();
  std::vector<int> ranks;
  for (const Output& value : values) ranks.push_back(value.shape().rank());
  const EinsumEquation parsed(equation, ranks);
  if (!parsed.error.empty()) detail::fail("einsum: {}", parsed.error);
  const auto apply = [](const Outputs& inputs, const std::vector<std::string>& terms, const std::string& result) {
    return apply_op(detail::einsum_op(), inputs, {{"equation", detail::plain_equation(terms, result)}})[0];
  };
  if (values.size() == 1) return apply(values, parsed.inputs, parsed.output);
  detail::Factor total = {values[0], parsed.inputs[0]};
  for (std::size_t i = 1; i < values.size(); ++i) {
    std::string later = parsed.output;
    for (std::size_t next = i + 1; next < values.size(); ++next) later += parsed.inputs[next];
    std::string kept = detail::labels_where(total.labels + parsed.inputs[i],
                                            [&](char label) { return detail::has_label(later, label); });
    std::ranges::stable_partition(kept, EinsumEquation::broadcasts);
    if (i + 1 == values.size()) kept = parsed.output;
    total = {apply({total.value, values[i]}, {total.labels, parsed.inputs[i]}, kept), kept};
  }
  return total.value;
}

}  // namespace symgrad
