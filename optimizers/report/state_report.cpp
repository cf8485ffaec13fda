#include "state_report.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "../../autodiff/graph/core_ops.hpp"
#include "../../autodiff/io/checkpoint/checkpoint_file.hpp"
#include "../../autodiff/io/step_forecaster.hpp"
#include "../../autodiff/tensor/memory.hpp"

namespace symgrad {
namespace {

using detail::Piece;
using detail::StateValue;
using StateValues = std::vector<StateValue>;

constexpr int histogram_bins = 16;

// Counts the distinct rows among ascending elements.
struct RowCounter {
  std::int64_t length;
  std::int64_t rows = 0;
  std::int64_t end_of_last = 0;

  void mark(std::int64_t element) {
    if (element < end_of_last) return;
    end_of_last = (element / length + 1) * length;
    ++rows;
  }
};

std::optional<std::int64_t> count_touched_rows(const StateValue& value) {
  if (!value.background || value.shape.rank() == 0) return {};
  RowCounter touched = {value.row_length()};
  for_each_piece(value, [&](const Piece& piece) {
    detail::cut_at_multiples(piece.first, piece.count, touched.length, [&](std::int64_t first, std::int64_t count) {
      const std::byte* elements = piece.data + (first - piece.first) * size_of(value.dtype);
      if (!detail::is_filled_with(elements, count, value.dtype, *value.background)) touched.mark(first);
    });
  });
  return touched.rows;
}

StateChange compare(const StateValue& value, const StateValue& other) {
  StateChange change;
  RowCounter changed = {value.row_length()};
  long double squares = 0;  // Its exponents hold the square of any double.
  long double other_squares = 0;
  detail::Arena other_bytes;
  std::vector<double> here;
  std::vector<double> there;
  for_each_piece(value, [&](const Piece& piece) {
    other.read(piece.first, piece.count, other_bytes.reserve(piece.count * size_of(other.dtype)));
    to_doubles(piece, value.dtype, here);
    detail::to_doubles({piece.first, piece.count, other_bytes.data()}, other.dtype, there);
    for (std::int64_t i = 0; i < piece.count; ++i) {
      if (std::isfinite(there[i])) other_squares += static_cast<long double>(there[i]) * there[i];
      if (here[i] == there[i] || (std::isnan(here[i]) && std::isnan(there[i]))) continue;
      ++change.elements;
      changed.mark(piece.first + i);
      if (!std::isfinite(here[i]) || !std::isfinite(there[i])) continue;
      const long double difference = static_cast<long double>(here[i]) - there[i];
      squares += difference * difference;
      change.largest = std::max(change.largest, static_cast<double>(std::abs(difference)));
    }
  });
  change.rows = changed.rows;
  change.norm = static_cast<double>(std::sqrt(squares));
  change.relative = squares == 0 ? 0 : static_cast<double>(std::sqrt(squares / other_squares));
  return change;
}

StateValues verified_values(const detail::CheckpointFile& file) {
  file.verify();
  StateValues values;
  for (const detail::StoredTensor& entry : file.entries()) {
    if (entry.name != detail::run_counter_name) values.push_back(file.value(entry));
  }
  return values;
}

// The report's entries are still in the order of `values`.
void add_changes(StateReport& report, const StateValues& values, const std::filesystem::path& path) {
  const detail::CheckpointFile file(path);
  std::map<std::string, StateValue> others;
  for (const StateValue& other : verified_values(file)) others.emplace(other.name, other);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto other = others.extract(values[i].name);
    if (other.empty()) {
      report.only_here.push_back(values[i].name);
    } else if (other.mapped().dtype != values[i].dtype || other.mapped().shape != values[i].shape) {
      report.mismatched.push_back(values[i].name);
    } else {
      report.entries[i].change = compare(values[i], other.mapped());
    }
  }
  for (const auto& [name, other] : others) report.only_in_other.push_back(name);
  std::ranges::sort(report.only_here);
  std::ranges::sort(report.mismatched);
}

void group_by_variable(std::vector<StateEntry>& entries) {
  std::ranges::sort(entries, {}, [](const StateEntry& entry) {
    const bool serves_all = entry.of.empty() && !entry.owner.empty();
    return std::tuple(serves_all, entry.of.empty() ? entry.name : entry.of, !entry.of.empty(), entry.name);
  });
  for (auto variable = entries.begin(); variable != entries.end(); ++variable) {
    if (variable->rows_touched) continue;
    // A slot that starts at random values, such as a moving average, has no count either.
    for (auto slot = variable + 1; slot != entries.end() && slot->of == variable->name; ++slot) {
      if (slot->shape == variable->shape) variable->rows_touched = std::max(variable->rows_touched, slot->rows_touched);
    }
  }
}

StateReport report_on(const StateValues& values, const StateReportOptions& options) {
  StateReport report;
  report.entries.reserve(values.size());
  for (const StateValue& value : values) {
    report.entries.push_back({value.name, value.role.owner, value.role.slot, value.role.of, value.dtype, value.shape,
                              detail::byte_size(value.dtype, value.shape), summarize(value, histogram_bins),
                              count_touched_rows(value), std::nullopt, value.next_step});
  }
  if (options.diff) add_changes(report, values, *options.diff);
  group_by_variable(report.entries);
  return report;
}

}  // namespace

const StateEntry& StateReport::at(std::string_view name, Location location) const {
  detail::set_current_location(location);
  const auto found = std::ranges::find(entries, name, &StateEntry::name);
  if (found == entries.end()) detail::fail<NotFound>("the report has no variable \"{}\"", name);
  return *found;
}

StateReport state_report(const Session& session, const StateReportOptions& options, Location location) {
  detail::set_current_location(location);
  const detail::Snapshot snapshot(session, session.graph().variables());
  StateValues values = snapshot.values();
  detail::forecast_steps(session, values, {.batch = options.batch});
  return report_on(values, options);
}

StateReport state_report(const std::filesystem::path& checkpoint, const StateReportOptions& options) {
  if (!options.batch.empty()) throw InvalidArgument("StateReportOptions::batch needs a Session, not a checkpoint");
  const detail::CheckpointFile file(checkpoint);
  return report_on(verified_values(file), options);
}

}  // namespace symgrad
