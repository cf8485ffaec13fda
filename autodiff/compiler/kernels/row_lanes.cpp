#include "row_lanes.hpp"

#include <cstring>
#include <list>

#include "../../cpu/offsets.hpp"
#include "../../graph/body.hpp"
#include "../../graph/partial_sums.hpp"
#include "shaped_body.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

/// The columns of an operand: for each element of a row, that element of all rows. Unless those are contiguous, they
/// are transposed through a buffer.
class Columns {
 public:
  Columns(Lowering& to, DType dtype, const Shape& row, const KernelValues::Array& array, int64_t most_rows)
      : code_(to.code),
        dtype_(dtype),
        row_(row),
        array_(array),
        step_(row[0] * array.strides[0] * size_of(dtype)),
        pitch_(round_up(most_rows * size_of(dtype), alignment) | alignment) {
    if (step_ != size_of(dtype) && step_ != 0) buffer_ = to.local(to.reserve(row.elements() * pitch_));
  }

  /// True if all rows are the same memory.
  bool is_repeated() const { return step_ == 0; }
  int64_t buffered_elements() const { return buffer_ == loops::none ? 0 : row_.elements(); }

  Ref address(int64_t element) const {
    return buffer_ == loops::none ? place(element) : code_.advance(buffer_, element * pitch_);
  }

  KernelValues::Id load(Lowering& to) const {
    List<Ref> elements;
    for (int64_t i = 0; i < row_.elements(); ++i) elements.push_back(code_.load(dtype_, address(i)));
    return to.from_scalars(dtype_, row_, elements);
  }

  void copy_row(Ref row, bool into_buffer) const {
    for (int64_t i = 0; i < buffered_elements(); ++i) {
      const Ref outside = code_.advance(place(i), row, step_);
      const Ref inside = code_.advance(address(i), row, size_of(dtype_));
      code_.store(into_buffer ? inside : outside, code_.load(dtype_, into_buffer ? outside : inside));
    }
  }

 private:
  Ref place(int64_t element) const {
    return code_.advance(array_.address,
                         offset_of(element, row_.dims(), row_.rank(), array_.strides) * size_of(dtype_));
  }

  loops::Builder& code_;
  DType dtype_;
  Shape row_;
  KernelValues::Array array_;
  int64_t step_;  // In bytes, from one row to the next.
  // In bytes, from one column of the buffer to the next. An odd number of cache lines avoids set conflicts.
  int64_t pitch_;
  Ref buffer_ = loops::none;
};

int first_row_input(const PrepareContext& c) { return c.inputs() - c.attr<int>("row_inputs"); }
int first_sum(const PrepareContext& c) { return c.outputs() - c.attr<int>("sums"); }

int64_t count_rows(const PrepareContext& c) {
  return (first_sum(c) > 0 ? c.output_shape(0) : c.shape(first_row_input(c)))[0] / c.attr<int64_t>("multiple");
}

/// The rows of a Lanes node, of which a row phase may give it only some.
class LaneRows {
 public:
  explicit LaneRows(const PrepareContext& c)
      : body_(*c.attr<BodyPointer>("body")),
        first_(first_row_input(c)),
        first_sum_(first_sum(c)),
        shapes_(*body_.graph, body_.arguments, ContextAccess::setup(c).operands),
        whole_(shapes_.shape(first_sum_ > 0 ? body_.results[0] : body_.arguments[first_])[0] /
               c.attr<int64_t>("multiple")) {}

  /// The shape of one row of an input or an output.
  Shape row_of(int operand) const {
    const auto inputs = static_cast<int>(body_.arguments.size());
    Dims dims = shapes_.shape(operand < inputs ? body_.arguments[operand] : body_.results[operand - inputs]).dims();
    dims[0] /= whole_;
    return Shape::of(dims);
  }
  bool has_rows(int operand) const { return operand >= first_ && operand < std::ssize(body_.arguments) + first_sum_; }

  /// `count` is at most `most_rows`.
  void lower(LowerContext& c, Ref count, int64_t most_rows) const {
    Lowering& to = c.to;
    std::list<Columns> inputs;
    std::list<Columns> outputs;
    for (int i = first_; i < c.inputs(); ++i)
      inputs.emplace_back(to, c.dtype(i), row_of(i), to.array(c.input(i)), most_rows);
    for (int i = 0; i < first_sum_; ++i)
      outputs.emplace_back(to, c.output_dtype(i), row_of(c.inputs() + i), c.output_array(i), most_rows);
    double cost = to.cost + copy_rows(to, inputs, count, true) * static_cast<double>(most_rows);

    List<KernelValues::Id> arguments;
    for (int i = 0; i < first_; ++i)
      arguments.push_back(c.input(i) < 0 ? -1 : to.from_scalars(c.dtype(i), c.shape(i), to.elements(c.input(i))));
    for (const Columns& input : inputs) arguments.push_back(input.is_repeated() ? input.load(to) : -1);
    to.code.begin_lanes(count);
    to.is_in_lanes = true;
    to.cost = 0;
    for (int i = first_; const Columns& input : inputs) {
      if (!input.is_repeated()) arguments[i] = input.load(to);
      ++i;
    }
    const List<KernelValues::Id> results = lower_row(c, arguments);
    for (int i = 0; const Columns& output : outputs) {
      for (int64_t element = 0; element < to.count(results[i]); ++element)
        to.code.store(output.address(element), to.element(results[i], element));
      ++i;
    }
    List<Ref> totals;
    for (const KernelValues::Id term : std::span(results).subspan(first_sum_)) {
      for (const Ref element : to.elements(term)) totals.push_back(to.code.fold(Reducer::sum, element));
    }
    to.is_in_lanes = false;
    to.code.end_lanes();
    std::span<const Ref> rest = totals;
    for (int i = first_sum_; i < c.outputs(); ++i) {
      const int64_t elements = c.output_shape(i).elements();
      to.store(c.output_array(i), to.from_scalars(c.output_dtype(i), c.output_shape(i), rest.first(elements)));
      rest = rest.subspan(elements);
    }

    cost += to.cost * costs::lane_share * static_cast<double>(most_rows);
    to.cost = cost + copy_rows(to, outputs, count, false) * static_cast<double>(most_rows);
    for (int i = 0; i < c.outputs(); ++i)
      c.results[i] = to.in_memory(c.output_dtype(i), c.output_shape(i), c.output_array(i));
  }

 private:
  // Returns the cost for each row.
  static double copy_rows(Lowering& to, const std::list<Columns>& operands, Ref count, bool into_buffers) {
    int64_t elements = 0;
    for (const Columns& operand : operands) elements += operand.buffered_elements();
    if (elements == 0) return 0;
    const Ref row = to.code.begin_loop(count);
    for (const Columns& operand : operands) operand.copy_row(row, into_buffers);
    to.code.end_loop();
    return costs::buffered_element_cost * static_cast<double>(elements);
  }

  List<KernelValues::Id> lower_row(const LowerContext& c, std::span<const KernelValues::Id> arguments) const {
    BodyRows split = {{}, c.outputs()};
    for (const NodeData& node : body_.graph->nodes)
      split.nodes.push_back(node.inputs.empty() ? BodyRows::Use::whole : BodyRows::Use::split);
    for (int i = first_; i < c.inputs(); ++i) split.nodes[body_.arguments[i].node->id] = BodyRows::Use::split;
    for (const Value sum : std::span(body_.results).subspan(first_sum_))
      split.nodes[sum.node->id] = BodyRows::Use::whole;
    const Program program = {body_.graph, body_.arguments, body_.results};
    return c.to.lower_body(program, c.types(), arguments, {}, {&split, 1, whole_}).value();
  }

  const Body& body_;
  int first_;      // The first input that has rows.
  int first_sum_;  // The first output that is a sum.
  ShapedBody shapes_;
  int64_t whole_;
};

/// The kernel for a block of rows, whose number is an argument.
struct BlockKernel {
  std::vector<Dims> strides;
  SerialKernel kernel = {};
  int64_t block_rows = 0;
  double cost = 0;

  void build(const PrepareContext& c, const LaneRows& rows, KernelCache& cache) {
    const int operands = c.inputs() + c.outputs();
    int64_t width = 0;
    for (int i = 0; i < operands; ++i) width += rows.has_rows(i) ? rows.row_of(i).elements() : 0;
    block_rows = std::clamp(costs::lane_block_elements / width / map_lanes, int64_t{2}, int64_t{16}) * map_lanes;
    Lowering lowering(kernel, cache, operands + 1, true, {});
    const auto [inputs, outputs] = lowering.operands_of(c);
    LowerContext node(c.node_data(), ContextAccess::setup(c), lowering, inputs, outputs);
    rows.lower(node, lowering.code.argument(1 + operands), block_rows);
    kernel.finish(lowering, cache.kernels);
    cost = lowering.cost;
  }
};

/// All numbers of rows share a kernel, unless their strides differ.
struct BlockKernels {
  KernelCache cache;
  std::list<BlockKernel> recent;

  const BlockKernel& find(const PrepareContext& c, const LaneRows& rows) {
    constexpr std::size_t most_kept = 8;
    std::vector<Dims> strides;
    for (int i = 0; i < c.inputs(); ++i) strides.push_back(c.strides(i));
    if (const auto found = std::ranges::find(recent, strides, &BlockKernel::strides); found != recent.end()) {
      recent.splice(recent.begin(), recent, found);
      return recent.front();
    }
    std::list<BlockKernel> made;
    made.emplace_back(std::move(strides)).build(c, rows, cache);
    recent.splice(recent.begin(), made);
    if (recent.size() > most_kept) recent.pop_back();
    return recent.front();
  }
};

/// An output for which each block of rows leaves a partial sum in the workspace.
struct BlockSum {
  int output;
  PartialSums parts;
  int64_t workspace;
};

std::span<const BlockSum> reserve_sums(PrepareContext& c, int64_t blocks) {
  const std::size_t count = blocks > 1 ? c.outputs() - first_sum(c) : 0;
  auto* sums = reinterpret_cast<BlockSum*>(c.array<std::byte>(count * sizeof(BlockSum)).data());
  for (std::size_t i = 0; i < count; ++i) {
    const int output = first_sum(c) + static_cast<int>(i);
    const PartialSums parts(c.output_dtype(output), blocks, c.output_shape(output).elements());
    new (sums + i) BlockSum{output, parts, c.workspace(parts.bytes())};
  }
  return {sums, count};
}

void add_totals(PrepareContext& c, std::span<const BlockSum> sums) {
  double cost = 0;
  for (const BlockSum& sum : sums) cost += sum.parts.element_cost() * static_cast<double>(sum.parts.elements());
  if (sums.empty()) return;
  c.serial(cost, [sums](const Task& task) {
    for (const BlockSum& sum : sums)
      sum.parts.add(task.output(sum.output), task.workspace(sum.workspace), 0, sum.parts.elements());
  });
}

void clear_sums(PrepareContext& c) {
  for (int output = first_sum(c); output < c.outputs(); ++output) {
    const int64_t bytes = byte_size(c.output_dtype(output), c.output_shape(output));
    c.serial(0, [=](const Task& task) { std::memset(task.output(output), 0, bytes); });
  }
}

}  // namespace

bool lower_lanes(LowerContext& c) {
  const int64_t count = count_rows(c);
  // One chain of additions over many rows would lose accuracy.
  if (first_sum(c) < c.outputs() && count > costs::most_chained_terms * map_lanes) return false;
  if (count > 0) LaneRows(c).lower(c, c.to.number(count), count);
  return count > 0;
}

void prepare_lanes(PrepareContext& c) {
  const int64_t count = count_rows(c);
  if (count == 0) return clear_sums(c);
  const LaneRows rows(c);
  const BlockKernel& block = c.state([] { return BlockKernels(); }).find(c, rows);
  const std::span<const Layout> layouts = ContextAccess::setup(c).layouts;
  const std::span<int64_t> steps = c.array<int64_t>(layouts.size());
  for (int i = 0; i < std::ssize(layouts); ++i)
    steps[i] = rows.has_rows(i) ? rows.row_of(i)[0] * layouts[i].strides[0] * size_of(layouts[i].dtype) : 0;
  c.scratch(block.kernel.scratch_bytes());
  const int64_t blocks = ceil_div(count, block.block_rows);
  const double cost = block.cost * static_cast<double>(count) / static_cast<double>(blocks * block.block_rows);
  const std::span<const BlockSum> sums = reserve_sums(c, blocks);
  const auto run_block = [&block, steps, sums, count, inputs = c.inputs()](const Task& task, int64_t number) {
    const int64_t row = number * block.block_rows;
    Word* operands =
        block.kernel.set_operands(task, inputs, static_cast<int>(steps.size()) - inputs, task.scratch(), steps, row);
    for (const BlockSum& sum : sums)
      operands[inputs + sum.output] = reinterpret_cast<Word>(task.workspace(sum.workspace + sum.parts.offset(number)));
    operands[steps.size()] = std::min(block.block_rows, count - row);
    block.kernel.run(task, task.scratch());
  };
  c.for_ranges(blocks, costs::call_cost + cost, [run_block](const Task& task, int64_t first, int64_t last) {
    for (int64_t number = first; number < last; ++number) run_block(task, number);
  });
  add_totals(c, sums);
  show_in_plan(c, block.kernel.compiled());
}

}  // namespace symgrad::detail
