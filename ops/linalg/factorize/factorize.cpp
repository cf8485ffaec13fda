#include "factorize.hpp"

// A user's own Eigen, compiled with other flags, must not share template instances with this one.
#define Eigen SymgradEigen  // NOLINT(readability-identifier-naming)
// Block sizes, and so the bits of results, must not depend on the processor's caches or on OpenMP.
#define EIGEN_NO_CPUID
#define EIGEN_DONT_PARALLELIZE
#include <Eigen/Cholesky>
#include <algorithm>

namespace symgrad::detail {
namespace {

using Eigen::Index;
using InPlace = Eigen::Ref<Eigen::MatrixXd>;

// A kernel may not allocate. Eigen packs operands of up to this order on the stack, and larger ones on the heap.
constexpr Index tile = 128;
static_assert(tile * tile * sizeof(double) <= EIGEN_STACK_ALLOCATION_LIMIT);

InPlace mapped(const DenseMatrix& matrix) {
  return Eigen::Map<Eigen::MatrixXd>(matrix.data, matrix.rows, matrix.columns);
}

// Calls `visit(first, length)` for each tile from `first` up to `last`.
template <class Visit>
void for_each_tile(Index first, Index last, const Visit& visit) {
  for (; first < last; first += tile) visit(first, std::min(tile, last - first));
}

// c -= a b.
template <class Left, class Right>
void subtract_product(InPlace c, const Left& a, const Right& b) {
  for_each_tile(0, c.cols(), [&](Index j, Index columns) {
    for_each_tile(0, a.cols(), [&](Index k, Index depth) {
      for_each_tile(0, c.rows(), [&](Index i, Index rows) {
        c.block(i, j, rows, columns).noalias() -= a.block(i, k, rows, depth) * b.block(k, j, depth, columns);
      });
    });
  });
}

template <int Part>
void substitute(InPlace a, InPlace b) {
  constexpr bool is_upper = Part == Eigen::Upper;
  for_each_tile(0, a.rows(), [&](Index done, Index rows) {
    const Index rest = a.rows() - done - rows;
    const Index first = is_upper ? rest : done;
    const Index first_of_rest = is_upper ? 0 : done + rows;
    for_each_tile(0, b.cols(), [&](Index j, Index columns) {
      a.block(first, first, rows, rows).triangularView<Part>().solveInPlace(b.block(first, j, rows, columns));
    });
    subtract_product(b.middleRows(first_of_rest, rest), InPlace(a.block(first_of_rest, first, rest, rows)),
                     InPlace(b.middleRows(first, rows)));
  });
}

// The same for the transpose of that part.
template <int Part>
void substitute_transposed(InPlace a, InPlace b) {
  constexpr bool goes_up = Part != Eigen::Upper;
  for_each_tile(0, a.rows(), [&](Index done, Index rows) {
    const Index first = goes_up ? a.rows() - done - rows : done;
    const Index first_done = goes_up ? first + rows : 0;
    subtract_product(b.middleRows(first, rows), a.block(first_done, first, done, rows).transpose(),
                     InPlace(b.middleRows(first_done, done)));
    for_each_tile(0, b.cols(), [&](Index j, Index columns) {
      a.block(first, first, rows, rows)
          .triangularView<Part>()
          .transpose()
          .solveInPlace(b.block(first, j, rows, columns));
    });
  });
}

// Gaussian elimination within the columns from `first` up to `last`. Rows are exchanged whole, in `b` too, so that
// no permutation needs to be stored. Returns the sign of the exchanges.
double eliminate(InPlace& a, InPlace& b, Index first, Index last) {
  if (last - first > 16) {
    const Index left = (last - first) / 2;
    const Index middle = first + left;
    const Index below = a.rows() - middle;
    const double sign = eliminate(a, b, first, middle);
    const InPlace u = a.block(first, middle, left, last - middle);
    substitute<Eigen::UnitLower>(a.block(first, first, left, left), u);
    subtract_product(a.block(middle, middle, below, last - middle), InPlace(a.block(middle, first, below, left)), u);
    return sign * eliminate(a, b, middle, last);
  }
  double sign = 1;
  for (Index k = first; k < last; ++k) {
    const Index below = a.rows() - k - 1;
    Index pivot = 0;
    if (a.col(k).tail(below + 1).cwiseAbs().maxCoeff(&pivot) != 0) {
      if (pivot != 0) {
        a.row(k).swap(a.row(k + pivot));
        if (b.size() > 0) b.row(k).swap(b.row(k + pivot));
        sign = -sign;
      }
      a.col(k).tail(below) /= a(k, k);
    }
    for (Index j = k + 1; j < last; ++j) a.col(j).tail(below) -= a(k, j) * a.col(k).tail(below);
  }
  return sign;
}

}  // namespace

bool factor_cholesky(const DenseMatrix& a) {
  InPlace matrix = mapped(a);
  for (Index k = 0; k < a.rows; k += tile) {
    const Index width = std::min(tile, a.rows - k);
    InPlace corner = matrix.block(k, k, width, width);
    if (Eigen::LLT<InPlace>(corner).info() != Eigen::Success) return false;
    for_each_tile(k + width, a.rows, [&](Index i, Index rows) {
      InPlace strip = matrix.block(i, k, rows, width);
      corner.transpose().triangularView<Eigen::Upper>().solveInPlace<Eigen::OnTheRight>(strip);
      const Index between = i - k - width;
      subtract_product(matrix.block(i, k + width, rows, between), strip,
                       matrix.block(k + width, k, between, width).transpose());
      matrix.block(i, i, rows, rows).selfadjointView<Eigen::Lower>().rankUpdate(strip, -1);
    });
  }
  return true;
}

double factor_lu(const DenseMatrix& a, const DenseMatrix& b) {
  InPlace matrix = mapped(a);
  InPlace sides = mapped(b);
  return eliminate(matrix, sides, 0, a.rows);
}

void solve_triangle(const DenseMatrix& a, Triangle part, const DenseMatrix& b) {
  if (part == Triangle::lower) substitute<Eigen::Lower>(mapped(a), mapped(b));
  if (part == Triangle::unit_lower) substitute<Eigen::UnitLower>(mapped(a), mapped(b));
  if (part == Triangle::upper) substitute<Eigen::Upper>(mapped(a), mapped(b));
  if (part == Triangle::transposed_unit_lower) substitute_transposed<Eigen::UnitLower>(mapped(a), mapped(b));
  if (part == Triangle::transposed_upper) substitute_transposed<Eigen::Upper>(mapped(a), mapped(b));
}

}  // namespace symgrad::detail
