#include "run_phases.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <mutex>

#include "../cpu/costs.hpp"
#include "../cpu/thread_pool.hpp"

namespace symgrad::detail {
namespace {

/// Into how many parts to cut a task with this share of a round: two for each other core if it is the whole round.
int parts_for(double share, int cores) {
  return static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::ceil(share * (2 * cores - 2)))));
}

/// What the threads of a run have in common.
struct Run {
  const BoundSegment& segment;
  const TaskFrame& frame;
  std::byte* thread_memory;
  Recorder* recorder;
  Recorder::Segment* record;
  int phase = 0;

  std::byte* memory_of(std::int64_t thread) const {
    return thread_memory + thread * (segment.tile_bytes + segment.scratch_bytes);
  }
  std::span<const Job> jobs_of(const RowPhase& rows, std::int64_t tile) const {
    const Job* jobs = segment.tile_jobs.data();
    const bool is_short = tile == rows.tiles - 1 && rows.first_job_of_last < rows.end_of_jobs;
    if (is_short) return {jobs + rows.first_job_of_last, jobs + rows.end_of_jobs};
    return {jobs + rows.first_job, jobs + rows.first_job_of_last};
  }
};

/// One thread's part in a run.
class Worker {
 public:
  Worker(const Run& run, int thread) : run_(run), frame_(run.frame), thread_(thread) {
    frame_.tile_memory = run.memory_of(thread);
    frame_.scratch = frame_.tile_memory + run.segment.tile_bytes;
  }

  void enter(int phase) { run_.phase = phase; }

  /// Works on a tile that other threads work on too. Tile i is in the memory of thread i.
  void join_tile(std::int64_t tile) {
    frame_.tile = tile;
    frame_.tile_memory = run_.memory_of(tile);
  }

  void run_task(const Job& job, std::int64_t task) {
    if (job.row_phase < 0) return call(job, task);
    const RowPhase& rows = run_.segment.row_phases[job.row_phase];
    const std::int64_t end = std::min(rows.tiles, (task + 1) * rows.tiles_per_chunk);
    for (frame_.tile = task * rows.tiles_per_chunk; frame_.tile < end; ++frame_.tile) {
      run_jobs(run_.jobs_of(rows, frame_.tile));
    }
    frame_.tile = 0;
  }

  /// A job that allows fewer parts has nothing to do for the others.
  void run_part(const Job& job, std::int64_t task, int part, int parts) {
    frame_.part = part;
    frame_.parts = std::min(parts, job.stage.most_parts);
    if (part < frame_.parts) run_task(job, task);
  }

  void run_jobs(std::span<const Job> jobs) {
    for (const Job& job : jobs) {
      for (std::int64_t task = 0; task < job.stage.tasks; ++task) call(job, task);
    }
  }

 private:
  void call(const Job& job, std::int64_t index) {
    const Task task(frame_, *job.node, run_.segment.addresses.data() + job.operands, job.inputs, index);
    if (run_.record == nullptr) return job.stage.call(job.stage.closure, task);
    Recorder::Calls calls(*run_.record, thread_, *job.node);
    frame_.timer = &calls;
    const bool runs_body = job.stage.kind == Stage::Kind::drive;
    const auto start = Recorder::Clock::now();
    if (runs_body) ++run_.recorder->open_bodies;
    job.stage.call(job.stage.closure, task);
    frame_.timer = nullptr;
    if (runs_body) --run_.recorder->open_bodies;
    run_.recorder->add(*run_.record, thread_, job, frame_.parts, run_.phase, start);
  }

  Run run_;  // A copy: the original is on the caller's stack, and would be falsely shared.
  TaskFrame frame_;
  int thread_;
};

/// True for a row phase whose tiles would leave most cores idle, and have jobs that several can share.
bool is_spread(const Run& run, const Job& job) {
  if (job.row_phase < 0) return false;
  const RowPhase& rows = run.segment.row_phases[job.row_phase];
  if (rows.tiles_per_chunk > 1 || 2 * rows.tiles > run.frame.pool->cores()) return false;
  return std::ranges::any_of(run.jobs_of(rows, 0),
                             [](const Job& j) { return j.stage.cost >= costs::least_spread_cost; });
}

// Runs the tiles in lockstep. A costly job gets a round of the pool, split by task; a run of cheap jobs shares one,
// split by tile.
void spread_tiles(const Run& run, const RowPhase& rows) {
  const std::span<const Job> whole = run.jobs_of(rows, 0);
  const std::size_t count = std::max(whole.size(), run.jobs_of(rows, rows.tiles - 1).size());
  const auto is_costly = [&](std::size_t j) {
    return j < whole.size() && whole[j].stage.cost >= costs::least_spread_cost;
  };
  for (std::size_t first = 0, end = 1; first < count; first = end++) {
    while (end < count && !is_costly(first) && !is_costly(end)) ++end;
    const std::int64_t tasks = is_costly(first) ? whole[first].stage.tasks : 1;
    const int wanted = parts_for(1 / static_cast<double>(rows.tiles * tasks), run.frame.pool->cores());
    const int parts = is_costly(first) ? std::min(wanted, whole[first].stage.most_parts) : 1;
    run.frame.pool->run(rows.tiles * tasks * parts, [&](std::int64_t index, int thread) {
      const std::span<const Job> jobs = run.jobs_of(rows, index / parts / tasks);
      if (first >= jobs.size()) return;
      Worker worker(run, thread);
      worker.join_tile(index / parts / tasks);
      if (!is_costly(first)) return worker.run_jobs(jobs.subspan(first, std::min(end, jobs.size()) - first));
      // A short last tile may have more tasks than the others, or fewer.
      for (std::int64_t task = index / parts % tasks; task < jobs[first].stage.tasks; task += tasks) {
        worker.run_part(jobs[first], task, static_cast<int>(index % parts), parts);
      }
    });
  }
}

/// Keeps the error of the first job that fails, which is the one that a single thread would report.
class FirstError {
 public:
  void catch_from(int job, int task, const auto& work) {
    try {
      work();
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      if (error_ && place_ <= std::pair(job, task)) return;
      error_ = std::current_exception();
      place_ = {job, task};
    }
  }
  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  std::mutex mutex_;
  std::exception_ptr error_;
  std::pair<int, int> place_;
};

void share_phase(const Run& run, const Phase& phase) {
  const BoundSegment& segment = run.segment;
  FirstError error;
  std::int64_t spread_tickets = 0;
  for (int j = phase.first_job; j < phase.end_of_jobs; ++j) {
    if (!is_spread(run, segment.jobs[j])) continue;
    error.catch_from(j, 0, [&] { spread_tiles(run, segment.row_phases[segment.jobs[j].row_phase]); });
    spread_tickets += segment.jobs[j].stage.tasks;
  }
  if (spread_tickets == phase.tickets) return error.rethrow();
  const int parts = parts_for(phase.longest_share, run.frame.pool->cores());
  run.frame.pool->run(std::int64_t{phase.tickets} * parts, [&](std::int64_t index, int thread) {
    const Ticket& ticket = segment.tickets[phase.first_ticket + index / parts];
    const Job& job = segment.jobs[ticket.job];
    if (spread_tickets > 0 && is_spread(run, job)) return;
    const auto part = static_cast<int>(index % parts);
    error.catch_from(ticket.job, ticket.task, [&] { Worker(run, thread).run_part(job, ticket.task, part, parts); });
  });
  error.rethrow();
}

}  // namespace

void run_phases(const BoundSegment& segment, const TaskFrame& frame, std::byte* thread_memory,
                Recorder::Segment* record, Commit* commit) {
  Run run = {segment, frame, thread_memory, record != nullptr ? Recorder::running() : nullptr, record};
  Worker caller(run, 0);
  for (; run.phase < std::ssize(segment.phases); ++run.phase) {
    const Phase& phase = segment.phases[run.phase];
    if (commit != nullptr && segment.check_phase >= 0) {
      if (segment.jobs[phase.first_job].phase == segment.check_phase) commit->before_checks();
      if (segment.jobs[phase.first_job].phase > segment.check_phase) commit->before_writes();
    }
    const auto start = record != nullptr ? Recorder::Clock::now() : Recorder::Clock::time_point();
    caller.enter(run.phase);
    const bool is_shared = phase.tickets > 0 && frame.pool != nullptr;
    for (int j = phase.first_job; j < phase.end_of_jobs; ++j) {
      const Job& job = segment.jobs[j];
      if (is_shared && job.stage.kind == Stage::Kind::plain) continue;
      for (std::int64_t task = 0; task < job.stage.tasks; ++task) caller.run_task(job, task);
    }
    if (is_shared) share_phase(run, phase);
    if (record != nullptr) record->phase_times[run.phase] += Recorder::Clock::now() - start;
  }
}

}  // namespace symgrad::detail
