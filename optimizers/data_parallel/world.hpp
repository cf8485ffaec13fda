#pragma once

#include <cstdint>
#include <functional>

#include "../../autodiff/runtime/session.hpp"

namespace symgrad::mpi {

/// Thrown on every rank but the one that failed, with that rank's number and message.
struct RankFailed : Error {
  using Error::Error;
};

/// The processes that `mpirun` started; without it, this process alone. A program has one, used from one thread.
///
/// It initializes MPI, unless the program has, and then also finalizes it. All ranks must make the calls below, and
/// the runs of a DataParallel, in the same order. If they do not, or if one ends early, the others throw RankFailed.
class World {
 public:
  /// Joins the job. Throws FailedPrecondition if MPI's thread level does not allow this thread to call it.
  explicit World(Location = Location::here());
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  ~World();

  /// Returns this process's rank, counted from 0.
  int rank() const;
  /// Returns the number of ranks.
  int size() const;

  /// Gives all ranks the variables that rank 0 has, slots and the counter of random ops included. Call it once rank 0
  /// has initialized or restored them; the others need no values. If it throws, no rank has changed.
  void broadcast_variables(Session& session, Location = Location::here()) const;

  /// Runs `action` on rank 0 while the others wait, say to save a checkpoint. If it throws, all ranks do.
  void on_first_rank(const std::function<void()>& action) const;

  /// Returns the sum of all ranks' numbers, say of their losses, with the same bits on each.
  double sum(double number) const;

  /// Returns how many bytes this rank has contributed to exchanges. What travels is about twice that for a dense
  /// gradient, and `size() - 1` times that for a sparse one.
  std::int64_t bytes_sent() const;

 private:
  bool finalizes_ = false;
};

}  // namespace symgrad::mpi
