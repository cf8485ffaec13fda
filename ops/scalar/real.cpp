// The ways into and out of Reals.
#include "real.hpp"

#include <algorithm>
#include <ostream>

#include "../../autodiff/graph/core_ops.hpp"
#include "../array/join.hpp"
#include "tracing.hpp"

namespace symgrad {

using detail::Handles;
using detail::Term;
using detail::Terms;

detail::ComparedOperand::ComparedOperand(Real& variable, const char* file, int line, const char* function)
    : RealOperand(variable, file, line), function(function), variable(&variable) {}

Real::Real(const Output& scalar, Location location) : term_(scalar) {
  detail::enter_line(location);
  detail::require_in_graph(scalar, Handles::graph(scalar));
  if (scalar.shape().rank() != 0) {
    detail::fail("a Real is a scalar, not {}; to_reals gives the elements of a vector", to_string(scalar));
  }
  if (scalar.dtype() != DType::float64) {
    detail::fail("a Real is a float64, not {}; convert it with cast<double>", to_string(scalar));
  }
}

Output Real::output(const Graph& graph, Location location) const {
  detail::enter_line(location);
  return Handles::wrap(Handles::graph(graph), detail::value_in(Handles::graph(graph), term_));
}

// A conversion operator can take no Location, so the error names the last line that was seen.
double Real::number() const {
  if (term_.is_constant()) return term_.number();
  detail::fail(
      "at or after this line, the Real {} is converted to a C++ number, but only a run knows its value. Keep it a "
      "Real, and write where(condition, a, b), min or max for a branch",
      to_string(*this));
}

template <int>
std::vector<Real> to_reals(Input vector) {
  const DType dtype = vector.has_dtype() ? vector.dtype() : DType::float64;
  detail::set_current_location(vector.location());
  const Output* value = vector.value();
  const Tensor constant = value == nullptr ? vector.constant(dtype) : Tensor();
  const Shape shape = value == nullptr ? constant.shape() : value->shape();
  const auto refuse = [&](std::string_view need) {
    detail::fail("to_reals was given {}, but needs {}", detail::describe(dtype, shape), need);
  };
  if (dtype != DType::float64) refuse("float64; convert it with cast<double>");
  if (shape.rank() != 1) refuse("a vector; flatten it with reshape(x, {-1})");
  if (!shape.is_known()) refuse("a known length; state it with reshape(x, {n})");
  if (value == nullptr) return {constant.values<double>().begin(), constant.values<double>().end()};
  detail::GraphData& graph = Handles::graph(*value);
  detail::require_in_graph(*value, graph);
  std::vector<Real> elements;
  if (shape[0] == 0) return elements;
  elements.reserve(shape[0]);
  for (const detail::Value element : values_of(detail::unstacked(*value))) {
    elements.push_back(Terms::real(Term(Handles::wrap(graph, element))));
  }
  return elements;
}
template std::vector<Real> to_reals<>(Input);

template <int>
Output from_reals(const Graph& graph, const std::vector<Real>& elements, Location location) {
  detail::enter_line(location);
  if (std::ranges::all_of(elements, detail::is_constant)) {
    return Graph(graph).constant(std::vector<double>(elements.begin(), elements.end()));
  }
  Outputs values;
  values.reserve(elements.size());
  for (const Real& element : elements) values.push_back(element.output(graph));
  return stack(values);
}
template Output from_reals<>(const Graph&, const std::vector<Real>&, Location);

bool detail::is_constant(const Real& x) { return Terms::of(x).is_constant(); }

std::string to_string(const Real& x) {
  if (x.term_.is_constant()) return fmt::format("{}", x.term_.number());
  return (x.term_.kind() == Term::Kind::plain ? "" : "-") + x.term_.value().name();
}

std::ostream& operator<<(std::ostream& stream, const Real& x) {
  return x.term_.is_constant() ? stream << x.term_.number() : stream << to_string(x);
}

}  // namespace symgrad
