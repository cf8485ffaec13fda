#include "lowerings.hpp"

#include <cmath>

#include "../../elementwise/map_ops.hpp"
#include "../small_matrices.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

struct Float64Code {
  Lowering& to;

  Ref number(double value) const { return to.code.number(DType::float64, value); }
  Ref on(std::string_view op, std::initializer_list<Ref> operands) const {
    return to.apply(map_instruction(op, DType::float64), operands, DType::float64);
  }
  Ref test(std::string_view op, Ref a, Ref b) const {
    return to.apply(map_instruction(op, DType::float64), {a, b}, DType::boolean);
  }
  Ref either(Ref a, Ref b) const { return to.apply(map_instruction("LogicalOr", DType::boolean), {a, b}); }
  Ref select(Ref condition, Ref if_true, Ref if_false) const { return on("SelectV2", {condition, if_true, if_false}); }
  Ref times(Ref a, Ref b) const { return on("Mul", {a, b}); }
  Ref over(Ref a, Ref b) const { return on("RealDiv", {a, b}); }
  Ref plus_product(Ref total, Ref a, Ref b) const { return on("MultiplyAdd", {a, b, total}); }
  Ref minus_product(Ref total, Ref a, Ref b) const { return plus_product(total, on("Neg", {a}), b); }

  ScalarMatrix cholesky(ScalarMatrix a) const {
    Ref pivot = loops::none;
    for (int64_t i = 0; i < a.rows; ++i) {
      for (int64_t j = 0; j <= i; ++j) {
        pivot = a(i, j);
        for (int64_t k = 0; k < j; ++k) pivot = minus_product(pivot, a(i, k), a(j, k));
        a(i, j) = j < i ? over(pivot, a(j, j)) : on("Sqrt", {pivot});
      }
    }
    // After a pivot that is not positive, all later ones are NaN or -inf, so the last pivot tells.
    const Ref is_definite = test("Greater", pivot, number(0));
    for (int64_t i = 0; i < a.rows; ++i) {
      for (int64_t j = 0; j < a.rows; ++j) a(i, j) = j > i ? number(0) : select(is_definite, a(i, j), number(NAN));
    }
    return a;
  }

  // G L = dL / 2 in the lower triangle, for the symmetric G.
  ScalarMatrix cholesky_gradient(const ScalarMatrix& l, ScalarMatrix g) const {
    for (int64_t j = l.rows - 1; j >= 0; --j) {
      for (int64_t i = l.rows - 1; i >= j; --i) {
        Ref rest = times(g(i, j), number(0.5));
        for (int64_t k = l.rows - 1; k > j; --k) rest = minus_product(rest, l(k, j), g(i, k));
        g(i, j) = g(j, i) = over(rest, l(j, j));
      }
    }
    return g;
  }

  void substitute(const ScalarMatrix& a, bool is_lower, bool is_unit, ScalarMatrix& x) const {
    const auto row_at = [&](int64_t step) { return is_lower ? step : a.rows - 1 - step; };
    for (int64_t step = 0; step < a.rows; ++step) {
      const int64_t i = row_at(step);
      for (int64_t j = 0; j < x.columns; ++j) {
        for (int64_t k = 0; k < step; ++k) x(i, j) = minus_product(x(i, j), a(i, row_at(k)), x(row_at(k), j));
        if (!is_unit) x(i, j) = over(x(i, j), a(i, i));
      }
    }
  }

  // Row i of the result is row `rows[i]` of `x` or, if it `scatters`, the other way round.
  ScalarMatrix permuted(const ScalarMatrix& x, const ScalarMatrix& rows, bool scatters) const {
    ScalarMatrix result = x;
    for (int64_t i = 0; i < x.rows; ++i) {
      for (int64_t k = 0; k < x.rows; ++k) {
        if (k == i) continue;
        const Ref is_source = test("Equal", rows(scatters ? k : i, 0), number(static_cast<double>(scatters ? i : k)));
        for (int64_t j = 0; j < x.columns; ++j) result(i, j) = select(is_source, x(k, j), result(i, j));
      }
    }
    return result;
  }

  void exchange_rows_if(Ref condition, ScalarMatrix& a, int64_t first, int64_t second) const {
    for (int64_t j = 0; j < a.columns; ++j) {
      const Ref kept = a(first, j);
      a(first, j) = select(condition, a(second, j), kept);
      a(second, j) = select(condition, kept, a(second, j));
    }
  }

  // As in the kernel, a NaN is taken as the pivot, and products are rounded before they are subtracted.
  ScalarMatrices lu(ScalarMatrix a) const {
    ScalarMatrix rows(a.rows, 1, loops::none);
    ScalarMatrix pivots = rows;
    Ref sign = number(1);
    for (int64_t i = 0; i < a.rows; ++i) rows(i, 0) = number(static_cast<double>(i));
    for (int64_t k = 0; k < a.rows; ++k) {
      const auto flip_sign_if = [&](Ref condition) { sign = select(condition, on("Sub", {number(0), sign}), sign); };
      for (int64_t i = k + 1; i < a.rows; ++i) {
        const Ref is_better =
            either(test("Greater", on("Abs", {a(i, k)}), on("Abs", {a(k, k)})), test("NotEqual", a(i, k), a(i, k)));
        exchange_rows_if(is_better, a, k, i);
        exchange_rows_if(is_better, rows, k, i);
        flip_sign_if(is_better);
      }
      pivots(k, 0) = a(k, k);
      flip_sign_if(test("Less", a(k, k), number(0)));
      const Ref is_zero = test("Equal", a(k, k), number(0));
      sign = select(is_zero, number(0), sign);
      a(k, k) = select(is_zero, number(1), a(k, k));
      for (int64_t i = k + 1; i < a.rows; ++i) {
        a(i, k) = over(a(i, k), a(k, k));
        for (int64_t j = k + 1; j < a.rows; ++j) a(i, j) = on("Sub", {a(i, j), times(a(i, k), a(k, j))});
      }
    }
    return {a, rows, pivots, {1, 1, sign}};
  }

  // As `PanelFunctions::make_reflection`, for column k from the diagonal on.
  Ref make_reflection(ScalarMatrix& a, int64_t k) const {
    Ref largest = on("Abs", {a(k + 1, k)});
    for (int64_t i = k + 2; i < a.rows; ++i) largest = on("Maximum", {largest, on("Abs", {a(i, k)})});
    const Ref is_clear = test("Equal", largest, number(0));
    const Ref size = on("Maximum", {largest, on("Abs", {a(k, k)})});
    const Ref scale = select(test("Greater", size, number(0x1p500)), number(0x1p-600),
                             select(test("Less", size, number(0x1p-400)), number(0x1p600), number(1)));
    const Ref head = times(a(k, k), scale);
    Ref squares = times(head, head);
    for (int64_t i = k + 1; i < a.rows; ++i) {
      a(i, k) = times(a(i, k), scale);
      squares = plus_product(squares, a(i, k), a(i, k));
    }
    const Ref length = on("Sqrt", {squares});
    const Ref root = select(test("Less", head, number(0)), length, on("Neg", {length}));
    const Ref gap = on("Sub", {head, root});
    const Ref factor = select(is_clear, number(0), over(number(1), gap));
    for (int64_t i = k + 1; i < a.rows; ++i) a(i, k) = times(a(i, k), factor);
    a(k, k) = select(is_clear, a(k, k), over(root, scale));
    return select(is_clear, number(0), over(on("Neg", {gap}), root));
  }

  // Applies the Householder reflector whose vector is in column k of `vectors` to the columns of `x` from `first` on.
  void reflect(const ScalarMatrix& vectors, int64_t k, Ref tau, ScalarMatrix& x, int64_t first) const {
    for (int64_t j = first; j < x.columns; ++j) {
      Ref along = x(k, j);
      for (int64_t i = k + 1; i < x.rows; ++i) along = plus_product(along, vectors(i, k), x(i, j));
      along = times(along, tau);
      x(k, j) = on("Sub", {x(k, j), along});
      for (int64_t i = k + 1; i < x.rows; ++i) x(i, j) = minus_product(x(i, j), along, vectors(i, k));
    }
  }

  ScalarMatrices qr(ScalarMatrix a, int64_t inner) const {
    List<Ref> taus;
    for (int64_t k = 0; k < std::min(a.rows - 1, a.columns); ++k) {
      taus.push_back(make_reflection(a, k));
      reflect(a, k, taus.back(), a, k + 1);
    }
    ScalarMatrix q(a.rows, inner, number(0));
    ScalarMatrix r(inner, a.columns, number(0));
    for (int64_t i = 0; i < inner; ++i) {
      q(i, i) = number(1);
      for (int64_t j = i; j < a.columns; ++j) r(i, j) = a(i, j);
    }
    for (int64_t k = std::ssize(taus) - 1; k >= 0; --k) reflect(a, k, taus[k], q, k);
    return {q, r};
  }
};

bool lower_in_float64(LowerContext& c, const std::function<ScalarMatrices(Float64Code, ScalarMatrices&)>& results) {
  return lower_matrices(c, DType::float64, c.shape(0)[-1],
                        [&](ScalarMatrices& inputs) { return results({c.to}, inputs); });
}

}  // namespace

bool lower_cholesky(LowerContext& c) {
  return lower_in_float64(c, [](Float64Code f, ScalarMatrices& in) { return ScalarMatrices{f.cholesky(in[0])}; });
}

bool lower_cholesky_gradient(LowerContext& c) {
  return lower_in_float64(
      c, [](Float64Code f, ScalarMatrices& in) { return ScalarMatrices{f.cholesky_gradient(in[0], in[1])}; });
}

bool lower_lu(LowerContext& c) {
  return lower_in_float64(c, [](Float64Code f, ScalarMatrices& in) { return f.lu(in[0]); });
}

bool lower_qr(LowerContext& c) {
  return lower_in_float64(c, [&](Float64Code f, ScalarMatrices& in) { return f.qr(in[0], c.output_shape(0)[-1]); });
}

bool lower_triangular_solve(LowerContext& c) {
  const bool adjoint = c.attr<bool>("adjoint");
  return lower_in_float64(c, [&](Float64Code f, ScalarMatrices& in) {
    f.substitute(adjoint ? in[0].transposed() : in[0], c.attr<bool>("lower") != adjoint, false, in[1]);
    return ScalarMatrices{in[1]};
  });
}

bool lower_lu_solve(LowerContext& c) {
  const bool adjoint = c.attr<bool>("adjoint");
  return lower_in_float64(c, [&](Float64Code f, ScalarMatrices& in) {
    const ScalarMatrix factors = adjoint ? in[0].transposed() : in[0];
    ScalarMatrix x = adjoint ? in[2] : f.permuted(in[2], in[1], false);
    f.substitute(factors, true, !adjoint, x);
    f.substitute(factors, false, adjoint, x);
    return ScalarMatrices{adjoint ? f.permuted(x, in[1], true) : x};
  });
}

}  // namespace symgrad::detail
