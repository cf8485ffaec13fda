#include "map_program.hpp"

#include <algorithm>
#include <cstring>

#include "dispatch.hpp"

namespace symgrad::detail {
namespace {

template <class T>
void copy_loop(const MapInstruction& instruction, const MapSlot* slots, std::int64_t count) {
  const MapSlot from = slots[instruction.in[0]];
  const MapSlot to = slots[instruction.out];
  for (std::int64_t i = 0; i < count; i += map_lanes) std::memmove(to.at<T>(i), from.at<T>(i), map_lanes * sizeof(T));
}

}  // namespace

int MapProgramBuilder::add_input(DType dtype) {
  values_.push_back({dtype});
  return inputs_++;
}

int MapProgramBuilder::add_op(MapInstruction instruction, std::span<const int> operands, DType dtype) {
  std::copy(operands.begin(), operands.end(), instruction.in);
  instruction.arity = static_cast<int>(operands.size());
  values_.push_back({dtype, instruction});
  return static_cast<int>(values_.size()) - 1;
}

int MapProgramBuilder::add_copy(int value) {
  const DType dtype = values_[value].dtype;
  const MapLoop loop = with_element(dtype, []<class T>(T) -> MapLoop { return copy_loop<T>; });
  return add_op({.loop = loop, .algebra = MapAlgebra::copy}, {&value, 1}, dtype);
}

std::vector<int> MapProgramBuilder::last_reads() const {
  std::vector<int> last(values_.size(), -1);
  for (int value = inputs_; value < std::ssize(values_); ++value) {
    for (int i = 0; i < values_[value].instruction.arity; ++i) last[values_[value].instruction.in[i]] = value;
  }
  return last;
}

MapProgram MapProgramBuilder::finish(std::vector<int> outputs, int in_place) {
  // Each output needs an instruction of its own, which must not overwrite an input that is still to be read.
  for (auto output = outputs.begin(); output != outputs.end(); ++output) {
    if (*output < inputs_ || std::find(outputs.begin(), output, *output) != output) *output = add_copy(*output);
  }
  std::vector<int> last_read = last_reads();
  for (int i = 0; i < in_place; ++i) {
    if (last_read[i] > outputs[i]) outputs[i] = add_copy(outputs[i]);
  }
  last_read = last_reads();

  MapProgram program;
  program.repeat = kernels<CopyKernels>().repeat;
  std::vector<int> slot_of(values_.size(), -1);
  for (int input = 0; input < inputs_; ++input) {
    program.inputs.push_back(values_[input].dtype);
    slot_of[input] = program.slots++;
  }
  for (const int output : outputs) {
    program.outputs.push_back(values_[output].dtype);
    slot_of[output] = program.slots++;
  }
  const int first_temporary = program.slots;
  std::vector<int> unused;
  for (int value = inputs_; value < std::ssize(values_); ++value) {
    MapInstruction instruction = values_[value].instruction;
    // The result takes its slot before the operands give up theirs, since its elements may be wider than theirs.
    if (slot_of[value] < 0) {
      if (unused.empty()) unused.push_back(program.slots++);
      slot_of[value] = unused.back();
      unused.pop_back();
    }
    instruction.out = slot_of[value];
    for (int i = 0; i < values_[value].instruction.arity; ++i) {
      const int operand = instruction.in[i];
      instruction.in[i] = slot_of[operand];
      if (last_read[operand] != value || slot_of[operand] < first_temporary) continue;
      unused.push_back(slot_of[operand]);
      last_read[operand] = -1;
    }
    program.instructions.push_back(instruction);
    program.cost += instruction.cost;
  }
  std::int64_t widest = size_of(DType::float32);
  for (const Value& value : values_) widest = std::max(widest, size_of(value.dtype));
  program.tile = MapProgram::register_bytes / widest;
  form_chains(program);
  return program;
}

void MapProgramBuilder::form_chains(MapProgram& program) const {
  std::vector<int> reads(values_.size());
  for (const Value& value : values_) {
    for (int i = 0; i < value.instruction.arity; ++i) ++reads[value.instruction.in[i]];
  }
  const int count = static_cast<int>(program.instructions.size());
  const int first_temporary = program.output_slot(static_cast<int>(program.outputs.size()));
  const auto runner_at = [&](int i) {
    return i < count && program.instructions[i].chain != nullptr ? program.instructions[i].chain->runner : nullptr;
  };
  const auto continues = [&](int i) { return i > 0 && runner_at(i) != nullptr && runner_at(i) == runner_at(i - 1); };
  const auto held_by = [&](int i) {
    if (!continues(i)) return ChainSteps::neither;
    const Value& value = values_[inputs_ + i];
    if (value.instruction.in[0] == inputs_ + i - 1) return ChainSteps::first;
    return value.instruction.arity == 2 && value.instruction.in[1] == inputs_ + i - 1 ? ChainSteps::second
                                                                                      : ChainSteps::neither;
  };
  for (int i = 0; i < count; ++i) {
    const ChainRunner* runner = continues(i) || continues(i + 1) ? runner_at(i) : nullptr;  // A lone op has its loop.
    if (!continues(i)) program.parts.push_back({i, i, runner, static_cast<int>(program.links.size())});
    ++program.parts.back().last;
    if (runner == nullptr) continue;

    const MapInstruction& op = program.instructions[i];
    const bool stores = op.out < first_temporary || reads[inputs_ + i] > 1 || held_by(i + 1) == ChainSteps::neither;
    program.links.push_back({op.chain->variants[held_by(i)][stores ? 1 : 0],
                             {ChainLink::offset_of(op.in[0]), ChainLink::offset_of(op.in[1])},
                             ChainLink::offset_of(op.out)});
    if (runner_at(i + 1) != runner) program.links.push_back({runner->stop});
  }
}

}  // namespace symgrad::detail
