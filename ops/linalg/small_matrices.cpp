#include "small_matrices.hpp"

#include <cmath>

#include "../../autodiff/compiler/kernels/lowering.hpp"
#include "../elementwise/map_ops.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

bool is_worth_writing_out(const LowerContext& c, int64_t depth) {
  if (c.to.is_in_lanes) return true;
  const int64_t results = c.output_shape(0).elements();
  const bool has_small_inputs = c.to.is_small(c.input(0)) && c.to.is_small(c.input(c.inputs() - 1));
  return is_float(c.dtype(0)) && has_small_inputs && results > 0 && results <= costs::most_small_elements &&
         depth > 0 && results * depth <= costs::most_unrolled_products;
}

/// The matrices of an input, broadcast to the batch of the output, as scalars of some dtype.
class Matrices {
 public:
  Matrices(LowerContext& c, int input, bool transposes, DType dtype)
      : rows_(c.shape(input)[-2]), columns_(c.shape(input)[-1]), transposes_(transposes) {
    Dims shape = c.output_shape(0).dims();
    shape.end()[-2] = rows_;
    shape.back() = columns_;
    elements_ = c.to.elements(c.to.broadcast(c.input(input), Shape::of(shape)));
    convert(c, dtype);
  }

  int64_t count() const { return std::ssize(elements_) / (rows_ * columns_); }
  Ref& at(int64_t matrix, int64_t row, int64_t column) {
    return elements_[matrix * rows_ * columns_ + (transposes_ ? column * columns_ + row : row * columns_ + column)];
  }
  void set_as_output(LowerContext& c) {
    convert(c, c.dtype(0));
    c.set(elements_);
  }

 private:
  void convert(LowerContext& c, DType dtype) {
    for (Ref& element : elements_) {
      const DType own = c.to.code[element].dtype;
      if (own != dtype) element = c.to.apply(cast_instruction(own, dtype), {element}, dtype);
    }
  }

  int64_t rows_, columns_;
  bool transposes_;
  List<Ref> elements_;
};

/// Like the kernels for larger matrices, the factorisations work in float64.
struct Float64 {
  Lowering& to;

  Ref number(double value) const { return to.code.number(DType::float64, value); }
  Ref on(std::string_view op, std::initializer_list<Ref> operands, DType result = DType::float64) const {
    return to.apply(map_instruction(op, DType::float64), operands, result);
  }
  Ref minus_product(Ref total, Ref a, Ref b) const { return on("MultiplyAdd", {on("Neg", {a}), b, total}); }
};

}  // namespace

bool lower_product(LowerContext& c, MatMulOptions options) {
  const int64_t depth = c.shape(0)[options.transpose_a ? -2 : -1];
  if (!is_worth_writing_out(c, depth)) return false;
  Matrices a(c, 0, options.transpose_a, c.dtype(0));
  Matrices b(c, 1, options.transpose_b, c.dtype(0));
  const MapInstruction multiply = map_instruction("Mul", c.dtype(0));
  const MapInstruction multiply_add = map_instruction("MultiplyAdd", c.dtype(0));
  List<Ref> results;
  for (int64_t m = 0; m < a.count(); ++m) {
    for (int64_t i = 0; i < c.output_shape(0)[-2]; ++i) {
      for (int64_t j = 0; j < c.output_shape(0)[-1]; ++j) {
        Ref sum = c.to.apply(multiply, {a.at(m, i, 0), b.at(m, 0, j)});
        for (int64_t k = 1; k < depth; ++k) sum = c.to.apply(multiply_add, {a.at(m, i, k), b.at(m, k, j), sum});
        results.push_back(sum);
      }
    }
  }
  c.set(results);
  return true;
}

// The lower triangle of a matrix that is not positive definite becomes NaN.
bool lower_cholesky(LowerContext& c) {
  const int64_t order = c.shape(0)[-1];
  if (!is_worth_writing_out(c, order)) return false;
  const Float64 f = {c.to};
  Matrices a(c, 0, false, DType::float64);
  for (int64_t m = 0; m < a.count(); ++m) {
    Ref fails = c.to.code.constant(DType::boolean, 0);
    for (int64_t i = 0; i < order; ++i) {
      for (int64_t j = 0; j <= i; ++j) {
        Ref rest = a.at(m, i, j);
        for (int64_t k = 0; k < j; ++k) rest = f.minus_product(rest, a.at(m, i, k), a.at(m, j, k));
        a.at(m, i, j) = j < i ? f.on("RealDiv", {rest, a.at(m, j, j)}) : f.on("Sqrt", {rest});
        if (j < i) continue;
        fails = c.to.apply(map_instruction("LogicalOr", DType::boolean),
                           {fails, f.on("LessEqual", {rest, f.number(0)}, DType::boolean)});
      }
    }
    for (int64_t i = 0; i < order; ++i) {
      for (int64_t j = 0; j < order; ++j)
        a.at(m, i, j) = j > i ? f.number(0) : f.on("SelectV2", {fails, f.number(NAN), a.at(m, i, j)});
    }
  }
  a.set_as_output(c);
  return true;
}

bool lower_triangular_solve(LowerContext& c) {
  const int64_t order = c.shape(0)[-1];
  if (!is_worth_writing_out(c, order)) return false;
  const Float64 f = {c.to};
  const bool adjoint = c.attr<bool>("adjoint");
  const bool is_lower = c.attr<bool>("lower") != adjoint;
  const auto row_at = [&](int64_t step) { return is_lower ? step : order - 1 - step; };
  Matrices a(c, 0, adjoint, DType::float64);
  Matrices x(c, 1, false, DType::float64);
  for (int64_t m = 0; m < x.count(); ++m) {
    for (int64_t step = 0; step < order; ++step) {
      const int64_t i = row_at(step);
      for (int64_t j = 0; j < c.shape(1)[-1]; ++j) {
        Ref& rest = x.at(m, i, j);
        for (int64_t k = 0; k < step; ++k) rest = f.minus_product(rest, a.at(m, i, row_at(k)), x.at(m, row_at(k), j));
        rest = f.on("RealDiv", {rest, a.at(m, i, i)});
      }
    }
  }
  x.set_as_output(c);
  return true;
}

}  // namespace symgrad::detail
