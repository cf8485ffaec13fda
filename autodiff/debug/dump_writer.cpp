#include "dump_writer.hpp"

#include <fcntl.h>
#include <symgrad/event.pb.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <charconv>
#include <chrono>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "../io/context.hpp"
#include "../io/file.hpp"
#include "../io/messages/binary_proto.hpp"
#include "../io/messages/tensor_proto.hpp"
#include "dump_names.hpp"

namespace symgrad::detail {
namespace {

constexpr std::string_view file_scheme = "file://";
constexpr std::string_view cpu_device = "/job:localhost/replica:0/task:0/device:CPU:0";
constexpr std::string_view cpu_folder = "_tfdbg_device_,job_localhost,replica_0,task_0,device_CPU_0";
constexpr const char* limit_variable = "TFDBG_DISK_BYTES_LIMIT";

std::atomic<std::int64_t> dumped_bytes = 0;

std::int64_t byte_limit_from_environment() {
  const char* setting = std::getenv(limit_variable);
  const std::string_view text = setting != nullptr ? setting : "";
  std::int64_t limit = std::int64_t{100} << 30;
  if (text.empty()) return limit;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), limit);
  if (error != std::errc() || end != text.end() || limit < 0) {
    fail("{} must be a number of bytes, not {}", limit_variable, quote(text));
  }
  return limit;
}

// Returns microseconds that increase strictly, since readers sort a dump by them.
std::int64_t next_timestamp() {
  static std::atomic<std::int64_t> last = 0;
  const std::int64_t now = std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1);
  std::int64_t previous = last;
  while (!last.compare_exchange_weak(previous, std::max(now, previous + 1))) continue;
  return std::max(now, previous + 1);
}

// The file's name is `stem` followed by the time. It is not synced to the disk, since a dump has thousands of files.
void write_event(const std::filesystem::path& stem, proto::Event& event) {
  make_folder(stem.parent_path());
  Descriptor file;
  std::string path;
  while (file.get() < 0) {
    const std::int64_t time = next_timestamp();
    event.set_wall_time(static_cast<double>(time));
    path = fmt::format("{}_{}", stem.string(), time);
    file.reset(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (file.get() < 0 && errno != EEXIST) throw_file_error(path, "create", errno);
  }
  errno = 0;
  if (event.SerializeToFileDescriptor(file.get())) return;
  const int code = errno != 0 ? errno : EFBIG;
  unlink(path.c_str());
  throw_file_error(path, "write", code);
}

std::vector<std::string> dumped_names(const std::vector<Value>& values) {
  std::vector<std::string> names;
  for (const Value value : values) names.push_back(fmt::format("{}:{}", to_dump_name(value.node->name), value.slot));
  return names;
}

}  // namespace

DumpWriter::DumpWriter(const std::string& url) : byte_limit_(byte_limit_from_environment()) {
  if (!url.starts_with(file_scheme) || url == file_scheme || url.find('\0') != std::string::npos) {
    fail("Invalid debug target URL: {}. It must be file:// and the path of a folder", printable(url));
  }
  root_ = url.substr(file_scheme.size());
}

void DumpWriter::begin(const proto::GraphDef& graph, const Request& request, std::int64_t global_step) const {
  static std::atomic<std::int64_t> runs = 0;
  const std::int64_t run = runs++;
  std::vector<std::string> targets;
  for (const NodeData* target : request.targets) targets.push_back(to_dump_name(target->name));
  const nlohmann::ordered_json metadata = {{"global_step", global_step},
                                           {"session_run_index", run},
                                           {"executor_step_index", 0},
                                           {"input_names", dumped_names(request.feeds)},
                                           {"output_names", dumped_names(request.fetches)},
                                           {"target_nodes", targets}};
  proto::Event event;
  event.set_graph_def(to_binary_proto(graph));
  const std::size_t hash = std::hash<std::string>()(event.graph_def());
  write_event(root_ / cpu_folder / fmt::format("{}hash{}", graph_file_prefix, hash), event);
  event.mutable_log_message()->set_message(metadata.dump());
  write_event(root_ / fmt::format("{}sessionrun{:014}", metadata_file_prefix, run), event);
}

void DumpWriter::write(Value value, const std::string& debug_op, const MaybeTensor& tensor) const {
  const std::int64_t bytes = tensor.value ? byte_size(*tensor.value) : 0;
  const std::string tensor_name = fmt::format("{}:{}", value.node->name, value.slot);
  if (bytes > 0 && dumped_bytes.fetch_add(bytes) + bytes >= byte_limit_) {
    dumped_bytes -= bytes;
    fail<ResourceExhausted>(
        "the debugger has exhausted its file-system byte-size allowance ({}), and cannot dump an additional {} byte(s) "
        "for the tensor {}. Raise {}, or set reset_disk_byte_usage",
        byte_limit_, bytes, tensor_name, limit_variable);
  }
  const std::string name = to_dump_name(value.node->name);
  proto::Event event;
  proto::Summary::Value& entry = *event.mutable_summary()->add_value();
  entry.set_tag(name);
  entry.set_node_name(fmt::format("{}:{}:{}", name, value.slot, debug_op));
  if (tensor.value) *entry.mutable_tensor() = with_context(tensor_name, [&] { return to_proto(*tensor.value); });
  entry.mutable_tensor()->set_dtype(to_proto(tensor.dtype));
  *entry.mutable_tensor()->mutable_tensor_shape() = to_proto(tensor.shape);
  auto& plugin = *entry.mutable_metadata()->mutable_plugin_data();
  plugin.set_plugin_name("debugger");
  plugin.set_content(
      fmt::format(R"({{"device":"{}","outputSlot":{},"numChunks":1,"chunkIndex":0}})", cpu_device, value.slot));
  write_event(root_ / cpu_folder / fmt::format("{}_{}_{}", name, value.slot, debug_op), event);
}

void reset_dumped_bytes() { dumped_bytes = 0; }

}  // namespace symgrad::detail
