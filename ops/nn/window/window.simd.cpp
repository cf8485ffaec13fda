#include "window.hpp"

#include <algorithm>

#include "pixels.hpp"

namespace symgrad::detail {
namespace {

using namespace simd;

template <class T>
struct Loops {
  using B = Batch<T>;

  static bool owns(const WindowPart& part, int64_t row) { return row >= part.first_row && row < part.last_row; }

  // These store whole vectors, which is why patches need slack. The next store overwrites the excess.
  SYMGRAD_INLINE static void copy_vectors(T* to, const T* from, int64_t count) {
    SYMGRAD_ROLLED
    for (int64_t i = 0; i < count; i += lanes<T>) store(to + i, load(from + i));
  }
  SYMGRAD_INLINE static void copy_ahead(T* to, const T* from, int64_t count, const T* end_of_images) {
    if (end_of_images - from >= count + lanes<T>) return copy_vectors(to, from, count);
    for_each_vector<T>(count, [&](int64_t i, auto some) { store(to + i, some.load(from + i)); });
  }
  SYMGRAD_INLINE static void clear_ahead(T* to, const T* end) {
    SYMGRAD_ROLLED
    for (; to < end; to += lanes<T>) {
      store(to, B(0));
      asm("" : "+r"(to));  // Otherwise the compiler calls memset, which costs more than these few stores.
    }
  }

  static void gather_patches(const Window& given, const WindowPart part, T* patches, const T* images, const T*) {
    const Window w = given;
    const int64_t line = w.across.taps * w.channels;
    const int64_t size = w.down.taps * line;
    const int64_t down = w.down.dilation * w.across.extent * w.channels;
    const int64_t elements = w.image_rows() * w.across.extent * w.channels;
    const auto gather_taps = [&](const Pixel& p) {
      T* patch = patches + (p.index - part.first_pixel) * size;
      T* written = patch;
      p.for_each_span([&](int64_t tap, int64_t offset, int64_t /*row*/, int64_t taps) {
        clear_ahead(written, patch + tap * w.channels);
        copy_ahead(patch + tap * w.channels, images + offset, taps * w.channels, images + elements);
        written = patch + (tap + taps) * w.channels;
      });
      clear_ahead(written, patch + size);
    };
    const auto for_each_line = [&](const PixelRun& run, const auto& copy) {
      T* to = patches + (run.first - part.first_pixel) * size;
      for (int64_t i = 0; i < run.last - run.first; ++i) {
        const T* from = images + run.offset + i * run.step;
        SYMGRAD_ROLLED
        for (const T* end = to + size; to < end; to += line, from += down) copy(to, from);
      }
    };
    for_each_run(w, part, w.across.dilation == 1, gather_taps, [&](const PixelRun& run) {
      const int64_t last_line = run.offset + (run.last - run.first - 1) * run.step + (w.down.taps - 1) * down;
      if (last_line + line + lanes<T> > elements)
        return for_each_line(run, [&](T* to, const T* from) { copy_ahead(to, from, line, images + elements); });
      if (line <= lanes<T>) return for_each_line(run, [](T* to, const T* from) { store(to, load(from)); });
      for_each_line(run, [&](T* to, const T* from) { copy_vectors(to, from, line); });
    });
  }

  static void scatter_patches(const Window& given, const WindowPart part, T* images, const T* patches, const T*) {
    const Window w = given;
    const auto add = [&](int64_t row, T* to, const T* from, int64_t count) {
      for_each_vector<T>(owns(part, row) ? count : 0,
                         [&](int64_t i, auto some) { some.store(to + i, some.load(to + i) + some.load(from + i)); });
    };
    const auto patch_of = [&](int64_t pixel) { return patches + (pixel - part.first_pixel) * w.taps() * w.channels; };
    const auto scatter_taps = [&](const Pixel& p) {
      p.for_each_span([&](int64_t tap, int64_t offset, int64_t row, int64_t taps) {
        add(row, images + offset, patch_of(p.index) + tap * w.channels, taps * w.channels);
      });
    };
    const int64_t line = w.across.taps * w.channels;
    const int64_t down = w.down.dilation * w.across.extent * w.channels;
    for_each_run(w, part, w.across.dilation == 1, scatter_taps, [&](const PixelRun& run) {
      for (int64_t i = 0; i < run.last - run.first; ++i) {
        for (int64_t y = 0; y < w.down.taps; ++y) {
          add(run.row + y * w.down.dilation, images + run.offset + i * run.step + y * down,
              patch_of(run.first + i) + y * line, line);
        }
      }
    });
  }

  static void mean(const Window& w, const WindowPart part, T* results, const T* images, const T*) {
    for_each_result<T>(w, part, [&](const Pixel& p, int64_t at, int64_t c, auto some) {
      B sum(0);
      p.for_each_tap([&](int64_t, int64_t offset, int64_t) { sum += some.load(images + offset + c); });
      some.store(results + at, sum / B(static_cast<T>(p.taps())));
    });
  }

  static void spread_mean(const Window& w, const WindowPart part, T* images, const T* results, const T*) {
    for_each_result<T>(w, part, [&](const Pixel& p, int64_t at, int64_t c, auto some) {
      const B share = some.load(results + at) / B(static_cast<T>(p.taps()));
      p.for_each_tap([&](int64_t, int64_t offset, int64_t row) {
        if (owns(part, row)) some.store(images + offset + c, some.load(images + offset + c) + share);
      });
    });
  }

  template <class Some>
  SYMGRAD_INLINE static B largest(const auto& p, const T* channel, Some some) {
    B top(-std::numeric_limits<T>::infinity());
    p.for_each_tap([&](int64_t, int64_t offset, int64_t) { top = maximum(some.load(channel + offset), top); });
    return top;
  }

  // Calls `visit(offset, row, lanes)` for each tap, with the lanes in which it is the first to hold the maximum.
  template <class Some, class Visit>
  SYMGRAD_INLINE static void find_max(const auto& p, const T* channel, Some some, const Visit& visit) {
    B wanted = largest(p, channel, some);
    p.for_each_tap([&](int64_t, int64_t offset, int64_t row) {
      const auto is_first = some.load(channel + offset) == wanted;
      wanted = xsimd::select(is_first, B(std::numeric_limits<T>::quiet_NaN()), wanted);
      visit(offset, row, is_first);
    });
  }

  static void max(const Window& w, const WindowPart part, T* results, const T* images, const T*) {
    for_each_pooled<T>(w, part, [&](const auto& p, int64_t at, int64_t c, auto some) {
      some.store(results + at, largest(p, images + c, some));
    });
  }

  static void route_to_max(const Window& w, const WindowPart part, T* out, const T* images, const T* results) {
    for_each_pooled<T>(w, part, [&](const auto& p, int64_t at, int64_t c, auto some) {
      const B result = some.load(results + at);
      find_max(p, images + c, some, [&](int64_t offset, int64_t row, auto is_first) {
        T* to = out + offset + c;
        if (owns(part, row)) some.store(to, some.load(to) + only_where(is_first, result));
      });
    });
  }

  static void place_at_max(const Window& w, const WindowPart part, T* out, const T* images, const T* results) {
    for_each_pooled<T>(w, part, [&](const auto& p, int64_t at, int64_t c, auto some) {
      const B result = some.load(results + at);
      find_max(p, images + c, some, [&](int64_t offset, int64_t, auto is_first) {
        some.store(out + offset + c, only_where(is_first, result));
      });
    });
  }

  static void take_at_max(const Window& w, const WindowPart part, T* results, const T* images, const T* taken) {
    for_each_result<T>(w, part, [&](const Pixel& p, int64_t at, int64_t c, auto some) {
      B result(0);
      find_max(p, images + c, some, [&](int64_t offset, int64_t, auto is_first) {
        result = xsimd::select(is_first, some.load(taken + offset + c), result);
      });
      some.store(results + at, result);
    });
  }
};

void max_of_int64(const Window& w, const WindowPart part, int64_t* results, const int64_t* images, const int64_t*) {
  for_each_pixel(w, part, [&](const Pixel& p) {
    int64_t* top = results + p.index * w.channels;
    std::fill_n(top, w.channels, std::numeric_limits<int64_t>::min());
    p.for_each_tap([&](int64_t, int64_t offset, int64_t) {
      for (int64_t c = 0; c < w.channels; ++c) top[c] = std::max(top[c], images[offset + c]);
    });
  });
}

template <class T, auto Loop>
__attribute__((flatten)) void untyped(const Window& w, const WindowPart& part, void* out, const void* a,
                                      const void* b) {
  Loop(w, part, static_cast<T*>(out), static_cast<const T*>(a), static_cast<const T*>(b));
}

template <class T, class L = Loops<T>>
constexpr WindowLoops loops = {untyped<T, L::gather_patches>,
                               untyped<T, L::scatter_patches>,
                               untyped<T, L::mean>,
                               untyped<T, L::spread_mean>,
                               untyped<T, L::max>,
                               untyped<T, L::route_to_max>,
                               untyped<T, L::place_at_max>,
                               untyped<T, L::take_at_max>};

}  // namespace

template <>
const WindowKernels& kernel_table<WindowKernels, simd::isa>() {
  static constexpr WindowKernels table = {loops<float>, loops<double>, untyped<int64_t, max_of_int64>};
  return table;
}

}  // namespace symgrad::detail
