// One task takes one matrix, and a block of its queries at a time. The gradient computes the weights again.
//
// What is hidden has a weight of 0, and 0 times inf or NaN is NaN. So a matrix whose results are not all finite is
// computed a second time, guarded: with products in which a zero wins. Finite results have the same bits either way.
#include "attention_kernel.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "../../autodiff/cpu/block_copy.hpp"
#include "../../autodiff/cpu/dispatch.hpp"
#include "../../autodiff/cpu/finite.hpp"
#include "../../autodiff/cpu/gemm.hpp"
#include "../../autodiff/cpu/offsets.hpp"
#include "../../autodiff/cpu/tiling.hpp"
#include "softmax_rows.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

template <class T>
struct Matrix {
  T* data;
  int64_t row, column;

  T& at(int64_t i, int64_t j) const { return data[i * row + j * column]; }
  Matrix from_row(int64_t first) const { return {data + first * row, row, column}; }
  Matrix transposed() const { return {data, column, row}; }
  operator Matrix<const T>() const { return {data, row, column}; }
};

template <class T>
class Attention {
 public:
  explicit Attention(PrepareContext& c)
      : extents_(c.shape(query_input).dims()),
        queries_(c.shape(query_input)[-2]),
        keys_(c.shape(key_input)[-2]),
        width_(c.shape(key_input)[-1]),
        value_width_(c.shape(value_input)[-1]),
        is_causal_(c.attr<bool>("causal")),
        mask_is_uniform_(c.shape(mask_input).elements() == 1),
        scale_(c.attr<T>("scale") != 0 ? c.attr<T>("scale")
                                       : 1 / std::sqrt(static_cast<T>(std::max<int64_t>(width_, 1)))),
        block_(is_causal_ && keys_ <= 256 ? 16 : 48),
        gemm_(kernels<GemmKernels>().for_dtype(dtype_of<T>)),
        softmax_(&kernels<SoftmaxKernels>()) {
    Dims scores = extents_;
    scores.back() = keys_;
    for (int i = 0; i < c.inputs(); ++i) strides_[i] = c.strides(i);
    strides_[mask_input] = broadcast_strides(c.shape(mask_input), c.strides(mask_input), Shape::of(scores));
    c.scratch(gemm_scratch_bytes);
    const auto reserve = [&](int64_t elements) { return c.scratch(elements * size_of(dtype_of<T>)); };
    turned_keys_ = reserve(keys_ * width_);
    turned_values_ = reserve(keys_ * value_width_);
    weights_ = reserve(block_ * keys_);
    weight_grads_ = reserve(block_ * keys_);
    finite_operand_ = reserve(std::max(block_, keys_) * std::max(width_, value_width_));
  }

  int64_t matrices() const { return product(Shape::of(extents_), 0, extents_.size() - 2); }
  double cost() const {
    const Gemm both = {.m = queries_, .n = keys_, .k = width_ + value_width_};
    const double softmax = static_cast<double>(queries_) * softmax_row_cost(keys_ * size_of(dtype_of<T>));
    return (both.cost(dtype_of<T>) + softmax) * (is_causal_ ? 0.6 : 1);
  }

  double flops() const {
    return static_cast<double>(matrices() * queries_) * static_cast<double>(keys_ * (width_ + value_width_)) *
           (is_causal_ ? 1 : 2);
  }

  void forward(const Task& task, int64_t matrix) const {
    if (!try_forward(task, matrix, false)) try_forward(task, matrix, true);
  }

  void backward(const Task& task, int64_t matrix) const {
    if (!try_backward(task, matrix, false)) try_backward(task, matrix, true);
  }

 private:
  // These two return whether all their results are finite.

  bool try_forward(const Task& task, int64_t matrix, bool is_guarded) const {
    const auto times = is_guarded ? &Attention::multiply_guarded : &Attention::multiply;
    const Matrix<const T> values = input(task, value_input, matrix);
    const Matrix<T> result = output(task, 0, matrix, queries_, value_width_);
    for_each_block(task, matrix, is_guarded, [&](int64_t first, int64_t rows, int64_t seen, Matrix<T> weights) {
      (this->*times)(task, {rows, value_width_, seen}, weights, values, result.from_row(first), false);
    });
    return is_finite_matrix(result, queries_);
  }

  bool try_backward(const Task& task, int64_t matrix, bool is_guarded) const {
    const auto times = is_guarded ? &Attention::multiply_guarded : &Attention::multiply;
    const Matrix<T> dq = output(task, 0, matrix, queries_, width_);
    const Matrix<T> dk = output(task, 1, matrix, keys_, width_);
    const Matrix<T> dv = output(task, 2, matrix, keys_, value_width_);
    std::fill_n(dk.data, keys_ * width_, T(0));
    std::fill_n(dv.data, keys_ * value_width_, T(0));
    const Matrix<T> values = turn(task, value_input, matrix, value_width_, turned_values_);
    for_each_block(task, matrix, is_guarded, [&](int64_t first, int64_t rows, int64_t seen, Matrix<T> weights) {
      const Matrix<const T> queries = input(task, query_input, matrix).from_row(first);
      const Matrix<const T> dy = input(task, result_grad_input, matrix).from_row(first);
      const Matrix<T> ds = {task.scratch<T>(weight_grads_), seen, 1};
      if (is_guarded) drop_unused_queries(weights, dy, rows);
      (this->*times)(task, {rows, seen, value_width_}, dy, values, ds, false);
      if (is_guarded) zero_unless_weighted(ds, weights, rows);
      softmax_->backward(dtype_of<T>)(ds.data, weights.data, rows, seen, scale_);
      if (is_guarded) zero_unless_weighted(ds, weights, rows);
      (this->*times)(task, {rows, width_, seen}, ds, input(task, key_input, matrix), dq.from_row(first), false);
      (this->*times)(task, {seen, width_, rows}, ds.transposed(), queries, dk, true);
      (this->*times)(task, {seen, value_width_, rows}, weights.transposed(), dy, dv, true);
    });
    // A bad key or value shows in dq. A bad query or dy spoils whole columns of dk or dv, so their first rows tell.
    const int64_t first_key = std::min<int64_t>(keys_, 1);
    return is_finite_matrix(dq, queries_) && is_finite_matrix(dk, first_key) && is_finite_matrix(dv, first_key);
  }

  static bool is_finite_matrix(Matrix<T> packed, int64_t rows) {
    return are_finite(dtype_of<T>, packed.data, rows * packed.row);
  }

  // A query whose result has a gradient of zero passes none on, whatever it sees.
  void drop_unused_queries(Matrix<T> weights, Matrix<const T> dy, int64_t rows) const {
    for (int64_t row = 0; row < rows; ++row) {
      bool is_used = false;
      for (int64_t column = 0; column < value_width_; ++column) is_used |= dy.at(row, column) != 0;
      if (!is_used) std::fill_n(weights.from_row(row).data, weights.row, T(0));
    }
  }

  static void zero_unless_weighted(Matrix<T> grads, Matrix<T> weights, int64_t rows) {
    for (int64_t i = 0; i < rows * weights.row; ++i) grads.data[i] = weights.data[i] == 0 ? 0 : grads.data[i];
  }

  template <class Element = T>
  Matrix<const Element> input(const Task& task, int i, int64_t matrix) const {
    const Dims& strides = strides_[i];
    const Element* data = task.input<Element>(i) + offset_of(matrix, extents_, extents_.size() - 2, strides);
    return {data, strides[strides.size() - 2], strides.back()};
  }

  static Matrix<T> output(const Task& task, int i, int64_t matrix, int64_t rows, int64_t columns) {
    return {task.output<T>(i) + matrix * rows * columns, columns, 1};
  }

  // The transpose of the keys or the values, in scratch.
  Matrix<T> turn(const Task& task, int i, int64_t matrix, int64_t width, int64_t place) const {
    const Matrix<const T> from = input(task, i, matrix);
    kernels<CopyKernels>().for_size(sizeof(T))(task.scratch(place), from.data,
                                               {width, keys_, from.column, from.row, keys_});
    return {task.scratch<T>(place), keys_, 1};
  }

  void multiply(const Task& task, std::array<int64_t, 3> mnk, Matrix<const T> a, Matrix<const T> b, Matrix<T> c,
                bool adds) const {
    gemm_({mnk[0], mnk[1], mnk[2], a.row, a.column, b.row, b.column, c.row, adds}, a.data, b.data, c.data,
          task.scratch());
  }

  // As `multiply`, but a zero of `a` gives zero with an inf or a NaN of `b` too.
  void multiply_guarded(const Task& task, std::array<int64_t, 3> mnk, Matrix<const T> a, Matrix<const T> b, Matrix<T> c,
                        bool adds) const {
    const auto [rows, columns, depth] = mnk;
    const Matrix<T> finite = {task.scratch<T>(finite_operand_), columns, 1};
    for (int64_t k = 0; k < depth; ++k) {
      for (int64_t j = 0; j < columns; ++j) finite.at(k, j) = std::isfinite(b.at(k, j)) ? b.at(k, j) : 0;
    }
    multiply(task, mnk, a, finite, c, adds);
    for (int64_t k = 0; k < depth; ++k) {
      for (int64_t j = 0; j < columns; ++j) {
        if (std::isfinite(b.at(k, j))) continue;
        for (int64_t i = 0; i < rows; ++i) {
          if (a.at(i, k) != 0) c.at(i, j) += a.at(i, k) * b.at(k, j);
        }
      }
    }
  }

  // Writes `hidden` where a query may not see a key. Returns one bit for each query that sees none.
  std::uint64_t hide(Matrix<T> scores, Matrix<const bool> mask, int64_t first, int64_t rows, int64_t seen,
                     T hidden) const {
    std::uint64_t blind = 0;
    for (int64_t row = 0; row < rows; ++row) {
      T* score = scores.from_row(row).data;
      const bool* shows = mask.from_row(first + row).data;
      const int64_t end = is_causal_ ? std::min(first + row + 1, seen) : seen;
      std::fill(score + end, score + seen, hidden);
      bool sees = mask_is_uniform_ && *shows;
      for (int64_t key = 0; !mask_is_uniform_ && key < end; ++key) {
        score[key] = shows[key * mask.column] ? score[key] : hidden;
        sees |= shows[key * mask.column];
      }
      blind |= static_cast<std::uint64_t>(!sees) << row;
    }
    return blind;
  }

  // Calls `visit(first query, queries, keys that they may see, weights)`.
  template <class Visit>
  void for_each_block(const Task& task, int64_t matrix, bool is_guarded, const Visit& visit) const {
    const Matrix<const bool> mask = input<bool>(task, mask_input, matrix);
    const Matrix<T> keys = turn(task, key_input, matrix, width_, turned_keys_);
    for (int64_t first = 0; first < queries_; first += block_) {
      const int64_t rows = std::min(block_, queries_ - first);
      const int64_t seen = is_causal_ ? std::min(first + rows, keys_) : keys_;
      const Matrix<T> weights = {task.scratch<T>(weights_), seen, 1};
      multiply(task, {rows, seen, width_}, input(task, query_input, matrix).from_row(first), keys, weights, false);
      const std::uint64_t blind = hide(weights, mask, first, rows, seen, -std::numeric_limits<T>::infinity());
      softmax_->loop(dtype_of<T>, SoftmaxResult::probabilities)(weights.data, weights.data, rows, seen, nullptr,
                                                                scale_);
      if (is_guarded) hide(weights, mask, first, rows, seen, 0);  // One NaN among the scores fills its row.
      for (int64_t row = 0; blind >> row != 0; ++row) {
        if ((blind >> row & 1) != 0) std::fill_n(weights.from_row(row).data, seen, T(0));
      }
      visit(first, rows, seen, weights);
    }
  }

  Dims extents_;
  std::array<Dims, 5> strides_;
  int64_t queries_, keys_, width_, value_width_;
  bool is_causal_, mask_is_uniform_;
  T scale_;
  int64_t block_;
  GemmFunction gemm_;
  const SoftmaxKernels* softmax_;
  int64_t turned_keys_, turned_values_, weights_, weight_grads_, finite_operand_;
};

void prepare_either(PrepareContext& c, bool is_gradient) {
  with_float(c.dtype(0), [&]<class T>(T) {
    const Attention<T> kernel(c);
    c.count_flops(kernel.flops() * (is_gradient ? 2 : 1));
    const auto run = is_gradient ? &Attention<T>::backward : &Attention<T>::forward;
    c.for_ranges(kernel.matrices(), kernel.cost() * (is_gradient ? 2.5 : 1),
                 [=](const Task& task, int64_t first, int64_t last) {
                   for (int64_t matrix = first; matrix < last; ++matrix) (kernel.*run)(task, matrix);
                 });
  });
}

}  // namespace

void prepare_attention(PrepareContext& c) { prepare_either(c, false); }

void prepare_attention_grad(PrepareContext& c) { prepare_either(c, true); }

}  // namespace symgrad::detail
