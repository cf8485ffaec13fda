// The special functions against the tables of tools/special/tables.py. SYMGRAD_SPECIAL_TABLES names a folder with other
// tables, and has the largest errors printed.
#include <fmt/ranges.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "functions.hpp"
#include "support/emitter.hpp"
#include "support/files.hpp"
#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

const char* const other_tables = std::getenv("SYMGRAD_SPECIAL_TABLES");

// The columns of those rows whose operands the dtype has exactly.
std::vector<Doubles> read_table(const SpecialFunction& function, DType dtype) {
  const std::filesystem::path folder = other_tables != nullptr ? other_tables : data_path("special");
  std::ifstream file(folder / fmt::format("{}.txt", function.name));
  std::vector<Doubles> columns(1 + 3 * function.operands);
  for (std::string line; std::getline(file, line);) {
    std::istringstream words(line);
    Doubles row;
    for (std::string word; words >> word;) row.push_back(std::strtod(word.c_str(), nullptr));
    const auto is_exact = [&](double x) { return dtype == DType::float64 || static_cast<float>(x) == x; };
    if (!std::all_of(row.begin(), row.begin() + function.operands, is_exact)) continue;
    for (std::size_t i = 0; i < columns.size(); ++i) columns[i].push_back(row.at(i));
  }
  REQUIRE(columns[0].size() > 10);
  return columns;
}

std::vector<Argument> operands_of(const std::vector<Doubles>& table, int count, DType dtype) {
  std::vector<Argument> operands;
  for (int i = 0; i < count; ++i) operands.emplace_back(tensor_of(dtype, table[i], {table[i].size()}));
  return operands;
}

// Subnormal numbers are flushed, so a result near them may be 0, and one near their inverses may be infinite.
double least_sure(DType dtype) { return 64 * (dtype == DType::float32 ? 0x1p-126 : 0x1p-1022); }

double relative_error(double actual, double expected, DType dtype) {
  const double least = least_sure(dtype);
  if (std::abs(expected) < least) return std::abs(actual) < 2 * least ? 0 : 1;
  if (std::abs(expected) > 1 / least && actual == expected * std::numeric_limits<double>::infinity()) return 0;
  return std::isnan(actual) || std::isinf(expected) ? 1 : std::abs(actual / expected - 1);
}

// Near its zeros, a second derivative's error is relative to |first derivative| / distance to the domain's end.
double second_order_error(double actual, double expected, double first, double operand, DType dtype) {
  if (std::abs(first) < least_sure(dtype)) return std::isnan(actual) ? 1 : 0;
  const double distance = operand > 0.5 && operand < 1 ? 1 - operand : operand;
  return std::min(relative_error(actual, expected, dtype), std::abs((actual - expected) * distance / first));
}

// For the value, the derivatives, and the second derivatives.
std::array<double, 3> tolerances(DType dtype) {
  if (dtype == DType::float64) return {1e-12, 1e-12, 1e-10};
  return {1e-6, 1e-5, 1e-3};
}

TEST_CASE("values and derivatives agree with the tables") {
  const DType dtype = GENERATE(DType::float64, DType::float32);
  for (const SpecialFunction& function : special_functions) {
    const std::vector<Doubles> table = read_table(function, dtype);
    const Derivatives made(function, dtype);
    Callable call = Session(made.graph).prepare(made.xs, made.results);
    const auto& results = call.call(operands_of(table, function.operands, dtype));
    std::array<double, 3> largest = {};
    for (int column = 0; column < std::ssize(made.results); ++column) {
      const Doubles actual = doubles(results[column]);
      const Doubles& expected = table[function.operands + column];
      const int order = (column + function.operands - 1) / function.operands;
      Doubles errors;
      for (std::size_t i = 0; i < actual.size(); ++i) {
        errors.push_back(order < 2 ? relative_error(actual[i], expected[i], dtype)
                                   : second_order_error(actual[i], expected[i], table[column][i],
                                                        table[column - function.operands - 1][i], dtype));
      }
      const auto row = std::ranges::max_element(errors) - errors.begin();
      largest[order] = std::max(largest[order], errors[row]);
      Doubles point;
      for (int i = 0; i < function.operands; ++i) point.push_back(table[i][row]);
      INFO(fmt::format("{} of {} at ({}), result {}: {}, not {}", function.name, to_string(dtype),
                       fmt::join(point, ", "), column, actual[row], expected[row]));
      CHECK(errors[row] <= tolerances(dtype)[order]);
    }
    if (other_tables != nullptr) fmt::print("{} {} {:.1e}\n", function.name, to_string(dtype), fmt::join(largest, " "));
  }
}

TEST_CASE("the common functions and their gradients are emitted, with the bits that the interpreter gives") {
  const DType dtype = GENERATE(DType::float64, DType::float32);
  for (const SpecialFunction& function : special_functions) {
    INFO(function.name << " of " << to_string(dtype));
    const std::vector<Argument> operands = operands_of(read_table(function, dtype), function.operands, dtype);
    const Derivatives made(function, dtype, 1);
    const Profiler profiler;
    Callable emitted = Session(made.graph).prepare(made.xs, made.results);
    const auto& results = emitted.call(operands);
    if (has_emitter() && function.is_vectorised) {
      CHECK_THAT(profiler.plan(), ContainsSubstring("emitted") && !ContainsSubstring("interpreted"));
    }
    const WithoutEmitter without;
    Callable interpreted = Session(made.graph).prepare(made.xs, made.results);
    CHECK(std::ranges::equal(interpreted.call(operands), results, detail::same_bits));
  }
}

}  // namespace
}  // namespace symgrad::test
