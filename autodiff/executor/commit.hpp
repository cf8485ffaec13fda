#pragma once

#include <utility>

namespace symgrad::detail {

/// The two stages before a run changes variables. Each is called once, and may stop the run by throwing.
class Commit {
 public:
  void before_checks() {
    if (!std::exchange(has_begun_, true)) begin();
  }
  void before_writes() {
    before_checks();
    if (!std::exchange(is_confirmed_, true)) confirm();
  }

 protected:
  ~Commit() = default;
  /// All values are computed. The checks of the writes come next, which may rearrange a variable's storage.
  virtual void begin() = 0;
  /// Nothing else can fail, and no variable has changed yet.
  virtual void confirm() = 0;

 private:
  bool has_begun_ = false;
  bool is_confirmed_ = false;
};

}  // namespace symgrad::detail
