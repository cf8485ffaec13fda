#include "run_phases.hpp"

#include <algorithm>
#include <utility>

#include "../cpu/thread_pool.hpp"

namespace symgrad::detail {
namespace {

/// One thread's part in a run.
struct Worker {
  const BoundSegment& segment;
  TaskFrame frame;
  int thread;
  Recorder* recorder;
  Recorder::Segment* record;

  void run(const Job& job, std::int64_t task, int phase) {
    if (job.row_phase < 0) return call(job, task, phase);
    const RowPhase& rows = segment.row_phases[job.row_phase];
    const std::int64_t end = std::min(rows.tiles, (task + 1) * rows.tiles_per_chunk);
    for (frame.tile = task * rows.tiles_per_chunk; frame.tile < end; ++frame.tile) run_tile(rows, phase);
    frame.tile = 0;
  }

  void run_tile(const RowPhase& rows, int phase) const {
    const bool is_short = frame.tile == rows.tiles - 1 && rows.first_job_of_last < rows.end_of_jobs;
    const int end_of_jobs = is_short ? rows.end_of_jobs : rows.first_job_of_last;
    for (int j = is_short ? rows.first_job_of_last : rows.first_job; j < end_of_jobs; ++j) {
      const Job& job = segment.tile_jobs[j];
      for (std::int64_t task = 0; task < job.stage.tasks; ++task) call(job, task, phase);
    }
  }

  void call(const Job& job, std::int64_t index, int phase) const {
    const Task task(frame, *job.node, segment.addresses.data() + job.operands, job.inputs, index);
    if (record == nullptr) return job.stage.call(job.stage.closure, task);
    const bool runs_body = job.stage.kind == Stage::Kind::drive;
    const auto start = Recorder::Clock::now();
    if (runs_body) ++recorder->open_bodies;
    job.stage.call(job.stage.closure, task);
    if (runs_body) --recorder->open_bodies;
    recorder->add(*record, thread, job, phase, start);
  }
};

}  // namespace

void run_phases(const BoundSegment& segment, const TaskFrame& frame, std::byte* thread_memory,
                Recorder::Segment* record, void (*&before_commit)()) {
  Recorder* recorder = record != nullptr ? Recorder::running() : nullptr;
  const auto worker = [&](int thread) {
    Worker own = {segment, frame, thread, recorder, record};
    own.frame.tile_memory = thread_memory + thread * (segment.tile_bytes + segment.scratch_bytes);
    own.frame.scratch = own.frame.tile_memory + segment.tile_bytes;
    return own;
  };
  Worker caller = worker(0);
  for (int number = 0; number < std::ssize(segment.phases); ++number) {
    const Phase& phase = segment.phases[number];
    if (before_commit != nullptr && segment.check_phase >= 0 &&
        segment.jobs[phase.first_job].phase > segment.check_phase)
      std::exchange(before_commit, nullptr)();
    const auto start = record != nullptr ? Recorder::Clock::now() : Recorder::Clock::time_point();
    const bool is_shared = phase.tickets > 0 && frame.pool != nullptr;
    for (int j = phase.first_job; j < phase.end_of_jobs; ++j) {
      const Job& job = segment.jobs[j];
      if (is_shared && job.stage.kind == Stage::Kind::plain) continue;
      for (std::int64_t task = 0; task < job.stage.tasks; ++task) caller.run(job, task, number);
    }
    if (is_shared) {
      frame.pool->run(phase.tickets, [&](std::int64_t index, int thread) {
        const Ticket& ticket = segment.tickets[phase.first_ticket + index];
        worker(thread).run(segment.jobs[ticket.job], ticket.task, number);
      });
    }
    if (record != nullptr) record->phase_times[number] += Recorder::Clock::now() - start;
  }
}

}  // namespace symgrad::detail
