#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>
#include <new>

#include "command.hpp"

namespace symgrad::cli {
namespace {

constexpr int bad_input = 1;
constexpr int wrong_call = 2;

void add_command(CLI::App& app, const Command& command) {
  CLI::App& parser = *app.add_subcommand(command.name, command.summary)->callback(command.action);
  for (const Option& option : command.options) {
    const auto add = [&]<class T>(T* target) {
      if constexpr (std::same_as<T, bool>) {
        return parser.add_flag(option.name, *target, option.help);
      } else {
        return parser.add_option(option.name, *target, option.help)->type_name("");
      }
    };
    std::visit(add, option.target)->required(option.required);
  }
}

int report(const char* message, int status) {
  std::fprintf(stderr, "symgrad: %s\n", message);
  return status;
}

int dispatch(int argc, char** argv) {
  CLI::App app("Runs, differentiates and inspects graphs.", "symgrad");
  app.set_version_flag("--version", "symgrad " SYMGRAD_VERSION);
  app.require_subcommand(1);
  for (const auto make : {
           run_command,
           grad_command,
           convert_command,
           ops_command,
           draw_command,
           state_command,
           dump_command,
       }) {
    add_command(app, make());
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : wrong_call;
  }
  return std::fflush(stdout) == 0 ? 0 : report("cannot write to standard output", bad_input);
}

}  // namespace
}  // namespace symgrad::cli

int main(int argc, char** argv) {
  namespace cli = symgrad::cli;
  std::signal(SIGXFSZ, SIG_IGN);  // A write past the limit on file size then fails, and its file is removed.
  try {
    return cli::dispatch(argc, argv);
  } catch (const cli::WrongCall& error) {
    return cli::report(error.what(), cli::wrong_call);
  } catch (const std::bad_alloc&) {
    return cli::report("out of memory", cli::bad_input);
  } catch (const std::exception& error) {
    return cli::report(error.what(), cli::bad_input);
  }
}
