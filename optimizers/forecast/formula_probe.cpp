#include "formula_probe.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "../../gradients/gradients.hpp"
#include "../../ops/array/fill.hpp"
#include "../../ops/elementwise/elementwise.hpp"
#include "../../ops/reduce/reduce.hpp"
#include "../../ops/state/update.hpp"

namespace symgrad::detail {
namespace {

constexpr std::int64_t probed_length = 1 << 14;

// The effective rate is the derivative of the step at this gradient. It is not 0, where zero guards would give 0, and
// its square is still a normal float32.
constexpr double small_gradient = 1e-15;

// What a probe returns: sums over a piece.
enum ProbeSum { squared_steps, squared_values, inverse_rates, rated_elements, elements_with_momentum, probe_sums };

bool are_alike(const Formula& a, const Formula& b) {
  const auto is_same = [](const Term& s, const Term& t) {
    return s.source == t.source && s.dtype == t.dtype && s.number == t.number && s.op == t.op &&
           std::ranges::equal(s.operands, t.operands);
  };
  return a.results == b.results && std::ranges::equal(a.terms, b.terms, is_same);
}

/// How far one unit of gradient moves each element.
struct Rates {
  Output at_once, later;
};

// An op that only update formulas use has no gradient rule, so its expansion is differentiated.
GradientRegistry rules_for(const Body& formula) {
  GradientRegistry registry = standard_gradients();
  for (const NodeData& node : formula.graph->nodes) {
    if (node.op->expand && registry.rule_for(*node.op) == nullptr) registry.add(node.op->name, gradient_of_expansion);
  }
  return registry;
}

// A slot s with the decay a < 1 passes a gradient on to all later steps: ds/dg (1 + a + a² + ...) = ds/dg / (1 - a).
Rates rates_of(const Body& formula, Outputs arguments, int variable, int count) {
  const Output g = arguments[count] = small_gradient * ones_like(arguments[count]);
  const Outputs results = InlinedBody(g.graph(), formula, arguments).results();
  const GradientRegistry registry = rules_for(formula);
  const GradientOptions options = {.registry = &registry};
  const std::vector<Gradient> slopes =
      gradients(results[variable], Outputs(arguments.begin() + variable, arguments.begin() + count + 1), options);
  Rates rates = {-slopes.back().dense(), zeros_like(g)};
  for (int slot = variable + 1; slot < count; ++slot) {
    const std::vector<Gradient> own = gradients(results[slot], {arguments[slot], g}, options);
    const Output fading = 1 - own[0].dense();
    rates.later -= where(fading > 0, multiply_no_nan(slopes[slot - variable], own[1]) / fading, 0);
  }
  return rates;
}

// Compiles the function that gives the ProbeSums of one piece. It takes that piece of each variable and of the
// gradient, the formula's scalars, each slot's background value, and a mask of the elements that the update visits.
Callable compile_probe(const Body& formula, int count) {
  Graph graph;
  Outputs feeds;
  const auto add_feed = [&](DType dtype, const Shape& shape) {
    return feeds.emplace_back(graph.placeholder(fmt::format("feed{}", feeds.size()), dtype, shape));
  };
  for (const Value argument : formula.arguments) {
    add_feed(argument.type().dtype, std::ssize(feeds) <= count ? Shape{any} : Shape{});
  }
  Outputs arguments = feeds;
  const int variable = arguments[0].dtype() == arguments[count].dtype() ? 0 : 1;  // 1 is the master copy.
  const Output x = variable == 0 ? arguments[0] : master_value(arguments[0], arguments[1]);
  const Output step = InlinedBody(graph, formula, arguments).results()[variable] - x;
  const Rates rates = rates_of(formula, arguments, variable, count);
  const Output rate = rates.at_once + rates.later;

  Output is_touched = graph.constant(Tensor::scalar(count == variable + 1));
  for (int slot = 1; slot < count; ++slot) {
    const Output background = add_feed(arguments[slot].dtype(), {});
    if (slot > variable) is_touched = logical_or(is_touched, not_equal(arguments[slot], background));
  }
  const Output is_rated = logical_and(is_touched, rate > 0);
  const Output moves = add_feed(DType::boolean, {any});
  const auto sum = [](const Output& terms) { return reduce_sum(cast<double>(terms)); };
  const Outputs sums = {sum(where(moves, square(cast<double>(step)), 0)), sum(square(cast<double>(x))),
                        sum(where(is_rated, 1 / rate, 0)), sum(is_rated), sum(rates.later > 0.01 * rate)};
  return Session(graph, {.threads = 1}).prepare(feeds, sums);
}

/// Cuts the gradient of an update into pieces, and tells which of their elements the update visits.
class DirectionReader {
 public:
  explicit DirectionReader(const StepInputs& inputs) : inputs_(inputs), length_(inputs.variables[0]->row_length()) {
    if (inputs.rows != nullptr) rows_ = inputs.rows->cast(DType::int64).to_vector<std::int64_t>();
  }

  void read(std::int64_t first, const Tensor& piece, const Tensor& moves) const {
    const std::int64_t size = size_of(piece.dtype());
    std::fill_n(elements_of<bool>(moves), piece.size(), !inputs_.is_lazy);
    std::memset(bytes_of(piece), 0, byte_size(piece));
    if (inputs_.direction == nullptr) return;
    if (inputs_.rows == nullptr) {
      std::memcpy(bytes_of(piece), bytes_of(*inputs_.direction) + first * size, byte_size(piece));
      return;
    }
    cut_at_multiples(first, piece.size(), length_, [&](std::int64_t start, std::int64_t count) {
      const auto row = std::ranges::lower_bound(rows_, start / length_);
      if (row == rows_.end() || *row != start / length_) return;
      const std::int64_t from = (row - rows_.begin()) * length_ + start % length_;
      std::memcpy(bytes_of(piece) + (start - first) * size, bytes_of(*inputs_.direction) + from * size, count * size);
      std::fill_n(elements_of<bool>(moves) + (start - first), count, true);
    });
  }

 private:
  const StepInputs& inputs_;
  std::int64_t length_;
  std::vector<std::int64_t> rows_;
};

Tensor background_of(const StateValue& slot) {
  Tensor element = allocate_tensor(slot.dtype, {});
  const ElementBits bits = slot.background.value_or(0);
  std::memcpy(bytes_of(element), &bits, size_of(slot.dtype));
  return element;
}

std::array<double, probe_sums> sum_over_pieces(Callable& probe, DType dtype, const StepInputs& inputs) {
  const DirectionReader reader(inputs);
  std::array<double, probe_sums> sums = {};
  cut_at_multiples(0, inputs.variables[0]->shape.elements(), probed_length,
                   [&](std::int64_t first, std::int64_t count) {
                     std::vector<Argument> arguments;
                     for (const StateValue* value : inputs.variables) {
                       const Tensor piece = allocate_tensor(value->dtype, {count});
                       value->read(first, count, bytes_of(piece));
                       arguments.emplace_back(piece);
                     }
                     const Tensor direction = allocate_tensor(dtype, {count});
                     const Tensor moves = allocate_tensor(DType::boolean, {count});
                     reader.read(first, direction, moves);
                     arguments.emplace_back(direction);
                     arguments.insert(arguments.end(), inputs.scalars.begin(), inputs.scalars.end());
                     for (const StateValue* slot : std::span(inputs.variables).subspan(1))
                       arguments.emplace_back(background_of(*slot));
                     arguments.emplace_back(moves);
                     const std::vector<Tensor>& results = probe.call(arguments);
                     for (int i = 0; i < probe_sums; ++i) sums[i] += results[i].item<double>();
                   });
  return sums;
}

}  // namespace

NextStep FormulaProbes::measure(const Body& formula, const StepInputs& inputs) {
  const int count = static_cast<int>(inputs.variables.size());
  Formula terms(formula);
  auto probe = std::ranges::find_if(probes_, [&](const Probe& known) { return are_alike(known.formula, terms); });
  if (probe == probes_.end()) probe = probes_.insert(probe, {std::move(terms), compile_probe(formula, count)});
  const auto sums = sum_over_pieces(probe->run, formula.arguments[count].type().dtype, inputs);
  NextStep next;
  if (sums[squared_steps] != 0) {
    next.relative = std::sqrt(sums[squared_steps] / sums[squared_values]);
  } else if (inputs.has_batch || sums[elements_with_momentum] > 0) {
    next.relative = 0;
  }
  if (sums[rated_elements] > 0) next.effective_rate = sums[rated_elements] / sums[inverse_rates];
  return next;
}

}  // namespace symgrad::detail
