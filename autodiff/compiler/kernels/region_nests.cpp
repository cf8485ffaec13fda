#include "region_nests.hpp"

#include <numeric>

#include "../../cpu/costs.hpp"
#include "../../cpu/tiling.hpp"
#include "../../graph/core_ops.hpp"
#include "../../graph/forms.hpp"
#include "shaped_body.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

/// Which element of a value each position of a box needs, as a row-major number: the offset, plus a step for each axis.
struct Walk {
  int64_t offset;
  Dims steps;

  bool operator==(const Walk&) const = default;
};

/// A walk in terms of the value's own axes. Each axis of the box moves along one of them at most.
struct Coordinates {
  Dims start;
  Dims axes, steps;  // For each axis of the box.

  Coordinates(const Walk& walk, const Shape& shape, const Dims& box) {
    const Dims weights = row_major_strides(shape);
    for (int axis = 0; axis < shape.rank(); ++axis) start.push_back(walk.offset / weights[axis] % shape[axis]);
    for (int a = 0; a < box.size(); ++a) {
      const int64_t step = box[a] > 1 ? walk.steps[a] : 0;
      int axis = 0;
      while (step != 0 && weights[axis] > std::abs(step)) ++axis;
      axes.push_back(step != 0 ? axis : -1);
      steps.push_back(step != 0 ? step / weights[axis] : 0);
    }
  }

  /// The same elements in an array with these strides.
  Walk under(const Dims& strides, int64_t offset = 0) const {
    Walk walk = {offset, {}};
    for (int axis = 0; axis < start.size(); ++axis) walk.offset += start[axis] * strides[axis];
    for (int a = 0; a < axes.size(); ++a)
      walk.steps.push_back(axes[a] < 0 ? 0 : steps[a] * strides[static_cast<int>(axes[a])]);
    return walk;
  }

  /// The least and the greatest index on an axis of the value.
  std::pair<int64_t, int64_t> range(int axis, const Dims& box) const {
    std::pair<int64_t, int64_t> ends = {start[axis], start[axis]};
    for (int a = 0; a < axes.size(); ++a) {
      if (axes[a] == axis) (steps[a] < 0 ? ends.first : ends.second) += steps[a] * (box[a] - 1);
    }
    return ends;
  }
};

struct Box {
  Dims extents;
  Walk walk;  // Through the region's space.
};

/// A request to cut a box before position `at` of an axis.
struct Cut {
  int axis;
  int64_t at;
};

// A cut of the box that separates the indices below `border`, on an axis of a value, from the others. If several axes
// of the box move along that one, it takes further cuts.
Cut cut_at(Coordinates place, int axis, int64_t border, Dims box) {
  int outer = -1;
  for (int a = 0; a < box.size(); ++a) {
    if (place.axes[a] == axis && (outer < 0 || std::abs(place.steps[a]) > std::abs(place.steps[outer]))) outer = a;
  }
  const int64_t step = place.steps[outer];
  box[outer] = 1;
  const auto [low, high] = place.range(axis, box);
  const int64_t distance = step > 0 ? border - high : low - border + 1;
  return {outer, distance > 0 ? ceil_div(distance, std::abs(step)) : 1};
}

class Resolver {
 public:
  explicit Resolver(const PrepareContext& c)
      : c_(c),
        body_(*c.attr<BodyPointer>("body")),
        shapes_(*body_.graph, body_.arguments, ContextAccess::setup(c).operands),
        known_(shapes_.count()) {}

  List<Nest> run() {
    List<Nest> nests;
    List<Box> pending = {whole_space()};
    while (!pending.empty() && !pending.back().extents.empty()) {
      box_ = pending.back();
      pending.pop_back();
      resolve_box();
      if (!cut_) cut_ = cut_to_align();
      if (!cut_) {
        nests.push_back(std::move(nest_));
        continue;
      }
      Box& rest = pending.emplace_back(box_);
      rest.extents[cut_->axis] -= cut_->at;
      rest.walk.offset += cut_->at * rest.walk.steps[cut_->axis];
      pending.emplace_back(box_).extents[cut_->axis] = cut_->at;
    }
    return nests;
  }

 private:
  static bool is_reduction(Value value) { return value.node->op->engine->reducer.has_value(); }
  static Value space_of(Value result) { return is_reduction(result) ? result.node->inputs[0] : result; }

  // The region's iteration space. Its axes are the coarsest that refine those of all values with its number of
  // elements. In a row phase it is only the first tile, since the operands move with the tiles. An empty space has no
  // axes.
  Box whole_space() const {
    const int64_t whole = shapes_.shape(space_of(body_.results[0])).elements();
    if (whole == 0) return {};
    List<int64_t> weights = {1};
    const auto add_axes = [&](Value value) {
      const Dims strides = row_major_strides(shapes_.shape(value));
      weights.insert(weights.end(), strides.begin(), strides.end());
    };
    add_axes(space_of(body_.results[0]));
    for (NodeData& node : body_.graph->nodes) {
      if (!is_real_reshape(node)) continue;
      add_axes(node.inputs[0]);
      add_axes({&node});
    }
    std::ranges::sort(weights, std::greater());
    Box box = {{}, {0, {}}};
    for (int64_t outer = tile_elements(whole); const int64_t weight : weights) {
      if (weight >= outer && !(weight == 1 && box.extents.empty())) continue;
      box.extents.push_back(std::exchange(outer, weight) / weight);
      box.walk.steps.push_back(weight);
    }
    return box;
  }

  int64_t tile_elements(int64_t whole) const {
    for (int i = 0; i < c_.inputs() + c_.outputs(); ++i) {
      const Value value = i < c_.inputs() ? body_.arguments[i] : body_.results[i - c_.inputs()];
      const Shape& given = i < c_.inputs() ? c_.shape(i) : c_.output_shape(i - c_.inputs());
      const int64_t rows = given.rank() > 0 ? shapes_.shape(value)[0] : 0;
      if (rows > 0 && given[0] != rows) return whole / rows * given[0];
    }
    return whole;
  }

  void resolve_box() {
    nest_ = {box_.extents};
    cut_.reset();
    visits_.clear();
    std::ranges::fill(known_, -1);
    for (int output = 0; output < c_.outputs() && !cut_; ++output) {
      const Value result = body_.results[output];
      const int term = term_of(space_of(result), box_.walk);
      const Walk walk = is_reduction(result) ? walk_of_total(*result.node) : box_.walk;
      nest_.accesses.push_back(
          {output, result.type().dtype, walk.offset, walk.steps, term, result.node->op->engine->reducer});
    }
  }

  // Peels the start of a long run that is not aligned, as after a shift by one element. Every store would be unaligned.
  std::optional<Cut> cut_to_align() const {
    const int64_t length = box_.extents.back();
    const int64_t skipped = box_.walk.offset % map_lanes;
    const bool is_one_run = Shape::of(box_.extents).elements() == length;
    if (skipped == 0 || !is_one_run || length < costs::least_aligned_run) return {};
    if (std::ranges::any_of(body_.results, is_reduction)) return {};
    return Cut{box_.extents.size() - 1, map_lanes - skipped};
  }

  Walk walk_of_total(const NodeData& node) const {
    const Shape shape = shapes_.shape(node.inputs[0]);
    return Coordinates(box_.walk, shape, box_.extents).under(strides_of_totals(node, shape));
  }

  int term_of(Value value, const Walk& walk) {
    if (cut_) return 0;
    const int number = shapes_.number(value);
    for (int visit = known_[number]; visit >= 0; visit = visits_[visit].earlier) {
      if (visits_[visit].walk == walk) return visits_[visit].term;
    }
    const int term = resolve(value, walk);
    visits_.push_back({walk, term, std::exchange(known_[number], static_cast<int>(visits_.size()))});
    return term;
  }

  int resolve(Value value, const Walk& walk) {
    NodeData& node = *value.node;
    if (const Tensor* constant = constant_of(value)) return nest_.add_term(constant_term(*constant));
    const Engine& engine = *node.op->engine;
    if (engine.view && !node.op->strided_inputs) return term_of(node.inputs[0], walk);
    const Shape shape = shapes_.shape(value);
    const Coordinates place(walk, shape, box_.extents);
    if (node.op == &placeholder_op()) {
      const auto input = static_cast<int>(std::ranges::find(body_.arguments, value) - body_.arguments.begin());
      const Walk memory = place.under(c_.strides(input));
      return nest_.add_read({input, c_.dtype(input), memory.offset, memory.steps});
    }
    if (engine.pieces) return resolve_pieces(node, place);
    if (engine.view) {
      Walk inner = {};
      for_each_view(shapes_, node, row_major_strides(shapes_.shape(node.inputs[0])),
                    [&](int slot, int64_t offset, const Dims& strides) {
                      if (slot == value.slot) inner = place.under(strides, offset);
                    });
      return term_of(node.inputs[0], inner);
    }
    Term term = map_term(node);
    for (const Value input : node.inputs) {
      const Shape own = shapes_.shape(input);
      term.operands.push_back(term_of(input, place.under(broadcast_strides(own, row_major_strides(own), shape))));
    }
    return nest_.add_term(term);
  }

  int resolve_pieces(NodeData& node, const Coordinates& place) {
    const List<Operand> operands = shapes_.operands(node);
    Pieces pieces = {NodeContext(node), operands, shapes_.shape({&node})};
    node.op->engine->pieces(pieces);
    for (const Pieces::Piece& piece : pieces.list) {
      std::optional<Cut> cut;
      bool is_outside = false;
      for (int axis = 0; axis < piece.starts.size() && !is_outside; ++axis) {
        const auto [low, high] = place.range(axis, box_.extents);
        const int64_t start = piece.starts[axis];
        const int64_t end = start + piece.extents[axis];
        is_outside = start == end || high < start || low >= end;
        if (!is_outside && !cut && (low < start || high >= end))
          cut = cut_at(place, axis, low < start ? start : end, box_.extents);
      }
      if (is_outside) continue;
      cut_ = cut;
      const Dims strides = row_major_strides(Shape::of(piece.extents));
      const int64_t corner = std::inner_product(strides.begin(), strides.end(), piece.starts.begin(), int64_t{0});
      return term_of(node.inputs[piece.input], place.under(strides, -corner));
    }
    if (pieces.filler < 0) return nest_.add_term({Term::Source::constant, node.outputs[0].dtype});
    return term_of(node.inputs[pieces.filler], {0, Dims::filled(box_.extents.size(), 0)});
  }

  struct Visit {
    Walk walk;
    int term;
    int earlier;  // The previous visit of the same value.
  };

  const PrepareContext& c_;
  const Body& body_;
  ShapedBody shapes_;
  Box box_;
  Nest nest_;
  std::optional<Cut> cut_;
  List<Visit> visits_;
  List<int> known_;  // For each value, its last visit.
};

}  // namespace

List<Nest> nests_of_region(const PrepareContext& c) { return Resolver(c).run(); }

}  // namespace symgrad::detail
