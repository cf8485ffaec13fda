#include "feeds.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <symgrad/autodiff/io/context.hpp>
#include <symgrad/autodiff/io/file.hpp>
#include <symgrad/autodiff/io/tensors/npy.hpp>
#include <symgrad/autodiff/io/tensors/safetensors.hpp>

#include "command.hpp"

namespace symgrad::cli {
namespace {

std::map<std::string, Tensor> read_feed(const std::string& argument) {
  constexpr TensorFileOptions options = {.widen = true, .keep_16_bit = true};
  const auto exists = [](const std::string& path) {
    std::error_code ignored;
    return std::filesystem::exists(path, ignored);
  };
  const std::size_t equals = argument.find('=');
  const std::string extension = detail::lowercase_extension(argument);
  if (argument.empty()) throw WrongCall("--feed needs FILE or NAME=FILE.npy, but its value is empty");
  // A path may have an equals sign of its own.
  if (equals == std::string::npos || exists(argument)) {
    if (equals == std::string::npos && extension == ".npy")
      throw WrongCall(fmt::format("say what it feeds: --feed NAME={}", argument));
    return read_safetensors(argument, options).tensors;
  }
  const std::string name = argument.substr(0, equals);
  const std::string path = argument.substr(equals + 1);
  if (name.empty() || path.empty()) throw WrongCall(fmt::format("--feed {} needs the form NAME=FILE.npy", argument));
  if (extension != ".safetensors") return {{name, read_npy(path, options)}};
  if (exists(path)) throw WrongCall(fmt::format("{0} names its own tensors, so say just --feed {0}", path));
  return read_safetensors(argument, options).tensors;  // For its error, which names the whole path.
}

}  // namespace

std::string short_name(const std::string& name) {
  return name.ends_with(":0") ? name.substr(0, name.size() - 2) : name;
}

std::map<std::string, Tensor> read_feeds(const std::vector<std::string>& arguments, bool by_short_name) {
  std::map<std::string, Tensor> feeds;
  for (const std::string& argument : arguments) {
    for (const auto& [name, tensor] : read_feed(argument)) {
      if (feeds.emplace(by_short_name ? short_name(name) : name, tensor).second) continue;
      throw InvalidArgument(fmt::format("{}: {} is fed twice", argument, detail::quote(name)));
    }
  }
  return feeds;
}

}  // namespace symgrad::cli
