#include <cstring>

#include "../../autodiff/compiler/compile.hpp"
#include "../../autodiff/executor/evaluate.hpp"
#include "../../autodiff/executor/executable.hpp"
#include "scan_builder.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

/// One input of the node as the body's argument, or one output as its result.
struct Port {
  Shape shape;         // For one step.
  int64_t step_bytes;  // For a stack; otherwise 0.
  int64_t buffers;     // For a carry: where its two buffers start in the workspace.
  int64_t bytes;
};

struct Loop {
  Executable* body;
  ScanLayout layout;
  int64_t steps;
  bool reverse;
  std::span<Port> inputs;
  std::span<Port> outputs;
};

/// Runs the steps. The body writes each result straight to its place in a stack, or to a carry's free buffer.
class Stepper final : public ResultSink {
 public:
  Stepper(const Loop& loop, const Task& task) : loop_(loop), task_(task) {}

  void run() {
    const ScanLayout& layout = loop_.layout;
    loop_.body->set_argument(0, reinterpret_cast<const std::byte*>(&index_), {});
    for (int i = 1; i < std::ssize(loop_.inputs); ++i)
      loop_.body->set_argument(i, task_.input(i), loop_.inputs[i].shape);
    for (step_ = 0; step_ < loop_.steps; ++step_) {
      index_ = loop_.reverse ? loop_.steps - 1 - step_ : step_;
      for (int i = layout.first_slice; i < layout.first_capture; ++i) {
        loop_.body->move_argument(i, task_.input(i) + index_ * loop_.inputs[i].step_bytes);
      }
      loop_.body->run(*this, pool_of(task_));
      for (int carry = 0; carry < layout.carries; ++carry)
        loop_.body->move_argument(ScanLayout::first_carry + carry, destination(carry));
    }
  }

  std::byte* place(int result, DType /*dtype*/, const Shape& shape) override {
    if (shape != loop_.outputs[result].shape) {
      task_.fail("a result of step {} has shape {}, not {}", index_, to_string(shape),
                 to_string(loop_.outputs[result].shape));
    }
    return destination(result);
  }

 private:
  std::byte* destination(int result) const {
    const Port& port = loop_.outputs[result];
    if (result >= loop_.layout.carries || step_ == loop_.steps - 1)
      return task_.output(result) + index_ * port.step_bytes;
    return task_.workspace(port.buffers) + step_ % 2 * round_up(port.bytes, alignment);
  }

  const Loop& loop_;
  const Task& task_;
  int64_t step_ = 0;
  int64_t index_ = 0;
};

Port port_for(DType dtype, const Shape& whole, bool is_stack) {
  const Shape shape = is_stack ? Shape::of(Dims(whole.begin() + 1, whole.end())) : whole;
  return {shape, is_stack ? byte_size(dtype, shape) : 0, 0, byte_size(dtype, shape)};
}

}  // namespace

void prepare_scan(PrepareContext& c) {
  Executable& body = c.state(
      [&] { return Executable(compile(as_program(*c.attr<BodyPointer>("body")), options_for_run(is_optimizing(c)))); });
  const ScanLayout layout(c);
  const Loop loop = {&body,
                     layout,
                     c.ints(0)[0].value(),
                     c.attr<bool>("reverse"),
                     c.array<Port>(c.inputs()),
                     c.array<Port>(c.outputs())};
  for (int i = 0; i < c.inputs(); ++i) {
    loop.inputs[i] = port_for(c.dtype(i), c.shape(i), i >= layout.first_slice && i < layout.first_capture);
  }
  for (int i = 0; i < c.outputs(); ++i) {
    loop.outputs[i] = port_for(c.output_dtype(i), c.output_shape(i), i >= layout.carries);
    if (i < layout.carries) loop.outputs[i].buffers = c.workspace(2 * round_up(loop.outputs[i].bytes, alignment));
  }
  drive(c, [loop](const Task& task) {
    if (loop.steps > 0) return Stepper(loop, task).run();
    for (int carry = 0; carry < loop.layout.carries; ++carry) {
      std::copy_n(task.input(ScanLayout::first_carry + carry), loop.outputs[carry].bytes, task.output(carry));
    }
  });
}

}  // namespace symgrad::detail
