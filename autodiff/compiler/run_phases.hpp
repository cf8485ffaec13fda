#pragma once

#include "bound_segment.hpp"
#include "recorder.hpp"

namespace symgrad::detail {

/// `thread_memory` has `tile_bytes + scratch_bytes` for each thread of `frame.pool`. `record` may be null.
/// If it comes to the commit, it first calls `before_commit`, unless that is null, and sets it to null.
void run_phases(const BoundSegment& segment, const TaskFrame& frame, std::byte* thread_memory,
                Recorder::Segment* record, void (*&before_commit)());

}  // namespace symgrad::detail
