#include "interpreter.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "../cpu/dispatch.hpp"
#include "../tensor/memory.hpp"
#include "joins.hpp"

namespace symgrad::detail::loops {
namespace {

// A few live tiles fit in the L1 cache.
constexpr std::int64_t tile_bytes = 4096;

std::byte* address_in(Word word) { return reinterpret_cast<std::byte*>(word); }

void fill_with(std::byte* to, Word element, std::int64_t size, std::int64_t count) {
  std::fill_n(reinterpret_cast<Word*>(to), ceil_div(count * size, 8), repeated(element, size));
}

// Each case has a fixed size, so that it is one instruction.
void copy_element(void* to, const void* from, DType dtype) {
  if (size_of(dtype) == 8) std::memcpy(to, from, 8);
  if (size_of(dtype) == 4) std::memcpy(to, from, 4);
  if (size_of(dtype) == 2) std::memcpy(to, from, 2);
  if (size_of(dtype) == 1) std::memcpy(to, from, 1);
}

Word as_index(Word scalar, DType dtype) {
  return size_of(dtype) == 8 ? scalar : size_of(dtype) == 4 ? static_cast<std::int32_t>(scalar) : scalar & 0xFF;
}

}  // namespace

struct Interpreter::Frame {
  std::byte* tiles;
  Word* values;  // For a vector, the address of its elements.

  std::byte* tile(int number) const { return tiles + number * tile_bytes; }
};

Interpreter::Interpreter(const Kernel& kernel) : kernel_(kernel) {
  for (Ref value = 0; value < std::ssize(kernel.instructions); ++value) {
    if (kernel.instructions[value].opcode == Opcode::lanes) give_tiles(value);
  }
}

void Interpreter::give_tiles(Ref lanes) {
  const std::span<const Instruction> code = kernel_.instructions;
  const auto end = static_cast<Ref>(code[lanes].immediate);
  tile_of_.resize(end);
  is_clobbered_.resize(end);
  std::vector<Ref> last_use(end - lanes);
  int tiles = 0;
  for (Ref value = lanes + 1, last_store = none; value < end; ++value) {
    for (const Ref operand : code[value].in) {
      if (operand <= lanes) continue;
      last_use[operand - lanes] = value;
      is_clobbered_[operand] = last_store > operand;
    }
    if (code[value].opcode == Opcode::store) last_store = value;
    if (code[value].opcode == Opcode::fold) tile_of_[value] = tiles++;
  }
  const int spare = tiles++;  // Holds the copies of a scalar that is stored or folded.
  std::vector<int> unused;
  for (Ref value = lanes + 1; value < end; ++value) {
    // A result takes its tile before the operands give up theirs, since its elements may be wider than theirs.
    if (code[value].opcode == Opcode::load || code[value].opcode == Opcode::map) {
      if (unused.empty()) unused.push_back(tiles++);
      tile_of_[value] = unused.back();
      unused.pop_back();
    }
    for (const Ref operand : code[value].in) {
      if (operand <= lanes || last_use[operand - lanes] != value) continue;
      last_use[operand - lanes] = none;
      unused.push_back(tile_of_[operand]);
    }
  }
  tile_of_[lanes] = spare;
  tiles_ = std::max(tiles_, tiles);
}

std::int64_t Interpreter::frame_bytes() const {
  return tiles_ * tile_bytes + std::ssize(kernel_.instructions) * std::int64_t{sizeof(Word)};
}

void Interpreter::run_tile(Ref lanes, const Frame& frame, std::int64_t first, std::int64_t count) const {
  const std::span<const Instruction> code = kernel_.instructions;
  const bool is_ragged = count % map_lanes != 0;  // Loops would then overrun the arrays, so they get copies.
  const auto memory_of = [&](const Instruction& op) {
    return address_in(frame.values[op.in[0]]) + op.immediate + first * size_of(op.dtype);
  };
  const auto elements_of = [&](Ref value) -> const std::byte* {
    if (code[value].kind == Kind::vector) return address_in(frame.values[value]);
    fill_with(frame.tile(tile_of_[lanes]), frame.values[value], size_of(code[value].dtype), count);
    return frame.tile(tile_of_[lanes]);
  };
  for (Ref value = lanes + 1; value < code[lanes].immediate; ++value) {
    const Instruction& op = code[value];
    const std::int64_t bytes = count * size_of(op.dtype);
    std::byte* place = frame.tile(tile_of_[value]);
    if (op.opcode == Opcode::load) {
      if (is_ragged) std::memset(place + bytes, 0, (-count & (map_lanes - 1)) * size_of(op.dtype));
      if (is_ragged || is_clobbered_[value]) {
        std::memcpy(place, memory_of(op), bytes);
      } else {
        place = memory_of(op);
      }
    } else if (op.opcode == Opcode::store) {
      const std::byte* elements = elements_of(op.in[1]);
      if (elements != memory_of(op)) std::memcpy(memory_of(op), elements, bytes);
    } else if (op.opcode == Opcode::fold) {
      const auto reducer = static_cast<Reducer>(op.immediate);
      kernels<Joins>().accumulate(reducer, op.dtype, place, elements_of(op.in[0]), count, width_of(code[lanes]));
    } else {
      alignas(alignment) std::byte scalars[3][map_lanes * sizeof(Word)];
      std::array<MapSlot, 3> slots = {};
      for (int i = 0; i < 3 && op.in[i] != none; ++i) {
        const bool is_vector = code[op.in[i]].kind == Kind::vector;
        if (!is_vector) fill_with(scalars[i], frame.values[op.in[i]], size_of(code[op.in[i]].dtype), map_lanes);
        slots[i] = is_vector ? MapSlot{address_in(frame.values[op.in[i]]), -1} : MapSlot{scalars[i], 0};
      }
      const Instruction& after = code[value + 1];
      const bool is_stored = after.opcode == Opcode::store && after.in[1] == value;
      if (is_stored && !is_ragged) place = memory_of(after);
      kernel_.maps[op.immediate].loop(kernel_.maps[op.immediate], slots.data(), place, count);
    }
    frame.values[value] = reinterpret_cast<Word>(place);
  }
}

void Interpreter::run_lanes(Ref lanes, const Frame& frame) const {
  const std::span<const Instruction> code = kernel_.instructions;
  const auto for_each_fold = [&](const auto& visit) {
    for (Ref value = lanes + 1; value < code[lanes].immediate; ++value) {
      const Instruction& op = code[value];
      if (op.opcode == Opcode::fold)
        visit(value, static_cast<Reducer>(op.immediate), op.dtype, frame.tile(tile_of_[value]));
    }
  };
  for_each_fold([](Ref /*value*/, Reducer reducer, DType dtype, std::byte* partials) {
    fill_with(partials, identity_of(reducer, dtype), size_of(dtype), map_lanes);
  });
  const auto count = static_cast<std::int64_t>(frame.values[code[lanes].in[0]]);
  for (std::int64_t first = 0, length = 0; first < count; first += length) {
    // A tile with a remainder is copied in and out, so a long row gives its remainder a tile of its own.
    const std::int64_t rest = count - first;
    length = std::min(tile_bytes / size_of(code[lanes].dtype), rest < 8 * map_lanes ? rest : rest & -map_lanes);
    run_tile(lanes, frame, first, length);
  }
  for_each_fold([&](Ref value, Reducer reducer, DType dtype, std::byte* partials) {
    for (int half = width_of(code[lanes]) / 2; half > 0; half /= 2) {
      kernels<Joins>().accumulate(reducer, dtype, partials, partials + half * size_of(dtype), half, half);
    }
    copy_element(&frame.values[value], partials, dtype);
  });
}

void Interpreter::run(const Word* arguments, std::byte* memory, Host* host) const {
  const std::span<const Instruction> code = kernel_.instructions;
  const Frame frame = {memory, reinterpret_cast<Word*>(memory + tiles_ * tile_bytes)};
  Word* values = frame.values;
  const auto is_running = [&](Ref loop) {
    return static_cast<std::int64_t>(values[loop]) < static_cast<std::int64_t>(values[code[loop].in[0]]);
  };
  for (Ref value = 0; value < std::ssize(code); ++value) {
    const Instruction& op = code[value];
    const auto in = [&](int i) { return op.in[i] == none ? 0 : values[op.in[i]]; };
    const auto size = [&](int i) { return op.in[i] == none ? 0 : size_of(code[op.in[i]].dtype); };
    switch (op.opcode) {
      case Opcode::argument:
        values[value] = arguments[op.immediate];
        break;
      case Opcode::constant:
        values[value] = op.immediate;
        break;
      case Opcode::add:
        values[value] = in(0) + in(1);
        break;
      case Opcode::multiply:
        values[value] = in(0) * in(1);
        break;
      case Opcode::shift_right:
        values[value] = in(0) >> op.immediate;
        break;
      case Opcode::to_index:
        values[value] = as_index(in(0), code[op.in[0]].dtype);
        break;
      case Opcode::from_index:
      case Opcode::copy:
      case Opcode::carry:
        values[value] = in(0);
        break;
      case Opcode::map: {
        const MapInstruction& map = kernel_.maps[op.immediate];
        values[value] = map.scalar != nullptr
                            ? map.scalar(map, in(0), in(1), in(2))
                            : apply_to_scalars(map, {in(0), in(1), in(2)}, {size(0), size(1), size(2)});
        break;
      }
      case Opcode::load: {
        Word element = 0;
        copy_element(&element, address_in(in(0)) + op.immediate, op.dtype);
        values[value] = element;
        break;
      }
      case Opcode::store:
        copy_element(address_in(in(0)) + op.immediate, &values[op.in[1]], op.dtype);
        break;
      case Opcode::lanes:
        run_lanes(value, frame);
        value = static_cast<Ref>(op.immediate);
        break;
      case Opcode::fold:  // Only inside `lanes`.
        break;
      case Opcode::loop:
        values[value] = 0;
        if (!is_running(value)) value = static_cast<Ref>(op.immediate);
        break;
      case Opcode::leave_unless:
        if (in(0) == 0) value = static_cast<Ref>(code[op.in[1]].immediate);
        break;
      case Opcode::next:
        values[op.in[0]] = in(1);
        break;
      case Opcode::end:
        ++values[op.in[0]];
        if (is_running(op.in[0])) value = op.in[0];
        break;
      case Opcode::check:
        if (in(0) >= in(1)) host->refuse(op.immediate, static_cast<std::int64_t>(in(0)));
        break;
      case Opcode::call:
        host->call(op.immediate);
        break;
    }
  }
}

}  // namespace symgrad::detail::loops
