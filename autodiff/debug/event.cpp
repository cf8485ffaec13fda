#include "event.hpp"

#include <fmt/ranges.h>
#include <symgrad/event.pb.h>

#include <algorithm>

#include "../io/context.hpp"
#include "../io/file_kinds.hpp"
#include "../io/messages/binary_proto.hpp"
#include "../io/messages/tensor_proto.hpp"

namespace symgrad::debug {
namespace {

Tensor from_dumped_bytes(DType dtype, const Shape& shape, std::string_view content) {
  std::int64_t wanted = size_of(dtype);
  bool overflows = false;
  for (const std::int64_t extent : shape) overflows = __builtin_mul_overflow(wanted, extent, &wanted) || overflows;
  if (overflows || wanted != std::ssize(content)) {
    throw DataLoss(fmt::format("{} bytes are stored for {}", content.size(), detail::describe(dtype, shape)));
  }
  return detail::tensor_from_content(content, dtype, shape);
}

// A dumped tensor without content was uninitialized, whereas a graph's constant without content is zeros.
DumpedTensor from_dumped_proto(const proto::TensorProto& tensor) {
  std::vector<std::int64_t> extents;
  for (const auto& dim : tensor.tensor_shape().dim()) extents.push_back(dim.size());
  if (tensor.dtype() == proto::DT_INVALID) throw DataLoss("the tensor has no type");
  if (std::ranges::any_of(extents, [](std::int64_t extent) { return extent < 0; })) {
    throw DataLoss("the tensor has a negative extent");
  }
  const std::string description = fmt::format("{}[{}]", detail::type_name(tensor.dtype()), fmt::join(extents, ", "));
  const bool has_elements = std::ranges::count(extents, 0) == 0;
  if (has_elements && tensor.tensor_content().empty() && tensor.string_val().empty()) {
    return InconvertibleTensorProto{false, description};
  }
  const std::optional<DType> dtype = detail::dtype_from_proto(tensor.dtype());
  if (!dtype || std::ssize(extents) > detail::max_internal_rank) return InconvertibleTensorProto{true, description};
  return from_dumped_bytes(*dtype, Shape::of({extents.begin(), extents.end()}), tensor.tensor_content());
}

}  // namespace

Event Event::parse(std::string_view bytes, std::string source) {
  auto message = std::make_shared<proto::Event>();
  if (bytes.empty()) throw DataLoss(source + ": the file is empty");
  if (!detail::parse_binary_proto(bytes, *message))
    throw DataLoss(source + ": the file is truncated or is not an Event");
  Event event;
  event.message_ = std::move(message);
  event.source_ = std::move(source);
  return event;
}

Event Event::read(const std::filesystem::path& path) {
  return parse(detail::read_file_as("an Event", path, detail::max_proto_bytes), path.string());
}

DumpedTensor load_tensor_from_event(const Event& event) {
  return detail::with_context(event.source_, [&] {
    if (event.message_ == nullptr || event.message_->summary().value().empty()) throw DataLoss("it holds no tensor");
    return from_dumped_proto(event.message_->summary().value(0).tensor());
  });
}

DumpedTensor load_tensor_from_event_file(const std::filesystem::path& path) {
  return load_tensor_from_event(Event::read(path));
}

std::string to_string(const InconvertibleTensorProto& tensor) {
  return (tensor.initialized ? "" : "uninitialized ") + tensor.description;
}

}  // namespace symgrad::debug
