// All communication between ranks.
//
// Every exchange opens with a vote, a small all-reduce in which each rank says whether it has failed, and nothing can
// fail between the vote and the exchange. A rank that fails anywhere else joins the others' next vote to tell them. So
// no rank is ever left waiting, and all throw at the same point.
#pragma once

#include <cstdint>
#include <span>

#include "../../autodiff/tensor/dtype.hpp"

namespace symgrad::detail {

/// Starts MPI if need be, and returns whether it did.
bool join_ranks();
/// Leaves the job. Ranks that wait in a vote then throw, instead of hanging.
void leave_ranks(bool finalizes) noexcept;

int this_rank();
int rank_count();
std::int64_t bytes_contributed();

/// Hashes `text`, as the subject of a vote.
std::uint64_t subject_of(std::string_view text);
/// Returns if all ranks are here with the same `subject`, and throws RankFailed otherwise.
void vote(std::uint64_t subject);
/// Tells the other ranks of the exception being handled, unless it came from them.
void report_failure() noexcept;

/// These three exchanges need a vote first, on a subject that includes their sizes.
/// This all-reduce gives sums with the same bits on all ranks.
void sum_over_ranks(std::byte* numbers, std::int64_t count, DType dtype);
/// Rank `r` gives `counts[r]` items. `all` gets those of all ranks, in their order.
void gather_from_ranks(const std::byte* own, std::span<const std::int64_t> counts, std::int64_t item_bytes,
                       std::byte* all);
void broadcast_from_first(void* data, std::int64_t bytes);

/// Throws FailedPrecondition unless MPI allows this process other threads than the one that calls it.
void require_thread_support();

}  // namespace symgrad::detail
