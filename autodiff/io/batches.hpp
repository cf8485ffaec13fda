// Cutting a data set into shuffled batches. A batch is a function of its step's number alone, so a run that resumes
// from a checkpoint's global step sees the batches that it would have seen.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "../graph/input.hpp"

namespace symgrad {

/// Options of BatchOrder and Batches.
struct BatchOptions {
  /// The number of examples in a batch, before it is cut into shares.
  std::int64_t size;
  /// Give each epoch an order of its own, which is the same on every platform.
  bool shuffle = true;
  /// The seed for shuffling.
  std::uint64_t seed = 0;
  /// Leave out the examples that do not fill a last batch. Otherwise that batch is smaller.
  bool drop_remainder = false;
  /// Which of the `shares` to give, from 0.
  int share = 0;
  /// Cut each batch into this many nearly equal parts: one for each process of a job.
  int shares = 1;
};

/// Which examples each step gets, for data that the program puts together itself. One thread may use it at a time.
class BatchOrder {
 public:
  /// Orders a data set of that many examples.
  BatchOrder(std::int64_t examples, const BatchOptions& options, Location = Location::here());

  /// How many batches make one pass through the examples.
  std::int64_t steps_per_epoch() const;
  /// Returns the indices of a step's examples, valid until the next call. Steps count from 0, through all epochs.
  std::span<const std::int64_t> indices(std::int64_t step, Location = Location::here());

 private:
  BatchOptions options_;
  std::vector<std::int64_t> order_;
  std::int64_t epoch_ = -1;  // The epoch that `order_` was shuffled for.
};

/// Batches of the rows of arrays. One thread may use it at a time.
class Batches {
 public:
  /// Takes Tensors, std::vectors or xtensor arrays, each with one example for each index of axis 0. Tensors that own
  /// their elements are shared, and the others copied.
  Batches(const Inputs& arrays, const BatchOptions& options, Location = Location::here());

  /// How many batches make one pass through the examples.
  std::int64_t steps_per_epoch() const { return order_.steps_per_epoch(); }
  /// Returns the rows of each array for a step. Steps count from 0, through all epochs.
  std::vector<Tensor> at(std::int64_t step, Location = Location::here());

 private:
  std::vector<Tensor> arrays_;
  BatchOrder order_;
};

}  // namespace symgrad
