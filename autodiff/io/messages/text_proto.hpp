#pragma once

#include <google/protobuf/message.h>

#include <string>
#include <string_view>

namespace symgrad::detail {

/// Parses protobuf's text form. TensorFlow's fields that we have no use for are skipped; any other unknown field is
/// taken for a typing mistake. Throws DataLoss, as "source:line:column: problem".
void parse_text_proto(std::string_view text, std::string_view source, google::protobuf::Message& message);

/// Leaves out the fields that we do not declare, since their names are not known.
std::string to_text_proto(const google::protobuf::Message& message);

}  // namespace symgrad::detail
