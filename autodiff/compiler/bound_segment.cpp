#include "bound_segment.hpp"

#include <algorithm>
#include <tuple>

#include "../cpu/thread_pool.hpp"

namespace symgrad::detail {
namespace {

// Below this, in nanoseconds, waking a thread and moving data to its cache costs more than it saves.
constexpr double least_shared_cost = 7000;

void add_tickets(BoundSegment& segment, Phase& phase) {
  double cost = 0;
  double longest_task = 0;
  for (int j = phase.first_job; j < phase.end_of_jobs; ++j) {
    const Stage& stage = segment.jobs[j].stage;
    cost += stage.cost;
    longest_task = std::max(longest_task, stage.cost / static_cast<double>(stage.tasks));
  }
  if (cost < least_shared_cost || cost - longest_task < least_shared_cost / 4) return;
  for (int j = phase.first_job; j < phase.end_of_jobs; ++j) {
    const Stage& stage = segment.jobs[j].stage;
    for (int task = 0; stage.kind == Stage::Kind::plain && task < stage.tasks; ++task) {
      const float place = stage.tasks == 1 ? 0 : (static_cast<float>(task) + 0.5F) / static_cast<float>(stage.tasks);
      segment.tickets.push_back({j, task, place});
    }
  }
  // A thread's share is then the same part of every job, so it meets the data that it left in its cache.
  std::ranges::sort(segment.tickets.begin() + phase.first_ticket, segment.tickets.end(), {},
                    [](const Ticket& ticket) { return std::tuple(ticket.place, ticket.job, ticket.task); });
  phase.tickets = static_cast<int>(segment.tickets.size()) - phase.first_ticket;
}

void call(const BoundSegment& segment, const Job& job, std::int64_t task, const TaskFrame& frame) {
  job.stage.call(job.stage.closure, {frame, *job.node, segment.addresses.data() + job.operands, job.inputs, task});
}

void run_chunk(const BoundSegment& segment, const RowPhase& rows, std::int64_t chunk, TaskFrame frame) {
  const std::int64_t end = std::min(rows.tiles, (chunk + 1) * rows.tiles_per_chunk);
  for (frame.tile = chunk * rows.tiles_per_chunk; frame.tile < end; ++frame.tile) {
    const bool is_short = frame.tile == rows.tiles - 1 && rows.first_job_of_last < rows.end_of_jobs;
    const int first_job = is_short ? rows.first_job_of_last : rows.first_job;
    const int end_of_jobs = is_short ? rows.end_of_jobs : rows.first_job_of_last;
    for (int j = first_job; j < end_of_jobs; ++j) {
      const Job& job = segment.tile_jobs[j];
      for (std::int64_t task = 0; task < job.stage.tasks; ++task) call(segment, job, task, frame);
    }
  }
}

void run_task(const BoundSegment& segment, const Job& job, std::int64_t task, const TaskFrame& frame) {
  if (job.row_phase < 0) {
    call(segment, job, task, frame);
  } else {
    run_chunk(segment, segment.row_phases[job.row_phase], task, frame);
  }
}

}  // namespace

void form_phases(BoundSegment& segment) {
  std::ranges::sort(segment.jobs, {}, [](const Job& job) { return std::tuple(job.phase, job.operands); });
  for (int first = 0, last = 1; first < std::ssize(segment.jobs); ++last) {
    if (last < std::ssize(segment.jobs) && segment.jobs[last].phase == segment.jobs[first].phase) continue;
    Phase phase = {first, last, static_cast<int>(segment.tickets.size()), 0};
    add_tickets(segment, phase);
    segment.phases.push_back(phase);
    first = last;
  }
}

void run_phases(const BoundSegment& segment, const TaskFrame& frame, std::byte* thread_memory) {
  const auto frame_of = [&](int thread) {
    TaskFrame own = frame;
    own.tile_memory = thread_memory + thread * (segment.tile_bytes + segment.scratch_bytes);
    own.scratch = own.tile_memory + segment.tile_bytes;
    return own;
  };
  const TaskFrame caller = frame_of(0);
  for (const Phase& phase : segment.phases) {
    const bool is_shared = phase.tickets > 0 && frame.pool != nullptr;
    for (int j = phase.first_job; j < phase.end_of_jobs; ++j) {
      const Job& job = segment.jobs[j];
      if (is_shared && job.stage.kind == Stage::Kind::plain) continue;
      for (std::int64_t task = 0; task < job.stage.tasks; ++task) run_task(segment, job, task, caller);
    }
    if (!is_shared) continue;
    frame.pool->run(phase.tickets, [&](std::int64_t index, int thread) {
      const Ticket& ticket = segment.tickets[phase.first_ticket + index];
      run_task(segment, segment.jobs[ticket.job], ticket.task, frame_of(thread));
    });
  }
}

}  // namespace symgrad::detail
