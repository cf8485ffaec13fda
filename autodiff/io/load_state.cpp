#include "load_state.hpp"

#include <cstring>

#include "../runtime/session_state.hpp"

namespace symgrad::detail {

VariableStorage load(const StateValue& value, const VariableData& variable) {
  VariableStorage storage(value.dtype, value.shape);
  const std::int64_t size = size_of(value.dtype);
  const std::optional<ElementBits> background = value.background ? value.background : initial_element(variable);
  if (!background) {
    const Tensor whole = allocate_tensor(value.dtype, value.shape);
    for_each_piece(value, [&](const Piece& piece) {
      std::memcpy(bytes_of(whole) + piece.first * size, piece.data, piece.count * size);
    });
    storage.adopt(whole);
    return storage;
  }
  storage.fill(reinterpret_cast<const std::byte*>(&*background));
  if (variable.role.of.empty()) storage.make_dense(true);
  storage.reserve_rows();
  constexpr std::int64_t page_bytes = 4096;
  const std::int64_t length = storage.is_packed() ? value.row_length() : page_bytes / size;
  for_each_piece(value, [&](const Piece& piece) {
    cut_at_multiples(piece.first, piece.count, length, [&](std::int64_t first, std::int64_t count) {
      const std::byte* from = piece.data + (first - piece.first) * size;
      if (is_filled_with(from, count, value.dtype, *background)) return;
      std::byte* to =
          storage.is_packed() ? storage.touch(first / length) + first % length * size : storage.data() + first * size;
      std::memcpy(to, from, count * size);
    });
  });
  return storage;
}

void commit(SessionState& session, StagedValues& values) {
  const ChangingVariables changing(session);
  for (auto& [storage, loaded] : values) std::swap(*storage, loaded);
}

}  // namespace symgrad::detail
