// Rules for ops that pick or place elements. Where the indices are not constant, they may name any slice.
#include <algorithm>
#include <numeric>

#include "../../ops/segment/segment_parts.hpp"
#include "walk.hpp"

namespace symgrad::detail::sparsity {
namespace {

using std::int64_t;
using Indices = std::optional<std::vector<int64_t>>;

// The rule of an op whose output is its input 0, broadcast if need be.
bool pass_on(RuleContext& c) {
  c.set(0, c.grid(0));
  return true;
}

bool follow_gather(RuleContext& c) {
  const SetGrid& params = c.grid(0);
  const Dims& dims = params.dims();
  const Indices axes = c.ints(2);
  if (!axes) return false;
  const int axis = static_cast<int>((*axes)[0] + dims.size()) % dims.size();
  const int index_rank = c.inputs[1]->type().shape.size();
  const int given_batch_axes = c.attr<int>("batch_dims");
  const int batch_axes = given_batch_axes < 0 ? given_batch_axes + index_rank : given_batch_axes;
  const Indices indices = c.ints(1);
  const Extents& shape = c.inputs[0]->type().shape;
  const bool has_known_batch =
      std::all_of(shape.begin(), shape.begin() + batch_axes, [](Extent e) { return e.is_known(); });
  if (!indices || !shape[axis].is_known() || !has_known_batch || params.is_uniform()) {
    Dims kept = dims;
    kept[axis] = 1;
    const SetGrid joined = params.spread(kept, c.sets());
    kept.erase(axis);
    for (int i = batch_axes; i < index_rank; ++i) kept.insert(axis, 1);
    c.set(0, joined.reshaped(kept));
    return true;
  }
  const int64_t between = count_of(dims, batch_axes, axis);
  const int64_t after = count_of(dims, axis + 1);
  const int64_t count = count_of(grid_dims(c.inputs[1]->type().shape), batch_axes);
  std::vector<Set> sets;
  for (int64_t line = 0; line < count_of(dims, 0, axis); ++line) {
    for (const int64_t index : std::span(*indices).subspan(line / between * count, count)) {
      if (index < 0 || index >= dims[axis]) return false;
      for (int64_t i = 0; i < after; ++i) sets.push_back(params[(line * dims[axis] + index) * after + i]);
    }
  }
  if (std::ssize(sets) != count_of(c.output_dims())) return false;
  c.set(0, {c.output_dims(), sets});
  return true;
}

// Slice `sources[k]` of input 0 is a term of row `targets[k]` of the output. The first `axes` tell slices apart.
bool follow_row_sums(RuleContext& c, int axes, const Indices& sources, const Indices& targets) {
  const SetGrid& data = c.grid(0);
  const Dims dims = c.output_dims();
  const int64_t width = count_of(dims, 1);
  if (!sources || !targets || !c.inputs[0]->has_known_shape() || !to_shape(c.types[0].shape).is_known()) {
    c.set(0, data.spread({data.dims().begin() + axes, data.dims().end()}, c.sets()));
    return true;
  }
  std::vector<std::pair<int64_t, int64_t>> terms;
  for (std::size_t k = 0; k < targets->size(); ++k) {
    if ((*targets)[k] >= dims[0] || (*sources)[k] < 0 || (*sources)[k] >= count_of(data.dims(), 0, axes)) return false;
    if ((*targets)[k] >= 0) terms.emplace_back((*targets)[k], (*sources)[k]);
  }
  std::ranges::sort(terms);
  SetGrid sums(dims, always_zero);
  std::vector<Set> sets;
  for (auto first = terms.begin(); first != terms.end();) {
    const auto last = std::find_if(first, terms.end(), [&](const auto& term) { return term.first != first->first; });
    for (int64_t i = 0; i < width; ++i) {
      sets.clear();
      for (auto term = first; term != last; ++term) sets.push_back(data[term->second * width + i]);
      sums.assign(first->first * width + i, c.sets().join_all(sets));
    }
    first = last;
  }
  c.set(0, sums);
  return true;
}

bool follow_segments(RuleContext& c) {
  const Indices ids = c.ints(1);
  Indices slices = ids;
  if (slices) std::iota(slices->begin(), slices->end(), 0);
  return follow_row_sums(c, c.inputs[1]->type().shape.size(), slices, ids);
}

// The rule of SparseSegment*GradV2, whose output has a row for each distinct index. Output 1 lists those.
bool follow_sparse_gradient(RuleContext& c) {
  Indices rows = c.ints(1);
  if (rows) {
    std::vector<int64_t> distinct = *rows;
    std::ranges::sort(distinct);
    distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
    for (int64_t& row : *rows) row = std::ranges::lower_bound(distinct, row) - distinct.begin();
    c.types[0].shape[0] = std::ssize(distinct);
    c.outputs[1] = with_index(c.types[1].dtype, [&]<class T>(T) {
      return make_fact(Tensor::from(std::vector<T>(distinct.begin(), distinct.end())));
    });
  }
  return follow_row_sums(c, 1, c.ints(2), rows);
}

/// What is known of the coordinates of a gather_nd or a scatter. The first `known` of the `depth` coordinates are
/// constant in every tuple, and select a block of the value. Within its block, a tuple may name any slice.
struct Places {
  Places(const SetGrid& coordinates, const Extents& shape)
      : dims(coordinates.dims()), block_dims(grid_dims(shape)), depth(static_cast<int>(dims.back())) {
    dims.pop_back();
    blocks.resize(count_of(dims));
    const auto coordinate = [&](int64_t place) { return index_in(coordinates[place * depth + known]); };
    const auto is_inside = [&](int64_t place) {
      return coordinate(place) >= 0 && coordinate(place) < block_dims[known];
    };
    for (; known < depth && shape[known].is_known(); ++known) {
      int64_t inside = 0;
      while (inside < std::ssize(blocks) && is_inside(inside)) ++inside;
      if (inside < std::ssize(blocks)) break;
      for (int64_t k = 0; k < inside; ++k) blocks[k] = blocks[k] * block_dims[known] + coordinate(k);
    }
    std::fill(block_dims.begin() + known, block_dims.begin() + depth, 1);
    width = count_of(block_dims, depth);
    dims.append(block_dims, depth);
  }

  Dims dims;        // The shape of the gathered slices, or of the updates.
  Dims block_dims;  // The shape of the value, with extent 1 for the unknown coordinates.
  int depth;
  int known = 0;
  int64_t width = 0;
  std::vector<int64_t> blocks;
};

bool follow_gather_nd(RuleContext& c) {
  const Places places(c.grid(1), c.inputs[0]->type().shape);
  const SetGrid blocks = c.grid(0).spread(places.block_dims, c.sets());
  std::vector<Set> sets;
  for (const int64_t block : places.blocks) {
    for (int64_t i = 0; i < places.width; ++i) sets.push_back(blocks[block * places.width + i]);
  }
  c.set(0, {places.dims, sets});
  return true;
}

// Scatters into `base`, or adds to zeros if that is null. With constant coordinates, it costs only the updates.
bool follow_scatter(RuleContext& c, int coordinates, const SetGrid* base) {
  const Places places(c.grid(coordinates), c.types[0].shape);
  const SetGrid updates = c.grid(coordinates + 1).spread(places.dims, c.sets());
  const SetGrid before =
      base != nullptr ? base->spread(c.output_dims(), c.sets()) : SetGrid(c.output_dims(), always_zero);
  const bool replaces = base != nullptr && places.known == places.depth && c.has_known_shapes();
  SetGrid blocks = replaces ? before : SetGrid(places.block_dims, always_zero);
  for (int64_t i = 0; i < updates.size(); ++i) {
    const int64_t element = places.blocks[i / places.width] * places.width + i % places.width;
    blocks.assign(element, replaces ? updates[i] : c.sets().join(blocks[element], updates[i]));
  }
  c.set(0, replaces ? blocks : before.joined(blocks.spread(before.dims(), c.sets()), c.sets()));
  return true;
}

}  // namespace

void add_index_rules(Rules& rules) {
  // These views ignore their other inputs, which need not be constant.
  for (const char* op : {"Identity", "After", "CheckedShape", "BroadcastTo"}) rules[op] = pass_on;
  for (const char* op : {"DynamicStitch", "MatrixBandPart", "SparseFillEmptyRows"}) rules[op] = follow_moves;
  for (const char* op : {"UnsortedSegmentSum", "SegmentSum", "SegmentMax", "SegmentMin"}) rules[op] = follow_segments;
  rules["GatherV2"] = follow_gather;
  rules["GatherNd"] = follow_gather_nd;
  rules["ScatterNd"] = [](RuleContext& c) { return follow_scatter(c, 0, nullptr); };
  rules["TensorScatterUpdate"] = [](RuleContext& c) { return follow_scatter(c, 1, &c.grid(0)); };
  for (const SegmentScale scale : segment_scales) {
    for (const char* suffix : {"", "WithNumSegments"}) {
      rules[sparse_segment_name(scale, suffix)] = [](RuleContext& c) {
        return follow_row_sums(c, 1, c.ints(1), c.ints(2));
      };
    }
    rules[sparse_segment_name(scale, "Grad")] = [](RuleContext& c) {
      return follow_row_sums(c, 1, c.ints(2), c.ints(1));
    };
    rules[sparse_segment_name(scale, "GradV2")] = follow_sparse_gradient;
  }
}

}  // namespace symgrad::detail::sparsity
