#include "product_update.hpp"

#include <array>

#include "../../autodiff/cpu/dispatch.hpp"
#include "../../autodiff/cpu/reduce.hpp"
#include "../../autodiff/graph/forms.hpp"
#include "../../autodiff/graph/node_data.hpp"
#include "../linalg/matmul_kernel.hpp"
#include "../linalg/product_cut.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

// A gradient up to this size stays in the cache anyway, and may be summed tile by tile.
constexpr int64_t most_stored_bytes = 32 << 10;

struct ProductFormula {
  const CompiledFormula* formula;
  int variables, dy_input;
  int64_t size, columns;
  int64_t runner, buffer;  // In scratch.
};

/// The epilogue that updates the variables from each tile of the gradient. Positions count from element `origin`.
class PieceUpdater final : public GemmEpilogue {
 public:
  PieceUpdater(const ProductFormula& f, const Task& task, int64_t origin)
      : f_(f), runner_(*f.formula, task, task.scratch(f.runner)) {
    for (int i = 0; i < f.variables; ++i) arrays_[i] = task.output(i) + origin * f.formula->element_size(i);
    companions = std::span(arrays_).first(f.variables).subspan(f.formula->working_variable());
  }

  void take(int64_t row, int64_t column, int64_t rows, int64_t columns, const void* c) override {
    const auto* gradient = static_cast<const std::byte*>(c);
    if (columns == f_.columns) return update(row * columns, rows * columns, gradient);
    for (int64_t r = 0; r < rows; ++r) {
      update((row + r) * f_.columns + column, columns, gradient + r * columns * f_.size);
    }
  }

  void update(int64_t first, int64_t count, const std::byte* gradient) {
    for (int i = 0; i < f_.variables; ++i) {
      std::byte* elements = arrays_[i] + first * f_.formula->element_size(i);
      runner_.read(i, elements);
      runner_.write(i, elements);
    }
    runner_.read(f_.variables, gradient);
    runner_.run(count);
  }

 private:
  const ProductFormula& f_;
  FormulaRunner runner_;
  std::array<std::byte*, most_updated_variables> arrays_;
};

}  // namespace

Outputs factors_of(const Output& gradient) {
  const bool is_large = !fits_in(type_of(gradient), most_stored_bytes);
  const Output product = Handles::wrap(Handles::graph(gradient), before_reshapes(Handles::value(gradient)));
  const bool is_reshaped = !(Handles::value(product) == Handles::value(gradient));
  if (is_reshaped && !(product.shape().is_known() && gradient.shape().is_known())) return {};
  return is_large && is_transposed_product(product) ? product.node().inputs() : Outputs();
}

Extents shape_of_product(InferContext& c) {
  const Extents& x = c.shape(c.outputs());
  const Extents& dy = c.shape(c.inputs() - 1);
  c.same(x[0], dy[0], "the inner dimensions");
  // `factors_of` looks through a reshape only if all extents are known, and building the graph has then checked them.
  const auto was_known = [&](int input) { return c.node_data().inputs[input].type().shape[1].is_known(); };
  return was_known(c.outputs()) && was_known(c.inputs() - 1) ? c.shape(0) : Extents{x[1], dy[1]};
}

void prepare_product_update(PrepareContext& c, const CompiledFormula& formula) {
  if (c.shape(0).elements() == 0) return;
  const DType dtype = formula.working_dtype();
  const int64_t m = c.shape(c.outputs())[1];
  const int64_t n = c.shape(c.inputs() - 1)[1];
  const Gemm whole = {m, n, c.shape(c.outputs())[0], 1, m, n, 1, n};
  c.scratch(gemm_scratch_bytes);
  const ProductFormula f = {.formula = &formula,
                            .variables = formula.variables(),
                            .dy_input = formula.node_inputs(),
                            .size = size_of(dtype),
                            .columns = n,
                            .runner = c.scratch(FormulaRunner::scratch_bytes(formula)),
                            .buffer = c.scratch(GemmEpilogue::buffer_bytes)};
  c.count_flops(2 * static_cast<double>(m * n) * static_cast<double>(whole.k));

  // A product with a long inner dimension is stored, as partial sums over ranges of k, instead of using the epilogue.
  // The update is then a small part of the work.
  const bool is_stored = whole.k == 0 || whole.k * f.size > gemm_depth_bytes;
  const ProductCut cut(whole, dtype, 1, is_stored ? SplitK::as_needed : SplitK::never);
  const int64_t partials = is_stored ? c.workspace(cut.layers() * m * n * f.size) : 0;
  const GemmFunction multiply = kernels<GemmKernels>().for_dtype(dtype);
  c.parallel(cut.blocks(), whole.cost(dtype), [=](const Task& task) {
    ProductCut::Block block = cut.block(task.index(), task);
    PieceUpdater updater(f, task, block.c_offset);
    if (!is_stored) block.product.epilogue = &updater;
    std::byte* out =
        is_stored ? task.workspace(partials) + (block.layer * m * n + block.c_offset) * f.size : task.scratch(f.buffer);
    multiply(block.product, task.input(f.variables) + block.a_offset * f.size,
             task.input(f.dy_input) + block.b_offset * f.size, out, task.scratch());
  });
  allow_parts(c);
  if (!is_stored) return;
  run_before_commit(c);

  const auto add_layers = kernels<ReduceKernels>().loops(Reducer::sum, dtype).columns;
  const int64_t length = GemmEpilogue::buffer_bytes / f.size;
  const double cost =
      (formula.formula.cost + 0.1 * static_cast<double>(f.variables + cut.layers())) * static_cast<double>(length);
  c.for_ranges(ceil_div(m * n, length), cost, [=](const Task& task, int64_t first, int64_t last) {
    PieceUpdater updater(f, task, 0);
    for (int64_t start = first * length; start < std::min(last * length, m * n); start += length) {
      const int64_t count = std::min(length, m * n - start);
      add_layers(task.scratch(f.buffer), task.workspace(partials) + start * f.size, count, cut.layers(), m * n);
      updater.update(start, count, task.scratch(f.buffer));
    }
  });
}

}  // namespace symgrad::detail
