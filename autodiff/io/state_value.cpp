#include "state_value.hpp"

#include <cmath>
#include <cstring>

#include "../graph/core_ops.hpp"
#include "../loops/cast.hpp"
#include "../runtime/session_state.hpp"

namespace symgrad::detail {
namespace {

ElementBits bits_at(const std::byte* element, DType dtype) {
  ElementBits bits = 0;
  std::memcpy(&bits, element, size_of(dtype));
  return bits;
}

void read_stored(const VariableStorage& storage, std::int64_t first, std::int64_t count, std::byte* to) {
  const std::int64_t size = size_of(storage.dtype());
  if (!storage.is_packed()) return storage.read_bytes(first * size, count * size, to);
  std::memcpy(to, storage.background(), size);
  for (std::int64_t done = 1; done < count; done *= 2)
    std::memcpy(to + done * size, to, std::min(done, count - done) * size);
  if (storage.stored_rows() == 0) return;
  const std::int64_t length = storage.row_bytes() / size;
  cut_at_multiples(first, count, length, [&](std::int64_t start, std::int64_t part) {
    if (const std::byte* row = storage.find(start / length))
      std::memcpy(to + (start - first) * size, row + start % length * size, part * size);
  });
}

void require_no_overflow(const std::string& name, const Tensor& source, const Tensor& result) {
  const Tensor wide = result.cast(DType::float32);
  const float* elements = elements_of<float>(wide);
  for (std::int64_t i = 0; i < wide.size(); ++i) {
    if (!std::isinf(elements[i]) || std::isinf(element_as_double(source, i))) continue;
    fail("variable \"{}\" holds {}, which is too large for {}", name, element_as_double(source, i),
         to_string(result.dtype()));
  }
}

std::vector<Variable> all_variables(GraphData& graph) {
  std::vector<Variable> variables;
  for (const VariableData& variable : graph.variables)
    variables.push_back(Handles::wrap_variable(graph, *variable.node));
  return variables;
}

}  // namespace

void for_each_piece(const StateValue& value, const std::function<void(const Piece&)>& visit) {
  constexpr std::int64_t longest = 1 << 16;
  const Memory buffer = allocate(std::min(longest, value.shape.elements()) * size_of(value.dtype));
  cut_at_multiples(0, value.shape.elements(), longest, [&](std::int64_t first, std::int64_t count) {
    value.read(first, count, buffer.get());
    visit({first, count, buffer.get()});
  });
}

void to_doubles(const Piece& piece, DType dtype, std::vector<double>& numbers) {
  numbers.resize(piece.count);
  with_element(dtype,
               [&]<class T>(T) { std::copy_n(reinterpret_cast<const T*>(piece.data), piece.count, numbers.data()); });
}

bool is_filled_with(const std::byte* elements, std::int64_t count, DType dtype, ElementBits bits) {
  const std::int64_t size = size_of(dtype);
  return std::memcmp(elements, &bits, size) == 0 && std::memcmp(elements, elements + size, (count - 1) * size) == 0;
}

std::optional<ElementBits> initial_element(const VariableData& variable) {
  const Tensor* element = uniform_element(variable.initial);
  return element == nullptr ? std::nullopt : std::optional(bits_at(bytes_of(*element), element->dtype()));
}

StateValue value_of(std::string name, const Tensor& tensor) {
  const auto read = [tensor](std::int64_t first, std::int64_t count, std::byte* to) {
    std::memcpy(to, bytes_of(tensor) + first * size_of(tensor.dtype()), count * size_of(tensor.dtype()));
  };
  return {std::move(name), tensor.dtype(), tensor.shape(), read};
}

Tensor to_tensor(const StateValue& value) {
  Tensor tensor = allocate_tensor(value.dtype, value.shape);
  if (tensor.size() > 0) value.read(0, tensor.size(), bytes_of(tensor));
  return tensor;
}

StateValue converted(StateValue value, DType dtype) {
  const DType from = std::exchange(value.dtype, dtype);
  if (from == dtype) return value;
  if (value.background) {
    const ElementBits old = std::exchange(*value.background, 0);
    cast_elements(from, reinterpret_cast<const std::byte*>(&old), 1, dtype,
                  reinterpret_cast<std::byte*>(&*value.background));
  }
  value.read = [=, name = value.name, read = value.read](std::int64_t first, std::int64_t count, std::byte* to) {
    const Tensor source = allocate_tensor(from, {count});
    read(first, count, bytes_of(source));
    const Tensor result = source.cast(dtype);
    if (limits_of(dtype).largest < limits_of(from).largest) require_no_overflow(name, source, result);
    std::memcpy(to, bytes_of(result), byte_size(result));
  };
  return value;
}

Snapshot::Snapshot(const Session& session) : Snapshot(session, all_variables(SessionAccess::state(session).graph)) {}

Snapshot::Snapshot(const Session& session, const std::vector<Variable>& variables)
    : lock_(SessionAccess::state(session).variable_lock, false) {
  SessionState& state = SessionAccess::state(session);
  for (const Variable& variable : variables) {
    require_in_graph(Output(variable), state.graph);
    const NodeData& node = Handles::node(variable);
    const VariableData& data = state.graph.variables[node.variable];
    const VariableStorage& storage = state.storage_of(node);
    require_initialized(storage, node);
    const auto read = [&storage](std::int64_t first, std::int64_t count, std::byte* to) {
      read_stored(storage, first, count, to);
    };
    StateValue& value = values_.emplace_back(StateValue{node.name, storage.dtype(), storage.shape(), read, data.role});
    if (&node == state.graph.run_counter)
      value.read = value_of(node.name, state.read(node, storage)).read;
    else if (initial_element(data))
      value.background = bits_at(storage.background(), storage.dtype());
  }
}

}  // namespace symgrad::detail
