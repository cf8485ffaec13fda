#include "adam_state.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "../../autodiff/graph/core_ops.hpp"
#include "../../autodiff/io/checkpoint/checkpoint_file.hpp"
#include "../../autodiff/io/context.hpp"
#include "../../autodiff/io/load_state.hpp"
#include "../../autodiff/runtime/session_state.hpp"
#include "../../optimizers/algorithms/adam.hpp"
#include "../../optimizers/algorithms/adam_w.hpp"
#include "../../optimizers/algorithms/nadam.hpp"
#include "../../optimizers/optimizer_access.hpp"
#include "state_keys.hpp"

namespace symgrad {
namespace detail {
namespace {

struct Moment {
  std::string_view field, slot;
};

constexpr std::array<Moment, 3> adam_moments = {{{"exp_avg", "m"}, {"exp_avg_sq", "v"}, {"max_exp_avg_sq", "v_max"}}};
constexpr std::array<std::string_view, 2> adam_powers = {"beta1_power", "beta2_power"};

template <class... Arguments>
[[noreturn]] void refuse_state(fmt::format_string<Arguments...> cause, Arguments&&... arguments) {
  throw InvalidArgument(fmt::format(cause, std::forward<Arguments>(arguments)...));
}

std::string quoted_list(std::vector<std::string> names) {
  constexpr std::size_t most_shown = 8;
  std::ranges::transform(names, names.begin(), quote);
  return first_few(names, most_shown);
}

/// Finds the state of each variable in the file, checks that it fits, and then loads it.
class AdamStateLoader {
 public:
  AdamStateLoader(Session& session, const Optimizer& optimizer, const CheckpointFile& file,
                  const PyTorchAdamOptions& options)
      : state_(SessionAccess::state(session)), optimizer_(optimizer), file_(file), options_(options) {}

  RestoreReport run() {
    for (const Variable& variable : state_.handle.variables()) {
      if (optimizer_.get_slot(variable, "m")) match(variable);
    }
    check_names();
    stage_powers();
    for (const Parameter& parameter : parameters_) {
      for (const auto& [slot, entry] : parameter.moments) stage(slot, moment(parameter.variable, slot, *entry));
    }
    commit(state_, staged_);
    return report_;
  }

 private:
  struct Parameter {
    Variable variable;
    std::vector<std::pair<Variable, const StoredTensor*>> moments = {};
    double steps = 0;
  };

  void match(const Variable& variable) {
    const std::string name = options_.name_in_file ? options_.name_in_file(variable.name()) : variable.name();
    if (name.empty()) return;
    if (std::ranges::none_of(adam_moments, [&](const Moment& moment) { return keys_.find(name, moment.field); })) {
      report_.missing.push_back(variable.name());
      missing_parameters_.push_back(name);
      return;
    }
    Parameter parameter = {variable};
    for (const auto [field, slot_name] : adam_moments) {
      const StoredTensor* entry = keys_.find(name, field);
      const std::optional<Variable> slot = optimizer_.get_slot(variable, slot_name);
      if (entry == nullptr && !slot) continue;
      if (!slot) refuse_state("the file has {}, which only an AdamW with amsgrad takes", quote(entry->name));
      if (entry == nullptr) refuse_state("the file lacks the {} of {}", field, quote(name));
      parameter.moments.emplace_back(*slot, entry);
      used_.insert(entry);
    }
    parameter.steps = steps_of(name);
    parameters_.push_back(std::move(parameter));
    report_.restored.push_back(variable.name());
  }

  double steps_of(const std::string& name) {
    const StoredTensor* entry = keys_.find(name, "step");
    if (entry == nullptr) entry = keys_.find("", "step");
    if (entry == nullptr) refuse_state("the file lacks the step of {}", quote(name));
    used_.insert(entry);
    const StateValue value = file_.value(*entry);
    if (value.shape.elements() != 1)
      refuse_state("{} is {}, not one number", quote(entry->name), describe_stored(*entry));
    const double steps = element_as_double(to_tensor(value), 0);
    if (!std::isfinite(steps) || steps < 0 || steps != std::floor(steps)) {
      refuse_state("{} is {}, which is no count of steps", quote(entry->name), steps);
    }
    return steps;
  }

  void check_names() {
    for (const StoredTensor& entry : file_.entries()) {
      if (!used_.contains(&entry)) report_.unused.push_back(entry.name);
    }
    std::ranges::sort(report_.unused);
    if (parameters_.empty() && missing_parameters_.empty()) {
      refuse_state("{} has no slots to restore in this Session's graph; call minimize first", quote(optimizer_.name()));
    }
    if (parameters_.empty()) {
      refuse_state(
          "no name matches (name_in_file gives a parameter's name or index)\n  the graph wants {}\n  the file "
          "has {}",
          quoted_list(missing_parameters_), quoted_list(report_.unused));
    }
    if (!options_.allow_missing && !missing_parameters_.empty()) {
      refuse_state("the file has no state of {} (allow_missing accepts that)", quoted_list(missing_parameters_));
    }
    if (!options_.allow_unused && !report_.unused.empty()) {
      refuse_state("no variable takes {} (allow_unused accepts that)", quoted_list(report_.unused));
    }
  }

  void stage_powers() {
    const Parameter& first = parameters_.front();
    if (optimizer_.get_slot(first.variable, adam_powers[0])) {
      for (const Parameter& parameter : parameters_) {
        for (const auto name : adam_powers)
          stage_power(optimizer_.get_slot(parameter.variable, name).value(), parameter);
      }
      return;
    }
    const auto require_same = [&](const std::string& name, double steps) {
      if (steps == first.steps) return;
      refuse_state("{} has had {} steps, but {} has had {}; make the optimizer with steps_per_variable",
                   quote(first.variable.name()), first.steps, quote(name), steps);
    };
    for (const Parameter& parameter : parameters_) require_same(parameter.variable.name(), parameter.steps);
    for (const std::string& name : report_.missing) require_same(name, 0);
    for (const Variable& state : optimizer_.variables()) {
      if (state.graph() == state_.handle && data_of(state).role.of.empty()) stage_power(state, first);
    }
  }

  // power = beta^steps * rounded beta. The past steps used PyTorch's exact beta; the next uses ours, rounded to its
  // dtype.
  void stage_power(const Variable& power, const Parameter& parameter) {
    const double beta = OptimizerAccess::base_of(optimizer_, data_of(power).role.slot);
    const double rounded = element_as_double(Tensor::scalar(beta).cast(power.dtype()), 0);
    stage(power, value_of(power.name(), Tensor::scalar(std::pow(beta, parameter.steps) * rounded)));
  }

  StateValue moment(const Variable& variable, const Variable& slot, const StoredTensor& entry) const {
    StateValue value = file_.value(entry);
    if (options_.transform) {
      value = value_of(entry.name, with_context("the transform of " + quote(entry.name), [&] {
                         return options_.transform(variable.name(), to_tensor(value)).owned();
                       }));
    }
    const Shape shape = slot.shape();
    if (is_float(value.dtype) && value.shape == shape) return value;
    const bool is_transposed = value.shape != shape && std::ranges::equal(value.shape | std::views::reverse, shape);
    refuse_state("{} is {}{}, but {} is {}{}", quote(entry.name), describe(value.dtype, value.shape),
                 options_.transform ? " after the transform" : "", quote(variable.name()),
                 describe(variable.dtype(), shape), is_transposed ? " (a transform can transpose it)" : "");
  }

  const VariableData& data_of(const Variable& variable) const {
    return state_.graph.variables[Handles::node(variable).variable];
  }

  void stage(const Variable& state, const StateValue& value) {
    staged_.emplace_back(&state_.storage_of(Handles::node(state)),
                         load(converted(value, state.dtype()), data_of(state)));
  }

  SessionState& state_;
  const Optimizer& optimizer_;
  const CheckpointFile& file_;
  const PyTorchAdamOptions& options_;
  AdamKeys keys_{file_.entries()};
  std::vector<Parameter> parameters_;
  std::vector<std::string> missing_parameters_;
  std::set<const StoredTensor*> used_;
  RestoreReport report_;
  StagedValues staged_;
};

}  // namespace
}  // namespace detail

RestoreReport restore_pytorch_adam(Session& session, const Optimizer& optimizer, const std::filesystem::path& path,
                                   const PyTorchAdamOptions& options, Location location) {
  detail::set_current_location(location);
  const bool has_moments = dynamic_cast<const AdamW*>(&optimizer) != nullptr ||
                           dynamic_cast<const Adam*>(&optimizer) != nullptr ||
                           dynamic_cast<const Nadam*>(&optimizer) != nullptr;
  if (!has_moments) detail::fail("\"{}\" is no AdamW, Adam or Nadam, and cannot take Adam's state", optimizer.name());
  const detail::CheckpointFile file(path);
  file.verify();
  return detail::with_context(detail::located(location, path.string()),
                              [&] { return detail::AdamStateLoader(session, optimizer, file, options).run(); });
}

}  // namespace symgrad
