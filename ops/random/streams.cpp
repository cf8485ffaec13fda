#include "streams.hpp"

#include "../../autodiff/graph/core_ops.hpp"

namespace symgrad::detail {

Attrs with_seeds(Attrs attrs) {
  for (const char* name : {"seed", "seed2"}) attrs.push_back({name, std::int64_t{0}});
  return attrs;
}

Output draw(const Graph& graph, const OpDef& op, Inputs inputs, Attrs attrs) {
  GraphData& data = Handles::graph(graph);
  for (const Output& part : random_key(graph)) inputs.push_back(part);
  attrs.push_back({"seed", static_cast<std::int64_t>(data.seed)});
  attrs.push_back({"seed2", ++data.random_streams});
  return apply_op(graph, op, inputs, std::move(attrs))[0];
}

Extents key_shape(const InferContext& c, int first) {
  Extents shape;
  for (int i = first; i < c.inputs(); ++i) {
    if (c.rank(i) > 0) shape = shape.empty() ? c.shape(i) : c.same(shape, c.shape(i), "the parts of the key");
  }
  return shape;
}

void require_key_rows(const InferContext& c, int first, const Extents& shape) {
  const Extents rows = key_shape(c, first);
  c.same(Extents(shape.begin(), shape.begin() + std::min(rows.size(), shape.size())), rows,
         "the rows of the result and of the key");
}

RowKeys::RowKeys(const PrepareContext& c, int first)
    : stream_(mix(mix(c.attr<std::uint64_t>("seed")) + c.attr<std::uint64_t>("seed2"))),
      first_(first),
      strides_(c.array<std::int64_t>(c.inputs())) {
  for (int i = first; i < c.inputs(); ++i) {
    if (c.shape(i).rank() == 0) continue;
    strides_[i] = 1;
    rows_ = c.shape(i).elements();
  }
}

std::uint64_t RowKeys::of(const Task& task, std::int64_t row) const {
  std::uint64_t key = stream_;
  for (int i = first_; i < std::ssize(strides_); ++i) key = mix(key + task.input<std::uint64_t>(i)[row * strides_[i]]);
  return key;
}

}  // namespace symgrad::detail
