#include "transaction.hpp"

#include <algorithm>

namespace symgrad::detail {
namespace {

bool must_unpack(const VariableUse& use) { return use.needs_dense && use.storage->is_packed(); }

void for_each_open_log(const Variant& variant, void (UndoLog::*close)()) {
  for (const VariableUse& use : variant.variables) {
    if (UndoLog* log = use.is_changed_early ? use.storage->undo_log() : nullptr) (log->*close)();
  }
}

}  // namespace

Transaction::Transaction(SessionState& session, const Variant& variant, Executable& executable,
                         const RunPartner* partner, bool is_brief)
    : session_(session), variant_(variant), executable_(executable), partner_(partner) {
  if (variant.variables.empty() && !variant.run_counter) return;
  VariableLock& lock = session.variable_lock;
  if (variant.writes) turn_.emplace(lock);
  // Another thread may pack a variable again between the two locks.
  for (shared_.emplace(lock, is_brief); std::ranges::any_of(variant.variables, must_unpack);
       shared_.emplace(lock, is_brief)) {
    shared_.reset();
    const VariableLock::Exclusive exclusive(lock);
    check_variables();
    for (const VariableUse& use : variant.variables) {
      if (must_unpack(use)) use.storage->make_dense(!use.touches_all);
    }
  }
  check_variables();
  for (const VariableUse& use : variant.variables) {
    const bool is_changing = use.storage->undo_log() != nullptr;
    executable.move_argument(
        use.argument, is_changing ? bytes_of(old_values_.emplace_back(use.storage->read())) : use.storage->data());
    executable.set_storage(use.argument, use.storage);
  }
}

Transaction::~Transaction() {
  if (variant_.writes) for_each_open_log(variant_, &UndoLog::undo);
  if (run_number_) session_.run_counter.give_back(*run_number_, variant_.writes);
}

void Transaction::check_variables() const {
  for (const VariableUse& use : variant_.variables) {
    if (use.reads_value) require_initialized(*use.storage, *use.node);
    if (use.initializes && use.storage->is_initialized()) {
      fail("{}: input is already initialized", located(use.node->location, describe(*use.node)));
    }
  }
}

std::int64_t Transaction::take_run_number() {
  return run_number_.emplace(session_.run_counter.take(*variant_.run_counter.value().storage, variant_.writes));
}

// A writer needs no shared lock: while it has the turn, nobody else changes or moves a variable.
void Transaction::start() {
  if (!variant_.writes) return;
  shared_.reset();
  if (std::ranges::any_of(variant_.variables, &VariableUse::is_changed_early)) open_undo_logs();
}

// The lock waits for those who are reading these variables in place. Later readers take copies.
void Transaction::open_undo_logs() {
  const VariableLock::Exclusive exclusive(session_.variable_lock);
  for (const VariableUse& use : variant_.variables) {
    if (!use.is_changed_early) continue;
    use.storage->make_writable();
    use.storage->open_undo_log();
    executable_.move_argument(use.argument, use.storage->data());
  }
}

// Until the lock is held, a reader may take a tensor that shares a variable's memory, which must then be copied.
void Transaction::begin() {
  if (!variant_.writes) return;
  exclusive_.emplace(session_.variable_lock);
  for (const VariableUse& use : variant_.variables) {
    if (!use.is_written || use.storage->is_packed()) continue;
    use.storage->make_writable();
    executable_.move_argument(use.argument, use.storage->data());
  }
}

void Transaction::confirm() {
  if (partner_ != nullptr) partner_->agree();
}

void Transaction::finish() {
  run_number_.reset();
  if (!variant_.writes) return;
  for_each_open_log(variant_, &UndoLog::keep);
  for (const VariableUse& use : variant_.variables) {
    if (use.is_written) use.storage->mark_initialized();
  }
  session_.run_counter.settle();
}

}  // namespace symgrad::detail
