// The profiler's events in the Trace Event Format.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "../../executor/plan_text.hpp"
#include "../../executor/recorder.hpp"
#include "../../runtime/profiler.hpp"
#include "../file.hpp"

namespace symgrad {

void Profiler::write_chrome_trace(const std::filesystem::path& path) const {
  using detail::Recorder;
  auto first = Recorder::Clock::time_point::max();
  for (const std::vector<Recorder::Event>& log : recorder_->events) {
    for (const Recorder::Event& event : log) first = std::min(first, event.start);
  }
  using Microseconds = std::chrono::duration<double, std::micro>;
  std::string text = "{\"traceEvents\":[";
  for (std::size_t thread = 0; thread < recorder_->events.size(); ++thread) {
    for (const Recorder::Event& event : recorder_->events[thread]) {
      const detail::NodeData& origin = *event.node->origin;
      const nlohmann::json entry = {{"name", detail::describe_op(*event.node)},
                                    {"ph", "X"},
                                    {"pid", 0},
                                    {"tid", thread},
                                    {"ts", Microseconds(event.start - first).count()},
                                    {"dur", Microseconds(event.end - event.start).count()},
                                    {"args", {{"from", detail::located(origin.location, origin.name)}}}};
      text += text.back() == '[' ? "\n" : ",\n";
      text += entry.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
    }
  }
  text += "\n]}\n";
  detail::write_file(path, text);
}

}  // namespace symgrad
