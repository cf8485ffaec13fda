#include "lbfgs.hpp"

#include <algorithm>
#include <cfloat>

#include "../../autodiff/io/load_state.hpp"
#include "../../autodiff/runtime/session_state.hpp"
#include "../../gradients/gradient_parts.hpp"
#include "../../ops/random/init.hpp"
#include "../option_checks.hpp"
#include "../state_variables.hpp"
#include "descent.hpp"

namespace symgrad {
namespace detail {
namespace {

void check_options(const LBFGSOptions& options, Location location) {
  const OptionChecks check("LBFGS", location);
  check.positive("history", options.history);
  check.not_negative("max_iterations", options.max_iterations);
  check.not_negative("gradient_tolerance", options.gradient_tolerance);
  check.not_negative("loss_tolerance", options.loss_tolerance);
  check.positive("sufficient_decrease", options.sufficient_decrease);
  check.fraction("curvature", options.curvature);
  check.positive("max_line_search", options.max_line_search);
  if (options.sufficient_decrease >= options.curvature) fail("LBFGS: sufficient_decrease must be below curvature");
}

/// Lays one tensor for each variable end to end. A tensor may have several rows of its variable's shape.
struct Flattener {
  const std::vector<Variable>& variables;

  template <class Function>
  void for_each_part(const std::vector<Tensor>& tensors, std::int64_t row, const Function& function) const {
    for (std::size_t i = 0; i < variables.size(); ++i) {
      const std::int64_t size = variables[i].shape().elements();
      with_float(tensors[i].dtype(), [&]<class T>(T) { function(elements_of<T>(tensors[i]) + row * size, size); });
    }
  }

  Coordinates read(const std::vector<Tensor>& tensors, std::int64_t row = 0) const {
    Coordinates flat;
    for_each_part(tensors, row, [&](auto* part, std::int64_t size) { flat.insert(flat.end(), part, part + size); });
    return flat;
  }

  void write(const Coordinates& flat, const std::vector<Tensor>& tensors, std::int64_t row = 0) const {
    const double* next = flat.data();
    for_each_part(tensors, row, [&]<class T>(T* part, std::int64_t size) {
      for (std::int64_t i = 0; i < size; ++i) part[i] = static_cast<T>(*next++);
    });
  }
};

std::vector<Tensor> values_in(const Session& session, const std::vector<Variable>& variables) {
  std::vector<Tensor> values;
  for (const Variable& variable : variables) values.push_back(session.read(variable));
  return values;
}

std::deque<CurvaturePair> read_history(const Flattener& flat, const std::vector<Tensor>& steps,
                                       const std::vector<Tensor>& changes, std::int64_t rows) {
  std::deque<CurvaturePair> history;
  for (std::int64_t row = 0; row < rows; ++row) history.push_back({flat.read(steps, row), flat.read(changes, row)});
  return history;
}

std::vector<Tensor> zeros_for(const std::vector<Variable>& variables) {
  std::vector<Tensor> values;
  for (const Variable& variable : variables) {
    const Tensor& value = values.emplace_back(allocate_tensor(variable.dtype(), variable.shape()));
    std::fill_n(bytes_of(value), byte_size(value), std::byte{0});
  }
  return values;
}

}  // namespace
}  // namespace detail

std::string_view to_string(LBFGSStop stop) {
  constexpr std::string_view sentences[] = {"the gradient is within its tolerance", "the loss no longer falls",
                                            "it reached max_iterations", "the line search found no lower point",
                                            "the loss or its gradient is not finite at the start"};
  return sentences[static_cast<int>(stop)];
}

LBFGS::LBFGS(Input loss, const LBFGSOptions& options)
    : LBFGS(loss, loss.output().graph().trainable_variables(), options) {}

LBFGS::LBFGS(Input loss, const std::vector<Variable>& variables, const LBFGSOptions& options) : options_(options) {
  const Output value = loss.output();
  detail::check_options(options, loss.location());
  if (value.shape().rank() != 0) detail::fail("LBFGS needs a scalar loss, not {}", to_string(value));
  const auto found =
      detail::connected_gradients(value, {variables.begin(), variables.end()}, {.registry = options.registry});
  std::vector<GradientAndVariable> pairs;
  for (std::size_t i = 0; i < variables.size(); ++i) {
    if (const std::optional<Gradient>& gradient = found[i]) pairs.push_back({*gradient, variables[i]});
  }
  const Graph graph = detail::checked_graph_of(pairs);
  for (const GradientAndVariable& pair : pairs) {
    const Variable& variable = varied_.emplace_back(pair.variable);
    if (detail::is_short_float(variable.dtype())) {
      detail::fail("LBFGS needs float32 or float64 variables for its line search, not {}", to_string(variable));
    }
    fetches_.push_back(pair.gradient.dense());
    detail::Dims shape = variable.shape().dims();
    shape.insert(0, options.history);
    const auto add_slot = [&](const char* slot) {
      return detail::add_state(graph, variable.name() + "/" + options.name, variable.dtype(), Shape::of(shape),
                               init::zeros(), {options.name, slot, variable.name()});
    };
    steps_.push_back(add_slot("s"));
    changes_.push_back(add_slot("y"));
  }
  fetches_.push_back(value);
  rows_ = detail::add_state(graph, options.name + "/rows", DType::int64, {}, init::zeros(), {options.name, "rows", {}});
}

LBFGSResult LBFGS::minimize(Session& session, const std::vector<Feed>& feeds, Location location) const {
  using detail::Coordinates;
  const detail::Flattener flat = {varied_};
  const std::int64_t rows = session.read(rows_, location).item<std::int64_t>();
  if (rows < 0 || rows > options_.history)
    detail::fail("{} is {}, not from 0 to {}", rows_.name(), rows, options_.history);
  Coordinates x = flat.read(detail::values_in(session, varied_));
  std::deque<detail::CurvaturePair> history =
      detail::read_history(flat, detail::values_in(session, steps_), detail::values_in(session, changes_), rows);

  // Trial points are fed in place of the variables, which change only at the end.
  const std::vector<Tensor> point = detail::zeros_for(varied_);
  Outputs targets(varied_.begin(), varied_.end());
  std::vector<Argument> arguments(point.begin(), point.end());
  for (const Feed& feed : feeds) {
    targets.push_back(feed.target);
    arguments.push_back(feed.value);
  }
  detail::GraphData& graph = detail::Handles::graph(rows_.graph());
  if (graph.run_counter != nullptr) {
    const Variable counter = detail::Handles::wrap_variable(graph, *graph.run_counter);
    targets.push_back(counter);
    arguments.emplace_back(session.read(counter));
  }
  Callable run = session.prepare(targets, fetches_, {}, location);
  const auto evaluate = [&](const Coordinates& at, Coordinates& gradient) {
    flat.write(at, point);
    const std::vector<Tensor>& results = run.call(arguments);
    gradient = flat.read(results);
    return detail::element_as_double(results.back(), 0);
  };
  const auto round = [&](Coordinates& values) {
    flat.write(values, point);
    values = flat.read(point);
  };
  const bool is_narrow = std::ranges::count(fetches_, DType::float32, &Output::dtype) > 0;
  const LBFGSResult result =
      detail::descend({evaluate, round, is_narrow ? FLT_EPSILON : DBL_EPSILON}, x, history, options_);

  const std::vector<Tensor> steps = detail::zeros_for(steps_);
  const std::vector<Tensor> changes = detail::zeros_for(changes_);
  flat.write(x, point);
  for (std::int64_t row = 0; row < std::ssize(history); ++row) {
    flat.write(history[row].s, steps, row);
    flat.write(history[row].y, changes, row);
  }
  detail::SessionState& state = detail::SessionAccess::state(session);
  detail::StagedValues staged;
  const auto stage = [&](const Variable& variable, const Tensor& value) {
    detail::VariableStorage& storage = state.storage_of(detail::Handles::node(variable));
    staged.emplace_back(&storage, detail::VariableStorage(value.dtype(), value.shape())).second.adopt(value);
  };
  for (std::size_t i = 0; i < varied_.size(); ++i) {
    stage(varied_[i], point[i]);
    stage(steps_[i], steps[i]);
    stage(changes_[i], changes[i]);
  }
  stage(rows_, Tensor::scalar<std::int64_t>(std::ssize(history)));
  detail::commit(state, staged);
  return result;
}

std::vector<Variable> LBFGS::variables() const {
  std::vector<Variable> all = {rows_};
  all.insert(all.end(), steps_.begin(), steps_.end());
  all.insert(all.end(), changes_.begin(), changes_.end());
  return detail::sorted_by_name(std::move(all));
}

std::optional<Variable> LBFGS::get_slot(const Variable& variable, std::string_view slot) const {
  const auto found = std::ranges::find(varied_, variable);
  if (found == varied_.end() || (slot != "s" && slot != "y")) return {};
  return (slot == "s" ? steps_ : changes_)[found - varied_.begin()];
}

std::vector<Variable> get_optimizer_variables(const LBFGS& optimizer) { return optimizer.variables(); }

}  // namespace symgrad
