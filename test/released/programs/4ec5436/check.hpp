// A program written against release 4ec5436. NEVER EDIT THIS FOLDER: if it stops compiling or passing, users' programs
// do too. It depends on nothing else in the tests.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <sstream>
#include <string>
#include <symgrad/symgrad.hpp>
#include <type_traits>
#include <unordered_map>
#include <variant>
#include <vector>

namespace sg = symgrad;

namespace program {

using Doubles = std::vector<double>;
using Strings = std::vector<std::string>;

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

inline int checks = 0;
inline int failures = 0;

inline void expect(bool holds, sg::Location where = sg::Location::here()) {
  ++checks;
  if (holds) return;
  ++failures;
  std::printf("%s:%d: this check fails\n", where.file, where.line);
}

inline bool near(double actual, double expected, double tolerance = 1e-6) {
  return actual == expected || std::abs(actual - expected) < tolerance * std::max(1.0, std::abs(expected));
}

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

template <sg::Element T>
Doubles elements_as_doubles(const sg::Tensor& tensor) {
  const sg::Values<T> values = tensor.values<T>();
  return Doubles(values.begin(), values.end());
}

inline Doubles doubles(const sg::Tensor& tensor) {
  if (tensor.dtype() == sg::DType::float32) return elements_as_doubles<float>(tensor);
  if (tensor.dtype() == sg::DType::int32) return elements_as_doubles<std::int32_t>(tensor);
  if (tensor.dtype() == sg::DType::int64) return elements_as_doubles<std::int64_t>(tensor);
  if (tensor.dtype() == sg::DType::uint8) return elements_as_doubles<std::uint8_t>(tensor);
  if (tensor.dtype() == sg::DType::boolean) return elements_as_doubles<bool>(tensor);
  return elements_as_doubles<double>(tensor);
}

inline sg::Session started(const sg::Graph& graph) {
  sg::Session session(graph, {.threads = 1});
  session.initialize_variables();
  return session;
}

inline sg::Tensor evaluate(const sg::Output& value) { return started(value.graph()).run({}, {value})[0]; }

inline void expect(const sg::Tensor& tensor, const Doubles& expected, sg::Location where = sg::Location::here()) {
  const bool holds = std::ranges::equal(doubles(tensor), expected, [](double a, double b) { return near(a, b); });
  expect(holds, where);
  if (!holds) fmt::print("  got {}\n  not {}\n", tensor, sg::Tensor::from(expected));
}

inline void expect(const sg::Output& value, const Doubles& expected, sg::Location where = sg::Location::here()) {
  expect(evaluate(value), expected, where);
}

/// `action` must throw an `Expected`, which can also be caught as each of its bases.
template <class Expected>
void expect_error(const std::function<void()>& action, sg::Location where = sg::Location::here()) {
  static_assert(std::is_convertible_v<Expected*, sg::Error*> && std::is_convertible_v<sg::Error*, std::runtime_error*>);
  try {
    action();
    expect(false, where);
  } catch (const Expected& error) {
    expect(*error.what() != '\0', where);
  }
}

/// A new float64 variable.
inline sg::Variable given(sg::Graph& graph, const Doubles& values, const sg::Shape& shape) {
  return graph.variable(fmt::format("given{}", graph.variables().size()), sg::Tensor::from(values, shape));
}

inline sg::Variable given(sg::Graph& graph, const Doubles& values) { return given(graph, values, {values.size()}); }

inline Strings names_of(const std::vector<sg::Variable>& variables) {
  Strings names(variables.size());
  std::ranges::transform(variables, names.begin(), &sg::Variable::name);
  return names;
}

inline std::string contents_of(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

void use_tensors();
void use_graphs();
void use_sessions();
void use_elementwise_ops();
void use_array_ops();
void use_network_ops();
void use_gradients();
void use_layers();
void use_optimizers();
void use_custom_ops();
void use_files();
void use_debugger();
void use_xtensor();
void use_mpi();

}  // namespace program
