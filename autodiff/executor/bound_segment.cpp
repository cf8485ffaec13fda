#include "bound_segment.hpp"

#include <algorithm>
#include <tuple>

#include "../cpu/costs.hpp"

namespace symgrad::detail {
namespace {

float place_of(int task, std::int64_t tasks) { return (static_cast<float>(task) + 0.5F) / static_cast<float>(tasks); }

void add_tickets(BoundSegment& segment, Phase& phase) {
  double cost = 0;
  double longest_task = 0;
  int singles = 0;  // Jobs of one task are spread out like the tasks of one job.
  int next_single = 0;
  for (int j = phase.first_job; j < phase.end_of_jobs; ++j) {
    const Stage& stage = segment.jobs[j].stage;
    cost += stage.cost;
    if (stage.tasks == 1 && stage.kind == Stage::Kind::plain) ++singles;
    longest_task = std::max(longest_task, stage.cost / static_cast<double>(stage.tasks));
  }
  if (cost < costs::least_shared_cost || cost - longest_task < costs::least_offloaded_cost) return;
  for (int j = phase.first_job; j < phase.end_of_jobs; ++j) {
    const Stage& stage = segment.jobs[j].stage;
    const double share = stage.cost / static_cast<double>(stage.tasks) / cost;
    if (stage.most_parts > 1) phase.longest_share = std::max(phase.longest_share, share);
    for (int task = 0; stage.kind == Stage::Kind::plain && task < stage.tasks; ++task) {
      segment.tickets.push_back(
          {j, task, stage.tasks == 1 ? place_of(next_single++, singles) : place_of(task, stage.tasks)});
    }
  }
  // Each thread then gets the same part of every job, whose data may still be in its cache.
  std::ranges::sort(segment.tickets.begin() + phase.first_ticket, segment.tickets.end(), {},
                    [](const Ticket& ticket) { return std::tuple(ticket.place, ticket.job, ticket.task); });
  phase.tickets = static_cast<int>(segment.tickets.size()) - phase.first_ticket;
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

}  // namespace symgrad::detail
