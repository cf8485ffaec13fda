#include "progress_bar.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "../tensor/error.hpp"

namespace symgrad {
namespace {

constexpr int bar_width = 20;

int terminal_columns(std::FILE* stream) {
  winsize size = {};
  return ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

ProgressBar::ProgressBar(std::string label, std::int64_t total, const ProgressBarOptions& options)
    : label_(std::move(label)), total_(total), stream_(options.stream) {
  if (total < 0) throw InvalidArgument(fmt::format("a progress bar cannot have the negative total {}", total));
  if (stream_ == nullptr) throw InvalidArgument("a progress bar's stream is null");
  on_terminal_ = isatty(fileno(stream_)) != 0;
  if (on_terminal_) draw();
}

void ProgressBar::advance(std::int64_t steps) {
  using namespace std::chrono_literals;
  done_ += steps;
  if (!finished_ && Clock::now() - last_drawn_ >= (on_terminal_ ? 100ms : 10'000ms)) draw();
}

void ProgressBar::finish() {
  if (finished_) return;
  finished_ = true;
  draw();
}

void ProgressBar::draw() {
  last_drawn_ = Clock::now();
  const double seconds = std::chrono::duration<double>(last_drawn_ - start_).count();
  const auto filled = total_ == 0 ? bar_width : std::clamp<std::int64_t>(done_, 0, total_) * bar_width / total_;
  std::string line =
      fmt::format("{} [{:<{}}] {}/{} {:.1f}s", label_, std::string(filled, '#'), bar_width, done_, total_, seconds);
  if (!status_.empty()) line += "  " + status_;
  std::ranges::replace_if(line, [](unsigned char letter) { return letter < ' '; }, ' ');
  // The line is cut to the terminal's width, since a carriage return cannot redraw a wrapped line.
  if (on_terminal_) line = fmt::format("\r{:.{}}\x1b[K", line, terminal_columns(stream_) - 1);
  if (finished_ || !on_terminal_) line += '\n';
  // A failure to show progress is no reason to stop the work.
  std::fputs(line.c_str(), stream_);
  std::fflush(stream_);
}

}  // namespace symgrad
