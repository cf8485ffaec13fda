#pragma once

#include <google/protobuf/message.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace symgrad::detail {

/// protobuf counts bytes in an int, so a file must stay under 2 GiB.
inline constexpr std::int64_t max_proto_bytes = INT32_MAX;

/// Throws ResourceExhausted if `bytes` is over `max_proto_bytes`.
void require_proto_size(std::size_t bytes);

/// False if the bytes are malformed. Unknown fields are kept.
[[nodiscard]] bool parse_binary_proto(std::string_view bytes, google::protobuf::Message& message);

/// Equal messages give equal bytes, since maps are sorted.
std::string to_binary_proto(const google::protobuf::Message& message);

}  // namespace symgrad::detail
