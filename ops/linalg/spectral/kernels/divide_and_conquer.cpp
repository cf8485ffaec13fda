// Divide and conquer splits a band in two, and solves each half. In the basis of the halves' vectors, a tridiagonal
// matrix becomes D + z zᵀ with D diagonal. A bidiagonal one becomes a matrix M that is D with one row, where D is 0,
// replaced by z. Since MᵀM = D² + z zᵀ, one merge serves both.
#include <cmath>
#include <numeric>
#include <tuple>
#include <utility>

#include "band.hpp"
#include "rotation.hpp"
#include "secular.hpp"

namespace symgrad::detail::spectral {
namespace {

constexpr int64_t most_undivided_order = 24;

class Merge {
 public:
  /// `v` and `u` are block diagonal, with a first block of `split` rows and columns. For a tridiagonal matrix, `u` has
  /// no rows. For a bidiagonal one, z is row `split - 1`.
  Merge(double* d, double* z, const Matrix& v, const Matrix& u, int64_t split, Memory memory)
      : d_(d),
        z_(z),
        v_(v),
        u_(u),
        split_(split),
        order_(v.columns),
        zero_pole_(u.rows > 0 ? split - 1 : -1),
        memory_(memory),
        states_(memory_.take<State>(order_)),
        ascending_(memory_.take<int64_t>(order_)) {
    for (int64_t j = 0; j < order_; ++j) states_[j] = j < split ? State::top : State::bottom;
  }

  /// Marks a column that has non-zero elements in both blocks.
  void mark_mixed(int64_t j) { states_[j] = State::mixed; }

  void run(const Team& team) {
    const double largest_z = vectorised().largest(z_, order_);
    const double norm = std::max(vectorised().largest(d_, order_), is_squared() ? largest_z : largest_z * largest_z);
    if (norm == 0) return;
    const int half_exponent = std::clamp(std::ilogb(norm) / 2, -510, 510);
    const double unit = std::ldexp(1.0, 2 * half_exponent);
    vectorised().scale(d_, d_, order_, 1 / unit);
    vectorised().scale(z_, z_, order_, is_squared() ? 1 / unit : std::ldexp(1.0, -half_exponent));
    deflate(2 * epsilon * (norm / unit));
    solve(team);
    vectorised().scale(d_, d_, order_, unit);
  }

 private:
  // Where a column is non-zero. Columns are grouped in this order, so that the products skip the blocks of zeros.
  enum class State : int64_t { top, mixed, bottom, deflated };

  bool is_squared() const { return zero_pole_ >= 0; }

  // A column is deflated if its element of z is negligible, or if a Givens rotation with a column of nearly the same
  // value makes it so.
  void deflate(double tolerance) {
    std::iota(ascending_, ascending_ + order_, 0);
    std::sort(ascending_, ascending_ + order_, [&](int64_t i, int64_t j) {
      return d_[i] != d_[j] ? d_[i] < d_[j] : std::pair(i != zero_pole_, i) < std::pair(j != zero_pole_, j);
    });
    const double weight = is_squared() ? 1 : std::sqrt(vectorised().dot(z_, z_, order_));
    int64_t previous = -1;
    for (int64_t rank = 0; rank < order_; ++rank) {
      const int64_t j = ascending_[rank];
      if (j == zero_pole_) {
        z_[j] = std::copysign(std::max(std::abs(z_[j]), tolerance), z_[j]);
      } else if (std::abs(z_[j]) * weight <= tolerance) {
        states_[j] = State::deflated;
      } else {
        if (is_squared()) d_[j] = std::max(d_[j], tolerance);
        if (previous >= 0) join_if_close(previous, j, tolerance);
        previous = j;
      }
    }
  }

  void join_if_close(int64_t lower, int64_t upper, double tolerance) {
    const Rotation rotation(z_[upper], z_[lower]);
    const double gap = d_[upper] - d_[lower];
    if (std::abs(gap * rotation.c * rotation.s) > tolerance) return;
    rotation.apply(v_, upper, lower);
    rotation.apply(u_, upper, lower);
    z_[upper] = rotation.length;
    const double moved = gap * rotation.s * rotation.s;
    d_[upper] = std::max(d_[upper] - moved, d_[lower]);
    d_[lower] += moved;
    if (states_[upper] != states_[lower]) states_[upper] = State::mixed;
    states_[lower] = State::deflated;
  }

  // Leaves the new vectors in the first columns, and those that were deflated after them.
  void solve(const Team& team) {
    int64_t* places = memory_.take<int64_t>(order_);
    double* d = memory_.take(order_);
    double* z = memory_.take(order_);
    int64_t ends[4] = {};
    for (int64_t state = 0, place = 0; state < 4; ends[state++] = place) {
      for (int64_t j = 0; j < order_; ++j) {
        if (states_[j] != static_cast<State>(state)) continue;
        d[place] = d_[j];
        z[place] = z_[j];
        places[j] = place++;
      }
    }
    const int64_t kept = ends[2];
    if (kept == 0) return;
    std::transform(ascending_, ascending_ + order_, ascending_, [&](int64_t j) { return places[j]; });
    std::ignore = std::remove_if(ascending_, ascending_ + order_, [&](int64_t place) { return place >= kept; });
    const Matrix vectors = memory_.matrix(kept, kept);
    std::copy_n(d, order_, d_);
    solve_secular({d, z, ascending_, kept, is_squared()}, d_, vectors, team, memory_);

    double* factors = z;
    const auto normalize = [&](int64_t i, double* vector) {
      factors[i] = 1 / std::sqrt(vectorised().dot(vector, vector, kept));
      vectorised().scale(vector, vector, kept, factors[i]);
    };
    const auto change_basis = [&](const Matrix& basis, const auto& finish_vector) {
      const Matrix old = Memory(memory_).matrix(basis.rows, order_);
      team.share_columns(basis.rows, order_, [&](int64_t first, int64_t count, const Team&) {
        for (int64_t j = first; j < first + count; ++j) {
          std::copy_n(basis.column(j), basis.rows, old.column(places[j]));
          if (j < kept) finish_vector(j, vectors.column(j));
        }
      });
      basis.from(0, kept).assign(old.from(0, kept));
      const int64_t below = basis.rows - split_;
      team.multiply(basis.block(0, 0, split_, kept), old.block(0, 0, split_, ends[1]),
                    vectors.block(0, 0, ends[1], kept));
      team.multiply(basis.block(split_, 0, below, kept), old.block(split_, ends[0], below, kept - ends[0]),
                    vectors.from(ends[0], 0));
    };
    change_basis(v_, normalize);
    if (!is_squared()) return;
    // A left vector is the matrix times the right one.
    change_basis(u_, [&](int64_t i, double* vector) {
      for (int64_t j = 0; j < kept; ++j) vector[j] *= d[j];
      vector[places[zero_pole_]] = -factors[i];
      normalize(i, vector);
    });
  }

  double* d_;
  double* z_;
  Matrix v_, u_;
  int64_t split_, order_, zero_pole_;
  Memory memory_;
  State* states_;
  int64_t* ascending_;
};

}  // namespace

int64_t divide_and_conquer_memory(int64_t order) {
  if (order <= most_undivided_order) return 0;
  return 2 * order * order + 6 * order + 8 * Memory::padding + secular_memory(order);
}

bool divide_tridiagonal(const Band& t, const Matrix& z, const Team& team, Memory memory) {
  if (t.order <= most_undivided_order) return iterate_tridiagonal(t, z);
  const int64_t split = t.order / 2;
  const double link = t.off_diagonal[split - 1];
  t.diagonal[split - 1] -= std::abs(link);
  t.diagonal[split] -= std::abs(link);
  if (!divide_tridiagonal(t.part(0, split), z.block(0, 0, split, split), team, memory)) return false;
  if (!divide_tridiagonal(t.part(split, t.order - split), z.from(split, split), team, memory)) return false;
  double* row = memory.take(t.order);
  const double root = std::sqrt(std::abs(link));
  for (int64_t j = 0; j < t.order; ++j)
    row[j] = j < split ? root * z(split - 1, j) : std::copysign(root, link) * z(split, j);
  Merge(t.diagonal, row, z, {}, split, memory).run(team);
  return true;
}

// A subproblem may have one more column than rows, and `v` is then larger by one. Its last vector spans the null space.
bool divide_bidiagonal(const Band& b, const Matrix& u, const Matrix& v, const Team& team, Memory memory) {
  const int64_t n = b.order;
  const bool is_wide = v.columns > n;
  if (n <= most_undivided_order) {
    if (is_wide) clear_column(b.diagonal, b.off_diagonal, 0, n - 1, v);
    return iterate_bidiagonal(b, u, v);
  }
  const int64_t middle = n / 2;
  const int64_t split = middle + 1;
  if (!divide_bidiagonal(b.part(0, middle), u.block(0, 0, middle, middle), v.block(0, 0, split, split), team, memory) ||
      !divide_bidiagonal(b.part(split, n - split), u.from(split, split), v.from(split, split), team, memory)) {
    return false;
  }
  double* row = memory.take(v.columns);
  for (int64_t j = 0; j < v.columns; ++j)
    row[j] = j < split ? b.diagonal[middle] * v(middle, j) : b.off_diagonal[middle] * v(split, j);
  b.diagonal[middle] = 0;
  Merge merge(b.diagonal, row, v.first_columns(n), u, split, memory);
  if (is_wide) {
    const Rotation rotation(row[middle], row[n]);
    rotation.apply(v, middle, n);
    row[middle] = rotation.length;
    merge.mark_mixed(middle);
  }
  merge.run(team);
  return true;
}

}  // namespace symgrad::detail::spectral
