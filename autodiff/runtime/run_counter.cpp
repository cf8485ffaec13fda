#include "run_counter.hpp"

#include "../tensor/hash.hpp"

namespace symgrad::detail {
namespace {

std::int64_t stored_count(const VariableStorage& variable) {
  std::int64_t count = 0;
  variable.read_rows(0, 1, reinterpret_cast<std::byte*>(&count));
  return count;
}

}  // namespace

RunCounter::RunCounter(std::optional<std::uint64_t> seed) : offset_(seed ? mix(*seed) : 0) {}

std::int64_t RunCounter::take(VariableStorage& variable, bool by_writer) {
  const std::lock_guard lock(mutex_);
  variable_ = &variable;
  writer_has_one_ = writer_has_one_ || by_writer;
  return stored_count(variable) + taken_++;
}

void RunCounter::give_back(std::int64_t number, bool by_writer) {
  const std::lock_guard lock(mutex_);
  writer_has_one_ = writer_has_one_ && !by_writer;
  if (stored_count(*variable_) + taken_ == number + 1) --taken_;
}

std::int64_t RunCounter::value(const VariableStorage& variable) {
  const std::lock_guard lock(mutex_);
  return stored_count(variable) + taken_ - (writer_has_one_ ? 1 : 0);
}

void RunCounter::settle() {
  if (taken_ == 0) return;
  const std::int64_t count = stored_count(*variable_) + taken_;
  variable_->fill(reinterpret_cast<const std::byte*>(&count));
  taken_ = 0;
  writer_has_one_ = false;
}

}  // namespace symgrad::detail
