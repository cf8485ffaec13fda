// An inf or NaN may be harmless, as in a mask or on the side that `where` does not take. To tell without knowing the
// ops, the run is replayed with the later sources replaced by a finite number. The culprit is the first source that
// still reaches a fetch or an update when all later ones are replaced, and bisection finds it.
#include "non_finite.hpp"

#include <cmath>
#include <limits>
#include <map>
#include <unordered_map>

#include "../../cpu/offsets.hpp"
#include "../../cpu/tiling.hpp"
#include "guards.hpp"

namespace symgrad::detail {
namespace {

constexpr std::int64_t no_limit = std::numeric_limits<std::int64_t>::max();

bool has_nan(const Tensor& tensor) {
  if (is_finite(tensor)) return false;
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    if (std::isnan(element_as_double(tensor, i))) return true;
  }
  return false;
}

// An element of a map has its own inputs. For any other op, all of them count.
std::vector<std::int64_t> new_bad_elements(const Tensor& value, std::span<const Tensor> inputs, bool is_map) {
  std::vector<std::int64_t> elements;
  if (is_finite(value) || (!is_map && !std::ranges::all_of(inputs, is_finite))) return elements;
  for (std::int64_t i = 0; i < value.size(); ++i) {
    const auto is_sound = [&](const Tensor& input) {
      return std::isfinite(element_as_double(input, broadcast_element(input.shape(), value.shape(), i)));
    };
    if (std::isfinite(element_as_double(value, i))) continue;
    if (!is_map || std::ranges::all_of(inputs, is_sound)) elements.push_back(i);
  }
  return elements;
}

void make_finite(const Tensor& value, const std::vector<std::int64_t>& elements) {
  with_element(value.dtype(), [&]<class T>(T) {
    for (const std::int64_t i : elements) elements_of<T>(value)[i] = T(1);
  });
}

/// One replay. It leaves the sources up to number `suspect` as they are, describes that one, and makes the later ones
/// finite.
class Trial final : public Observer {
 public:
  Trial(const Request& request, std::int64_t suspect, std::int64_t most_observations)
      : request_(request), suspect_(suspect), most_observations_(most_observations) {}

  /// True if a fetch or an update holds inf or NaN.
  bool run(Runner& replay) {
    FreshResults results(static_cast<int>(request_.fetches.size()));
    replay.run(results, this);
    for (std::size_t i = 0; i < results.tensors.size(); ++i) {
      if (is_finite(results.tensors[i])) continue;
      source_.reached = request_.fetches[i];
      return true;
    }
    if (spoiled_variables_.empty()) return false;
    source_.reached = spoiled_variables_.begin()->second;
    source_.reached_update = true;
    return true;
  }

  std::int64_t sources() const { return sources_; }
  std::int64_t observations() const { return observations_; }
  const NonFiniteSource& source() const { return source_; }

  std::optional<Tensor> see_argument(Value value, const Tensor* tensor) override {
    if (tensor == nullptr || is_finite(*tensor)) return {};
    const Tensor copy = deep_copy(*tensor);
    judge(value, copy, {}, false);
    if (source_.value == value) source_.is_fed = std::ranges::count(request_.feeds, value) > 0;
    return copy;
  }

  void see(const Observation& observation) override {
    if (++observations_ > most_observations_)
      throw ResourceExhausted("a loop does not end once its values are made finite");
    const NodeData& node = observation.node;
    // What comes out of a body was made inside it.
    for (std::size_t i = 0; i < observation.values.size() && running_bodies(node).empty(); ++i) {
      const Tensor& value = observation.values[i];
      const auto slot = static_cast<int>(observation.slots[i]);
      judge({const_cast<NodeData*>(&node), slot}, value, observation.inputs, node.op->engine->map != nullptr);
      const bool follows_inf = source_.value.node != nullptr && source_.made_nan == nullptr && is_inf_;
      if (follows_inf && has_nan(value) && std::ranges::none_of(observation.inputs, has_nan)) source_.made_nan = &node;
      if (slot >= node.written_variables()) continue;
      const Value variable = node.inputs[slot];
      spoiled_variables_.erase(variable.node->id);
      if (!is_finite(value)) spoiled_variables_[variable.node->id] = variable;
    }
    if (node.is_sealed) ++runs_[&node];
  }

 private:
  void judge(Value value, const Tensor& tensor, std::span<const Tensor> inputs, bool is_map) {
    const std::vector<std::int64_t> elements = new_bad_elements(tensor, inputs, is_map);
    if (elements.empty()) return;
    const std::int64_t number = sources_++;
    if (number > suspect_) make_finite(tensor, elements);
    if (number != suspect_) return;
    source_ = {.value = value, .tensor = deep_copy(tensor), .element = elements[0], .earlier_runs = runs_[value.node]};
    for (const Tensor& input : inputs) source_.inputs.push_back(deep_copy(input));
    is_inf_ = std::isinf(element_as_double(tensor, elements[0]));
  }

  const Request& request_;
  std::int64_t suspect_;
  std::int64_t most_observations_;
  std::int64_t sources_ = 0;
  std::int64_t observations_ = 0;
  std::unordered_map<const NodeData*, std::int64_t> runs_;
  std::map<int, Value> spoiled_variables_;
  NonFiniteSource source_;
  bool is_inf_ = false;
};

}  // namespace

std::int64_t broadcast_element(const Shape& input, const Shape& output, std::int64_t element) {
  const Dims strides = broadcast_strides(input, row_major_strides(input), output);
  return offset_of(element, output.dims(), output.rank(), strides);
}

std::optional<NonFiniteSource> find_non_finite_source(const Runner& runner) {
  Runner replay = runner.for_replay();
  Trial untouched(replay.request(), no_limit, no_limit);
  if (!untouched.run(replay)) return {};
  // With replaced values a loop may run longer, or for ever.
  const std::int64_t most_observations = 4 * untouched.observations() + 1000;
  const auto spoils = [&](std::int64_t suspect) {
    try {
      return Trial(replay.request(), suspect, most_observations).run(replay);
    } catch (const Error&) {
      return false;  // The replaced values made an op fail, which says nothing against the suspect.
    }
  };
  std::int64_t low = 0;
  std::int64_t high = untouched.sources() - 1;
  // Most often it is the very first.
  for (std::int64_t middle = 0; low < high; middle = low + (high - low) / 2) {
    if (spoils(middle)) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  Trial verdict(replay.request(), low, no_limit);
  verdict.run(replay);
  NonFiniteSource source = verdict.source();
  if (source.value.node == nullptr) source.value = source.reached;
  return source;
}

}  // namespace symgrad::detail
