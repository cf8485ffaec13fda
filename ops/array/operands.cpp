#include "operands.hpp"

#include <algorithm>

#include "../../autodiff/graph/node_data.hpp"
#include "../elementwise/check.hpp"
#include "../elementwise/elementwise.hpp"

namespace symgrad::detail {

Outputs operands_alike(const Graph& graph, const Input& a, const Input& b, std::optional<DType> for_numbers) {
  if (a.has_dtype() || b.has_dtype()) for_numbers = (a.has_dtype() ? a : b).dtype();
  return {a.output_in(graph, for_numbers), b.output_in(graph, for_numbers)};
}

Outputs operands_alike(const Input& a, const Input& b) { return operands_alike(Inputs{a, b}.graph(), a, b); }

Input from_option(const Input& option, DType for_numbers) {
  const Location call = current_location();
  return option.value() != nullptr ? Input(*option.value(), call) : Input(option.constant(for_numbers), call);
}

int checked_axis(std::string_view function, const Output& x, int axis) {
  const int rank = x.shape().rank();
  if (axis < -rank || axis >= rank) fail("{}: axis {} is out of range for {}", function, axis, to_string(x));
  return axis < 0 ? axis + rank : axis;
}

Input as_int64(std::string_view what, const Input& integers, int highest_rank) {
  const Output* value = integers.value();
  const Tensor constant = value != nullptr ? Tensor() : integers.constant();
  const DType dtype = integers.dtype();
  const Shape shape = value != nullptr ? value->shape() : constant.shape();
  if ((dtype != DType::int32 && dtype != DType::int64) || shape.rank() > highest_rank) {
    fail("{} must be an int32 or int64 {}, not {}", what, highest_rank == 0 ? "scalar" : "scalar or vector",
         describe(dtype, shape));
  }
  if (value != nullptr) return dtype == DType::int64 ? *value : cast<std::int64_t>(*value);
  if (dtype == DType::int64) return constant;
  const Values<std::int32_t> narrow = constant.values<std::int32_t>();
  return Tensor::from(std::vector<std::int64_t>(narrow.begin(), narrow.end()), shape);
}

Input as_counts(std::string_view what, const Input& counts, int highest_rank) {
  Input wide = as_int64(what, counts, highest_rank);
  const std::string refusal = fmt::format("{} must not be negative", what);
  if (const Output* value = wide.value()) {
    // A check node would hide the known elements from the shape rules, so those are checked here instead.
    const auto& known = type_of(*value).values;
    if (known.empty()) return checked(*value, *value >= 0, refusal);
    if (std::ranges::any_of(known, [](Extent count) { return known_less(count, 0); })) fail("{}", refusal);
    return wide;
  }
  for (const std::int64_t count : wide.constant().values<std::int64_t>()) {
    if (count < 0) fail("{}, but {} was given", refusal, count);
  }
  return wide;
}

}  // namespace symgrad::detail
