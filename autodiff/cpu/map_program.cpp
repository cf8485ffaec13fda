#include "map_program.hpp"

#include <algorithm>
#include <cstring>

#include "../tensor/memory.hpp"
#include "block_copy.hpp"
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

std::int64_t MapProgram::scratch_bytes() const {
  return slots * static_cast<std::int64_t>(register_bytes + sizeof(MapSlot) + sizeof(void*));
}

int MapProgramBuilder::add_input(DType dtype) {
  values_.push_back({dtype});
  return inputs_++;
}

int MapProgramBuilder::add_op(MapInstruction instruction, std::span<const int> operands, DType dtype) {
  std::copy(operands.begin(), operands.end(), instruction.in);
  values_.push_back({dtype, instruction, static_cast<int>(operands.size())});
  return static_cast<int>(values_.size()) - 1;
}

int MapProgramBuilder::add_copy(int value) {
  const DType dtype = values_[value].dtype;
  return add_op({with_element(dtype, []<class T>(T) -> MapLoop { return copy_loop<T>; })}, {&value, 1}, dtype);
}

std::vector<int> MapProgramBuilder::last_reads() const {
  std::vector<int> last(values_.size(), -1);
  for (int value = inputs_; value < std::ssize(values_); ++value) {
    for (int i = 0; i < values_[value].arity; ++i) last[values_[value].instruction.in[i]] = value;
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
    for (int i = 0; i < values_[value].arity; ++i) {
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
  return program;
}

MapMachine::MapMachine(const MapProgram& program, std::byte* scratch)
    : program_(program),
      registers_(scratch),
      slots_(reinterpret_cast<MapSlot*>(register_of(program.slots))),
      sources_(reinterpret_cast<const std::byte**>(slots_ + program.slots)) {
  for (int slot = 0; slot < program.slots; ++slot) {
    point(slot, register_of(slot));
    sources_[slot] = nullptr;
  }
}

void MapMachine::repeat(int input, const std::byte* element) {
  const std::int64_t size = size_of(program_.inputs[input]);
  kernels<CopyKernels>().for_size(size)(register_of(input), element, {1, map_lanes, 0, 0, 0});
  slots_[input] = {register_of(input), 0};
}

void MapMachine::pad(int input, std::int64_t count) {
  const std::int64_t size = size_of(program_.inputs[input]);
  std::memset(register_of(input) + count * size, 0, (round_up(count, map_lanes) - count) * size);
}

}  // namespace symgrad::detail
