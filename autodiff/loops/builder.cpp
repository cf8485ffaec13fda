#include "builder.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "../cpu/dispatch.hpp"
#include "../tensor/hash.hpp"
#include "joins.hpp"

namespace symgrad::detail::loops {
namespace {

constexpr std::size_t first_table_size = 128;

bool has_effect(const Instruction& op, std::span<const MapInstruction> maps) {
  return op.opcode >= Opcode::loop || op.opcode == Opcode::store ||
         (op.opcode == Opcode::map && maps[op.immediate].may_fail());
}

// Index arithmetic wraps, since it may move out of a loop that never runs.
std::int64_t wrapping(Word bits) { return static_cast<std::int64_t>(bits); }

}  // namespace

Builder::Builder() : blocks_(1), open_(1), table_(first_table_size, none) {}

void Builder::reserve(std::size_t count) {
  const std::size_t total = std::bit_ceil(instructions_.size() + count);
  instructions_.reserve(total);
  block_of_.reserve(total);
  first_readers_.reserve(total);
}

Ref Builder::create(const Instruction& instruction, int block) {
  instructions_.push_back(instruction);
  block_of_.push_back(block);
  return static_cast<Ref>(instructions_.size()) - 1;
}

Ref Builder::append(const Instruction& instruction) {
  return innermost().order.emplace_back(create(instruction, open_.back()));
}

Ref& Builder::entry_for(const Instruction& op) {
  const auto fits = [&](Ref entry) { return entry == none || instructions_[entry] == op; };
  // Most values have few readers, so those are looked up beside the value, which saves a cache miss in the table.
  if (const Ref latest = std::ranges::max(op.in); latest != none) {
    for (Ref& entry : first_readers_[latest]) {
      if (fits(entry)) return entry;
    }
  }
  if (2 * entries_ > table_.size()) grow_table();
  Ref& entry = table_entry_for(op);
  if (entry == none) ++entries_;
  return entry;
}

void Builder::grow_table() {
  for (const Ref value : std::exchange(table_, List<Ref>(4 * table_.size(), none))) {
    if (value != none) table_entry_for(instructions_[value]) = value;
  }
}

Ref& Builder::table_entry_for(const Instruction& op) {
  const auto operands = static_cast<Word>(op.in[0]) << 32 ^ static_cast<Word>(op.in[1]) ^ Word(op.in[2]) << 16;
  for (std::size_t place = mix(mix(operands + static_cast<Word>(op.opcode)) + op.immediate);; ++place) {
    Ref& entry = table_[place & (table_.size() - 1)];
    if (entry == none || instructions_[entry] == op) return entry;
  }
}

Ref Builder::pure(const Instruction& instruction) {
  first_readers_.resize(instructions_.size(), {none, none});
  Ref& entry = entry_for(instruction);
  if (entry != none && blocks_[block_of_[entry]].is_open) return entry;
  int depth = instruction.in[0] == none ? 0 : innermost().floor;
  for (const Ref operand : instruction.in) {
    if (operand != none) depth = std::max(depth, blocks_[block_of_[operand]].depth);
  }
  return entry = blocks_[open_[depth]].order.emplace_back(create(instruction, open_[depth]));
}

Ref Builder::constant(DType dtype, Word bits) {
  if (size_of(dtype) < 8) bits &= (Word{1} << 8 * size_of(dtype)) - 1;
  return pure({.opcode = Opcode::constant, .kind = Kind::scalar, .dtype = dtype, .immediate = wrapping(bits)});
}

std::optional<std::int64_t> Builder::known(Ref value) const {
  const Instruction& op = instructions_[value];
  if (op.opcode != Opcode::constant) return {};
  return op.dtype == DType::int32 ? static_cast<std::int32_t>(op.immediate) : op.immediate;
}

bool Builder::is_constant(Ref value, double number) const {
  const Instruction& op = instructions_[value];
  return op.opcode == Opcode::constant && op.immediate == wrapping(word_of(number, op.dtype));
}

bool Builder::is_plain_number(Ref constant) const {
  const Instruction& op = instructions_[constant];
  return op.dtype == DType::float64 ? std::isnormal(std::bit_cast<double>(op.immediate))
                                    : std::isnormal(std::bit_cast<float>(static_cast<std::int32_t>(op.immediate)));
}

// Constants are reassociated to the top of a sum, where they fold and become the offset of a load or a store.
Ref Builder::add(Ref a, Ref b) {
  if (known(a)) std::swap(a, b);
  if (known(a)) return index(wrapping(Word(*known(a)) + *known(b)));
  if (known(b) == 0) return a;
  const Instruction left = instructions_[a];
  if (left.opcode != Opcode::add || !known(left.in[1])) return pure({.opcode = Opcode::add, .in = {a, b, none}});
  return known(b) ? add(left.in[0], add(left.in[1], b)) : add(add(left.in[0], b), left.in[1]);
}

Ref Builder::multiply(Ref a, Ref b) {
  if (known(a)) std::swap(a, b);
  if (known(a)) return index(wrapping(Word(*known(a)) * *known(b)));
  if (known(b) == 0) return b;
  return known(b) == 1 ? a : pure({.opcode = Opcode::multiply, .in = {a, b, none}});
}

Ref Builder::shift_right(Ref a, int bits) {
  if (known(a)) return index(*known(a) >> bits);
  return pure({.opcode = Opcode::shift_right, .in = {a, none, none}, .immediate = bits});
}

Ref Builder::to_index(Ref scalar) {
  if (const std::optional<std::int64_t> value = known(scalar)) return index(*value);
  if (instructions_[scalar].opcode == Opcode::from_index) return instructions_[scalar].in[0];
  return pure({.opcode = Opcode::to_index, .in = {scalar, none, none}});
}

Ref Builder::from_index(Ref index) {
  if (const std::optional<std::int64_t> value = known(index)) return constant(DType::int64, *value);
  return pure({.opcode = Opcode::from_index, .kind = Kind::scalar, .in = {index, none, none}});
}

std::optional<Ref> Builder::simplify(const MapInstruction& op, DType dtype, std::span<const Ref> in) {
  const auto is_known = [&](Ref operand) { return instructions_[operand].opcode == Opcode::constant; };
  if (std::ranges::none_of(in, is_known)) return {};
  if (std::ranges::all_of(in, is_known)) {
    std::array<Word, 3> words = {};
    std::array<std::int64_t, 3> sizes = {};
    for (std::size_t i = 0; i < in.size(); ++i) {
      words[i] = instructions_[in[i]].immediate;
      sizes[i] = size_of(instructions_[in[i]].dtype);
    }
    return constant(dtype, apply_to_scalars(op, words, sizes));
  }
  for (std::size_t i = 0; i < in.size(); ++i) {
    if ((op.zero_guards >> i & 1) != 0 && is_constant(in[i], 0)) return in[i];
  }
  if (op.algebra == MapAlgebra::none) return {};
  if (op.algebra == MapAlgebra::choice)
    return is_known(in[0]) ? std::optional(in[known(in[0]) == 0 ? 2 : 1]) : std::nullopt;
  const double neutral = op.algebra == MapAlgebra::sum || op.algebra == MapAlgebra::difference ? 0 : 1;
  const bool commutes = op.algebra == MapAlgebra::sum || op.algebra == MapAlgebra::product;
  if (is_constant(in[1], neutral)) return in[0];
  if (commutes && is_constant(in[0], neutral)) return in[1];
  // With a finite constant factor, a product needs no guard against 0 × inf.
  if (op.algebra != MapAlgebra::product || !is_float(dtype) || !is_plain_number(in[is_known(in[0]) ? 0 : 1])) return {};
  const MapInstruction& plain = kernels<Joins>().op(Reducer::product, dtype);
  return op == plain ? std::nullopt : std::optional(map(plain, dtype, in));
}

// An op that may fail knows its node, so there can be as many of those as nodes, and they are never searched.
int Builder::number_of(const MapInstruction& op) {
  const auto is_op = [&](int number) { return maps_[number].loop == op.loop && maps_[number] == op; };
  if (const auto found = std::ranges::find_if(shared_maps_, is_op); found != shared_maps_.end()) return *found;
  const auto number = static_cast<int>(maps_.size());
  maps_.push_back(op);
  if (!op.may_fail()) shared_maps_.push_back(number);
  return number;
}

Ref Builder::map(const MapInstruction& op, DType dtype, std::span<const Ref> operands) {
  if (const std::optional<Ref> simpler = op.may_fail() ? std::nullopt : simplify(op, dtype, operands)) return *simpler;
  Instruction instruction = {.opcode = Opcode::map, .kind = Kind::scalar, .dtype = dtype, .immediate = number_of(op)};
  std::ranges::copy(operands, instruction.in.begin());
  const auto is_vector = [&](Ref operand) { return instructions_[operand].kind == Kind::vector; };
  if (std::ranges::any_of(operands, is_vector) || (op.may_fail() && is_in_lanes())) instruction.kind = Kind::vector;
  return op.may_fail() ? append(instruction) : pure(instruction);
}

Ref Builder::join(Reducer reducer, Ref earlier, Ref term) {
  const DType dtype = instructions_[term].dtype;
  return map(kernels<Joins>().op(reducer, dtype), dtype, std::array{earlier, term});
}

Instruction Builder::access(Opcode opcode, DType dtype, Ref address) {
  constexpr std::int64_t most_offset = 1 << 30;
  Instruction instruction = {opcode, is_in_lanes() ? Kind::vector : Kind::scalar, dtype, {address, none, none}};
  const Instruction& sum = instructions_[address];
  const std::optional<std::int64_t> offset = sum.opcode == Opcode::add ? known(sum.in[1]) : std::nullopt;
  if (offset && *offset > -most_offset && *offset < most_offset) {
    instruction.in[0] = sum.in[0];
    instruction.immediate = *offset;
  }
  return instruction;
}

Ref Builder::load(DType dtype, Ref address) { return append(access(Opcode::load, dtype, address)); }

void Builder::store(Ref address, Ref value) {
  Instruction instruction = access(Opcode::store, instructions_[value].dtype, address);
  instruction.in[1] = value;
  append(instruction);
}

Ref Builder::fold(Reducer reducer, Ref value) {
  const Ref total =
      append({Opcode::fold, Kind::scalar, instructions_[value].dtype, {value, none, none}, static_cast<int>(reducer)});
  block_of_[total] = open_.end()[-2];
  return total;
}

void Builder::check(Ref index, Ref limit, int failure) {
  const bool holds = known(index) && known(limit) && *known(index) >= 0 && *known(index) < *known(limit);
  if (!holds) append({.opcode = Opcode::check, .in = {index, limit, none}, .immediate = failure});
}

void Builder::call(std::string_view name) {
  append({.opcode = Opcode::call, .immediate = std::ssize(callees_)});
  callees_.emplace_back(name);
}

void Builder::leave_unless(Ref index) {
  append({.opcode = Opcode::leave_unless, .in = {index, innermost().head, none}});
}

void Builder::open(Ref head, int carries, bool is_branch) {
  const int depth = static_cast<int>(open_.size());
  Block block = {depth, is_branch ? depth : innermost().floor, head, carries};
  for (Ref value = head - carries; value <= head; ++value) block.order.push_back(value);
  open_.push_back(static_cast<int>(blocks_.size()));
  blocks_.push_back(std::move(block));
}

void Builder::close() {
  append({.opcode = Opcode::end, .in = {innermost().head, none, none}});
  Block& block = innermost();
  block.is_open = false;
  open_.pop_back();
  innermost().order.insert(innermost().order.end(), block.order.begin(), block.order.end());
  block.order = {};
}

Ref Builder::begin_loop(Ref count, std::span<Ref> carries, bool is_branch) {
  const auto block = static_cast<int>(blocks_.size());
  for (Ref& carry : carries) {
    carry = create({Opcode::carry, instructions_[carry].kind, instructions_[carry].dtype, {carry, none, none}}, block);
  }
  const Ref counter = create({.opcode = Opcode::loop, .in = {count, none, none}}, block);
  open(counter, static_cast<int>(carries.size()), is_branch);
  return counter;
}

Ref Builder::end_loop(std::span<Ref> carries) {
  const auto copy = [&](Ref value) {
    return append({Opcode::copy, instructions_[value].kind, instructions_[value].dtype, {value, none, none}});
  };
  const Ref counter = innermost().head;
  const Ref first = counter - innermost().carries;
  for (Ref& next : carries) {
    if (next >= first && next < counter) next = copy(next);
  }
  for (Ref i = 0; i < std::ssize(carries); ++i) append({.opcode = Opcode::next, .in = {first + i, carries[i], none}});
  close();
  for (Ref i = 0; i < std::ssize(carries); ++i) carries[i] = copy(first + i);
  return copy(counter);
}

void Builder::begin_lanes(Ref count) {
  const Instruction head = {.opcode = Opcode::lanes, .dtype = DType::float32, .in = {count, none, none}};
  open(create(head, static_cast<int>(blocks_.size())), 0, false);
}

void Builder::end_lanes() {
  Instruction& head = instructions_[innermost().head];
  for (const Ref value : std::span(innermost().order).subspan(1)) {
    const Instruction& op = instructions_[value];
    const auto is_wide = [&](Ref operand) { return operand != none && size_of(instructions_[operand].dtype) == 8; };
    if (is_wide(value) || (op.opcode == Opcode::map && std::ranges::any_of(op.in, is_wide)))
      head.dtype = DType::float64;
  }
  close();
}

Kernel Builder::finish() {
  constexpr Ref needed = 0;
  const List<Ref>& order = blocks_[0].order;
  List<Ref> place(instructions_.size(), none);
  for (auto value = order.rbegin(); value != order.rend(); ++value) {
    const Instruction& op = instructions_[*value];
    if (place[*value] == none && !has_effect(op, maps_)) continue;
    place[*value] = needed;
    for (const Ref operand : op.in) {
      if (operand != none) place[operand] = needed;
    }
  }
  finished_.reserve(order.size());
  for (const Ref value : order) {
    if (place[value] == none) continue;
    place[value] = static_cast<Ref>(finished_.size());
    Instruction& op = finished_.emplace_back(instructions_[value]);
    for (Ref& operand : op.in) operand = operand == none ? none : place[operand];
    if (op.opcode == Opcode::end) finished_[op.in[0]].immediate = place[value];
  }
  return {finished_, maps_, callees_};
}

}  // namespace symgrad::detail::loops
