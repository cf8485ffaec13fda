// A segment of a plan with plain extents: every kernel prepared, and every operand given an address.
#pragma once

#include <vector>

#include "../graph/prepare_context.hpp"

namespace symgrad::detail {

/// One stage of one node.
struct Job {
  Stage stage;
  const NodeData* node;
  int operands;  // Where its addresses start. Its workspace comes just before.
  int inputs;
  int phase = 0;
  int row_phase = -1;  // If it is not negative, each task of this job is a chunk of tiles of that row phase.
  double flops = 0;    // These two count the whole node's work, and are set on its costliest stage.
  double bytes = 0;
};

/// Jobs that run one after the other on one tile of rows, and then on the next.
struct RowPhase {
  int first_job;  // The jobs of a whole tile, and then those of the last tile, which may be shorter.
  int first_job_of_last;
  int end_of_jobs;
  std::int64_t tiles;
  std::int64_t tiles_per_chunk;
};

/// Jobs whose tasks are independent. There is a barrier after each phase.
struct Phase {
  int first_job;
  int end_of_jobs;
  int first_ticket;  // A phase without tickets is too small to share, and runs on the caller.
  int tickets;
  double longest_share = 0;  // The largest share of its cost in one task that can run in parts.
};

/// A task of a shared phase.
struct Ticket {
  int job;
  int task;
  float place;  // Its position within its job, from 0 to 1.
};

struct BoundSegment {
  std::vector<Job> jobs;
  std::vector<Job> tile_jobs;
  std::vector<RowPhase> row_phases;
  std::vector<Phase> phases;
  std::vector<Ticket> tickets;
  std::vector<Address> addresses;
  ClosureArena closures;
  int check_phase = -1;  // As `Job::phase`: the last one that may fail, if the segment commits.

  std::int64_t transient_bytes = 0;  // For values that die within the segment. All segments share that memory.
  std::int64_t lasting_bytes = 0;    // For values that later segments read.
  std::int64_t tile_bytes = 0;       // These two are for each thread.
  std::int64_t scratch_bytes = 0;
};

/// Sorts the jobs into phases, and gives tickets to the phases that are worth sharing between threads.
void form_phases(BoundSegment& segment);

}  // namespace symgrad::detail
