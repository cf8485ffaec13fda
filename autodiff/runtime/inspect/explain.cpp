#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "non_finite.hpp"

namespace symgrad::detail {
namespace {

constexpr std::size_t most_inputs_explained = 8;

std::string number_text(const Tensor& tensor, std::int64_t element) {
  const double value = element_as_double(tensor, element);
  return std::isnan(value) ? "NaN" : fmt::format("{:.6g}", value);
}

std::string place_text(const Shape& shape, std::int64_t element) {
  std::vector<std::int64_t> place(shape.rank());
  for (int axis = shape.rank() - 1; axis >= 0; element /= shape[axis--]) place[axis] = element % shape[axis];
  return fmt::format("[{}]", fmt::join(place, ", "));
}

// "float32[4], from -1 to 2, with 1 NaN".
std::string summary_of(const Tensor& tensor) {
  const std::string type = describe(tensor.dtype(), tensor.shape());
  if (tensor.size() == 1) return fmt::format("{} = {}", type, number_text(tensor, 0));
  double low = std::numeric_limits<double>::infinity();
  double high = -low;
  std::int64_t nans = 0;
  std::int64_t infinities = 0;
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    const double value = element_as_double(tensor, i);
    nans += std::isnan(value) ? 1 : 0;
    infinities += std::isinf(value) ? 1 : 0;
    if (!std::isfinite(value)) continue;
    low = std::min(low, value);
    high = std::max(high, value);
  }
  return type + (low <= high ? fmt::format(", from {:.6g} to {:.6g}", low, high) : "") +
         (nans > 0 ? fmt::format(", {} NaN", nans) : "") + (infinities > 0 ? fmt::format(", {} inf", infinities) : "");
}

std::string headline(const NonFiniteSource& source) {
  const NodeData& node = *source.value.node;
  const std::string number = source.tensor.size() > 0 ? number_text(source.tensor, source.element) : "inf or NaN";
  if (source.is_fed) return fmt::format("the feed for \"{}\" holds {}", node.name, number);
  if (node.variable >= 0) return fmt::format("the variable \"{}\" holds {}", node.name, number);
  return fmt::format("{} {} {}", describe(node), node.inputs.empty() ? "holds" : "gives", number);
}

std::string input_line(const NonFiniteSource& source, int input) {
  const NodeData& node = *source.value.node;
  const Tensor& tensor = source.inputs[input];
  std::string line = fmt::format("\n  {} \"{}\": {}", node.op->signature.input_at(input, node.input_count()).name,
                                 node.inputs[input].node->name, summary_of(tensor));
  if (!node.op->engine->map || tensor.size() == 1) return line;
  return line + "; at that element " +
         number_text(tensor, broadcast_element(tensor.shape(), source.tensor.shape(), source.element));
}

}  // namespace

std::string explain(const NonFiniteSource& source) {
  const NodeData& node = *source.value.node;
  std::string text = located(node.location, headline(source));
  if (source.reached.node != nullptr) {
    text += fmt::format(", which reaches the {} \"{}\"", source.reached_update ? "update of" : "fetch",
                        source.reached.node->name);
  }
  if (node.is_in_gradient) text += "\n  It is in the gradient of the op on that line";
  if (source.earlier_runs > 0)
    text += fmt::format("\n  It is in a loop, and had run {} times before", source.earlier_runs);
  if (source.tensor.size() > 1) {
    text += fmt::format("\n  result: {}; the first bad element is {}", summary_of(source.tensor),
                        place_text(source.tensor.shape(), source.element));
  }
  for (std::size_t i = 0; i < std::min(source.inputs.size(), most_inputs_explained); ++i) {
    if (source.inputs[i].size() > 0) text += input_line(source, static_cast<int>(i));
  }
  if (source.made_nan != nullptr) {
    text += "\n  " + located(source.made_nan->location, describe(*source.made_nan) + " then turns it into NaN");
  }
  return text;
}

}  // namespace symgrad::detail
