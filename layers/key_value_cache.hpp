#pragma once

#include <optional>

#include "../ops/nn/attention.hpp"
#include "layer.hpp"

namespace symgrad::layers {

/// Options of KeyValueCache.
struct KeyValueCacheOptions {
  /// The most examples in a call. By default, as many as the first call has, which must then be known.
  std::optional<std::int64_t> batch = {};
  /// A float in which to keep the keys and values, such as bfloat16 for half the memory. By default, their own.
  std::optional<DType> variable_dtype = {};
};

/// Causal `attention` for generating a sequence: it keeps the keys and values of earlier steps, so that a run computes
/// only those of the new ones. A run's time depends on its position, and not on the capacity.
///
/// Its variables, "keys" and "values", are [batch * key heads * capacity, width], and are not trainable. No gradient
/// flows through them. A new sequence just starts at position 0 again.
class KeyValueCache : public Layer {
 public:
  /// Makes a cache that holds `capacity` steps.
  KeyValueCache(std::string name, std::int64_t capacity, KeyValueCacheOptions options = {},
                Location = Location::here());

  /// Stores the new keys and values from `position` on, and lets each query attend to the steps up to its own.
  ///
  /// `query` is [batch, heads, steps, width], and `key` and `value` are [batch, key heads, steps, width]. `position` is
  /// how many steps came before these: an integer scalar, or one for each example. A run that would write outside the
  /// capacity is an error, and changes nothing.
  ///
  /// The layer sets `causal` and `offset` itself. A mask or a bias broadcasts to [batch, heads, steps, capacity].
  Output operator()(Input query, Input key, Input value, Input position, AttentionOptions options = {}) const;

  /// Returns how many steps it holds.
  std::int64_t capacity() const { return capacity_; }

 private:
  Output checked_position(const Input& position, const Output& key) const;
  std::int64_t batch_for(const Output& key) const;
  Output rows_for(const Output& key, const Output& position) const;
  Output stored(const std::string& part, const Output& x, const Output& rows) const;

  std::int64_t capacity_;
  KeyValueCacheOptions options_;
};

}  // namespace symgrad::layers
