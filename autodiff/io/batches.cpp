#include "batches.hpp"

#include <cstring>
#include <numeric>

#include "../graph/node_data.hpp"
#include "../tensor/hash.hpp"

namespace symgrad {
namespace {

std::vector<Tensor> arrays_of_examples(const Inputs& inputs, Location location) {
  detail::set_current_location(location);
  if (inputs.size() == 0) detail::fail("Batches needs at least one array");
  std::vector<Tensor> arrays;
  for (const Input& input : inputs) {
    if (input.value() != nullptr) detail::fail("Batches takes data, not the symbolic {}", to_string(*input.value()));
    const Shape shape = arrays.emplace_back(input.constant().owned()).shape();
    if (shape.rank() == 0) detail::fail("Batches: array {} is a scalar, and has no rows", arrays.size() - 1);
    if (shape[0] != arrays[0].shape()[0]) {
      detail::fail("Batches: array {} has {} rows, but the first has {}", arrays.size() - 1, shape[0],
                   arrays[0].shape()[0]);
    }
  }
  return arrays;
}

}  // namespace

BatchOrder::BatchOrder(std::int64_t examples, const BatchOptions& options, Location location) : options_(options) {
  detail::set_current_location(location);
  if (options.size <= 0) detail::fail("the size of a batch must be above 0, not {}", options.size);
  if (examples <= 0) detail::fail("there are no examples to make batches of");
  if (options.drop_remainder && examples < options.size)
    detail::fail("drop_remainder leaves nothing: {} examples do not fill a batch of {}", examples, options.size);
  if (options.share < 0 || options.share >= options.shares)
    detail::fail("share {} is not in [0, {})", options.share, options.shares);
  order_.resize(examples);
}

std::int64_t BatchOrder::steps_per_epoch() const {
  const bool has_short_batch = !options_.drop_remainder && std::ssize(order_) % options_.size != 0;
  return std::ssize(order_) / options_.size + (has_short_batch ? 1 : 0);
}

std::span<const std::int64_t> BatchOrder::indices(std::int64_t step, Location location) {
  detail::set_current_location(location);
  if (order_.empty()) detail::throw_moved_from();
  if (step < 0) detail::fail("steps count from 0, so there is no step {}", step);
  if (const std::int64_t epoch = options_.shuffle ? step / steps_per_epoch() : 0; epoch != epoch_) {
    epoch_ = epoch;
    std::iota(order_.begin(), order_.end(), 0);
    // Not std::shuffle, whose result differs between standard libraries.
    const std::uint64_t key = detail::mix(detail::mix(options_.seed) + epoch);
    for (std::size_t i = 1; options_.shuffle && i < order_.size(); ++i)
      std::swap(order_[i], order_[detail::mix(key + i) % (i + 1)]);
  }
  const std::int64_t first = step % steps_per_epoch() * options_.size;
  const std::int64_t size = std::min(options_.size, std::ssize(order_) - first);
  const auto start_of = [&](int share) { return order_.data() + first + size * share / options_.shares; };
  return {start_of(options_.share), start_of(options_.share + 1)};
}

Batches::Batches(const Inputs& arrays, const BatchOptions& options, Location location)
    : arrays_(arrays_of_examples(arrays, location)), order_(arrays_[0].shape()[0], options, location) {}

std::vector<Tensor> Batches::at(std::int64_t step, Location location) {
  const std::span<const std::int64_t> rows = order_.indices(step, location);
  std::vector<Tensor> batch;
  for (const Tensor& array : arrays_) {
    detail::Dims dims = array.shape().dims();
    const std::int64_t row_bytes = detail::byte_size(array) / std::exchange(dims[0], std::ssize(rows));
    std::byte* to = detail::bytes_of(batch.emplace_back(detail::allocate_tensor(array.dtype(), Shape::of(dims))));
    for (std::int64_t i = 0; row_bytes > 0 && i < std::ssize(rows); ++i)
      std::memcpy(to + i * row_bytes, detail::bytes_of(array) + rows[i] * row_bytes, row_bytes);
  }
  return batch;
}

}  // namespace symgrad
