#include "world.hpp"

#include <array>

#include "../../autodiff/io/load_state.hpp"
#include "../../autodiff/runtime/session_state.hpp"
#include "exchange.hpp"

namespace symgrad::mpi {
namespace {

// If `action` throws on one rank, it throws on all.
template <class Action>
void together(const Action& action) {
  try {
    action();
  } catch (...) {
    detail::report_failure();
    throw;
  }
}

detail::VariableStorage receive(const detail::VariableData& variable, const detail::StateValue* sent) {
  const detail::ValueType& type = variable.node->outputs[0];
  detail::StateValue value = {variable.node->name, type.dtype, to_shape(type.shape), {}};
  const std::uint64_t subject = detail::subject_of(value.name + detail::describe(value.dtype, value.shape));
  std::array<detail::ElementBits, 2> background = {};
  if (sent != nullptr && sent->background) background = {1, *sent->background};
  detail::vote(subject);
  detail::broadcast_from_first(background.data(), sizeof background);
  if (background[0] != 0) value.background = background[1];
  value.read = [&](std::int64_t first, std::int64_t count, std::byte* to) {
    if (sent != nullptr) sent->read(first, count, to);
    detail::vote(subject);
    detail::broadcast_from_first(to, count * size_of(value.dtype));
  };
  if (sent == nullptr) return load(value, variable);
  for_each_piece(value, [](const detail::Piece&) {});
  return {value.dtype, value.shape};
}

}  // namespace

World::World(Location location) {
  detail::set_current_location(location);
  finalizes_ = detail::join_ranks();
}

World::~World() { detail::leave_ranks(finalizes_); }

int World::rank() const { return detail::this_rank(); }

int World::size() const { return detail::rank_count(); }

std::int64_t World::bytes_sent() const { return detail::bytes_contributed(); }

void World::broadcast_variables(Session& session, Location location) const {
  detail::set_current_location(location);
  detail::SessionState& state = detail::SessionAccess::state(session);
  detail::StagedValues received;
  together([&] {
    std::optional<detail::Snapshot> source;
    if (rank() == 0) source.emplace(session);
    for (std::size_t i = 0; i < state.graph.variables.size(); ++i) {
      const detail::VariableData& variable = state.graph.variables[i];
      detail::VariableStorage value = receive(variable, source ? &source->values()[i] : nullptr);
      if (!source) received.emplace_back(&state.storage_of(*variable.node), std::move(value));
    }
    detail::vote(detail::subject_of("the end of a broadcast"));
  });
  commit(state, received);
}

void World::on_first_rank(const std::function<void()>& action) const {
  together([&] {
    if (rank() == 0) action();
    detail::vote(detail::subject_of("on_first_rank"));
  });
}

double World::sum(double number) const {
  detail::vote(detail::subject_of("sum"));
  detail::sum_over_ranks(reinterpret_cast<std::byte*>(&number), 1, DType::float64);
  return number;
}

}  // namespace symgrad::mpi
