#pragma once

#include "bound_segment.hpp"
#include "commit.hpp"
#include "recorder.hpp"

namespace symgrad::detail {

/// `thread_memory` has `tile_bytes + scratch_bytes` for each thread of `frame.pool`.
/// `record` and `commit` may be null.
void run_phases(const BoundSegment& segment, const TaskFrame& frame, std::byte* thread_memory,
                Recorder::Segment* record, Commit* commit);

}  // namespace symgrad::detail
