#include "block_copy.hpp"

#include <algorithm>

#include "simd.hpp"

namespace symgrad::detail {
namespace {

using namespace simd;

// Elements of 4 and 8 bytes travel as floats and doubles. Moves and shuffles leave their bits alone.
template <class T>
void copy_one_by_one(T* to, const T* from, const Block& b) {
  for (std::int64_t row = 0; row < b.rows; ++row) {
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

template <class T>
void copy_wide(void* destination, const void* source, const Block& block) {
  const Block b = block;
  T* to = static_cast<T*>(destination);
  const T* from = static_cast<const T*>(source);
  if (b.columns <= 1) {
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
  } else if (b.from_row == 1 && b.rows * b.columns >= 4 * lanes<T> && std::min(b.rows, b.columns) > 2) {
    copy_transposed(to, from, b);
  } else {
    copy_one_by_one(to, from, b);
  }
}

void copy_bytes(void* destination, const void* source, const Block& b) {
  auto* to = static_cast<std::uint8_t*>(destination);
  const auto* from = static_cast<const std::uint8_t*>(source);
  if (b.from_column != 0 && b.from_column != 1) {
    copy_one_by_one(to, from, b);
    return;
  }
  for (std::int64_t row = 0; row < b.rows; ++row, to += b.to_row, from += b.from_row) {
    if (b.from_column == 1) std::memcpy(to, from, b.columns);
    if (b.from_column == 0) std::memset(to, *from, b.columns);
  }
}

}  // namespace

template <>
const CopyKernels& kernel_table<CopyKernels, simd::isa>() {
  static constexpr CopyKernels table = {copy_bytes, copy_wide<float>, copy_wide<double>};
  return table;
}

}  // namespace symgrad::detail
