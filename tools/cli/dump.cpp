#include <algorithm>
#include <cmath>
#include <memory>
#include <nlohmann/json.hpp>
#include <symgrad/autodiff/debug/debug_op.hpp>
#include <symgrad/autodiff/io/context.hpp>
#include <symgrad/symgrad.hpp>

#include "command.hpp"

namespace symgrad::cli {
namespace {

struct DumpArguments {
  std::string folder;
  std::string show;
  bool bad = false;
  bool json = false;
};

struct BadCounts {
  std::int64_t nans = 0;
  std::int64_t infinities = 0;
};

// Counts the watched tensor's NaNs and infinities, from whatever the debug op recorded. A numeric summary counts values
// outside its bounds as infinities.
BadCounts count_bad(const debug::DebugTensorDatum& datum, const Tensor& tensor) {
  using Op = detail::DebugOp;
  const auto count = [&](int i) {
    const double number = detail::element_as_double(tensor, i);
    return number > 0 && number < 0x1p61 ? static_cast<std::int64_t>(number) : 0;
  };
  if (datum.debug_op == "DebugNanCount" && tensor.size() == 1) return {count(0), 0};
  if (datum.debug_op == "DebugNumericSummary" && tensor.size() >= Op::first_extent) {
    return {count(Op::nans), count(Op::too_low) + count(Op::too_high)};
  }
  BadCounts counts;
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    counts.nans += std::isnan(detail::element_as_double(tensor, i)) ? 1 : 0;
    counts.infinities += std::isinf(detail::element_as_double(tensor, i)) ? 1 : 0;
  }
  return counts;
}

// JSON has no numbers for inf and NaN.
nlohmann::ordered_json values_as_json(const Tensor& tensor) {
  auto values = nlohmann::ordered_json::array();
  detail::with_element(tensor.dtype(), [&]<class T>(T) {
    for (const std::conditional_t<Number<T>, T, float> value : tensor.values<T>()) {
      if (std::isfinite(value)) values.push_back(value);
      if (!std::isfinite(value)) values.push_back(std::isnan(value) ? "nan" : value > 0 ? "inf" : "-inf");
    }
  });
  return values;
}

nlohmann::ordered_json dump_as_json(const debug::DebugTensorDatum& datum, const debug::DumpedTensor& dumped,
                                    BadCounts counts, bool with_values) {
  nlohmann::ordered_json entry = {{"node_name", datum.node_name}, {"output_slot", datum.output_slot},
                                  {"debug_op", datum.debug_op},   {"timestamp", datum.timestamp},
                                  {"nan", counts.nans},           {"inf", counts.infinities}};
  if (const auto* tensor = std::get_if<Tensor>(&dumped)) {
    const Shape shape = tensor->shape();
    entry["dtype"] = to_string(tensor->dtype());
    entry["shape"] = std::vector(shape.begin(), shape.end());
    if (with_values) entry["values"] = values_as_json(*tensor);
  } else {
    entry["inconvertible"] = to_string(std::get<debug::InconvertibleTensorProto>(dumped));
  }
  return entry;
}

void print_dumped(const debug::DebugTensorDatum& datum, const debug::DumpedTensor& dumped, BadCounts counts,
                  std::int64_t start, bool with_values) {
  const auto* tensor = std::get_if<Tensor>(&dumped);
  fmt::print("{:10.3f} ms  {}  {}{}{}\n", static_cast<double>(datum.timestamp - start) / 1000,
             detail::printable(datum.watch_key()),
             tensor != nullptr ? detail::describe(tensor->dtype(), tensor->shape())
                               : to_string(std::get<debug::InconvertibleTensorProto>(dumped)),
             counts.nans > 0 ? fmt::format("  {} NaN", counts.nans) : "",
             counts.infinities > 0 ? fmt::format("  {} inf", counts.infinities) : "");
  if (with_values && tensor != nullptr) fmt::print("{}\n", *tensor);
}

void show_dump(const DumpArguments& arguments) {
  const debug::DebugDumpDir dump(arguments.folder);
  std::vector<debug::DebugTensorDatum> data = dump.dumped_tensor_data();
  if (data.empty() && dump.core_metadata().empty()) throw NotFound(arguments.folder + ": the folder holds no dump");
  const std::int64_t start = data.empty() ? 0 : data[0].timestamp;
  const std::string& name = arguments.show;
  std::erase_if(data, [&](const debug::DebugTensorDatum& datum) {
    return !name.empty() && name != datum.node_name && name != datum.tensor_name() && name != datum.watch_key();
  });
  if (data.empty() && !name.empty()) {
    throw NotFound(fmt::format("{}: the dump has no tensor {}", arguments.folder, detail::quote(name)));
  }
  auto entries = nlohmann::ordered_json::array();
  for (const debug::DebugTensorDatum& datum : data) {
    const debug::DumpedTensor dumped = datum.get_tensor();
    const auto* tensor = std::get_if<Tensor>(&dumped);
    const BadCounts counts = tensor != nullptr ? count_bad(datum, *tensor) : BadCounts();
    if (arguments.bad && counts.nans + counts.infinities == 0) continue;
    if (arguments.json) entries.push_back(dump_as_json(datum, dumped, counts, !name.empty()));
    if (!arguments.json) print_dumped(datum, dumped, counts, start, !name.empty());
  }
  if (arguments.json) fmt::print("{}\n", entries.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

}  // namespace

Command dump_command() {
  const auto arguments = std::make_shared<DumpArguments>();
  return {"dump",
          "List the tensors of a debugger's dump, in the order of time",
          {{"DIR", "The root of a dump that symgrad or TensorFlow wrote", &arguments->folder, true},
           {"--bad", "Only those with inf or NaN", &arguments->bad},
           {"--show", "Only NODE, NODE:SLOT or NODE:SLOT:OP, with its values", &arguments->show},
           {"--json", "As a JSON list", &arguments->json}},
          [arguments] { show_dump(*arguments); }};
}

}  // namespace symgrad::cli
