// Statistics of variables and their slots, from a running Session or from a checkpoint.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "../../autodiff/io/next_step.hpp"
#include "../../autodiff/io/summary.hpp"
#include "../../autodiff/runtime/session.hpp"
#include "../../autodiff/tensor/format.hpp"

namespace symgrad {

/// How a value differs from the one of that name in another checkpoint.
struct StateChange {
  /// The Euclidean norm of the difference, over the elements that are finite in both.
  double norm = 0;
  /// The largest size of an element of that difference.
  double largest = 0;
  /// `norm` over the norm of the other value. For a layer that is not learning, it is 0 or tiny.
  double relative = 0;
  /// How many elements differ.
  std::int64_t elements = 0;
  /// In how many rows along axis 0 they lie.
  std::int64_t rows = 0;
};

/// One variable in a StateReport.
struct StateEntry {
  /// The variable's full name, such as "w/Adam_1".
  std::string name;
  /// For training state, its owner, such as "Adam"; otherwise empty.
  std::string owner;
  /// For training state, its name within the owner, such as "m"; otherwise empty.
  std::string slot;
  /// For a slot, the name of its variable; otherwise empty.
  std::string of;
  ///@{
  /// The variable's dtype and shape.
  DType dtype;
  Shape shape;
  ///@}
  /// Its size in a checkpoint. In memory, the untouched rows of a slot take none.
  std::int64_t bytes;
  /// Statistics of its elements.
  Summary summary;
  /// How many rows along axis 0 differ from their initial value. A variable that started at random values takes the
  /// count from its slots, and has none without slots. A scalar has none.
  std::optional<std::int64_t> rows_touched = {};
  /// How it differs from the checkpoint `diff`, if that has this name with this dtype and shape.
  std::optional<StateChange> change = {};
  /// The size of its next step, if an optimizer updates it by a formula. A structured binding leaves this field out.
  NextStep next_step = {};

  /// \cond
  // Programs bind the ten fields before `next_step` by position, which a tuple of those keeps working.
  template <std::size_t index>
  auto& get() & {
    return field<index>(*this);
  }
  template <std::size_t index>
  const auto& get() const& {
    return field<index>(*this);
  }
  template <std::size_t index>
  auto&& get() && {
    return std::move(field<index>(*this));
  }

 private:
  template <std::size_t index, class Entry>
  static auto& field(Entry& e) {
    return std::get<index>(
        std::tie(e.name, e.owner, e.slot, e.of, e.dtype, e.shape, e.bytes, e.summary, e.rows_touched, e.change));
  }
  /// \endcond
};

/// What `state_report` gives. fmt and streams print it as a table.
struct StateReport {
  /// The model's variables by name, each followed by its slots; then the state that serves them all.
  std::vector<StateEntry> entries;
  ///@{
  /// In a comparison, the names that one side lacks, and those whose dtypes or shapes differ.
  std::vector<std::string> only_here = {}, only_in_other = {}, mismatched = {};
  ///@}

  /// Returns the entry of the variable with that name. Throws NotFound.
  const StateEntry& at(std::string_view name, Location = Location::here()) const;
};

/// Options of `state_report`.
struct StateReportOptions {
  /// A checkpoint to compare with, usually an earlier one.
  std::optional<std::filesystem::path> diff = {};
  /// The feeds of a training step, so that the next steps are those on this batch. It needs a Session, and leaves that
  /// as it is.
  std::vector<Feed> batch = {};
};

/// Returns statistics of every variable of a Session. Values are read in pieces, so a table is never copied. Only the
/// next step of Muon or Adafactor, or one on a batch, needs the memory of a real one.
StateReport state_report(const Session& session, const StateReportOptions& options = {}, Location = Location::here());
/// Returns statistics of every tensor in a checkpoint or any other safetensors file, with no need of its graph. Throws
/// DataLoss if it is damaged.
StateReport state_report(const std::filesystem::path& checkpoint, const StateReportOptions& options = {});

/// Formats the report as a table with a line for each entry, followed by the names of those that hold inf or NaN or did
/// not change.
std::string to_string(const StateReport& report);
/// Writes the report as a table.
std::ostream& operator<<(std::ostream& stream, const StateReport& report);
/// Formats the report as a JSON object with its fields; those of a Summary are in its entry. What is not finite becomes
/// null.
std::string to_json(const StateReport& report);

}  // namespace symgrad

/// \cond
template <>
struct std::tuple_size<symgrad::StateEntry> : std::integral_constant<std::size_t, 10> {};
template <std::size_t index>
struct std::tuple_element<index, symgrad::StateEntry> {
  using type = std::remove_reference_t<decltype(std::declval<symgrad::StateEntry&>().get<index>())>;
};

template <>
struct fmt::formatter<symgrad::StateReport> : symgrad::detail::TextFormatter<symgrad::StateReport> {};
/// \endcond
