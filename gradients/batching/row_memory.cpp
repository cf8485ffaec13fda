#include "row_memory.hpp"

#include <algorithm>
#include <unordered_set>

#include "../../autodiff/graph/forms.hpp"
#include "../../ops/array/shape.hpp"
#include "../../ops/control/scan_builder.hpp"
#include "../../ops/elementwise/elementwise.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

// The steps assumed for a loop whose length depends on data. Too high a guess costs only a few more chunks.
constexpr int64_t assumed_steps = 10'000;
constexpr int64_t least_assumed_extent = 32;
constexpr int64_t most_results_without_chunks = 4;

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

  // Counts the values in the bodies of `node`, one inner node at a time: its output 0, and its others that are read.
  void add_inner(NodeData& node) {
    if (node.op == &scan_op() && !node.outputs.back().shape.empty())
      step_counts.push_back(node.outputs.back().shape[0]);
    for (const Attr& attr : node.attrs) {
      const BodyPointer* body = std::get_if<BodyPointer>(&attr.value);
      if (body == nullptr) continue;
      std::unordered_set<Value, ValueHash> read;
      for (const NodeData& inner : (*body)->graph->nodes) read.insert(inner.inputs.begin(), inner.inputs.end());
      for (NodeData& inner : (*body)->graph->nodes) {
        if (inner.inputs.empty() || inner.op->engine->view) continue;
        std::vector<Value> held = values_of(inner);
        std::erase_if(held, [&](Value value) { return value.slot > 0 && !read.contains(value); });
        for (const Value value : held) add(value.type(), 1);
        add_inner(inner);
        for (const Value value : held) add(value.type(), -1);
      }
    }
  }

  std::vector<Extent> step_counts;
  std::vector<SizeClass> classes;
};

// Finds the peak size of one row's live batched values, by a backward liveness pass.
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

// The run-time length of an unknown extent. One that no argument has is guessed to be the longest that any has.
Input measured(Extent extent, const Tally& tally, const Body& body, const RowList& arguments) {
  std::vector<Extent> seen;
  Input longest = least_assumed_extent;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Extents& shape = body.arguments[i].type().shape;
    for (int axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis].is_known() || std::ranges::count(seen, shape[axis]) > 0) continue;
      const Output length = dim(arguments[i].value, axis + (arguments[i].is_batched ? 1 : 0));
      if (shape[axis] == extent) return length;
      seen.push_back(shape[axis]);
      longest = maximum(length, longest);
    }
  }
  if (std::ranges::count(tally.step_counts, extent) == 0) return longest;
  return longest.value() != nullptr ? maximum(longest, assumed_steps) : Input(assumed_steps);
}

}  // namespace

std::optional<Output> working_bytes_of_row(const Body& body, const RowList& arguments) {
  const Tally tally = tally_of(body, arguments);
  const auto is_small = [](const SizeClass& size) { return size.peak <= most_results_without_chunks * size.results; };
  if (std::ranges::all_of(tally.classes, is_small)) return {};
  std::optional<Output> total;
  for (const SizeClass& size : tally.classes) {
    Output bytes = Input(size.peak).output_in(arguments[0].value.graph(), DType::int64);
    for (const Extent extent : size.unknown) bytes = bytes * measured(extent, tally, body, arguments);
    total = total ? *total + bytes : bytes;
  }
  return total;
}

}  // namespace symgrad::detail
