#include "binary_proto.hpp"

#include <fmt/format.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include "../../tensor/error.hpp"

namespace symgrad::detail {

namespace protobuf = google::protobuf;

void require_proto_size(std::size_t bytes) {
  if (bytes > max_proto_bytes) {
    throw ResourceExhausted(fmt::format("it takes {} bytes, but protobuf's limit is 2 GiB", bytes));
  }
}

bool parse_binary_proto(std::string_view bytes, protobuf::Message& message) {
  require_proto_size(bytes.size());
#if GOOGLE_PROTOBUF_VERSION < 4022000
  const protobuf::LogSilencer silencer;  // The caller reports the failure, with the file's name.
#endif
  return message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
}

std::string to_binary_proto(const protobuf::Message& message) {
  const std::size_t size = message.ByteSizeLong();
  require_proto_size(size);
  std::string bytes(size, '\0');
  protobuf::io::ArrayOutputStream array(bytes.data(), static_cast<int>(size));
  protobuf::io::CodedOutputStream stream(&array);
  stream.SetSerializationDeterministic(true);
  message.SerializeWithCachedSizes(&stream);
  stream.Trim();
  return bytes;
}

}  // namespace symgrad::detail
