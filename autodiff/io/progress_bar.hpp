#pragma once

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <string>

namespace symgrad {

/// Where a ProgressBar is shown.
struct ProgressBarOptions {
  /// It must stay open for as long as the bar lives.
  std::FILE* stream = stderr;
};

/// Shows how far a loop has come. One thread may use it.
///
/// On a terminal it is one line, drawn again ten times a second at most. In a pipe or a file it is a plain line every
/// ten seconds and one at the end, without control characters.
class ProgressBar {
 public:
  /// Starts a bar for a loop of `total` steps.
  ProgressBar(std::string label, std::int64_t total, const ProgressBarOptions& options = {});
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { finish(); }

  /// Counts that many steps as done.
  void advance(std::int64_t steps = 1);
  /// Sets the text to show after the counts, such as the loss.
  void set_status(std::string status) { status_ = std::move(status); }
  /// Shows the last state and ends the line. Later calls do nothing.
  void finish();

 private:
  using Clock = std::chrono::steady_clock;
  void draw();

  std::string label_;
  std::string status_;
  std::int64_t total_;
  std::int64_t done_ = 0;
  std::FILE* stream_;
  bool on_terminal_;
  bool finished_ = false;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_drawn_ = start_;
};

}  // namespace symgrad
