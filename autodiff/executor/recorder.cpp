#include "recorder.hpp"

#include <algorithm>
#include <utility>

#include "plan_text.hpp"

namespace symgrad::detail {
namespace {

thread_local Recorder* attached_recorder = nullptr;
thread_local Recorder* running_recorder = nullptr;

}  // namespace

Recorder* Recorder::running() { return running_recorder; }

Recorder* Recorder::attach(Recorder* recorder) { return std::exchange(attached_recorder, recorder); }

Recorder::Segment& Recorder::begin(const std::shared_ptr<const Plan>& plan, int index, const BoundSegment& bound,
                                   int threads, std::int64_t memory) {
  auto segment = std::ranges::find_if(segments, [&](const Segment& s) { return s.plan == plan && s.index == index; });
  if (segment == segments.end()) {
    segment = segments.insert(segment, {plan, graph, index, open_bodies > 0, describe_phases(bound), {}, {}});
  }
  segment->phase_times.resize(std::max(segment->phase_times.size(), bound.phases.size()));
  while (std::ssize(segment->totals) < threads) segment->totals.emplace_back(plan->steps.size());
  segment->called.resize(segment->totals.size());
  events.resize(std::max<std::size_t>(events.size(), threads));
  for (std::vector<Event>& log : events) log.reserve(most_events_per_thread);
  std::int64_t& bytes = plan_bytes[plan.get()];
  bytes = std::max(bytes, memory);
  return *segment;
}

void Recorder::add(Segment& segment, int thread, const Job& job, int parts, int phase, Clock::time_point start) {
  const Clock::time_point end = Clock::now();
  Totals& totals = segment.totals[thread][job.node->id];
  totals.time += end - start;
  totals.flops += job.flops / static_cast<double>(job.stage.tasks * parts);
  totals.bytes += job.bytes / static_cast<double>(job.stage.tasks * parts);
  totals.phase = totals.phase < 0 || job.bytes > 0 ? phase : totals.phase;
  totals.runs_body = totals.runs_body || job.stage.kind == Stage::Kind::drive;
  if (events[thread].size() < most_events_per_thread) events[thread].push_back({job.node, start, end});
}

void Recorder::Calls::stop(const NodeData& node, double flops, double bytes) {
  const Clock::duration time = Clock::now() - start_;
  std::unordered_map<const NodeData*, Called>& called = segment_.called[thread_];
  if (!called.contains(&node)) called.emplace(&node, Called{describe_op(node), node.origin});
  Totals& totals = called.at(&node).totals;
  totals.time += time;
  totals.flops += flops;
  totals.bytes += bytes;
  segment_.totals[thread_][caller_.id].time -= time;
}

RecordedRun::RecordedRun(const GraphData& graph) : outer_(std::exchange(running_recorder, attached_recorder)) {
  if (running_recorder == nullptr) return;
  running_recorder->graph = graph.shared_from_this();
  start_ = Recorder::Clock::now();
}

RecordedRun::~RecordedRun() {
  Recorder* recorder = std::exchange(running_recorder, outer_);
  if (recorder == nullptr) return;
  recorder->time += Recorder::Clock::now() - start_;
  recorder->open_bodies = 0;
  ++recorder->runs;
}

}  // namespace symgrad::detail
