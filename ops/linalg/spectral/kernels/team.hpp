#pragma once

#include "../../../../autodiff/cpu/gemm.hpp"
#include "../../../../autodiff/cpu/thread_pool.hpp"
#include "matrix.hpp"

namespace symgrad::detail::spectral {

struct ProductOptions {
  bool transposes_a = false;
  bool transposes_b = false;
  bool accumulates = false;
};

/// The threads that work on one matrix. Results have the same bits however many they are.
class Team {
 public:
  static constexpr int most_parts = 8;

  /// Without a pool, the caller works alone. `scratch` has `gemm_scratch_bytes`, and with a pool `most_parts` times
  /// that.
  Team(ThreadPool* pool, std::byte* scratch);

  /// Calls `work(part, alone)` for each of at most `most_parts` parts. `alone` is a team of just the thread that runs
  /// the part.
  template <class Work>
  void share(int64_t parts, const Work& work) const {
    if (pool_ == nullptr || parts == 1) {
      for (int64_t part = 0; part < parts; ++part) work(part, Team(nullptr, scratch_));
      return;
    }
    pool_->run(parts, [&](int64_t part, int) { work(part, Team(nullptr, scratch_ + part * gemm_scratch_bytes)); });
  }

  /// How many parts a pass over this many elements is cut into. It does not depend on the number of threads, so it may
  /// decide the order of a sum.
  static int64_t parts_of_pass(int64_t elements);

  /// Calls `work(first, count, alone)` for ranges of the columns of a matrix of that shape.
  template <class Work>
  void share_columns(int64_t rows, int64_t columns, const Work& work) const {
    constexpr int64_t least_columns = 16;
    const int64_t parts = std::min(parts_of_pass(rows * columns), columns / least_columns);
    if (parts <= 1) return work(0, columns, *this);
    share(parts, [&](int64_t part, const Team& alone) {
      const int64_t first = columns * part / parts;
      work(first, columns * (part + 1) / parts - first, alone);
    });
  }

  /// c = a b.
  template <class T = double>
  void multiply(const MatrixOf<T>& c, const MatrixOf<T>& a, const MatrixOf<T>& b, ProductOptions options = {}) const;

 private:
  ThreadPool* pool_;
  std::byte* scratch_;
  const GemmKernels& gemms_;
};

}  // namespace symgrad::detail::spectral
