// What the profiler collects while plans run.
#pragma once

#include <chrono>
#include <list>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "../compiler/plan.hpp"
#include "bound_segment.hpp"

namespace symgrad::detail {

/// All memory is taken before a segment runs, so that recording cannot fail in the middle of a commit. Only `Calls`
/// allocates, and no write makes any.
class Recorder {
 public:
  using Clock = std::chrono::steady_clock;
  static constexpr std::size_t most_events_per_thread = 1 << 18;

  struct Totals {
    Clock::duration time = {};
    double flops = 0;
    double bytes = 0;
    int phase = -1;
    bool runs_body = false;
  };

  /// An op that a serial kernel has called. Its node may not outlive the run.
  struct Called {
    std::string type;
    const NodeData* origin;
    Totals totals = {};
  };

  struct Event {
    const NodeData* node;
    Clock::time_point start, end;
  };

  struct Segment {
    std::shared_ptr<const Plan> plan;
    std::shared_ptr<const GraphData> graph;  // The user's, to which the plan's nodes point.
    int index;
    bool is_body;
    std::string text;
    std::vector<Clock::duration> phase_times;
    std::vector<std::vector<Totals>> totals;                               // By thread, and then by node.
    std::vector<std::unordered_map<const NodeData*, Called>> called = {};  // By thread.
  };

  /// Moves the time of the calls that a task makes from its own node to theirs.
  class Calls final : public CallTimer {
   public:
    Calls(Segment& segment, int thread, const NodeData& caller) : segment_(segment), thread_(thread), caller_(caller) {}
    void start() override { start_ = Clock::now(); }
    void stop(const NodeData& node, double flops, double bytes) override;

   private:
    Segment& segment_;
    int thread_;
    const NodeData& caller_;
    Clock::time_point start_;
  };

  /// The recorder of the calling thread's run, or null.
  static Recorder* running();
  /// Runs that this thread starts from now on go to `recorder`. Returns the one before.
  static Recorder* attach(Recorder* recorder);

  /// Makes room for one run of a segment. `memory` is what its executable holds.
  Segment& begin(const std::shared_ptr<const Plan>& plan, int index, const BoundSegment& bound, int threads,
                 std::int64_t memory);
  void add(Segment& segment, int thread, const Job& job, int parts, int phase, Clock::time_point start);

  std::list<Segment> segments;
  std::vector<std::vector<Event>> events;  // By thread.
  std::unordered_map<const Plan*, std::int64_t> plan_bytes;
  std::int64_t runs = 0;
  Clock::duration time = {};
  int open_bodies = 0;
  std::shared_ptr<const GraphData> graph;  // Of the current run.
};

/// While it lives, plans report to the recorder that is attached to this thread, if there is one.
class RecordedRun {
 public:
  explicit RecordedRun(const GraphData& graph);
  ~RecordedRun();
  RecordedRun(const RecordedRun&) = delete;
  RecordedRun& operator=(const RecordedRun&) = delete;

 private:
  Recorder* outer_;
  Recorder::Clock::time_point start_;
};

}  // namespace symgrad::detail
