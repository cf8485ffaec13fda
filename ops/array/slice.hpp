// Taking parts of a value by position. The results are views: nothing is copied unless a reader needs it.
#pragma once

#include <optional>
#include <vector>

#include "shape.hpp"

namespace symgrad {

/// NumPy's `start:stop:step`; `Slice{}` is a whole axis. Negative bounds count from the end, and are clamped to the
/// axis.
struct Slice {
  /// By default, the first element, or the last if the step is negative.
  std::optional<Input> start = {};
  /// It is not included. By default, the steps go on to the end.
  std::optional<Input> stop = {};
  /// Not 0. A negative one goes backwards.
  std::int64_t step = 1;
};

/// One entry between NumPy's brackets: an index, which drops its axis; a Slice; `ellipsis`; or `new_axis`.
class Subscript {
 public:
  /// \private
  enum class Kind { index, slice, ellipsis, new_axis };

  /// A negative index counts from the end.
  template <std::integral T>
  Subscript(T index, Location location = Location::here())
      : kind_(Kind::index), bounds_{Input(index, Location())}, location_(location) {}
  /// An int32 or int64 scalar.
  Subscript(const Output& index, Location location = Location::here())
      : kind_(Kind::index), bounds_{Input(index, Location())}, location_(location) {}
  /// A range of an axis.
  Subscript(Slice slice, Location location = Location::here())
      : kind_(Kind::slice), bounds_(std::move(slice)), location_(location) {}
  /// `ellipsis` or `new_axis`.
  Subscript(Kind kind, Location location = Location::here()) : kind_(kind), location_(location) {}

  /// \private
  Kind kind() const { return kind_; }
  /// \private
  /// An index is in `start`.
  const Slice& bounds() const { return bounds_; }
  /// \private
  Location location() const { return location_; }

 private:
  Kind kind_;
  Slice bounds_;
  Location location_;
};

/// NumPy's `...`: as many whole axes as the other subscripts leave.
inline constexpr Subscript::Kind ellipsis = Subscript::Kind::ellipsis;
/// NumPy's `None`: a new axis of extent 1.
inline constexpr Subscript::Kind new_axis = Subscript::Kind::new_axis;

/// Takes a part of `x` by subscripts. NumPy's `x[-1, 1:, ..., None, ::2]` is `slice(x, {-1, Slice{1}, ellipsis,
/// new_axis, Slice{.step = 2}})`.
Output slice(Input x, std::initializer_list<Subscript> subscripts);
/// Takes a part of `x` by a list of subscripts that the program puts together.
Output slice(Input x, const std::vector<Subscript>& subscripts);

/// The block of `x` that starts at `begin` and has the extents `size`, in which -1 means the rest of an axis.
Output block(Input x, const ShapeInput& begin, const ShapeInput& size);

/// `x` with the order along each of `axes` reversed.
Output reverse(Input x, const std::vector<int>& axes);

}  // namespace symgrad
