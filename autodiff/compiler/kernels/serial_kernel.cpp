#include "serial_kernel.hpp"

#include "../../cpu/costs.hpp"
#include "../../loops/compiled_kernel.hpp"
#include "lowering.hpp"

namespace symgrad::detail {

class SerialKernel::Runner final : public loops::Host {
 public:
  Runner(const SerialKernel& kernel, const Task& task, std::byte* locals, std::byte* scratch)
      : kernel_(kernel), locals_(locals), frame_{.scratch = scratch}, timer_(ContextAccess::frame(task).timer) {}

  void call(std::int64_t function) override {
    const Call& call = kernel_.calls_[function];
    frame_.bases = reinterpret_cast<std::byte* const*>(locals_ + call.table);
    if (timer_ != nullptr) timer_->start();
    for (const Stage& stage : call.stages) {
      for (std::int64_t index = 0; index < stage.tasks; ++index) {
        stage.call(stage.closure,
                   Task(frame_, *call.node, kernel_.addresses_.data() + 1, call.node->input_count(), index));
      }
    }
    if (timer_ != nullptr) timer_->stop(*call.node, call.flops, call.bytes);
  }

  [[noreturn]] void refuse(std::int64_t number, std::int64_t index) override {
    const Failure& failure = kernel_.failures_[number];
    const auto [a, b, c] = failure.numbers;
    const auto given = static_cast<std::int64_t>(static_cast<Word>(index) + failure.shift);
    throw_for_node(*failure.node, fmt::format(fmt::runtime(failure.message), given, a, b, c, failure.text));
  }

 private:
  const SerialKernel& kernel_;
  std::byte* locals_;
  TaskFrame frame_;
  CallTimer* timer_;
};

void SerialKernel::clear() {
  calls_.clear();
  failures_.clear();
  closures_.clear();
  call_scratch_bytes_ = 0;
  compiled_ = nullptr;
}

bool SerialKernel::add_call(KernelValues& values, PrepareContext& c, std::span<const Ref> addresses) {
  prepared_.stages.clear();
  prepared_.workspace_bytes = prepared_.scratch_bytes = 0;
  prepared_.flops = 0;
  const NodeData& node = c.node_data();
  node.op->engine->map ? prepare_map(c, node.op->engine->map(c)) : node.op->prepare(c);
  const auto is_plain = [](const Stage& stage) { return stage.kind == Stage::Kind::plain; };
  if (!std::ranges::all_of(prepared_.stages, is_plain)) return false;
  if (prepared_.stages.empty()) return true;

  const std::span<Stage> stages = c.array<Stage>(prepared_.stages.size());
  std::ranges::copy(prepared_.stages, stages.begin());
  Call call = {&node, stages, values.reserve(8 * (1 + std::ssize(addresses))), prepared_.flops, 0};
  for (const Stage& stage : stages) values.cost += costs::call_cost + stage.cost;
  for (const Layout& layout : ContextAccess::setup(c).layouts) call.bytes += distinct_bytes(layout);
  call_scratch_bytes_ = std::max(call_scratch_bytes_, prepared_.scratch_bytes);
  while (addresses_.size() <= addresses.size()) addresses_.push_back({static_cast<int>(addresses_.size())});
  const Ref table = values.local(call.table);
  values.code.store(table, values.local(values.reserve(prepared_.workspace_bytes)));
  for (std::int64_t i = 0; i < std::ssize(addresses); ++i)
    values.code.store(values.code.advance(table, 8 * (1 + i)), addresses[i]);
  values.code.call(node.op->name);
  calls_.push_back(call);
  return true;
}

void SerialKernel::add_check(KernelValues& values, Ref index, std::int64_t limit, const Failure& failure) {
  values.code.check(index, values.number(limit), static_cast<int>(failures_.size()));
  failures_.push_back(failure);
}

void SerialKernel::finish(KernelValues& values, KeptKernels& kept) {
  constexpr std::size_t most_kept = 16;
  arguments_.assign(values.arguments.begin(), values.arguments.end());
  local_bytes_ = values.local_bytes;
  compiled_ = kept.compile(values.code, true);  // After all else that may fail, since it marks the kernel as ready.
  kept.trim(most_kept);
}

std::int64_t SerialKernel::scratch_bytes() const {
  return call_scratch_bytes_ + local_bytes_ + round_up(compiled_->frame_bytes(), alignment) +
         8 * std::ssize(arguments_);
}

Word* SerialKernel::words_in(std::byte* scratch) const {
  const std::int64_t frame_bytes = round_up(compiled_->frame_bytes(), alignment);
  return reinterpret_cast<Word*>(scratch + call_scratch_bytes_ + local_bytes_ + frame_bytes);
}

Word* SerialKernel::set_operands(const Task& task, int inputs, int outputs, std::byte* scratch,
                                 std::span<const std::int64_t> offsets, std::int64_t times) const {
  Word* words = words_in(scratch);
  words[0] = reinterpret_cast<Word>(scratch + call_scratch_bytes_);
  for (int i = 0; i < inputs + outputs; ++i) {
    const std::byte* operand = i < inputs ? task.input(i) : task.output(i - inputs);
    words[1 + i] = reinterpret_cast<Word>(operand + (offsets.empty() ? 0 : offsets[i] * times));
  }
  std::copy(arguments_.begin() + 1 + inputs + outputs, arguments_.end(), words + 1 + inputs + outputs);
  return words + 1;
}

void SerialKernel::run(const Task& task, std::byte* scratch) const {
  std::byte* locals = scratch + call_scratch_bytes_;
  Runner runner(*this, task, locals, scratch);
  compiled_->run(words_in(scratch), locals + local_bytes_, &runner);
}

namespace {

/// The kernel of a `Straight` node. The shapes never change, so it is built again only for other strides.
struct Straight {
  KernelCache cache;
  SerialKernel kernel;
  std::vector<Dims> strides;
  double cost = 0;

  bool fits(const PrepareContext& c) const {
    for (int i = 0; i < std::ssize(strides); ++i) {
      if (!(strides[i] == c.strides(i))) return false;
    }
    return kernel.compiled() != nullptr;
  }

  void build(const PrepareContext& c) {
    kernel.clear();
    strides.clear();
    for (int i = 0; i < c.inputs(); ++i) strides.push_back(c.strides(i));
    Lowering lowering(kernel, cache, c.inputs() + c.outputs(), true, {});
    const auto [inputs, outputs] = lowering.operands_of(c);
    LowerContext node(c.node_data(), ContextAccess::setup(c), lowering, inputs, outputs);
    c.node_data().op->engine->lower(node);
    for (int i = 0; i < c.outputs(); ++i) lowering.deliver(outputs[i], node.results[i]);
    kernel.finish(lowering, cache.kernels);
    cost = lowering.cost;
  }
};

}  // namespace

void prepare_straight(PrepareContext& c) {
  Straight& straight = c.state([] { return Straight(); });
  if (!straight.fits(c)) straight.build(c);
  const SerialKernel* kernel = &straight.kernel;
  c.scratch(kernel->scratch_bytes());
  c.serial(costs::call_cost + straight.cost, [kernel, inputs = c.inputs(), outputs = c.outputs()](const Task& task) {
    kernel->set_operands(task, inputs, outputs, task.scratch());
    kernel->run(task, task.scratch());
  });
  show_in_plan(c, kernel->compiled());
}

}  // namespace symgrad::detail
