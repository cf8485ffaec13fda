// Writes the files of a dump, as TensorFlow's debugger does.
#pragma once

#include <symgrad/graph.pb.h>

#include <filesystem>
#include <string>

#include "../compiler/prune.hpp"
#include "debug_op.hpp"

namespace symgrad::detail {

class DumpWriter {
 public:
  /// Throws InvalidArgument unless the URL is "file://" and a folder.
  explicit DumpWriter(const std::string& url);

  /// Writes the run's graph and its metadata.
  void begin(const proto::GraphDef& graph, const Request& request, std::int64_t global_step) const;
  /// Throws ResourceExhausted if the disk is full, or the process has reached TFDBG_DISK_BYTES_LIMIT.
  void write(Value value, const std::string& debug_op, const MaybeTensor& tensor) const;

 private:
  std::filesystem::path root_;
  std::int64_t byte_limit_;
};

/// Resets the count of bytes that this process has dumped.
void reset_dumped_bytes();

}  // namespace symgrad::detail
