// Reading one tensor of a dump.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <variant>

#include "../tensor/tensor.hpp"

namespace symgrad {

namespace proto {
class Event;
}

namespace debug {

/// A dumped tensor that no Tensor can hold: it had no value yet, or its type is one that symgrad lacks.
struct InconvertibleTensorProto {
  /// False for a variable that had no value yet.
  bool initialized;
  /// Its type and shape, as in "DT_STRING[2]".
  std::string description = {};
};

/// What a dump holds for one tensor.
using DumpedTensor = std::variant<Tensor, InconvertibleTensorProto>;

/// One record of a dump, as plain data. It is cheap to copy and never changes.
class Event {
 public:
  /// An event that holds nothing.
  Event() = default;
  /// Parses the bytes of a dump file. Errors begin with `source`. Throws DataLoss.
  static Event parse(std::string_view bytes, std::string source = "event");
  /// Reads a dump file. Throws NotFound or DataLoss.
  static Event read(const std::filesystem::path& path);

 private:
  friend DumpedTensor load_tensor_from_event(const Event& event);
  friend class DebugDumpDir;
  std::shared_ptr<const proto::Event> message_;
  std::string source_ = "event";
};

/// Returns the event's tensor. Throws DataLoss if it has none, or a damaged one.
DumpedTensor load_tensor_from_event(const Event& event);
/// Reads the tensor of a dump file. Errors begin with its path.
DumpedTensor load_tensor_from_event_file(const std::filesystem::path& path);

/// Describes the tensor, as in "DT_STRING[2]" or "uninitialized DT_FLOAT[2]".
std::string to_string(const InconvertibleTensorProto& tensor);

}  // namespace debug
}  // namespace symgrad
