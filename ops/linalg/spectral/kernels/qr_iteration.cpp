// The implicit QR algorithm, with Wilkinson's shift.
#include <cmath>
#include <utility>

#include "band.hpp"
#include "rotation.hpp"

namespace symgrad::detail::spectral {
namespace {

/// Finds the unreduced blocks of a band, deflating from its end, until it is diagonal.
class UnreducedBlocks {
 public:
  explicit UnreducedBlocks(const Band& band)
      : last(band.order - 1),
        band_(band),
        norm_(
            std::max(vectorised().largest(band.diagonal, band.order), vectorised().largest(band.off_diagonal, last))) {}

  /// False if there is none left, or if it takes too many sweeps.
  bool find_next() {
    for (; last > 0 && splits_before(last); --last) sweeps_ = 0;
    if (last <= 0) return false;
    first = last - 1;
    while (first > 0 && !splits_before(first)) --first;
    return ++sweeps_ <= most_sweeps;
  }
  bool is_diagonal() const { return last <= 0; }

  /// The absolute threshold: tiny at first, so that small values keep their digits, and ε norm if convergence is slow.
  double negligible() const { return epsilon * norm_ * (sweeps_ < strict_sweeps ? epsilon * epsilon : 1); }

  int64_t first = 0, last;

 private:
  static constexpr int strict_sweeps = 30;
  static constexpr int most_sweeps = 300;

  bool splits_before(int64_t i) const {
    const double neighbours = std::abs(band_.diagonal[i - 1]) + std::abs(band_.diagonal[i]);
    if (std::abs(band_.off_diagonal[i - 1]) > std::max(epsilon / 4 * neighbours, negligible())) return false;
    band_.off_diagonal[i - 1] = 0;
    return true;
  }

  Band band_;
  double norm_;
  int sweeps_ = 0;
};

// The eigenvalue of [[a, b], [b, c]] that is nearer to c.
double wilkinson_shift(double a, double b, double c) {
  const double half = (a - c) / 2;
  const double divisor = half + std::copysign(Rotation(half, b).length, half);
  return divisor == 0 ? c : c - b * (b / divisor);
}

void sweep_tridiagonal(const Band& t, int64_t first, int64_t last, const Matrix& z) {
  double* d = t.diagonal;
  double* e = t.off_diagonal;
  double x = d[first] - wilkinson_shift(d[last - 1], e[last - 1], d[last]);
  double bulge = e[first];
  for (int64_t i = first; i < last; ++i) {
    const Rotation r(x, bulge);
    if (i > first) e[i - 1] = r.length;
    const double mixed = r.s * (d[i + 1] - d[i]) + 2 * r.c * e[i];
    d[i] += r.s * mixed;
    d[i + 1] -= r.s * mixed;
    x = e[i] = r.c * mixed - e[i];
    if (i + 1 < last) {
      bulge = r.s * e[i + 1];
      e[i + 1] *= r.c;
    }
    r.apply(z, i, i + 1);
  }
}

// Golub and Kahan's step: an implicit QR step on BᵀB.
void sweep_bidiagonal(const Band& b, int64_t first, int64_t last, const Matrix& u, const Matrix& v) {
  double* d = b.diagonal;
  double* e = b.off_diagonal;
  const double above = last - 1 > first ? e[last - 2] : 0;
  const double shift = wilkinson_shift(d[last - 1] * d[last - 1] + above * above, d[last - 1] * e[last - 1],
                                       d[last] * d[last] + e[last - 1] * e[last - 1]);
  double x = d[first] * d[first] - shift;
  double bulge = d[first] * e[first];
  for (int64_t i = first; i < last; ++i) {
    const Rotation right(x, bulge);
    if (i > first) e[i - 1] = right.length;
    const Rotation left(right.c * d[i] + right.s * e[i], right.s * d[i + 1]);
    const double upper = right.c * e[i] - right.s * d[i];
    const double lower = right.c * d[i + 1];
    d[i] = left.length;
    x = e[i] = left.c * upper + left.s * lower;
    d[i + 1] = left.c * lower - left.s * upper;
    if (i + 1 < last) {
      bulge = left.s * e[i + 1];
      e[i + 1] *= left.c;
    }
    right.apply(v, i, i + 1);
    left.apply(u, i, i + 1);
  }
}

// Zeroes the off-diagonal element of a row whose diagonal element is zero, by chasing it along the row with rotations.
void clear_row(const Band& b, int64_t row, int64_t last, const Matrix& u) {
  double entry = std::exchange(b.off_diagonal[row], 0);
  for (int64_t i = row + 1; i <= last; ++i) {
    const Rotation rotation(b.diagonal[i], entry);
    b.diagonal[i] = rotation.length;
    rotation.apply(u, i, row);
    if (i == last) break;
    entry = -rotation.s * b.off_diagonal[i];
    b.off_diagonal[i] *= rotation.c;
  }
}

// Scales a tiny band up while this object lives, so that the squares of its significant elements do not underflow. The
// destructor scales the diagonal back.
class Normalized {
 public:
  explicit Normalized(const Band& band) : band_(band) {
    const double norm = std::max(vectorised().largest(band.diagonal, band.order),
                                 vectorised().largest(band.off_diagonal, band.order - 1));
    if (norm == 0 || norm > 0x1p-100) return;
    factor_ = std::ldexp(1.0, std::ilogb(norm));
    vectorised().scale(band.diagonal, band.diagonal, band.order, 1 / factor_);
    vectorised().scale(band.off_diagonal, band.off_diagonal, band.order - 1, 1 / factor_);
  }
  Normalized(const Normalized&) = delete;
  Normalized& operator=(const Normalized&) = delete;
  ~Normalized() {
    if (factor_ != 1) vectorised().scale(band_.diagonal, band_.diagonal, band_.order, factor_);
  }

 private:
  Band band_;
  double factor_ = 1;
};

}  // namespace

bool iterate_tridiagonal(const Band& t, const Matrix& z) {
  const Normalized normalized(t);
  UnreducedBlocks blocks(t);
  while (blocks.find_next()) sweep_tridiagonal(t, blocks.first, blocks.last, z);
  return blocks.is_diagonal();
}

bool iterate_bidiagonal(const Band& b, const Matrix& u, const Matrix& v) {
  const Normalized normalized(b);
  UnreducedBlocks blocks(b);
  while (blocks.find_next()) {
    int64_t zero = blocks.last;
    while (zero >= blocks.first && std::abs(b.diagonal[zero]) > blocks.negligible()) --zero;
    if (zero < blocks.first) {
      sweep_bidiagonal(b, blocks.first, blocks.last, u, v);
      continue;
    }
    b.diagonal[zero] = 0;
    if (zero < blocks.last) clear_row(b, zero, blocks.last, u);
    if (zero > blocks.first) clear_column(b.diagonal, b.off_diagonal, blocks.first, zero - 1, v);
  }
  for (int64_t j = 0; j < b.order; ++j) {
    if (b.diagonal[j] < 0) vectorised().scale(u.column(j), u.column(j), u.rows, -1);
    b.diagonal[j] = std::abs(b.diagonal[j]);
  }
  return blocks.is_diagonal();
}

}  // namespace symgrad::detail::spectral
