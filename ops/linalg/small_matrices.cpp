#include "small_matrices.hpp"

#include "../../autodiff/cpu/tiling.hpp"
#include "../elementwise/map_ops.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

bool is_worth_writing_out(const LowerContext& c, int64_t depth) {
  if (c.to.is_in_lanes) return true;
  const auto is_small = [&](LowerContext::Id input) { return c.to.is_small(input); };
  const int64_t results = c.output_shape(0).elements();
  return is_float(c.dtype(0)) && std::ranges::all_of(c.all_inputs(), is_small) && results > 0 &&
         results <= costs::most_small_elements && depth > 0 && results * depth <= costs::most_unrolled_products;
}

Ref as_dtype(Lowering& to, Ref element, DType dtype) {
  const DType own = to.code[element].dtype;
  return own == dtype ? element : to.apply(cast_instruction(own, dtype), {element}, dtype);
}

ScalarMatrix matrix_of_input(LowerContext& c, int input, int64_t number, DType dtype) {
  const Shape& own = c.shape(input);
  const Shape& whole = c.output_shape(0);
  int64_t place =
      offset_of(number, whole.dims(), whole.rank() - 2, broadcast_strides(own, row_major_strides(own), whole));
  ScalarMatrix matrix(own[-2], own[-1], loops::none);
  for (Ref& element : matrix.elements) element = as_dtype(c.to, c.to.element(c.input(input), place++), dtype);
  return matrix;
}

}  // namespace

ScalarMatrix ScalarMatrix::transposed() const {
  ScalarMatrix result(columns, rows, loops::none);
  for (int64_t i = 0; i < rows * columns; ++i) result(i % columns, i / columns) = elements[i];
  return result;
}

bool lower_matrices(LowerContext& c, DType dtype, int64_t depth,
                    const std::function<ScalarMatrices(ScalarMatrices&)>& results) {
  if (!is_worth_writing_out(c, depth)) return false;
  std::vector<List<Ref>> outputs(c.outputs());
  for (int64_t number = 0; number < product(c.output_shape(0), 0, c.output_shape(0).rank() - 2); ++number) {
    ScalarMatrices inputs;
    for (int i = 0; i < c.inputs(); ++i) inputs.push_back(matrix_of_input(c, i, number, dtype));
    for (int i = 0; const ScalarMatrix& result : results(inputs)) {
      for (const Ref element : result.elements) outputs[i].push_back(as_dtype(c.to, element, c.output_dtype(i)));
      ++i;
    }
  }
  for (int i = 0; i < c.outputs(); ++i) {
    c.results[i] = c.to.from_scalars(c.output_dtype(i), c.output_shape(i), outputs[i]);
  }
  return true;
}

bool lower_product(LowerContext& c, MatMulOptions options) {
  return lower_matrices(c, c.dtype(0), c.shape(0)[options.transpose_a ? -2 : -1], [&](ScalarMatrices& inputs) {
    const ScalarMatrix a = options.transpose_a ? inputs[0].transposed() : inputs[0];
    const ScalarMatrix b = options.transpose_b ? inputs[1].transposed() : inputs[1];
    const MapInstruction multiply = map_instruction("Mul", c.dtype(0));
    const MapInstruction multiply_add = map_instruction("MultiplyAdd", c.dtype(0));
    ScalarMatrix sums(a.rows, b.columns, loops::none);
    for (int64_t i = 0; i < a.rows; ++i) {
      for (int64_t j = 0; j < b.columns; ++j) {
        sums(i, j) = c.to.apply(multiply, {a(i, 0), b(0, j)});
        for (int64_t k = 1; k < a.columns; ++k) sums(i, j) = c.to.apply(multiply_add, {a(i, k), b(k, j), sums(i, j)});
      }
    }
    return ScalarMatrices{sums};
  });
}

}  // namespace symgrad::detail
