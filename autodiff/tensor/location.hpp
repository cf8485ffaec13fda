#pragma once

// The library's own sources are compiled with SYMGRAD_INTERNAL, so that their calls name no line and the nodes that
// they build inherit the line of the user's call.
#ifdef SYMGRAD_INTERNAL
#define SYMGRAD_CALLER_FILE nullptr
#else
#define SYMGRAD_CALLER_FILE __builtin_FILE()
#endif

namespace symgrad {

/// A line of the user's program. `file` is null if none is known.
struct Location {
  /// As the compiler was given it.
  const char* file = nullptr;
  /// From 1.
  int line = 0;

  /// As a default argument, this is the line of the call.
  static Location here(const char* file = SYMGRAD_CALLER_FILE, int line = __builtin_LINE()) { return {file, line}; }

  /// \private Where options have taken the place of a released function's Location, a call may still pass that.
  template <class Options>
    requires requires(Options options) { options.forwarded_location; }
  operator Options() const {
    Options options = {};
    options.forwarded_location = *this;
    return options;
  }
};

}  // namespace symgrad
