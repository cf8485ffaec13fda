#include "dump_dir.hpp"

#include <fmt/format.h>
#include <re2/re2.h>
#include <symgrad/event.pb.h>

#include <algorithm>
#include <tuple>

#include "../io/context.hpp"
#include "../io/file.hpp"
#include "../io/messages/graph_proto.hpp"
#include "../runtime/inspect/guards.hpp"
#include "dump_names.hpp"

namespace symgrad::debug {
namespace {

namespace fs = std::filesystem;

// A file is named "node_slot_Op_time". If that name was taken, "-1", "-2" and so on follow the time.
std::optional<DebugTensorDatum> datum_for(const fs::path& file, const fs::path& device_folder) {
  static const RE2 pattern(R"((?s)(.*)_(\d+)_([^_/]+)_(\d+)(?:-\d+)?)", RE2::Latin1);
  // macOS adds an AppleDouble file with this prefix to each file that it copies.
  if (file.filename().string().starts_with("._")) return {};
  DebugTensorDatum datum = {.node_name = {}, .output_slot = 0, .debug_op = {}, .timestamp = 0, .file_path = file};
  const std::string relative = file.lexically_relative(device_folder).string();
  if (!RE2::FullMatch(relative, pattern, &datum.node_name, &datum.output_slot, &datum.debug_op, &datum.timestamp))
    return {};
  datum.node_name = detail::from_dump_name(datum.node_name);
  return datum;
}

bool is_timestamped_file(const fs::path& file, std::string_view prefix) {
  static const RE2 ends_in_time(R"(.*_\d+)", RE2::Latin1);
  return file.filename().string().starts_with(prefix) && RE2::FullMatch(file.filename().string(), ends_in_time);
}

void sort_by_time(std::vector<fs::path>& files) {
  std::ranges::sort(files, {}, [](const fs::path& file) { return file.string().substr(file.string().rfind('_')); });
}

}  // namespace

DumpedTensor DebugTensorDatum::get_tensor() const { return load_tensor_from_event_file(file_path); }

std::string DebugTensorDatum::tensor_name() const { return fmt::format("{}:{}", node_name, output_slot); }

std::string DebugTensorDatum::watch_key() const { return fmt::format("{}:{}", tensor_name(), debug_op); }

bool has_inf_or_nan(const DebugTensorDatum& /*datum*/, const DumpedTensor& tensor) {
  return std::holds_alternative<Tensor>(tensor) && !detail::is_finite(std::get<Tensor>(tensor));
}

DebugDumpDir::DebugDumpDir(const fs::path& root) : root_(root) {
  try {
    for (const fs::directory_entry& entry : fs::directory_iterator(root)) {
      if (is_timestamped_file(entry.path(), detail::metadata_file_prefix)) metadata_files_.push_back(entry.path());
      if (entry.path().filename().string().starts_with(detail::device_folder_prefix) && entry.is_directory()) {
        add_device(entry.path());
      }
    }
  } catch (const fs::filesystem_error& error) {
    detail::throw_file_error(error.path1().empty() ? root : error.path1(), "open the dump", error.code().value());
  }
  // A repeated time has a suffix, which makes the name longer.
  std::ranges::sort(data_, {}, [](const DebugTensorDatum& datum) {
    const std::string& path = datum.file_path.native();
    return std::tuple(datum.timestamp, path.size() - path.rfind('_'), std::string_view(path));
  });
  sort_by_time(graph_files_);
  sort_by_time(metadata_files_);
}

void DebugDumpDir::add_device(const fs::path& folder) {
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (std::error_code dangling; !entry.is_regular_file(dangling)) continue;
    if (is_timestamped_file(entry.path(), detail::graph_file_prefix)) {
      graph_files_.push_back(entry.path());
    } else if (std::optional<DebugTensorDatum> datum = datum_for(entry.path(), folder)) {
      data_.push_back(std::move(*datum));
    }
  }
}

std::vector<DebugTensorDatum> DebugDumpDir::find(
    const std::function<bool(const DebugTensorDatum&, const DumpedTensor&)>& predicate, int first_n) const {
  std::vector<DebugTensorDatum> found;
  for (const DebugTensorDatum& datum : data_) {
    if (predicate(datum, datum.get_tensor())) found.push_back(datum);
    if (first_n > 0 && std::ssize(found) == first_n) break;
  }
  return found;
}

std::vector<DumpedTensor> DebugDumpDir::get_tensors(std::string_view node_name, int output_slot,
                                                    std::string_view debug_op) const {
  const std::string key = fmt::format("{}:{}:{}", node_name, output_slot, debug_op);
  std::vector<DumpedTensor> tensors;
  for (const DebugTensorDatum& datum : data_) {
    if (datum.watch_key() == key) tensors.push_back(datum.get_tensor());
  }
  if (tensors.empty()) throw NotFound(fmt::format("{}: the dump has no {}", root_.string(), detail::quote(key)));
  return tensors;
}

std::optional<GraphDef> DebugDumpDir::partition_graph() const {
  if (graph_files_.empty()) return {};
  return detail::parse_graph_def(Event::read(graph_files_.back()).message_->graph_def(), graph_files_.back().string());
}

std::vector<std::string> DebugDumpDir::core_metadata() const {
  std::vector<std::string> runs;
  for (const fs::path& file : metadata_files_) runs.push_back(Event::read(file).message_->log_message().message());
  return runs;
}

}  // namespace symgrad::debug
