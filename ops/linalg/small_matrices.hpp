// Small matrices as scalars of a kernel, so that an algorithm on them is written out as straight-line code.
#pragma once

#include "../../autodiff/compiler/kernels/lowering.hpp"
#include "matmul.hpp"

namespace symgrad::detail {

struct ScalarMatrix {
  std::int64_t rows, columns;
  List<Ref> elements;  // Row-major.

  ScalarMatrix(std::int64_t rows, std::int64_t columns, Ref each)
      : rows(rows), columns(columns), elements(rows * columns, each) {}

  Ref& operator()(std::int64_t row, std::int64_t column) { return elements[row * columns + column]; }
  Ref operator()(std::int64_t row, std::int64_t column) const { return elements[row * columns + column]; }
  ScalarMatrix transposed() const;
};

using ScalarMatrices = std::vector<ScalarMatrix>;

/// Lowers an op on a batch of small matrices: for each, it sets the outputs to `results(inputs)`, computed in `dtype`.
/// `depth` is the number of products in each element of output 0. Returns false if that would be too much code.
bool lower_matrices(LowerContext& c, DType dtype, std::int64_t depth,
                    const std::function<ScalarMatrices(ScalarMatrices&)>& results);

bool lower_product(LowerContext& c, MatMulOptions options);

}  // namespace symgrad::detail
