#include "team.hpp"

#include <bit>

#include "../../../../autodiff/cpu/dispatch.hpp"

namespace symgrad::detail::spectral {

Team::Team(ThreadPool* pool, std::byte* scratch) : pool_(pool), scratch_(scratch), gemms_(kernels<GemmKernels>()) {}

int64_t Team::parts_of_pass(int64_t elements) {
  constexpr int64_t least_shared = 32 << 10;
  constexpr int64_t part_elements = 128 << 10;
  if (elements < least_shared) return 1;
  return std::bit_floor<std::uint64_t>(std::clamp<int64_t>(elements / part_elements, 2, most_parts));
}

// A Gemm is row-major, so it gets the transposes: cᵀ = bᵀ aᵀ.
template <class T>
void Team::multiply(const MatrixOf<T>& c, const MatrixOf<T>& a, const MatrixOf<T>& b, ProductOptions options) const {
  const GemmFunction gemm = gemms_.for_dtype(dtype_of<T>);
  constexpr int64_t least_part_products = 200'000;
  constexpr int64_t least_part_columns = 24;
  Gemm whole = {.m = c.columns,
                .n = c.rows,
                .k = options.transposes_a ? a.rows : a.columns,
                .a_row = options.transposes_b ? 1 : b.step,
                .a_column = options.transposes_b ? b.step : 1,
                .b_row = options.transposes_a ? 1 : a.step,
                .b_column = options.transposes_a ? a.step : 1,
                .c_row = c.step,
                .accumulate = options.accumulates};
  if (pool_ == nullptr || whole.n == 1) return gemm(whole, b.data, a.data, c.data, scratch_);
  const int64_t worthwhile = std::min(whole.m * whole.n * whole.k / least_part_products, whole.m / least_part_columns);
  const int64_t parts = std::clamp<int64_t>(worthwhile, 1, std::min(pool_->cores(), most_parts));
  whole.depth = whole.depth_for(sizeof(T));
  share(parts, [&](int64_t part, const Team& alone) {
    const int64_t first = whole.m * part / parts;
    Gemm own = whole;
    own.m = whole.m * (part + 1) / parts - first;
    gemm(own, b.data + whole.a_offset(first, 0), a.data, c.column(first), alone.scratch_);
  });
}

template void Team::multiply(const Matrix&, const Matrix&, const Matrix&, ProductOptions) const;
template void Team::multiply(const MatrixOf<float>&, const MatrixOf<float>&, const MatrixOf<float>&,
                             ProductOptions) const;

}  // namespace symgrad::detail::spectral
