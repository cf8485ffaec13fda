// Saving and restoring the variables of a Session, as a safetensors file.
#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "../../runtime/session.hpp"

namespace symgrad {
namespace detail {

/// A path that also records the caller's line, for a function without a Location parameter.
struct PathArgument {
  template <std::convertible_to<std::filesystem::path> Path>
  PathArgument(const Path& given, Location caller = Location::here()) : path(given), location(caller) {}

  std::filesystem::path path;
  Location location;
};

}  // namespace detail

/// Options of `save_checkpoint`.
struct SaveOptions {
  /// Chooses the variables to save, at least one. The others may be uninitialized. The counter of random ops
  /// is saved if all are chosen, or any training state is.
  std::function<bool(const Variable&)> only = {};
  /// The dtype that floats have in the file. Training state, such as slots, keeps its own. A finite value that would
  /// become infinite is an error. A 16-bit variable gives its own value, not that of its master copy.
  std::optional<DType> dtype = {};
  /// The most bytes of tensors in a shard; a larger tensor gets its own. The path must name the index, and so end in
  /// ".safetensors.index.json". The shards go beside it. Without this option, such a path gets one shard.
  std::optional<std::int64_t> max_shard_bytes = {};
  /// \private Set by a call that passes a Location in place of the options.
  std::optional<Location> forwarded_location = {};
};

/// Writes every variable, slots and the counter of random ops included, as they are between two runs.
///
/// The file appears whole or not at all, and is on the disk when this returns. Tables are written in pieces, so it
/// needs no second copy. Throws FailedPrecondition if a variable has no value, and ResourceExhausted on a full disk.
///
/// A Location may stand in place of the options.
void save_checkpoint(const Session& session, const detail::PathArgument& path, const SaveOptions& options = {});

/// Options of `restore_checkpoint`.
struct RestoreOptions {
  /// A variable that the file lacks stays as it is.
  bool allow_missing = false;
  /// A tensor that matches no variable is ignored.
  bool allow_unused = false;
  /// Gives a variable's name in the file, from its name in the graph. An empty name leaves that variable as it is.
  std::function<std::string(const std::string&)> name_in_file = {};
  /// Gives a variable's value, from its name in the graph and its tensor in the file, where a 16-bit float is not yet
  /// widened. It is called once for each variable that the file has, the largest first.
  std::function<Tensor(const std::string& variable, const Tensor& stored)> transform = {};
  /// A variable may have more rows along axis 0 than the file has. The new rows get the values of its initializer.
  bool allow_grown = false;
};

/// What `restore_checkpoint` did. The counter of random ops is in no list, nor is a variable that `name_in_file` left
/// out.
struct RestoreReport {
  /// The variables that got a value, by their graph names, in the graph's order.
  std::vector<std::string> restored = {};
  /// The variables that the file lacks, named and ordered in the same way.
  std::vector<std::string> missing = {};
  /// The tensors that matched no variable, by their names in the file, sorted.
  std::vector<std::string> unused = {};
};

/// Sets the variables, whether or not they had values, from a checkpoint, another safetensors file, the index of a
/// sharded one, or a .npz. float16 and bfloat16 are widened for a float32 or float64 variable.
///
/// If it throws, no variable has changed: DataLoss for a damaged file, NotFound for a missing one, and InvalidArgument
/// with every name that is missing, unused, or of another shape or dtype. If no name matches and the options allow
/// that, it says so on standard error.
RestoreReport restore_checkpoint(Session& session, const std::filesystem::path& path,
                                 const RestoreOptions& options = {}, Location = Location::here());

}  // namespace symgrad
