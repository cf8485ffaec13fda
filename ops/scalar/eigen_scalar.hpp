// Makes Real a scalar type of Eigen, which mixes with double.
#pragma once

#include <Eigen/Core>
#include <concepts>
#include <functional>

#include "real.hpp"

/// \cond
namespace symgrad::detail {

template <class Expression>
concept HoldsReals =
    std::same_as<typename Eigen::internal::traits<std::remove_cvref_t<Expression>>::Scalar, symgrad::Real>;

template <class Lhs, class Rhs>
concept EitherHoldsReals = HoldsReals<Lhs> || HoldsReals<Rhs>;

template <class Lhs, class Rhs>
concept EitherIsReal = std::same_as<Lhs, Real> || std::same_as<Rhs, Real>;

template <class Expression>
concept ArrayOfConditions =
    std::same_as<typename Expression::Scalar, Condition> && std::derived_from<Expression, Eigen::ArrayBase<Expression>>;

inline bool are_equal_constants(const Real& x, const Real& y) {
  return is_constant(x) && is_constant(y) && static_cast<double>(x) == static_cast<double>(y);
}

template <class Compare>
struct EigenComparison : Eigen::internal::binary_op_base<Real, Real> {
  using result_type = Condition;
  Condition operator()(const Real& a, const Real& b) const { return Compare()(a, b); }
};

template <class Join>
struct EigenLogic {
  using result_type = Condition;
  Condition operator()(const std::same_as<Condition> auto&... operands) const { return Join()(operands...); }
};

/// A product with a triangular or self-adjoint view, as one of whole matrices. Zeros that this adds are folded.
template <class Lhs, class Rhs>
struct WholeProduct : Eigen::internal::generic_product_impl_base<Lhs, Rhs, WholeProduct<Lhs, Rhs>> {
  template <class Sum>
  // NOLINTNEXTLINE(readability-identifier-naming)
  static void scaleAndAddTo(Sum& sum, const Lhs& lhs, const Rhs& rhs, const Real& factor) {
    sum += factor * (Eigen::MatrixX<typename Lhs::Scalar>(lhs) * Eigen::MatrixX<typename Rhs::Scalar>(rhs)).eval();
  }
};

}  // namespace symgrad::detail

namespace Eigen {

template <>
struct NumTraits<symgrad::Real> : GenericNumTraits<symgrad::Real> {
  // High costs make Eigen store a value that it reads twice, instead of tracing it again.
  enum { ReadCost = 2, AddCost = 20, MulCost = 20 };
  static constexpr symgrad::Real dummy_precision() { return NumTraits<double>::dummy_precision(); }
};

template <class Op>
struct ScalarBinaryOpTraits<symgrad::Real, double, Op> {
  using ReturnType = symgrad::Real;
};

template <class Op>
struct ScalarBinaryOpTraits<double, symgrad::Real, Op> {
  using ReturnType = symgrad::Real;
};

// Eigen's own logical operators take only arrays of bools.
template <symgrad::detail::ArrayOfConditions A, symgrad::detail::ArrayOfConditions B>
auto operator&&(const A& a, const B& b) {
  return a.binaryExpr(b, symgrad::detail::EigenLogic<std::logical_and<>>());
}

template <symgrad::detail::ArrayOfConditions A, symgrad::detail::ArrayOfConditions B>
auto operator||(const A& a, const B& b) {
  return a.binaryExpr(b, symgrad::detail::EigenLogic<std::logical_or<>>());
}

template <symgrad::detail::ArrayOfConditions A>
auto operator!(const A& a) {
  return a.unaryExpr(symgrad::detail::EigenLogic<std::logical_not<>>());
}

// Eigen uses these to skip work, as on the zeros of a triangular solve. Only constants count as equal, since a value of
// a graph is not known yet.
namespace numext {

template <>
inline bool equal_strict(const symgrad::Real& x, const symgrad::Real& y) {
  return symgrad::detail::are_equal_constants(x, y);
}

template <>
inline bool not_equal_strict(const symgrad::Real& x, const symgrad::Real& y) {
  return !symgrad::detail::are_equal_constants(x, y);
}

}  // namespace numext

namespace internal {

// The blocked products cannot mix two scalar types, may start threads, and add in an order that depends on the caches.
template <class Lhs, class Rhs>
  requires symgrad::detail::EitherHoldsReals<Lhs, Rhs>
struct product_type<Lhs, Rhs> {
  static constexpr bool is_inner = traits<std::remove_cvref_t<Lhs>>::RowsAtCompileTime == 1 &&
                                   traits<std::remove_cvref_t<Rhs>>::ColsAtCompileTime == 1;
  enum { value = is_inner ? InnerProduct : CoeffBasedProductMode, ret = value };
};

template <class Lhs, class Rhs, int Tag>
  requires symgrad::detail::EitherHoldsReals<Lhs, Rhs>
struct generic_product_impl<Lhs, Rhs, TriangularShape, DenseShape, Tag> : symgrad::detail::WholeProduct<Lhs, Rhs> {};

template <class Lhs, class Rhs, int Tag>
  requires symgrad::detail::EitherHoldsReals<Lhs, Rhs>
struct generic_product_impl<Lhs, Rhs, DenseShape, TriangularShape, Tag> : symgrad::detail::WholeProduct<Lhs, Rhs> {};

template <class Lhs, class Rhs, int Tag>
  requires symgrad::detail::EitherHoldsReals<Lhs, Rhs>
struct generic_product_impl<Lhs, Rhs, SelfAdjointShape, DenseShape, Tag> : symgrad::detail::WholeProduct<Lhs, Rhs> {};

template <class Lhs, class Rhs, int Tag>
  requires symgrad::detail::EitherHoldsReals<Lhs, Rhs>
struct generic_product_impl<Lhs, Rhs, DenseShape, SelfAdjointShape, Tag> : symgrad::detail::WholeProduct<Lhs, Rhs> {};

template <>
struct scalar_sign_op<symgrad::Real> {
  symgrad::Real operator()(const symgrad::Real& x) const {
    return where(isnan(x), x, where(x > 0, 1, where(x < 0, -1, 0)));
  }
};

template <>
struct scalar_logistic_op<symgrad::Real> {
  symgrad::Real operator()(const symgrad::Real& x) const {
    const symgrad::Real small = exp(where(x < 0, x, -x));
    return where(x < 0, small, 1) / (1 + small);
  }
};

// Arrays compare to Conditions, which `select` takes.
template <class Lhs, class Rhs>
  requires symgrad::detail::EitherIsReal<Lhs, Rhs>
struct scalar_cmp_op<Lhs, Rhs, cmp_LT> : symgrad::detail::EigenComparison<std::less<>> {};
template <class Lhs, class Rhs>
  requires symgrad::detail::EitherIsReal<Lhs, Rhs>
struct scalar_cmp_op<Lhs, Rhs, cmp_LE> : symgrad::detail::EigenComparison<std::less_equal<>> {};
template <class Lhs, class Rhs>
  requires symgrad::detail::EitherIsReal<Lhs, Rhs>
struct scalar_cmp_op<Lhs, Rhs, cmp_GT> : symgrad::detail::EigenComparison<std::greater<>> {};
template <class Lhs, class Rhs>
  requires symgrad::detail::EitherIsReal<Lhs, Rhs>
struct scalar_cmp_op<Lhs, Rhs, cmp_GE> : symgrad::detail::EigenComparison<std::greater_equal<>> {};
template <class Lhs, class Rhs>
  requires symgrad::detail::EitherIsReal<Lhs, Rhs>
struct scalar_cmp_op<Lhs, Rhs, cmp_EQ> : symgrad::detail::EigenComparison<std::equal_to<>> {};
template <class Lhs, class Rhs>
  requires symgrad::detail::EitherIsReal<Lhs, Rhs>
struct scalar_cmp_op<Lhs, Rhs, cmp_NEQ> : symgrad::detail::EigenComparison<std::not_equal_to<>> {};

template <>
struct scalar_isnan_op<symgrad::Real> {
  using result_type = symgrad::Condition;
  result_type operator()(const symgrad::Real& x) const { return isnan(x); }
};

template <>
struct scalar_isinf_op<symgrad::Real> {
  using result_type = symgrad::Condition;
  result_type operator()(const symgrad::Real& x) const { return isinf(x); }
};

template <>
struct scalar_isfinite_op<symgrad::Real> {
  using result_type = symgrad::Condition;
  result_type operator()(const symgrad::Real& x) const { return isfinite(x); }
};

#if EIGEN_MAJOR_VERSION >= 5

template <>
struct scalar_boolean_select_op<symgrad::Real, symgrad::Real, symgrad::Condition> {
  using result_type = symgrad::Real;
  result_type operator()(const result_type& a, const result_type& b, const symgrad::Condition& condition) const {
    return where(condition, a, b);
  }
};

#else

template <class If, class Then, class Else>
  requires std::same_as<typename If::Scalar, symgrad::Condition>
struct evaluator<Select<If, Then, Else>> : evaluator_base<Select<If, Then, Else>> {
  using XprType = Select<If, Then, Else>;
  using CoeffReturnType = symgrad::Real;
  enum { CoeffReadCost = HugeCost, Flags = traits<XprType>::Flags & RowMajorBit, Alignment = 0 };

  explicit evaluator(const XprType& select)
      : condition_(select.conditionMatrix()), then_(select.thenMatrix()), else_(select.elseMatrix()) {}

  symgrad::Real coeff(std::integral auto... place) const {
    return where(condition_.coeff(place...), then_.coeff(place...), else_.coeff(place...));
  }

 private:
  evaluator<If> condition_;
  evaluator<Then> then_;
  evaluator<Else> else_;
};

#endif

}  // namespace internal
}  // namespace Eigen
/// \endcond
