#include "loop_kernel.hpp"

#include "../../autodiff/compiler/kernels/lowering.hpp"
#include "../../autodiff/executor/evaluate.hpp"
#include "../../autodiff/executor/executable.hpp"
#include "../../autodiff/graph/forms.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

// How many steps a While is taken to have, for deciding whether it is worth a thread.
constexpr double typical_steps = 100;

bool has_known_shapes(const NodeData& loop) {
  return std::ranges::all_of(loop.inputs, [](Value input) { return to_shape(input.type().shape).is_known(); });
}

class LoopKernels {
 public:
  /// False if the loop must run step by step.
  bool prepare(PrepareContext& c) {
    const std::optional<double> step_cost = build(c, kernels_[0], {});
    if (!step_cost) return false;
    const bool is_while = c.node_data().op == &while_op();
    const double cost = *step_cost * (is_while ? typical_steps : static_cast<double>(c.ints(0)[0].value()));
    if (!is_while && cost >= 2 * costs::least_shared_cost && prepare_ranges(c, *step_cost, cost)) return true;
    if (*step_cost > costs::most_serial_step_cost) return false;
    add_stage(c, 1, cost, {});
    return true;
  }

  Executable& step(const PrepareContext& c) {
    if (!step_) step_.emplace(compile(step_program(c.node_data()), options_for_run(is_optimizing(c))));
    return *step_;
  }

 private:
  // The axis along which an input or an output is split into ranges of rows, or -1 if it is not split.
  int split_axis(const PrepareContext& c, int operand) const {
    const ScanLayout layout(c);
    if (operand >= c.inputs()) return operand - c.inputs() < layout.carries ? 0 : 1;
    const bool is_carry = operand >= ScanLayout::first_carry && operand < layout.first_slice;
    if (!is_carry && !rows_->is_split(program(c).arguments[operand])) return -1;
    return layout.is_slice(operand) ? 1 : 0;
  }

  const Program& program(const PrepareContext& c) const { return cache_.bodies.at({&c.node_data(), 0}); }

  // Returns the cost of a step, or nothing if it cannot be lowered. A shape error counts as that, since it must be
  // reported only if a step is taken.
  std::optional<double> build(const PrepareContext& c, SerialKernel& kernel, const Lowering::Range& range) try {
    kernel.clear();
    const PrepareContext::Setup& setup = ContextAccess::setup(c);
    List<Layout> layouts(setup.layouts.begin(), setup.layouts.end());
    for (int i = 0; range.split != nullptr && i < std::ssize(layouts); ++i) {
      Dims extents = layouts[i].shape.dims();
      if (split_axis(c, i) >= 0) extents[split_axis(c, i)] = range.rows;
      layouts[i].shape = Shape::of(extents);
    }
    Lowering lowering(kernel, cache_, static_cast<int>(layouts.size()), has_known_shapes(c.node_data()),
                      options_for_run(true));
    const PrepareContext::Setup own = {setup.operands, layouts, &kernel.prepared(), &kernel.closures(), nullptr, true};
    const auto [inputs, outputs] = lowering.operands_of(PrepareContext(c.node_data(), own));
    LowerContext loop(c.node_data(), own, lowering, inputs, outputs);
    loop.range = range;
    if (!lower_loop(loop)) return {};
    const double cost = lowering.loop_cost;
    for (int i = 0; i < c.outputs(); ++i) lowering.deliver(outputs[i], loop.results[i]);
    kernel.finish(lowering, cache_.kernels);
    return cost;
  } catch (const InvalidArgument&) {
    return {};
  }

  // True if each row can run through all steps by itself. A step that may fail is not split, since its error would give
  // an index relative to the range.
  bool has_independent_rows(const PrepareContext& c) {
    if (!std::exchange(has_analyzed_rows_, true)) {
      const Program& step = program(c);
      rows_ = split_rows({step.graph, step.arguments, step.results});
      const auto is_whole = [&](const Program::Carry& carry) {
        return rows_->nodes[step.arguments[carry.argument].node->id] == BodyRows::Use::whole;
      };
      if (rows_ && (rows_->inner_rows != 0 || rows_->first_summed < std::ssize(step.results) ||
                    std::ranges::any_of(step.carries, is_whole) || std::ranges::any_of(step.graph->nodes, may_fail))) {
        rows_.reset();
      }
    }
    return rows_.has_value();
  }

  // Each task takes its rows through all steps, so no step waits for another thread.
  bool prepare_ranges(PrepareContext& c, double step_cost, double cost) {
    if (!has_independent_rows(c)) return false;
    const std::span<const Layout> layouts = ContextAccess::setup(c).layouts;
    const int64_t rows = c.output_shape(0)[split_axis(c, c.inputs())];
    double whole_bytes = 0;
    for (int i = ScanLayout::first_carry; i < std::ssize(layouts); ++i) {
      if (split_axis(c, i) >= 0 && layouts[i].shape[split_axis(c, i)] != rows) return false;
      if (split_axis(c, i) < 0 && !ScanLayout(c).is_slice(i))
        whole_bytes = std::max(whole_bytes, distinct_bytes(layouts[i]));
    }
    // `whole_bytes` is the largest operand that every task reads in full. Ranges must be long enough to reuse it.
    const double least_rows = whole_bytes > costs::most_small_elements * 8 ? costs::least_tile_rows : 1;
    const bool may_halve = rows >= 2 * costs::least_half_rows && whole_bytes <= costs::cached_whole_bytes;
    const double by_rows = std::max(static_cast<double>(rows) / least_rows, may_halve ? 2.0 : 0.0);
    const double wanted = std::min({step_cost / costs::least_split_step_cost, by_rows, 1e3 * costs::wanted_tiles});
    if (wanted < 2 || whole_bytes > 2 * costs::cached_whole_bytes) return false;
    int64_t length = ceil_div(rows, static_cast<int64_t>(wanted) / 2 * 2);
    if (length > map_lanes) length = round_up(length, map_lanes);
    const int64_t tasks = ceil_div(rows, length);
    if (!build(c, kernels_[1], {&*rows_, length, rows}) ||
        !build(c, kernels_[2], {&*rows_, rows - (tasks - 1) * length, rows}))
      return false;
    const std::span<int64_t> offsets = c.array<int64_t>(layouts.size());
    for (int i = 0; i < std::ssize(layouts); ++i) {
      offsets[i] = split_axis(c, i) < 0 ? 0 : length * layouts[i].strides[split_axis(c, i)] * size_of(layouts[i].dtype);
    }
    add_stage(c, tasks, cost, offsets);
    return true;
  }

  void add_stage(PrepareContext& c, int64_t tasks, double cost, std::span<const int64_t> offsets) const {
    const SerialKernel* first = &kernels_[offsets.empty() ? 0 : 1];
    const SerialKernel* last = &kernels_[offsets.empty() ? 0 : 2];
    c.scratch(std::max(first->scratch_bytes(), last->scratch_bytes()));
    c.parallel(tasks, cost, [=, inputs = c.inputs(), outputs = c.outputs()](const Task& task) {
      const SerialKernel* kernel = task.index() + 1 < tasks ? first : last;
      kernel->set_operands(task, inputs, outputs, task.scratch(), offsets, task.index());
      kernel->run(task, task.scratch());
    });
    show_in_plan(c, first->compiled());
  }

  KernelCache cache_;
  SerialKernel kernels_[3];  // For all rows, for a range of them, and for the last range.
  bool has_analyzed_rows_ = false;
  std::optional<BodyRows> rows_;
  std::optional<Executable> step_;
};

}  // namespace

Program step_program(const NodeData& loop) {
  Program program = as_program(*get_attr<BodyPointer>(loop, "body"));
  for (int i = 0; i < get_attr<int>(loop, "carries"); ++i) program.carries.push_back({ScanLayout::first_carry + i, i});
  return program;
}

void prepare_loop(PrepareContext& c) {
  LoopKernels& kernels = c.state([] { return LoopKernels(); });
  // Compiles the step's plan now, in case other extents need it, so that a new batch size never compiles anything.
  if (!has_known_shapes(c.node_data())) kernels.step(c);
  if (!is_optimizing(c) || !kernels.prepare(c)) prepare_steps(c, kernels.step(c));
}

}  // namespace symgrad::detail
