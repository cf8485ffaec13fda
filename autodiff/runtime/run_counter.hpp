#pragma once

#include <cstdint>
#include <mutex>
#include <optional>

#include "storage.hpp"

namespace symgrad::detail {

/// Numbers the runs that draw random values. Their count is a hidden variable, so that checkpoints have it. A run that
/// only reads must not change that, so the numbers that were handed out are added to it by the next writer.
///
/// All calls need the Session's VariableLock, as a reader or as the writer whose turn it is.
class RunCounter {
 public:
  explicit RunCounter(std::optional<std::uint64_t> seed);

  /// What random ops get in the run with that number.
  std::int64_t key(std::int64_t number) const { return static_cast<std::int64_t>(offset_ + number); }

  /// The number of a new run.
  std::int64_t take(VariableStorage& variable, bool by_writer);
  /// For a run that has failed. The next run gets the same number, unless another has been taken since.
  void give_back(std::int64_t number, bool by_writer);
  /// The variable's value, without a step that has yet to commit.
  std::int64_t value(const VariableStorage& variable);
  /// Brings the variable up to date. It needs the lock exclusively, and cannot fail.
  void settle();

 private:
  std::uint64_t offset_;
  std::mutex mutex_;
  VariableStorage* variable_ = nullptr;
  std::int64_t taken_ = 0;
  bool writer_has_one_ = false;
};

}  // namespace symgrad::detail
