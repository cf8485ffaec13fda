#include "gather.hpp"

#include <algorithm>
#include <cstring>

#include "../../autodiff/compiler/kernels/lowering.hpp"
#include "../op_table.hpp"
#include "dims.hpp"
#include "gradient_ops.hpp"
#include "indices.hpp"
#include "sink_transposes.hpp"
#include "views.hpp"

namespace symgrad {
namespace detail {
namespace {

constexpr std::int64_t prefetch_distance = 16;

int batch_axes(const NodeContext& c, int indices_rank) {
  const auto count = c.attr<int>("batch_dims");
  return count < 0 ? count + indices_rank : count;
}

void infer_gather(InferContext& c) {
  c.require_rank(2, 0);
  const int axis = c.axis(c.fixed_ints(2)[0], c.rank(0));
  const int batch = batch_axes(c, c.rank(1));
  if (batch < 0 || batch > axis || batch > c.rank(1)) c.fail("batch_dims is out of range for axis {}", axis);
  Extents shape(c.shape(0).begin(), c.shape(0).begin() + axis);
  for (int a = 0; a < batch; ++a) shape[a] = c.same(shape[a], c.shape(1)[a], "the batch extents");
  shape.append(c.shape(1), batch);
  shape.append(c.shape(0), axis + 1);
  c.set(0, shape);
  if (c.rank(0) != 1 || !c.has_known_values(0) || !c.has_known_values(1)) return;
  c.set_values(0, [&](int i) {
    const std::int64_t index = c.known_value(1, i).value();
    return index >= 0 && index < c.shape(0)[0].value() ? c.known_value(0, index) : Extent::opaque();
  });
}

struct GatherExtents {
  std::int64_t per_batch;  // How many blocks share one list of indices. A block is `limit` slices along the axis.
  std::int64_t limit;
  std::int64_t count;  // Indices for each block.
  std::int64_t slice_bytes;
};

// `Bytes` is the size of a slice, or 0 if it is not fixed.
template <class Index, int Bytes>
void gather_slices(const Task& task, const GatherExtents e, std::int64_t first, std::int64_t last) {
  const std::int64_t bytes = Bytes > 0 ? Bytes : e.slice_bytes;
  for (std::int64_t block = first / e.count; block * e.count < last; ++block) {
    const Index* indices = task.input<Index>(1) + block / e.per_batch * e.count;
    const std::byte* from = task.input(0) + block * e.limit * bytes;
    std::byte* to = task.output(0) + block * e.count * bytes;
    const std::int64_t end = std::min(e.count, last - block * e.count);
    for (std::int64_t i = std::max<std::int64_t>(0, first - block * e.count); i < end; ++i) {
      if (indices[i] < 0 || indices[i] >= e.limit) {
        const std::int64_t place =
            indices + i - task.input<Index>(1) + bytes_before_tile(task, 1) / size_of(dtype_of<Index>);
        refuse_index(task, "indices", place, indices[i], e.limit);
      }
      if (Bytes == 0 && i + prefetch_distance < end) {
        const std::byte* ahead = from + std::clamp<std::int64_t>(indices[i + prefetch_distance], 0, e.limit) * bytes;
        for (std::int64_t line = 0; line < std::min<std::int64_t>(bytes, 256); line += 64)
          __builtin_prefetch(ahead + line);
      }
      if (bytes > 0) std::memcpy(to + i * bytes, from + indices[i] * bytes, bytes);
    }
  }
}

void prepare_gather(PrepareContext& c) {
  const Shape& params = c.shape(0);
  const auto axis = static_cast<int>((c.ints(2)[0].value() + params.rank()) % params.rank());
  const int batch = batch_axes(c, c.shape(1).rank());
  const GatherExtents e = {product(params, batch, axis), params[axis], product(c.shape(1), batch, c.shape(1).rank()),
                           product(params, axis + 1, params.rank()) * size_of(c.dtype(0))};
  const auto copy = with_index(c.dtype(1), [&]<class Index>(Index) {
    return e.slice_bytes == 4   ? &gather_slices<Index, 4>
           : e.slice_bytes == 8 ? &gather_slices<Index, 8>
                                : &gather_slices<Index, 0>;
  });
  // Nanoseconds for each slice: its index, and its bytes.
  const double cost = 2 + 0.05 * static_cast<double>(e.slice_bytes);
  c.for_ranges(product(params, 0, axis) * e.count, cost,
               [=](const Task& task, std::int64_t first, std::int64_t last) { copy(task, e, first, last); });
}

bool lower_gather(LowerContext& c) {
  const Shape& params = c.shape(0);
  const auto axis = static_cast<int>((c.ints(2)[0].value() + params.rank()) % params.rank());
  const std::int64_t count = c.shape(1).elements();
  Dims slice = params.dims();
  slice[axis] = 1;
  if (batch_axes(c, c.shape(1).rank()) > 0 || params.elements() == 0 || !is_worth_unrolling(count, Shape::of(slice)))
    return false;
  Dims slices = slice;
  slices[axis] = count;
  const KernelValues::Id all =
      c.to.blank(c.dtype(0), Shape::of(slices), {c.memory().address, row_major_strides(Shape::of(slices))});
  KernelValues::Starts starts = c.to.origin(params.rank());
  for (std::int64_t i = 0; i < count; ++i) {
    starts[axis] = c.index(1, i);
    c.require(starts[axis], params[axis], "indices[{1}] = {0} is not in [0, {2})", {i, params[axis]});
    const KernelValues::Id picked = c.to.read(c.input(0), starts, Shape::of(slice));
    starts[axis] = c.to.code.index(i);
    c.to.write(all, starts, picked);
  }
  c.results[0] = c.to.reshaped(all, c.output_shape(0));
  return true;
}

bool gather_rows(RowContext& c) {
  const bool is_on_rows = c.ints(2)[0] == 0 || c.ints(2)[0] == -c.shape(0).size();
  if (!is_on_rows) c.split(0);
  if (is_on_rows || batch_axes(c, c.shape(1).size()) > 0) c.split(1);
  return !is_on_rows || !c.shape(1).empty();
}

}  // namespace

// Sinks a transpose of `params` below the gather, unless the axis would become the contiguous one: the gather would
// then copy single elements instead of whole slices.
std::optional<Outputs> simplify_gather(const SimplifyContext& c) {
  const NodeData& node = Handles::node(c.node);
  const std::optional<std::vector<int>> places = permutation_of(node.inputs[0]);
  if (!places || node.inputs[1].type().shape.size() != 1 || c.node.attr<int>("batch_dims") != 0) return {};
  const auto rank = static_cast<int>(places->size());
  if ((*places)[fixed_axes(c.node.inputs()[2], rank)[0]] == rank - 1) return {};
  return sink_transposes_along(c.node, 1, 2);
}

const OpDef& gather_op() {
  static const OpDef op = {
      .name = "GatherV2",
      .signature = "params: Tparams, indices: Tindices, axis: Taxis -> output: Tparams; Tindices: index, Taxis: index",
      .attrs = {{"batch_dims", std::int64_t{0}}},
      .infer = infer_gather,
      .prepare = prepare_gather,
      .rows = gather_rows,
      .simplify = simplify_gather,
      .engine = Engine{.lower = lower_gather, .takes_short_floats = true}};
  return op;
}

void add_gather_ops(OpTable& ops) { ops.add(gather_op()); }

}  // namespace detail

Output gather(Input params, Input indices, int axis, int batch_dims) {
  Attrs attrs;
  if (batch_dims != 0) attrs.push_back({"batch_dims", std::int64_t{batch_dims}});
  return apply_op(detail::gather_op(), {params, indices, axis}, attrs)[0];
}

}  // namespace symgrad
