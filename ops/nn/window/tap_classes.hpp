// The pixels that a convolution writes, sorted into classes whose windows have the same taps inside the images. A class
// needs neither padding nor tests, and no product is spent on zeros: on images of 2x2, those are 5 taps of 9.
#pragma once

#include "../../../autodiff/graph/prepare_context.hpp"
#include "direct.hpp"
#include "window.hpp"

namespace symgrad::detail {

/// `count` numbers from `first` on, `step` apart.
struct Progression {
  std::int64_t first, step, count;
};

/// A class along one axis: some written places, and the taps that all of them have inside the image.
struct TapClass {
  Progression places, taps;
  /// The position that the first tap of the first place reads, and its strides from place to place and from tap to tap.
  std::int64_t source, place_step, tap_step;
};

/// The classes of both axes. It is trivially copyable, so stages may capture it.
class TapClasses {
 public:
  /// The strides, in elements, between the pixels that are read, the pixels that are written, and the filter's taps.
  struct Strides {
    std::int64_t source, target, tap;
  };

  /// The convolution reads images and writes results or, if it `is_transposed`, the other way round. Reserves scratch
  /// for ranges of `most_pixels`.
  TapClasses(PrepareContext& c, const Window& w, bool is_transposed, Strides strides, std::int64_t most_pixels);

  /// Calls `loop` for each class that has some of the written pixels from `first` up to `last`. It fills in the rows
  /// and the terms of `sum`, each of that `depth`.
  void run(const Task& task, std::int64_t first, std::int64_t last, DirectLoop loop, DirectSum sum, std::int64_t depth,
           void* out, const void* a, const void* b) const;

 private:
  std::span<DirectRow> list_rows(DirectRow* rows, const TapClass& y, const TapClass& x, std::int64_t first,
                                 std::int64_t last) const;

  std::span<const TapClass> down_, across_;
  std::int64_t height_, width_, source_height_, source_width_, taps_across_;
  Strides strides_;
  std::int64_t rows_, terms_;  // In scratch.
};

}  // namespace symgrad::detail
