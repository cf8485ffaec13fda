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
  const std::size_t equals = argument.find('=');
  const std::string extension = detail::lowercase_extension(argument);
  if (equals == std::string::npos && extension == ".npy") {
    throw WrongCall(fmt::format("say what it feeds: --feed NAME={}", argument));
  }
  // The path of a file of named tensors may have an equals sign of its own.
  std::error_code ignored;
  if (equals == std::string::npos || extension == ".safetensors" || std::filesystem::exists(argument, ignored)) {
    return read_safetensors(argument, options).tensors;
  }
  return {{argument.substr(0, equals), read_npy(argument.substr(equals + 1), options)}};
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
