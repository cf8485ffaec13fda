// Loops that touch one part of a large value in each step.
#pragma once

#include <functional>
#include <string>
#include <symgrad/symgrad.hpp>
#include <vector>

namespace indexing {

namespace sg = symgrad;

/// The length of a row or a column.
inline constexpr int width = 8;

enum class Part { element, row, column };

/// What the loop does with the large value, whose parts are `u[i]`. Steps count from 1.
enum class Use {
  captured,  // Adds up the squares of u[i], where u comes from outside the loop.
  carried,   // The same, where u is a carry that does not change.
  updated,   // u[i] += u[i - 1]² / 2, where u is a carry. The result is the sum of the squares of the last u.
  written,   // The same result, for u[i] = cos(u[i - 1]). The last part is a carry too, so u is never read.
};

struct Case {
  std::string name;
  Part part;
  Use use;
  bool has_static_extents;
  /// The scalar that the loop makes of the large value.
  std::function<sg::Output(const sg::Output&)> build;
};

std::vector<Case> all_cases();

/// The shape of a value with that many parts, which may be `any`.
sg::Shape shape_for(Part part, std::int64_t count);

struct Expected {
  double value = 0;
  std::vector<double> gradient;
};

/// The result for the row-major elements `x`, from plain C++.
Expected expected_for(Part part, Use use, const std::vector<double>& x);

}  // namespace indexing
