#include "eigen_guards.hpp"

#include <algorithm>

#include "tracing.hpp"

namespace symgrad::detail {
namespace {

enum class Decision {
  // `if (x > 0) v /= f(x)`, where f(1) = 1. It is taken, with 1 in the variable `x` wherever it would not have been.
  divide_by_one,
  // `if (x > y) y = x`. It is taken, with the larger of the two in the variable `x`.
  keep_larger,
  // `if (x <= 0) return failure`, before `sqrt(x)`. It is not taken, so a failure shows as NaN or inf in the results.
  go_on,
};

struct Guard {
  std::string_view file;
  std::string_view function;
  std::string_view comparison;
  Decision decision;
};

constexpr Guard guards[] = {
    {"Eigen/src/Core/Dot.h", "normalize", ">", Decision::divide_by_one},
    {"Eigen/src/Core/Dot.h", "normalized", ">", Decision::divide_by_one},
    {"Eigen/src/Geometry/Quaternion.h", "inverse", ">", Decision::divide_by_one},
    {"Eigen/src/Cholesky/LLT.h", "compute", ">", Decision::keep_larger},
    {"Eigen/src/Cholesky/LLT.h", "unblocked", "<=", Decision::go_on},
};

}  // namespace

Condition decide_guard(std::string_view comparison, const ComparedOperand& x, const ComparedOperand& y,
                       const Condition& condition) {
  if (Terms::of(condition).is_constant() || x.variable == nullptr || !is_in_library(x.location)) return condition;
  const std::string_view function = x.function;  // Some compilers add the template's arguments.
  const Guard* guard = std::ranges::find_if(guards, [&](const Guard& each) {
    return std::string_view(x.location.file).ends_with(each.file) &&
           function.substr(0, function.find('<')) == each.function && comparison == each.comparison;
  });
  if (guard == std::end(guards)) return condition;
  if (guard->decision == Decision::go_on) return false;
  *x.variable = where(condition, *x.variable, guard->decision == Decision::keep_larger ? Terms::real(y.term) : Real(1));
  return true;
}

}  // namespace symgrad::detail
