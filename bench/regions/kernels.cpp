#include "kernels.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace regions {
namespace {

template <int lanes>
struct VectorOf {
  using Type [[gnu::vector_size(4 * lanes), gnu::aligned(4), gnu::may_alias]] = float;
};

template <int lanes>
struct Kernels {
  using Vector = typename VectorOf<lanes>::Type;

  static const Vector& at(const float* data) { return *reinterpret_cast<const Vector*>(data); }
  static Vector& at(float* data) { return *reinterpret_cast<Vector*>(data); }

  template <int count>
  static float sum_of_lanes(const typename VectorOf<count>::Type& vector) {
    if constexpr (count == 2) {
      return vector[0] + vector[1];
    } else {
      const auto* halves = reinterpret_cast<const typename VectorOf<count / 2>::Type*>(&vector);
      return sum_of_lanes<count / 2>(halves[0] + halves[1]);
    }
  }

  // Calls `add(sums, i)` for each vector of a row. It alternates two sets of accumulators to hide the add latency.
  template <int count, class Add>
  static void sum_over(std::int64_t length, float (&totals)[count], const Add& add) {
    Vector even[count] = {};
    Vector odd[count] = {};
    std::int64_t i = 0;
    for (; i + 2 * lanes <= length; i += 2 * lanes) {
      add(even, i);
      add(odd, i + lanes);
    }
    if (i < length) add(even, i);
#pragma GCC unroll 4
    for (int k = 0; k < count; ++k) totals[k] = sum_of_lanes<lanes>(even[k] + odd[k]);
  }

  static void rms(const NormTask t) {
    const auto count = static_cast<float>(t.channels);
    for (std::int64_t row = 0; row < t.samples * t.channels; row += t.channels) {
      const float* x = t.x + row;
      const float* upstream = t.upstream + row;
      float totals[2];
      sum_over(t.channels, totals, [&](Vector* sums, std::int64_t i) {
        sums[0] += at(x + i) * at(x + i);
        sums[1] += at(upstream + i) * at(t.gain + i) * at(x + i);
      });
      const float scale = 1 / std::sqrt(totals[0] / count + epsilon);
      const float slope = scale * scale * totals[1] / count;
      for (std::int64_t i = 0; i < t.channels; i += lanes) {
        const Vector normal = at(x + i) * scale;
        const Vector g = at(upstream + i);
        const Vector gain = at(t.gain + i);
        at(t.y + row + i) = normal * gain;
        at(t.dx + row + i) = g * gain * scale - normal * slope;
        at(t.dgain + i) += g * normal;
      }
    }
  }

  // For each channel of a sample, with d = x - mean and g the upstream gradient.
  struct ChannelTables {
    float *mean, *sum_dd, *sum_gd, *sum_g;
    float *factor, *slope, *shift;  // y = factor d + bias, and dx = factor g - slope d - shift.

    explicit ChannelTables(const NormTask& t) {
      float* next = t.scratch;
      for (float** table : {&mean, &sum_dd, &sum_gd, &sum_g, &factor, &slope, &shift}) {
        *table = next;
        next += t.channels;
      }
    }
  };

  // Turns one group's per-channel sums into its coefficients, and adds its part of the parameters' gradients.
  static void finish_group(const NormTask& t, const ChannelTables& c, std::int64_t first, std::int64_t last) {
    const auto count = static_cast<float>((last - first) * t.pixels);
    float squares = 0;
    float along = 0;
    float total = 0;
    for (std::int64_t k = first; k < last; ++k) {
      squares += c.sum_dd[k];
      along += t.gain[k] * c.sum_gd[k];
      total += t.gain[k] * c.sum_g[k];
    }
    const float scale = 1 / std::sqrt(squares / count + epsilon);
    const float slope = scale * scale * scale * along / count;
    const float shift = scale * total / count;
    for (std::int64_t k = first; k < last; ++k) {
      c.factor[k] = scale * t.gain[k];
      c.slope[k] = slope;
      c.shift[k] = shift;
      t.dgain[k] += scale * c.sum_gd[k];
      t.dbias[k] += c.sum_g[k];
    }
  }

  static void channels_first(const NormTask t) {
    const ChannelTables c(t);
    const std::int64_t width = t.channels / t.groups;
    for (std::int64_t group = 0; group < t.samples * t.groups; ++group) {
      const std::int64_t first = group % t.groups * width;
      const std::int64_t start = group * width * t.pixels;
      float total[1];
      sum_over(width * t.pixels, total, [&](Vector* sums, std::int64_t i) { sums[0] += at(t.x + start + i); });
      const float mean = total[0] / static_cast<float>(width * t.pixels);
      for (std::int64_t k = first, row = start; k < first + width; ++k, row += t.pixels) {
        float totals[3];
        sum_over(t.pixels, totals, [&](Vector* sums, std::int64_t i) {
          const Vector d = at(t.x + row + i) - mean;
          sums[0] += d * d;
          sums[1] += at(t.upstream + row + i) * d;
          sums[2] += at(t.upstream + row + i);
        });
        c.sum_dd[k] = totals[0];
        c.sum_gd[k] = totals[1];
        c.sum_g[k] = totals[2];
      }
      finish_group(t, c, first, first + width);
      for (std::int64_t k = first, row = start; k < first + width; ++k, row += t.pixels) {
        const float factor = c.factor[k], slope = c.slope[k], shift = c.shift[k], bias = t.bias[k];
        for (std::int64_t i = row; i < row + t.pixels; i += lanes) {
          const Vector d = at(t.x + i) - mean;
          at(t.y + i) = factor * d + bias;
          at(t.dx + i) = factor * at(t.upstream + i) - slope * d - shift;
        }
      }
    }
  }

  // Calls `visit(k, first, last)` for each vector of channels in each strip of a few pixels. The per-channel values
  // stay in registers for a strip, and memory is still read nearly in order.
  template <class Visit>
  static void for_strips(const NormTask& t, std::int64_t start, const Visit& visit) {
    const std::int64_t end = start + t.pixels * t.channels;
    const std::int64_t step = 4 * t.channels;
    for (std::int64_t strip = start; strip < end; strip += step) {
      for (std::int64_t k = 0; k < t.channels; k += lanes) visit(k, strip + k, std::min(strip + step, end));
    }
  }

  static void channels_last(const NormTask t) {
    const ChannelTables c(t);
    const std::int64_t width = t.channels / t.groups;
    for (std::int64_t sample = 0; sample < t.samples; ++sample) {
      const std::int64_t start = sample * t.pixels * t.channels;
      std::fill(c.mean, c.factor, 0.0F);
      for_strips(t, start, [&](std::int64_t k, std::int64_t first, std::int64_t last) {
        Vector sum = at(c.mean + k);
        for (std::int64_t i = first; i < last; i += t.channels) sum += at(t.x + i);
        at(c.mean + k) = sum;
      });
      for (float* group = c.mean; group < c.mean + t.channels; group += width) {
        std::fill_n(group, width, std::accumulate(group, group + width, 0.0F) / static_cast<float>(width * t.pixels));
      }
      for_strips(t, start, [&](std::int64_t k, std::int64_t first, std::int64_t last) {
        const Vector mean = at(c.mean + k);
        Vector dd = at(c.sum_dd + k), gd = at(c.sum_gd + k), g = at(c.sum_g + k);
        for (std::int64_t i = first; i < last; i += t.channels) {
          const Vector d = at(t.x + i) - mean;
          dd += d * d;
          gd += at(t.upstream + i) * d;
          g += at(t.upstream + i);
        }
        at(c.sum_dd + k) = dd;
        at(c.sum_gd + k) = gd;
        at(c.sum_g + k) = g;
      });
      for (std::int64_t first = 0; first < t.channels; first += width) finish_group(t, c, first, first + width);
      for_strips(t, start, [&](std::int64_t k, std::int64_t first, std::int64_t last) {
        const Vector mean = at(c.mean + k), bias = at(t.bias + k);
        const Vector factor = at(c.factor + k), slope = at(c.slope + k), shift = at(c.shift + k);
        for (std::int64_t i = first; i < last; i += t.channels) {
          const Vector d = at(t.x + i) - mean;
          at(t.y + i) = factor * d + bias;
          at(t.dx + i) = factor * at(t.upstream + i) - slope * d - shift;
        }
      });
    }
  }

  static void run(const NormTask& task) {
    switch (task.norm) {
      case Norm::rms:
        return rms(task);
      case Norm::channels_first:
        return channels_first(task);
      case Norm::channels_last:
        return channels_last(task);
    }
  }
};

#ifdef __x86_64__
[[gnu::target("avx512f,avx512vl,avx512dq,fma"), gnu::flatten]] void run_avx512(const NormTask& task) {
  Kernels<16>::run(task);
}
[[gnu::target("avx2,fma"), gnu::flatten]] void run_avx2(const NormTask& task) { Kernels<8>::run(task); }
#endif

}  // namespace

void run_kernel(const NormTask& task) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq")) return run_avx512(task);
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return run_avx2(task);
#endif
  Kernels<4>::run(task);
}

}  // namespace regions
