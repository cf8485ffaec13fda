#include "../../autodiff/compiler/compile.hpp"
#include "../../autodiff/executor/evaluate.hpp"
#include "../../autodiff/executor/executable.hpp"
#include "scan_builder.hpp"

namespace symgrad::detail {
namespace {

/// Each carry has two buffers in the workspace. A step reads one and writes the other.
struct CarryBuffers {
  std::int64_t bytes;
  std::int64_t places[2];
};

class WhileRun final : public ResultSink {
 public:
  WhileRun(const Task& task, std::span<const Shape> shapes, std::span<const CarryBuffers> carries)
      : task_(task), shapes_(shapes), carries_(carries) {}

  void run(Executable& body) {
    const int carries = static_cast<int>(carries_.size());
    body.set_argument(0, reinterpret_cast<const std::byte*>(&step_), {});
    for (int i = 1; i < std::ssize(shapes_); ++i) body.set_argument(i, task_.input(i), shapes_[i]);
    while (*reinterpret_cast<const bool*>(current(0))) {
      require_within_bound(task_, step_);
      body.run(*this, pool_of(task_));
      ++step_;
      for (int i = 0; i < carries; ++i) body.move_argument(ScanLayout::first_carry + i, current(i));
    }
    for (int i = 0; i < carries; ++i) std::copy_n(current(i), carries_[i].bytes, task_.output(i));
    *task_.output<std::int64_t>(carries) = step_;
  }

  std::byte* place(int carry, DType /*dtype*/, const Shape& shape) override {
    const Shape& before = shapes_[ScanLayout::first_carry + carry];
    if (shape != before)
      task_.fail("step {} changes a carry's shape from {} to {}", step_, to_string(before), to_string(shape));
    return task_.workspace(carries_[carry].places[(step_ + 1) & 1]);
  }

 private:
  const std::byte* current(int carry) const {
    return step_ == 0 ? task_.input(ScanLayout::first_carry + carry)
                      : task_.workspace(carries_[carry].places[step_ & 1]);
  }

  const Task& task_;
  std::span<const Shape> shapes_;
  std::span<const CarryBuffers> carries_;
  std::int64_t step_ = 0;
};

}  // namespace

void prepare_while(PrepareContext& c) {
  Executable* body = &c.state(
      [&] { return Executable(compile(as_program(*c.attr<BodyPointer>("body")), options_for_run(is_optimizing(c)))); });
  const std::span<Shape> shapes = c.array<Shape>(c.inputs());
  for (int i = 0; i < c.inputs(); ++i) shapes[i] = c.shape(i);
  const std::span<CarryBuffers> carries = c.array<CarryBuffers>(ScanLayout(c).carries);
  for (int i = 0; i < std::ssize(carries); ++i) {
    const std::int64_t bytes = byte_size(c.output_dtype(i), c.output_shape(i));
    carries[i] = {bytes, {c.workspace(bytes), c.workspace(bytes)}};
  }
  drive(c, [=](const Task& task) { WhileRun(task, shapes, carries).run(*body); });
}

}  // namespace symgrad::detail
