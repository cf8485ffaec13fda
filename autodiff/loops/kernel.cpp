#include "kernel.hpp"

#include <fmt/format.h>

#include <cstring>
#include <limits>

#include "../cpu/dispatch.hpp"
#include "../tensor/format.hpp"
#include "../tensor/memory.hpp"

namespace symgrad::detail::loops {
namespace {

constexpr Ref most_printed = 400;

std::string_view name_of(Reducer reducer) {
  constexpr std::string_view names[] = {"sum", "product", "maximum", "minimum"};
  return names[static_cast<int>(reducer)];
}

// Constants and arguments are printed inline.
std::string operand_text(const Kernel& kernel, Ref value) {
  const Instruction& made = kernel.instructions[value];
  if (made.opcode == Opcode::argument) return fmt::format("argument{}", made.immediate);
  if (made.opcode != Opcode::constant) return fmt::format("%{}", value);
  return with_element(made.dtype, [&]<class T>(T number) {
    std::memcpy(&number, &made.immediate, sizeof(T));
    return fmt::format("{}", number);
  });
}

std::string instruction_text(const Kernel& kernel, Ref value) {
  const Instruction& op = kernel.instructions[value];
  std::array<std::string, 3> in;
  std::string all;
  for (int i = 0; i < 3 && op.in[i] != none; ++i) {
    in[i] = operand_text(kernel, op.in[i]);
    all += (i > 0 ? ", " : "") + in[i];
  }
  const std::string_view type = op.kind == Kind::index ? "index" : to_string(op.dtype);
  const std::string defines = fmt::format("%{}: {}{} = ", value, type, op.kind == Kind::vector ? "[]" : "");
  const std::string memory = fmt::format("[{}{}{}]", in[0], op.immediate != 0 ? fmt::format(" + {}", op.immediate) : "",
                                         op.kind == Kind::vector ? " ..." : "");
  switch (op.opcode) {
    case Opcode::argument:
    case Opcode::constant:
      return {};
    case Opcode::add:
      return defines + in[0] + " + " + in[1];
    case Opcode::multiply:
      return defines + in[0] + " * " + in[1];
    case Opcode::shift_right:
      return fmt::format("{}{} / {}", defines, in[0], 1 << op.immediate);
    case Opcode::to_index:
    case Opcode::from_index:
    case Opcode::copy:
      return defines + in[0];
    case Opcode::map:
      return fmt::format("{}{}({})", defines, kernel.maps[op.immediate].name, all);
    case Opcode::load:
      return defines + memory;
    case Opcode::store:
      return memory + " = " + in[1];
    case Opcode::fold:
      return fmt::format("{}{} of {}", defines, name_of(static_cast<Reducer>(op.immediate)), in[0]);
    case Opcode::carry:
      return defines + "carry from " + in[0];
    case Opcode::loop:
      return fmt::format("for %{} below {}:", value, in[0]);
    case Opcode::lanes:
      return fmt::format("for {} lanes:", in[0]);
    case Opcode::leave_unless:
      return "leave unless " + in[0];
    case Opcode::next:
      return fmt::format("next {} = {}", in[0], in[1]);
    case Opcode::end:
      return {};
    case Opcode::check:
      return fmt::format("check 0 <= {} < {}", in[0], in[1]);
    case Opcode::call:
      return fmt::format("call {}", kernel.callees[op.immediate]);
  }
  return {};
}

}  // namespace

int width_of(const Instruction& lanes) { return static_cast<int>(vector_bytes() / size_of(lanes.dtype)); }

Word word_of(double number, DType dtype) {
  return with_element(dtype, [&]<class T>(T) {
    const auto element = static_cast<T>(number);
    Word word = 0;
    std::memcpy(&word, &element, sizeof(T));
    return word;
  });
}

Word identity_of(Reducer reducer, DType dtype) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (reducer == Reducer::sum || reducer == Reducer::product) return word_of(reducer == Reducer::sum ? 0 : 1, dtype);
  return word_of(reducer == Reducer::maximum ? -infinity : infinity, dtype);
}

Word apply_to_scalars(const MapInstruction& op, std::array<Word, 3> operands, std::array<std::int64_t, 3> sizes) {
  if (op.scalar != nullptr) return op.scalar(op, operands[0], operands[1], operands[2]);
  alignas(alignment) Word buffers[4][map_lanes];
  std::array<MapSlot, 3> slots = {};
  for (int i = 0; i < 3 && sizes[i] > 0; ++i) {
    std::fill_n(buffers[i], map_lanes, repeated(operands[i], sizes[i]));
    slots[i] = {reinterpret_cast<const std::byte*>(buffers[i]), 0};
  }
  buffers[3][0] = 0;
  op.loop(op, slots.data(), reinterpret_cast<std::byte*>(buffers[3]), 1);
  return buffers[3][0];
}

std::string to_string(const Kernel& kernel, std::string_view indent) {
  const auto count = static_cast<Ref>(kernel.instructions.size());
  std::string text;
  std::size_t depth = 0;
  for (Ref value = 0; value < std::min(count, most_printed); ++value) {
    const Opcode opcode = kernel.instructions[value].opcode;
    const std::string line = instruction_text(kernel, value);
    if (!line.empty()) text += fmt::format("{}{:{}}{}\n", indent, "", 2 * depth, line);
    if (opcode == Opcode::loop || opcode == Opcode::lanes) ++depth;
    if (opcode == Opcode::end) --depth;
  }
  if (count > most_printed) text += fmt::format("{}and {} more instructions\n", indent, count - most_printed);
  return text;
}

}  // namespace symgrad::detail::loops
