#include "form_lowerings.hpp"

#include "../../cpu/offsets.hpp"
#include "../../graph/forms.hpp"
#include "../fused_op.hpp"
#include "nest_tiles.hpp"
#include "region_nests.hpp"

namespace symgrad::detail {
namespace {

using Id = KernelValues::Id;
using std::int64_t;

// Scalar code is faster for a handful of elements, and for a few dozen if the operands are scalars already.
bool prefers_scalars(const LowerContext& c) {
  int64_t most = 0;
  bool has_scalars = false;
  for (int i = 0; i < c.inputs(); ++i) {
    if (c.input(i) < 0) continue;
    most = std::max(most, c.to.count(c.input(i)));
    has_scalars = has_scalars || (c.to.is_scalars(c.input(i)) && c.to.count(c.input(i)) > 1);
  }
  for (int i = 0; i < c.outputs(); ++i) most = std::max(most, c.output_shape(i).elements());
  return most <= (has_scalars ? costs::most_small_elements : costs::most_tiny_elements);
}

// Nests that need buffers or partial sums, or that the emitter would refuse, are left to the driver in sweep.cpp.
bool lower_nests(LowerContext& c, std::span<Nest> nests) {
  for (Nest& nest : nests) {
    const NestTiles tiles(nest);
    const auto needs_driver = [&](const Nest::Access& each) {
      return NestTiles::is_buffered(each) || tiles.parts_of(each) > 1;
    };
    const auto is_untraced = [](const Term& term) {
      return term.source == Term::Source::map && term.op.trace == nullptr;
    };
    if (std::ranges::any_of(nest.accesses, needs_driver) || std::ranges::any_of(nest.terms, is_untraced)) return false;
  }
  for (const Nest& nest : nests) {
    List<Ref> addresses;
    for (const Nest::Access& access : nest.accesses) {
      addresses.push_back(
          (access.is_write() ? c.output_array(access.operand) : c.to.array(c.input(access.operand))).address);
    }
    c.to.run_nest(nest, std::move(addresses));
  }
  for (int i = 0; i < c.outputs(); ++i)
    c.results[i] = c.to.in_memory(c.output_dtype(i), c.output_shape(i), c.output_array(i));
  return true;
}

bool lower_map(LowerContext& c) {
  const Shape& shape = c.output_shape(0);
  const MapInstruction op = c.node_data().op->engine->map(c);
  const bool is_cheap = op.cost * static_cast<double>(shape.elements()) <= costs::most_scalar_map_cost;
  if (!c.to.is_in_lanes && shape.elements() > costs::most_tiny_elements && !(is_cheap && prefers_scalars(c))) {
    Nest nest = nest_of_map(c, op);
    return lower_nests(c, {&nest, 1});
  }
  InlineVector<Id, 3> inputs;
  for (int i = 0; i < c.inputs(); ++i) inputs.push_back(c.to.broadcast(c.input(i), shape));
  List<Ref> results;
  for (int64_t element = 0; element < shape.elements(); ++element) {
    InlineVector<Ref, 3> operands;
    for (const Id input : inputs) operands.push_back(c.to.element(input, element));
    results.push_back(c.to.code.map(op, c.output_dtype(0), operands));
    c.to.cost += costs::scalar_op_cost;
  }
  c.set(results);
  return true;
}

bool lower_region(LowerContext& c) {
  if (!prefers_scalars(c)) {
    List<Nest> nests = nests_of_region(c);
    return !nests.empty() && lower_nests(c, nests);
  }
  const Body& body = *c.attr<BodyPointer>("body");
  const std::optional<BodyRows> split = c.range.rows < c.range.whole ? split_rows(body) : std::nullopt;
  const Program& program =
      c.to.cache.bodies.try_emplace({&c.node_data(), 0}, body.graph, body.arguments, body.results).first->second;
  c.results =
      c.to.lower_body(program, c.types(), c.all_inputs(), {}, {split ? &*split : nullptr, c.range.rows, c.range.whole})
          .value();
  return true;
}

// A tree has less latency than a chain.
Ref join_halves(loops::Builder& code, Reducer reducer, std::span<const Ref> terms) {
  if (terms.size() == 1) return terms[0];
  const Ref first = join_halves(code, reducer, terms.first((terms.size() + 1) / 2));
  return code.join(reducer, first, join_halves(code, reducer, terms.last(terms.size() / 2)));
}

bool lower_reduction(LowerContext& c) {
  const Id input = c.input(0);
  if (!is_float(c.dtype(0)) || !c.to.is_small(input) || !c.to.is_small_count(c.output_shape(0).elements()))
    return false;
  const Reducer reducer = *c.node_data().op->engine->reducer;
  const Dims strides = strides_of_totals(c.node_data(), c.shape(0));
  List<List<Ref>> terms(c.output_shape(0).elements());
  for (int64_t i = 0; i < c.to.count(input); ++i) {
    terms[offset_of(i, c.shape(0).dims(), c.shape(0).rank(), strides)].push_back(c.to.element(input, i));
    c.to.cost += costs::scalar_op_cost;
  }
  const Ref identity = c.to.code.constant(c.dtype(0), loops::identity_of(reducer, c.dtype(0)));
  List<Ref> totals;
  for (const List<Ref>& own : terms) totals.push_back(own.empty() ? identity : join_halves(c.to.code, reducer, own));
  c.set(totals);
  return true;
}

bool lower_pieces(LowerContext& c) {
  const NodeData& node = c.node_data();
  if (node.dependence.is_dynamic || node.op->engine->borders(node) < 0) return false;
  const Shape& shape = c.output_shape(0);
  const bool is_range = c.range.rows < c.range.whole;
  Dims whole = shape.dims();
  if (is_range) whole[0] = whole[0] / c.range.rows * c.range.whole;
  Pieces pieces = {NodeContext(node), c.types(), Shape::of(whole)};
  node.op->engine->pieces(pieces);
  int64_t covered = 0;
  for (Pieces::Piece& piece : pieces.list) {
    if (is_range) piece.extents[0] = shape[0];
    covered += Shape::of(piece.extents).elements();
  }
  const Id output = c.blank();
  if (covered < shape.elements()) {
    const Id filler = pieces.filler >= 0 ? c.input(pieces.filler)
                                         : c.to.scalar(c.output_dtype(0), c.to.code.constant(c.output_dtype(0), 0));
    c.to.write(output, c.to.origin(shape.rank()), c.to.broadcast(filler, shape));
  }
  for (const Pieces::Piece& piece : pieces.list) {
    KernelValues::Starts starts;
    for (const int64_t start : piece.starts) starts.push_back(c.to.number(start));
    c.to.write(output, starts, c.to.reshaped(c.input(piece.input), Shape::of(piece.extents)));
  }
  return true;
}

}  // namespace

bool lower_by_form(LowerContext& c) {
  const OpDef& op = *c.node_data().op;
  if (op.engine->map) return lower_map(c);
  if (op.engine->reducer) return lower_reduction(c);
  if (op.engine->pieces) return lower_pieces(c);
  return &op == &fused_op() && lower_region(c);
}

}  // namespace symgrad::detail
