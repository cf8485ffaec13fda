// One task takes one matrix, and a block of its queries at a time. The gradient computes the weights again.
#include "attention_kernel.hpp"

#include <cstring>
#include <limits>

#include "../../autodiff/compiler/map_kernel.hpp"
#include "../../autodiff/cpu/block_copy.hpp"
#include "../../autodiff/cpu/dispatch.hpp"
#include "../../autodiff/cpu/gemm.hpp"
#include "softmax_rows.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

template <class T>
struct Matrix {
  T* data;
  int64_t row, column;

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
    const Matrix<T> result = output(task, 0, matrix, queries_, value_width_);
    for_each_block(task, matrix, [&](int64_t first, int64_t rows, int64_t seen, Matrix<T> weights) {
      multiply(task, {rows, value_width_, seen}, weights, input(task, value_input, matrix), result.from_row(first));
    });
  }

  void backward(const Task& task, int64_t matrix) const {
    const Matrix<T> dq = output(task, 0, matrix, queries_, width_);
    const Matrix<T> dk = output(task, 1, matrix, keys_, width_);
    const Matrix<T> dv = output(task, 2, matrix, keys_, value_width_);
    std::fill_n(dk.data, keys_ * width_, T(0));
    std::fill_n(dv.data, keys_ * value_width_, T(0));
    const Matrix<T> values = turn(task, value_input, matrix, value_width_, turned_values_);
    for_each_block(task, matrix, [&](int64_t first, int64_t rows, int64_t seen, Matrix<T> weights) {
      const Matrix<const T> dy = input(task, result_grad_input, matrix).from_row(first);
      const Matrix<T> ds = {task.scratch<T>(weight_grads_), seen, 1};
      multiply(task, {rows, seen, value_width_}, dy, values, ds);
      softmax_->backward(dtype_of<T>)(ds.data, weights.data, rows, seen, scale_);
      multiply(task, {rows, width_, seen}, ds, input(task, key_input, matrix), dq.from_row(first));
      multiply(task, {seen, width_, rows}, ds.transposed(), input(task, query_input, matrix).from_row(first), dk, true);
      multiply(task, {seen, value_width_, rows}, weights.transposed(), dy, dv, true);
    });
  }

 private:
  template <class Element = T>
  Matrix<const Element> input(const Task& task, int i, int64_t matrix) const {
    const Dims& strides = strides_[i];
    const Element* data = task.input<Element>(i);
    for (int axis = extents_.size() - 3; axis >= 0; matrix /= extents_[axis--]) {
      data += matrix % extents_[axis] * strides[axis];
    }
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
                bool adds = false) const {
    gemm_({mnk[0], mnk[1], mnk[2], a.row, a.column, b.row, b.column, c.row, adds}, a.data, b.data, c.data,
          task.scratch());
  }

  // Hides the scores that each query may not see. Returns one bit for each query that sees none.
  std::uint64_t hide(Matrix<T> scores, Matrix<const bool> mask, int64_t first, int64_t rows, int64_t seen) const {
    constexpr T hidden = -std::numeric_limits<T>::infinity();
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
  void for_each_block(const Task& task, int64_t matrix, const Visit& visit) const {
    const Matrix<T> keys = turn(task, key_input, matrix, width_, turned_keys_);
    for (int64_t first = 0; first < queries_; first += block_) {
      const int64_t rows = std::min(block_, queries_ - first);
      const int64_t seen = is_causal_ ? std::min(first + rows, keys_) : keys_;
      const Matrix<T> weights = {task.scratch<T>(weights_), seen, 1};
      multiply(task, {rows, seen, width_}, input(task, query_input, matrix).from_row(first), keys, weights);
      const std::uint64_t blind = hide(weights, input<bool>(task, mask_input, matrix), first, rows, seen);
      softmax_->loop(dtype_of<T>, false)(weights.data, weights.data, rows, seen, nullptr, scale_);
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
  int64_t turned_keys_, turned_values_, weights_, weight_grads_;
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
