
#include "../../autodiff/executor/executable.hpp"
#include "loop_kernel.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

/// One input of the node as the body's argument, or one output as its result.
struct Port {
  Shape shape;  // For one step.
  int64_t bytes;
  // The workspace offset of a carry's second buffer, or -1 if it is updated in place. The first is the output.
  int64_t spare = -1;
};

struct Loop {
  Executable* body;
  ScanLayout layout;
  int64_t steps;  // Negative for a While.
  bool reverse;
  std::span<Port> inputs;
  std::span<Port> outputs;
};

/// The body writes each result straight to its place in a stack, or to a carry's free buffer.
class Stepper final : public ResultSink {
 public:
  Stepper(const Loop& loop, const Task& task) : loop_(loop), task_(task) {}

  void run() {
    const ScanLayout& layout = loop_.layout;
    Executable& body = *loop_.body;
    body.set_argument(0, reinterpret_cast<const std::byte*>(&index_), {});
    for (int i = 1; i < std::ssize(loop_.inputs); ++i) body.set_argument(i, task_.input(i), loop_.inputs[i].shape);
    for (int i = 0; i < layout.carries; ++i)
      std::copy_n(task_.input(ScanLayout::first_carry + i), loop_.outputs[i].bytes, buffer(i, 0));
    for (; goes_on(); ++step_) {
      index_ = loop_.reverse ? loop_.steps - 1 - step_ : step_;
      for (int i = 0; i < layout.carries; ++i) body.move_argument(ScanLayout::first_carry + i, buffer(i, step_));
      for (int i = layout.first_slice; i < layout.first_capture; ++i)
        body.move_argument(i, task_.input(i) + index_ * loop_.inputs[i].bytes);
      body.run(*this, pool_of(task_));
    }
    for (int i = 0; i < layout.carries; ++i) {
      if (buffer(i, step_) != task_.output(i)) std::copy_n(buffer(i, step_), loop_.outputs[i].bytes, task_.output(i));
    }
    if (loop_.steps < 0) *task_.output<int64_t>(layout.carries) = step_;
  }

  std::byte* place(int result, DType /*dtype*/, const Shape& shape) override {
    const Port& port = loop_.outputs[result];
    if (shape != port.shape && loop_.steps < 0) {
      task_.fail("step {} changes a carry's shape from {} to {}", step_, to_string(port.shape), to_string(shape));
    }
    if (shape != port.shape)
      task_.fail("a result of step {} has shape {}, not {}", index_, to_string(shape), to_string(port.shape));
    return result < loop_.layout.carries ? buffer(result, step_ + 1) : task_.output(result) + index_ * port.bytes;
  }

 private:
  bool goes_on() const {
    if (loop_.steps >= 0) return step_ < loop_.steps;
    const bool holds = *reinterpret_cast<const bool*>(buffer(0, step_));
    if (holds && step_ == *task_.input<int64_t>(0)) task_.fail(unbounded_loop_message, step_);
    return holds;
  }

  // The buffer that holds a carry before that step. They alternate so that a Scan's last step writes to the output.
  std::byte* buffer(int carry, int64_t step) const {
    const int64_t spare = loop_.outputs[carry].spare;
    return spare >= 0 && (loop_.steps - step) % 2 != 0 ? task_.workspace(spare) : task_.output(carry);
  }

  const Loop& loop_;
  const Task& task_;
  int64_t step_ = 0;
  int64_t index_ = 0;
};

Port port_for(DType dtype, const Shape& whole, bool is_stack) {
  const Shape shape = is_stack ? Shape::of(Dims(whole.begin() + 1, whole.end())) : whole;
  return {shape, byte_size(dtype, shape)};
}

}  // namespace

void prepare_steps(PrepareContext& c, Executable& step) {
  const ScanLayout layout(c);
  const bool is_while = c.node_data().op == &while_op();
  const Loop loop = {&step,
                     layout,
                     is_while ? -1 : c.ints(0)[0].value(),
                     !is_while && c.attr<bool>("reverse"),
                     c.array<Port>(c.inputs()),
                     c.array<Port>(c.outputs() - (is_while ? 1 : 0))};
  for (int i = 0; i < c.inputs(); ++i) loop.inputs[i] = port_for(c.dtype(i), c.shape(i), layout.is_slice(i));
  for (int i = 0; i < std::ssize(loop.outputs); ++i) {
    loop.outputs[i] = port_for(c.output_dtype(i), c.output_shape(i), i >= layout.carries);
    if (i < layout.carries && !step.plan().program.is_in_place(i))
      loop.outputs[i].spare = c.workspace(loop.outputs[i].bytes);
  }
  drive(c, [loop](const Task& task) { Stepper(loop, task).run(); });
}

}  // namespace symgrad::detail
