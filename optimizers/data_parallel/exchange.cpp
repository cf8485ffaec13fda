#include "exchange.hpp"

#include <mpi.h>

#include <array>
#include <cstring>
#include <numeric>

#include "../../autodiff/graph/node_data.hpp"
#include "../../autodiff/tensor/hash.hpp"
#include "world.hpp"

namespace symgrad::detail {
namespace {

constexpr std::int64_t longest_message = std::int64_t{1} << 30;  // MPI counts in ints.
constexpr std::int64_t nobody = -1;

// The communicator keeps MPI's default for errors, which ends the job: after one, the ranks could agree on nothing.
struct Ranks {
  MPI_Comm communicator = MPI_COMM_NULL;
  int own = 0, count = 1;
  std::vector<int> counts, offsets;
  std::int64_t contributed = 0;
  bool one_has_left = false;
};

Ranks& ranks() {
  static Ranks all;
  return all;
}

enum class Stance { agrees, failed, leaves };

struct Outcome {
  bool subjects_differ;
  std::int64_t dissenter;  // Or nobody.
  std::array<char, 2048> message;
};

// One all-reduce by maximum finds the lowest rank that does not agree, and the largest and smallest subject. It
// allocates nothing, as the failure may be a lack of memory.
Outcome poll(Stance stance, std::uint64_t subject, const char* message) {
  Ranks& r = ranks();
  const auto topic = static_cast<std::int64_t>(subject >> 1);
  std::array<std::int64_t, 4> ballot = {stance == Stance::agrees ? 0 : r.count - r.own, topic, -topic,
                                        stance == Stance::leaves ? 1 : 0};
  MPI_Allreduce(MPI_IN_PLACE, ballot.data(), ballot.size(), MPI_INT64_T, MPI_MAX, r.communicator);
  r.one_has_left = ballot[3] != 0;
  Outcome outcome = {ballot[1] != -ballot[2], ballot[0] == 0 ? nobody : r.count - ballot[0], {}};
  if (outcome.dissenter == nobody) return outcome;
  std::strncpy(outcome.message.data(), message, outcome.message.size() - 1);
  MPI_Bcast(outcome.message.data(), outcome.message.size(), MPI_CHAR, static_cast<int>(outcome.dissenter),
            r.communicator);
  return outcome;
}

bool can_poll() { return ranks().communicator != MPI_COMM_NULL && !ranks().one_has_left; }

void broadcast(int root, std::byte* data, std::int64_t bytes) {
  if (root == ranks().own) ranks().contributed += bytes;
  for (std::int64_t done = 0; done < bytes; done += longest_message)
    MPI_Bcast(data + done, static_cast<int>(std::min(longest_message, bytes - done)), MPI_BYTE, root,
              ranks().communicator);
}

int thread_level() {
  int level = MPI_THREAD_SINGLE;
  MPI_Query_thread(&level);
  return level;
}

void require_calling_thread() {
  int is_main = 0;
  MPI_Is_thread_main(&is_main);
  if (is_main != 0 || thread_level() >= MPI_THREAD_SERIALIZED) return;
  fail<FailedPrecondition>(
      "only the thread that started MPI may make an mpi::World; another needs the level MPI_THREAD_SERIALIZED");
}

}  // namespace

void require_thread_support() {
  if (thread_level() >= MPI_THREAD_FUNNELED) return;
  fail<FailedPrecondition>(
      "MPI runs at the level MPI_THREAD_SINGLE, but this Session has threads. Start MPI with MPI_Init_thread and "
      "MPI_THREAD_FUNNELED, leave that to mpi::World, or give the Session {{.threads = 1}}");
}

bool join_ranks() {
  Ranks& r = ranks();
  int is_initialized = 0;
  int is_finalized = 0;
  MPI_Initialized(&is_initialized);
  MPI_Finalized(&is_finalized);
  if (r.communicator != MPI_COMM_NULL) fail<FailedPrecondition>("this program has an mpi::World already");
  if (is_finalized != 0) fail<FailedPrecondition>("MPI has been finalized, and cannot be started again");
  int provided = 0;
  if (is_initialized == 0) MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  require_calling_thread();
  r = {};
  MPI_Comm_dup(MPI_COMM_WORLD, &r.communicator);
  MPI_Comm_set_errhandler(r.communicator, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_rank(r.communicator, &r.own);
  MPI_Comm_size(r.communicator, &r.count);
  r.counts.resize(r.count);
  r.offsets.resize(r.count);
  return is_initialized == 0;
}

void leave_ranks(bool finalizes) noexcept {
  int is_finalized = 0;
  MPI_Finalized(&is_finalized);
  if (is_finalized == 0) {
    if (can_poll()) poll(Stance::leaves, 0, "it has ended");
    MPI_Comm_free(&ranks().communicator);
    if (finalizes) MPI_Finalize();
  }
  ranks().communicator = MPI_COMM_NULL;
}

int this_rank() { return ranks().own; }

int rank_count() { return ranks().count; }

std::int64_t bytes_contributed() { return ranks().contributed; }

std::uint64_t subject_of(std::string_view text) {
  std::uint64_t hash = 0;
  for (const char letter : text) hash = mix(hash + static_cast<std::uint8_t>(letter));
  return hash;
}

void vote(std::uint64_t subject) {
  if (ranks().communicator == MPI_COMM_NULL) fail<FailedPrecondition>("the mpi::World has been destroyed");
  if (ranks().one_has_left) fail<mpi::RankFailed>("a rank has ended, so the others cannot go on");
  const Outcome outcome = poll(Stance::agrees, subject, "");
  if (outcome.dissenter != nobody)
    fail<mpi::RankFailed>("rank {} failed: {}", outcome.dissenter, outcome.message.data());
  if (outcome.subjects_differ)
    fail<mpi::RankFailed>("the ranks are out of step: all must build the same graph, and make the same calls in order");
}

void report_failure() noexcept {
  if (!can_poll()) return;
  try {
    throw;
  } catch (const mpi::RankFailed&) {
    return;
  } catch (const std::exception& error) {
    poll(Stance::failed, 0, error.what());
  } catch (...) {
    poll(Stance::failed, 0, "an unknown exception");
  }
}

// MPI_Allreduce does not promise equal bits everywhere, so each part is summed by one rank alone.
void sum_over_ranks(std::byte* numbers, std::int64_t count, DType dtype) {
  Ranks& r = ranks();
  MPI_Datatype type = by_float<MPI_Datatype>(dtype, MPI_FLOAT, MPI_DOUBLE);
  const std::int64_t size = size_of(dtype);
  r.contributed += count * size;
  for (std::int64_t done = 0; done < count; done += longest_message / size) {
    const std::int64_t length = std::min(longest_message / size, count - done);
    for (int i = 0; i < r.count; ++i) {
      r.offsets[i] = static_cast<int>(length * i / r.count);
      r.counts[i] = static_cast<int>(length * (i + 1) / r.count) - r.offsets[i];
    }
    std::byte* part = numbers + done * size;
    MPI_Reduce_scatter(MPI_IN_PLACE, part, r.counts.data(), type, MPI_SUM, r.communicator);
    std::memmove(part + r.offsets[r.own] * size, part, r.counts[r.own] * size);
    MPI_Allgatherv(MPI_IN_PLACE, 0, type, part, r.counts.data(), r.offsets.data(), type, r.communicator);
  }
}

void gather_from_ranks(const std::byte* own, std::span<const std::int64_t> counts, std::int64_t item_bytes,
                       std::byte* all) {
  Ranks& r = ranks();
  const auto bytes_before = [&](int rank) {
    return std::accumulate(counts.begin(), counts.begin() + rank, std::int64_t{0}) * item_bytes;
  };
  std::copy_n(own, counts[r.own] * item_bytes, all + bytes_before(r.own));
  if (bytes_before(r.count) > longest_message) {
    for (int i = 0; i < r.count; ++i) broadcast(i, all + bytes_before(i), counts[i] * item_bytes);
    return;
  }
  r.contributed += counts[r.own] * item_bytes;
  std::ranges::transform(counts, r.counts.begin(),
                         [&](std::int64_t count) { return static_cast<int>(count * item_bytes); });
  std::exclusive_scan(r.counts.begin(), r.counts.end(), r.offsets.begin(), 0);
  MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_BYTE, all, r.counts.data(), r.offsets.data(), MPI_BYTE, r.communicator);
}

void broadcast_from_first(void* data, std::int64_t bytes) { broadcast(0, static_cast<std::byte*>(data), bytes); }

}  // namespace symgrad::detail
