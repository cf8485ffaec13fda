#pragma once

#include <optional>

#include "../executor/executable.hpp"
#include "variant.hpp"

namespace symgrad::detail {

/// Gives one run its variables. A reader shares the lock throughout. A writer has the turn, and keeps readers out only
/// from its commit on. Rows that it changes before that go through an undo log. Unless it is finished, nothing
/// has changed.
class Transaction final : public Commit {
 public:
  /// Points the executable to the variables, or throws if one cannot be used. `partner` may be null.
  Transaction(SessionState& session, const Variant& variant, Executable& executable, const RunPartner* partner,
              bool is_brief);
  ~Transaction();
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;

  /// Takes the number of this run, for a plan that draws random values.
  std::int64_t take_run_number();
  /// Call it last before the run. Until then, the storage of the variables may be read.
  void start();
  /// Call it when the run has ended well.
  void finish();

 private:
  void check_variables() const;
  void open_undo_logs();
  void begin() override;
  void confirm() override;

  SessionState& session_;
  const Variant& variant_;
  Executable& executable_;
  const RunPartner* partner_;
  std::optional<VariableLock::Turn> turn_;
  std::optional<VariableLock::Shared> shared_;
  std::optional<VariableLock::Exclusive> exclusive_;
  std::optional<std::int64_t> run_number_;
  std::vector<Tensor> old_values_;  // For a reader, of the variables that a writer is changing before its commit.
};

}  // namespace symgrad::detail
