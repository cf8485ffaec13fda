// Hand-written kernels for the norms that the library has no op for. Each makes the result and all gradients of one row
// or group before it goes on to the next, so that it reads its inputs from memory once.
#pragma once

#include <cstdint>

namespace regions {

inline constexpr float epsilon = 1e-5F;
/// The extent of the last axis must be a multiple of this.
inline constexpr int widest_vector = 16;

enum class Norm {
  rms,             // [samples, channels], with no bias.
  channels_first,  // A group norm of [samples, channels, pixels].
  channels_last,   // A group norm of [samples, pixels, channels].
};

/// One thread's share of a norm: a range of samples.
struct NormTask {
  Norm norm;
  std::int64_t samples, channels, pixels, groups;
  const float *x, *upstream, *gain, *bias;
  float *y, *dx;
  /// The kernel adds to these.
  float *dgain, *dbias;
  /// Room for `scratch_per_channel` floats for each channel.
  float* scratch;
};

inline constexpr int scratch_per_channel = 7;

/// Runs the task with the widest vectors that the processor has.
void run_kernel(const NormTask& task);

}  // namespace regions
