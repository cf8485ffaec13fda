#include "row_memory.hpp"

#include <algorithm>

#include "../../autodiff/graph/forms.hpp"
#include "../../ops/array/shape.hpp"
#include "../../ops/elementwise/elementwise.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

constexpr int64_t typical_extent = 32;  // For one that no argument has.
constexpr int64_t harmless_results = 4;

/// The values whose sizes have the same unknown extents.
struct SizeClass {
  Extents unknown;
  int64_t live = 0;  // These are bytes for each element of `unknown`.
  int64_t peak = 0;
  int64_t results = 0;
};

class Tally {
 public:
  /// The class of `type`, and its bytes there.
  std::pair<SizeClass&, int64_t> find(const ValueType& type) {
    Extents unknown;
    int64_t bytes = size_of(type.dtype);
    for (const Extent extent : type.shape) {
      if (!extent.is_known()) unknown.push_back(extent);
      bytes *= extent.is_known() ? extent.value() : 1;
    }
    const auto found =
        std::ranges::find(classes, product(unknown), [](const SizeClass& c) { return product(c.unknown); });
    return {found != classes.end() ? *found : classes.emplace_back(SizeClass{unknown}), bytes};
  }

  void add(const ValueType& type, int sign) {
    const auto [size, bytes] = find(type);
    size.live += sign * bytes;
    size.peak = std::max(size.peak, size.live);
  }

  // Of a body within, only each value by itself is counted.
  void add_inner(NodeData& node) {
    for (const Attr& attr : node.attrs) {
      const BodyPointer* body = std::get_if<BodyPointer>(&attr.value);
      if (body == nullptr) continue;
      for (NodeData& inner : (*body)->graph->nodes) {
        if (inner.inputs.empty() || inner.op->engine->view || inner.outputs.empty()) continue;
        add(inner.outputs[0], 1);
        add(inner.outputs[0], -1);
        add_inner(inner);
      }
    }
  }

  std::vector<SizeClass> classes;
};

// Going backwards, a value lives from its last reader to its node.
Tally tally_of(const Body& body, const RowList& arguments) {
  const std::vector<Reach::Flags> is_batched = reach_of_rows().of_nodes(body, batched_flags(arguments));
  std::vector<Reach::Flags> is_live(is_batched.size());
  Tally tally;
  const auto read = [&](Value value) {
    value = before_reshapes(value);
    Reach::Flags& flags = is_live[value.node->id];
    flags.resize(value.node->outputs.size());
    if (is_batched[value.node->id][value.slot] && !flags[value.slot]) tally.add(value.type(), 1);
    flags[value.slot] = is_batched[value.node->id][value.slot];
  };
  for (const Value result : body.results) {
    read(result);
    const auto [size, bytes] = tally.find(result.type());
    size.results += bytes;
  }
  for (auto node = body.graph->nodes.rbegin(); node != body.graph->nodes.rend(); ++node) {
    const Reach::Flags& live = is_live[node->id];
    if (std::ranges::none_of(live, std::identity())) continue;
    for (int i = 0; i < node->input_count(); ++i) {
      if (node->reads_data(i)) read(node->inputs[i]);
    }
    tally.add_inner(*node);
    for (int slot = 0; slot < node->output_count(); ++slot) {
      if (live[slot]) tally.add(node->outputs[slot], -1);
    }
  }
  return tally;
}

Input measured(Extent extent, const Body& body, const RowList& arguments) {
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Extents& shape = body.arguments[i].type().shape;
    const auto axis = static_cast<int>(std::ranges::find(shape, extent) - shape.begin());
    if (axis < shape.size()) return dim(arguments[i].value, axis + (arguments[i].is_batched ? 1 : 0));
  }
  return typical_extent;
}

}  // namespace

std::optional<Output> working_bytes_of_row(const Body& body, const RowList& arguments) {
  const Tally tally = tally_of(body, arguments);
  const auto is_harmless = [](const SizeClass& size) { return size.peak <= harmless_results * size.results; };
  if (std::ranges::all_of(tally.classes, is_harmless)) return {};
  std::optional<Output> total;
  for (const SizeClass& size : tally.classes) {
    Output bytes = Input(size.peak).output_in(arguments[0].value.graph(), DType::int64);
    for (const Extent extent : size.unknown) bytes = bytes * measured(extent, body, arguments);
    total = total ? *total + bytes : bytes;
  }
  return total;
}

}  // namespace symgrad::detail
