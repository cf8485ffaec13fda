#include "grown_table.hpp"

#include <algorithm>
#include <cstring>

#include "../../graph/liveness.hpp"
#include "../../runtime/session_state.hpp"

namespace symgrad::detail {
namespace {

StateValue extended(const StateValue& value, const Shape& shape, ElementBits element) {
  const std::int64_t stored = value.shape.elements();
  StateValue result = value;
  result.shape = shape;
  // Packed storage has one background value. Use the new rows' if they outnumber the stored rows.
  if (shape.elements() - stored > stored) result.background = element;
  result.read = [=](std::int64_t first, std::int64_t count, std::byte* to) {
    const std::int64_t size = size_of(value.dtype);
    const std::int64_t old = std::clamp<std::int64_t>(stored - first, 0, count);
    if (old > 0) value.read(first, old, to);
    for (std::int64_t i = old; i < count; ++i) std::memcpy(to + i * size, &element, size);
  };
  return result;
}

// Runs the initializer in a scratch Session, so that a restore that fails later has changed nothing.
Tensor initial_value(const VariableData& variable, const Session& session, const StagedValues& staged) {
  SessionState& state = SessionAccess::state(session);
  Session scratch(state.handle, state.options);
  NeededNodes needed(state.graph);
  needed.add(*variable.initial.node);
  needed.add_inputs();
  for (const Variable& other : state.handle.variables()) {
    const NodeData& node = Handles::node(other);
    if (!needed.contains(node)) continue;
    const auto loaded = std::ranges::find(staged, &state.storage_of(node), &StagedValues::value_type::first);
    if (loaded != staged.end()) {
      scratch.write(other, loaded->second.read());
    } else if (session.is_initialized(other)) {
      scratch.write(other, session.read(other));
    }
  }
  const Variable handle = Handles::wrap_variable(state.graph, *variable.node);
  scratch.reset_variables({handle});
  return scratch.read(handle);
}

}  // namespace

VariableStorage load_grown(const StateValue& value, const VariableData& variable, const Session& session,
                           const StagedValues& staged) {
  const Shape shape = to_shape(variable.node->outputs[0].shape);
  if (const std::optional<ElementBits> element = initial_element(variable)) {
    return load(extended(value, shape, *element), variable);
  }
  VariableStorage storage(value.dtype, shape);
  storage.adopt(initial_value(variable, session, staged));
  storage.make_writable();
  const std::int64_t size = size_of(value.dtype);
  for_each_piece(value, [&](const Piece& piece) {
    std::memcpy(storage.data() + piece.first * size, piece.data, piece.count * size);
  });
  return storage;
}

}  // namespace symgrad::detail
