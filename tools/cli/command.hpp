// A subcommand, as plain data. Each has a file of its own, and a line in main.cpp.
#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

namespace symgrad::cli {

struct Option {
  /// "--name", or a name in capitals for a positional argument.
  std::string name;
  std::string help;
  /// Where its value goes: one text, any number of them, a number, or whether the flag was given.
  std::variant<std::string*, std::vector<std::string>*, int*, bool*> target;
  bool required = false;
};

struct Command {
  std::string name;
  std::string summary;
  std::vector<Option> options;
  /// Called once the options have been stored. It owns their targets. What it throws gives exit status 1.
  std::function<void()> action;
};

/// A usage error, which gives exit status 2.
struct WrongCall : std::runtime_error {
  using runtime_error::runtime_error;
};

Command convert_command();
Command draw_command();
Command dump_command();
Command grad_command();
Command ops_command();
Command run_command();
Command state_command();

}  // namespace symgrad::cli
