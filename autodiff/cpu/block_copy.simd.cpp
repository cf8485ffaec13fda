#include "block_copy.hpp"

#include <algorithm>

#include "simd.hpp"

namespace symgrad::detail {
namespace {

using namespace simd;

// Elements of 4 and 8 bytes are moved as floats and doubles. Moves and shuffles leave their bits alone.
template <class T>
void copy_one_by_one(T* to, const T* from, const Block b) {
  for (std::int64_t row = 0; row < b.rows; ++row) {
#pragma GCC unroll 4
    for (std::int64_t column = 0; column < b.columns; ++column) {
      std::memcpy(to + row * b.to_row + column, from + row * b.from_row + column * b.from_column, sizeof(T));
    }
  }
}

template <class T, class In, class Out>
SYMGRAD_INLINE void transpose_square(T* to, const T* from, const Block& b, int rows, int columns, In in, Out out) {
  Batch<T> square[lanes<T>];
  SYMGRAD_UNROLL
  for (int i = 0; i < lanes<T>; ++i) square[i] = i < columns ? in.load(from + i * b.from_column) : Batch<T>(0);
  transpose<T>(square);
  SYMGRAD_UNROLL
  for (int i = 0; i < lanes<T>; ++i) {
    if (i < rows) out.store(to + i * b.to_row, square[i]);
  }
}

template <class T>
void copy_transposed(T* to, const T* from, const Block b) {
  constexpr std::int64_t side = lanes<T>;
  for (std::int64_t column = 0; column < b.columns; column += side) {
    for (std::int64_t row = 0; row < b.rows; row += side) {
      T* target = to + row * b.to_row + column;
      const T* source = from + row + column * b.from_column;
      const auto rows = static_cast<int>(std::min(side, b.rows - row));
      const auto columns = static_cast<int>(std::min(side, b.columns - column));
      if (rows == side && columns == side) {
        transpose_square(target, source, b, side, side, Whole<T>(), Whole<T>());
      } else {
        transpose_square(target, source, b, rows, columns, Tail<T>(rows), Tail<T>(columns));
      }
    }
  }
}

// One of the shuffles that make vector `Result` of a narrow transpose: it merges in the lanes from vector `Source`.
template <int Width, bool Splits, int Result, int Source>
struct NarrowPick {
  static constexpr int lane(int i, int lanes) {
    const int place = Result * lanes + i;
    const int from = Splits ? i * Width + Result : place % Width * lanes + place / Width;
    if (from / lanes == Source) return lanes + from % lanes;
    return Source == 1 && from < lanes ? from : i;
  }
};

template <int Width, bool Splits, int Result, class T>
SYMGRAD_INLINE Batch<T> pick_narrow(const Batch<T> (&in)[Width]) {
  Batch<T> result = in[0];
  [&]<int... Earlier>(std::integer_sequence<int, Earlier...>) {
    ((result = shuffle<NarrowPick<Width, Splits, Result, Earlier + 1>>(result, in[Earlier + 1])), ...);
  }(std::make_integer_sequence<int, Width - 1>());
  return result;
}

// Splits adjacent records of `Width` elements into that many rows, or joins the rows into records.
template <int Width, bool Splits, class T>
void copy_narrow(T* to, const T* from, const Block& b) {
  const std::int64_t records = Splits ? b.columns : b.rows;
  const std::int64_t from_step = Splits ? lanes<T> : b.from_column;
  const std::int64_t to_step = Splits ? b.to_row : lanes<T>;
  for (std::int64_t next = 0; next < records; next += lanes<T>) {
    const std::int64_t first = std::min(next, records - lanes<T>);  // The last vectors overlap those before.
    Batch<T> in[Width];
    SYMGRAD_UNROLL
    for (int i = 0; i < Width; ++i) in[i] = load(from + first * (Splits ? Width : 1) + i * from_step);
    [&]<int... I>(std::integer_sequence<int, I...>) {
      (store(to + first * (Splits ? 1 : Width) + I * to_step, pick_narrow<Width, Splits, I>(in)), ...);
    }(std::make_integer_sequence<int, Width>());
  }
}

// Copies the block if it is a transpose from or to at most `Width` columns, and otherwise returns false.
template <class T, int Width = most_narrow_columns>
bool try_narrow(T* to, const T* from, const Block& b) {
  if constexpr (Width >= 2) {
    const bool splits = b.rows == Width && b.from_column == Width && b.columns >= lanes<T>;
    const bool joins = b.columns == Width && b.to_row == Width && b.rows >= lanes<T>;
    if (!splits && !joins) return try_narrow<T, Width - 1>(to, from, b);
    splits ? copy_narrow<Width, true>(to, from, b) : copy_narrow<Width, false>(to, from, b);
  }
  return Width >= 2;
}

// `read(row, i, part)` gives the vector at column `i`. A row's last vector overlaps the one before, if there is one.
template <class T, class Read>
SYMGRAD_INLINE void copy_rows(T* to, const T* from, const Block& b, const Read& read) {
  const auto for_each_row = [&](const auto& copy) {
    for (std::int64_t row = 0; row < b.rows; ++row, to += b.to_row, from += b.from_row) copy();
  };
  const std::int64_t last = b.columns - lanes<T>;
  const auto copy_vector = [&](std::int64_t i) { store(to + i, read(from, i, Whole<T>())); };
  if (last < 0) {
    const Tail<T> part(b.columns);
    for_each_row([&] { part.store(to, read(from, 0, part)); });
  } else if (last <= lanes<T>) {
    for_each_row([&] {
      copy_vector(0);
      copy_vector(last);
    });
  } else {
    for_each_row([&] {
      std::int64_t i = 0;
      for (; i + lanes<T> < last; i += 2 * lanes<T>) {
        copy_vector(i);
        copy_vector(i + lanes<T>);
      }
      if (i < last) copy_vector(i);
      copy_vector(last);
    });
  }
}

struct Backwards {
  static constexpr int lane(int i, int lanes) { return lanes - 1 - i; }
};

template <class T>
void copy_wide(void* destination, const void* source, const Block& block) {
  const Block b = block;
  T* to = static_cast<T*>(destination);
  const T* from = static_cast<const T*>(source);
  if (b.columns <= 1) {
#pragma GCC unroll 4
    for (std::int64_t row = 0; row < b.rows * b.columns; ++row) {
      std::memcpy(to + row * b.to_row, from + row * b.from_row, sizeof(T));
    }
  } else if (b.from_column == 1) {
    copy_rows(to, from, b, [](const T* row, std::int64_t i, auto part) { return part.load(row + i); });
  } else if (b.from_column == 0) {
    copy_rows(to, from, b, [](const T* row, std::int64_t, auto) {
      T element;
      std::memcpy(&element, row, sizeof(T));
      return Batch<T>(element);
    });
  } else if (b.from_column == -1 && b.columns >= lanes<T>) {
    copy_rows(to, from, b, [](const T* row, std::int64_t i, auto /*part*/) {
      const Batch<T> forwards = load(row - i - (lanes<T> - 1));
      return shuffle<Backwards>(forwards, forwards);
    });
  } else if (b.from_row != 1 || !try_narrow(to, from, b)) {
    const bool fills_squares = b.from_row == 1 && std::min(b.rows, b.columns) >= std::max(3, lanes<T> / 2);
    fills_squares ? copy_transposed(to, from, b) : copy_one_by_one(to, from, b);
  }
}

// Copies elements of 1 or 2 bytes. A transpose goes strip by strip, so that the cache lines that it reads stay in the
// cache.
template <class T>
void copy_short(void* destination, const void* source, const Block& b) {
  auto* to = static_cast<T*>(destination);
  const auto* from = static_cast<const T*>(source);
  if (b.from_column != 0 && b.from_column != 1) {
    constexpr std::int64_t strip = 32;
    for (std::int64_t first = 0; first < b.columns; first += strip) {
      const Block part = {b.rows, std::min(strip, b.columns - first), b.from_row, b.from_column, b.to_row};
      copy_one_by_one(to + first, from + first * b.from_column, part);
    }
    return;
  }
  for (std::int64_t row = 0; row < b.rows; ++row, to += b.to_row, from += b.from_row) {
    if (b.from_column == 1) std::copy_n(from, b.columns, to);
    if (b.from_column == 0) std::fill_n(to, b.columns, *from);
  }
}

}  // namespace

template <>
const CopyKernels& kernel_table<CopyKernels, simd::isa>() {
  static constexpr CopyKernels table = {
      {copy_short<std::uint8_t>, copy_short<std::uint16_t>, copy_wide<float>, copy_wide<double>}};
  return table;
}

}  // namespace symgrad::detail
