#include "register_loop.hpp"

#include <cstring>

#include "../../autodiff/compiler/map_kernel.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

/// Moves a value to and from a register. One of a single element fills every lane, which broadcasts it.
struct Lanes {
  int64_t size;
  int64_t count;

  explicit Lanes(const ValueType& type) : size(size_of(type.dtype)), count(product(type.shape).value()) {}

  template <class Bits>
  void load_as(std::byte* lanes, const std::byte* from) const {
    Bits first = {};
    std::memcpy(&first, from, sizeof(Bits));
    for (int64_t lane = 0; lane < map_lanes; ++lane) std::memcpy(lanes + lane * sizeof(Bits), &first, sizeof(Bits));
    if (count > 1) std::memcpy(lanes, from, count * sizeof(Bits));
  }
  void load(std::byte* lanes, const std::byte* from) const {
    if (size == 8) return load_as<std::uint64_t>(lanes, from);
    size == 4 ? load_as<std::uint32_t>(lanes, from) : load_as<std::uint8_t>(lanes, from);
  }
  int64_t bytes() const { return size * count; }
};

class RegisterLoop {
 public:
  explicit RegisterLoop(const NodeContext& c) : layout_(c) {
    const Body& body = *c.attr<BodyPointer>("body");
    std::vector<Tensor> constants;
    program_ = compile_map(body, constants);
    reads_index_ = needed_nodes(body).contains(*body.arguments[0].node);
    for (const Value argument : body.arguments) arguments_.emplace_back(argument.type());
    for (const Value result : body.results) results_.emplace_back(result.type());
    registers_.resize(program_.slots);
    for (Register& each : registers_) slots_.push_back({each.lanes, -1});
    for (std::size_t i = 0; i < constants.size(); ++i) {
      Lanes({constants[i].dtype(), to_extents(constants[i].shape())})
          .load(slots_[arguments_.size() + i].data, bytes_of(constants[i]));
    }
  }

  double step_cost() const { return 4 * static_cast<double>(program_.instructions.size()); }

  void run_scan(const Task& task, int64_t steps, bool reverse) {
    start(task);
    for (int64_t step = 0; step < steps; ++step) run_step(task, reverse ? steps - 1 - step : step);
    finish(task);
  }

  void run_while(const Task& task) {
    start(task);
    int64_t step = 0;
    for (; *slots_[ScanLayout::first_carry].at<bool>(0); ++step) {
      require_within_bound(task, step);
      run_step(task, step);
    }
    finish(task);
    *task.output<int64_t>(layout_.carries) = step;
  }

 private:
  struct alignas(alignment) Register {
    std::byte lanes[map_lanes * sizeof(double)];
  };

  void start(const Task& task) {
    for (int i = ScanLayout::first_carry; i < std::ssize(arguments_); ++i) {
      if (i < layout_.first_slice || i >= layout_.first_capture) arguments_[i].load(slots_[i].data, task.input(i));
    }
  }

  void run_step(const Task& task, int64_t index) {
    MapSlot* slots = slots_.data();
    if (reads_index_) arguments_[0].load(slots[0].data, reinterpret_cast<const std::byte*>(&index));
    for (int i = layout_.first_slice; i < layout_.first_capture; ++i) {
      arguments_[i].load(slots[i].data, task.input(i) + index * arguments_[i].bytes());
    }
    for (const MapInstruction& instruction : program_.instructions) instruction.loop(instruction, slots, map_lanes);
    MapSlot* results = slots + program_.output_slot(0);
    for (int i = 0; i < layout_.carries; ++i) std::swap(slots[ScanLayout::first_carry + i].data, results[i].data);
    for (int i = layout_.carries; i < std::ssize(results_); ++i) {
      std::memcpy(task.output(i) + index * results_[i].bytes(), results[i].data, results_[i].bytes());
    }
  }

  void finish(const Task& task) const {
    for (int i = 0; i < layout_.carries; ++i) {
      std::memcpy(task.output(i), slots_[ScanLayout::first_carry + i].data, results_[i].bytes());
    }
  }

  ScanLayout layout_;
  MapProgram program_;
  bool reads_index_ = false;
  std::vector<Lanes> arguments_;
  std::vector<Lanes> results_;
  std::vector<Register> registers_;
  std::vector<MapSlot> slots_;
};

}  // namespace

// If all values that are not single have one count, broadcasting repeats only single ones.
bool fits_registers(const PrepareContext& c) {
  if (!is_optimizing(c)) return false;
  const Body& body = *c.attr<BodyPointer>("body");
  int64_t lanes = 1;
  return std::ranges::all_of(body.graph->nodes, [&](const NodeData& node) {
    if (!node.inputs.empty() && (!node.op->engine->map || node.op->engine->map(NodeContext(node)).loop == nullptr))
      return false;
    const int64_t count = product(node.outputs[0].shape).value();
    if (lanes == 1) lanes = count;
    return count >= 1 && count <= map_lanes && (count == 1 || count == lanes);
  });
}

void prepare_register_loop(PrepareContext& c) {
  RegisterLoop* loop = &c.state([&] { return RegisterLoop(c); });
  if (c.node_data().op == &while_op()) {
    return c.serial(100 * loop->step_cost(), [loop](const Task& task) { loop->run_while(task); });
  }
  const int64_t steps = c.ints(0)[0].value();
  c.serial(static_cast<double>(steps) * loop->step_cost(),
           [=, reverse = c.attr<bool>("reverse")](const Task& task) { loop->run_scan(task, steps, reverse); });
}

}  // namespace symgrad::detail
