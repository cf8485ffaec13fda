#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "location.hpp"

namespace symgrad {

/// The base of everything that symgrad throws.
struct Error : std::runtime_error {
  using runtime_error::runtime_error;
};

/// A bad shape, dtype, index or option, or a variable that is initialized twice.
struct InvalidArgument : Error {
  using Error::Error;
};

/// An uninitialized variable or a missing feed.
struct FailedPrecondition : Error {
  using Error::Error;
};

/// No such node, op, gradient or file.
struct NotFound : Error {
  using Error::Error;
};

/// Memory, disk or a stated limit has run out.
struct ResourceExhausted : Error {
  using Error::Error;
};

/// A damaged file.
struct DataLoss : Error {
  using Error::Error;
};

/// A fetch or an update holds inf or NaN, with `SessionOptions::check_numerics`.
struct NonFinite : Error {
  using Error::Error;
};

namespace detail {

/// "model.cpp:42: message", or the message alone if the location is unknown.
std::string located(Location location, std::string_view message);

}  // namespace detail
}  // namespace symgrad
