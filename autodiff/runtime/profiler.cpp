#include "profiler.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "../executor/plan_text.hpp"
#include "../executor/recorder.hpp"

namespace symgrad {
namespace {

using detail::Recorder;

thread_local Profiler* newest_profiler = nullptr;

// Fused regions have long names.
std::string shortened(const std::string& text, std::size_t width) {
  return text.size() <= width ? text : text.substr(0, width - 3) + "...";
}

std::string billions_per_second(double count, double seconds) {
  return count > 0 && seconds > 0 ? fmt::format("{:.1f}", count / seconds / 1e9) : "";
}

void add_ops(Profile& profile, const Recorder::Segment& segment, int first_phase) {
  const auto runs = static_cast<double>(profile.runs);
  for (const int step : segment.plan->segments[segment.index].steps) {
    Profile::Op op;
    bool ran = false;
    for (const std::vector<Recorder::Totals>& of_thread : segment.totals) {
      const Recorder::Totals& totals = of_thread[step];
      if (totals.phase < 0 || totals.runs_body) continue;
      ran = true;
      op.phase = segment.is_body ? -1 : first_phase + totals.phase;
      op.seconds += std::chrono::duration<double>(totals.time).count() / runs;
      op.flops += totals.flops / runs;
      op.bytes += totals.bytes / runs;
    }
    if (!ran) continue;
    const detail::NodeData& node = *segment.plan->steps[step].node;
    op.type = detail::describe_op(node);
    op.node = node.origin->name;
    op.location = node.origin->location;
    profile.ops.push_back(op);
  }
}

void add_called_ops(Profile& profile, const Recorder::Segment& segment) {
  const auto runs = static_cast<double>(profile.runs);
  std::unordered_map<const detail::NodeData*, std::size_t> places;
  for (const auto& [node, called] : segment.called | std::views::join) {
    const auto [place, is_new] = places.try_emplace(node, profile.ops.size());
    Profile::Op& op = is_new ? profile.ops.emplace_back() : profile.ops[place->second];
    op.type = called.type;
    op.node = called.origin->name;
    op.location = called.origin->location;
    op.phase = -1;
    op.seconds += std::chrono::duration<double>(called.totals.time).count() / runs;
    op.flops += called.totals.flops / runs;
    op.bytes += called.totals.bytes / runs;
  }
}

}  // namespace

std::string Profile::table(int max_ops) const {
  std::string text = fmt::format("{} runs of {:.1f} us, with {:.2f} MiB of working memory\n\n", runs, seconds * 1e6,
                                 static_cast<double>(peak_bytes) / (1 << 20));
  text += fmt::format("{:>5} {:>10} {:>6}  {}\n", "phase", "us", "share", "slowest op");
  for (int phase = 0; phase < std::ssize(phases); ++phase) {
    const auto slowest = std::ranges::find(ops, phase, &Op::phase);
    if (phases[phase] < seconds / 200) continue;
    text += fmt::format("{:>5} {:>10.1f} {:>5.1f}%  {}\n", phase, phases[phase] * 1e6, 100 * phases[phase] / seconds,
                        slowest != ops.end() ? shortened(slowest->type, 60) : "");
  }
  text += fmt::format("\n{:>5} {:>10} {:>8} {:>6}  {:<44} {}\n", "phase", "thread us", "GFLOP/s", "GB/s", "op", "from");
  for (int i = 0; i < std::min<std::int64_t>(max_ops, std::ssize(ops)); ++i) {
    const Op& op = ops[i];
    text += fmt::format("{:>5} {:>10.1f} {:>8} {:>6}  {:<44} {}\n", op.phase < 0 ? "body" : std::to_string(op.phase),
                        op.seconds * 1e6, billions_per_second(op.flops, op.seconds),
                        billions_per_second(op.bytes, op.seconds), shortened(op.type, 44),
                        detail::located(op.location, op.node));
  }
  return text;
}

Profiler::Profiler() : recorder_(std::make_unique<Recorder>()), older_(std::exchange(newest_profiler, this)) {
  if (older_ != nullptr) older_->newer_ = this;
  Recorder::attach(recorder_.get());
}

Profiler::~Profiler() {
  if (older_ != nullptr) older_->newer_ = newer_;
  (newer_ != nullptr ? newer_->older_ : newest_profiler) = older_;
  Recorder::attach(newest_profiler != nullptr ? newest_profiler->recorder_.get() : nullptr);
}

Profile Profiler::profile() const {
  Profile profile = {.runs = recorder_->runs};
  if (profile.runs == 0) return profile;
  const auto per_run = [&](Recorder::Clock::duration time) {
    return std::chrono::duration<double>(time).count() / static_cast<double>(profile.runs);
  };
  profile.seconds = per_run(recorder_->time);
  for (const Recorder::Segment& segment : recorder_->segments) {
    add_ops(profile, segment, static_cast<int>(profile.phases.size()));
    add_called_ops(profile, segment);
    if (segment.is_body) continue;
    for (const Recorder::Clock::duration time : segment.phase_times) profile.phases.push_back(per_run(time));
  }
  std::ranges::sort(profile.ops, std::greater(), &Profile::Op::seconds);
  for (const auto& [plan, bytes] : recorder_->plan_bytes) profile.peak_bytes += bytes;
  return profile;
}

std::string Profiler::plan() const {
  std::string text;
  for (const Recorder::Segment& segment : recorder_->segments) {
    text += segment.index > 0 ? "== then, with the extents that are now known\n"
            : segment.is_body ? "== a body\n"
                              : "== a run\n";
    text += segment.text;
  }
  return text;
}

}  // namespace symgrad
