#include "text_proto.hpp"

#include <fmt/format.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/text_format.h>

#include <algorithm>

#include "../../tensor/error.hpp"
#include "binary_proto.hpp"

namespace symgrad::detail {
namespace {

namespace protobuf = google::protobuf;

constexpr int deepest_nesting = 100;  // As in the binary parser. The text parser recurses, and has no limit of its own.
constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

// With their quotes, as they stand in the parser's warnings.
constexpr std::string_view skipped_fields[] = {
    R"("debug_info")",        R"("deprecation")", R"("experimental_debug_info")", R"("experimental_full_type")",
    R"("experimental_type")", R"("handle_data")", R"("registered_gradients")",    R"("resource_handle_val")",
    R"("variant_val")"};

class FirstProblem : public protobuf::io::ErrorCollector {
 public:
  /// "line:column: problem", or empty.
  const std::string& text() const { return text_; }

#if GOOGLE_PROTOBUF_VERSION >= 4022000
  void RecordError(int line, int column, absl::string_view message) override { note(line, column, message); }
  void RecordWarning(int line, int column, absl::string_view message) override { warn(line, column, message); }
#else
  void AddError(int line, int column, const std::string& message) override { note(line, column, message); }
  void AddWarning(int line, int column, const std::string& message) override { warn(line, column, message); }
#endif

 private:
  void note(int line, int column, std::string_view message) {
    if (message.starts_with("Interpreting non ascii")) {
      message = "a character that is not ASCII, such as a no-break space or a curly quote, stands outside a string";
    }
    if (text_.empty()) text_ = fmt::format("{}:{}: {}", line + 1, column + 1, message.substr(0, 300));
  }
  void warn(int line, int column, std::string_view message) {
    const auto is_named = [&](std::string_view field) { return message.find(field) != std::string_view::npos; };
    if (std::ranges::none_of(skipped_fields, is_named)) note(line, column, message);
  }
  std::string text_;
};

}  // namespace

void parse_text_proto(std::string_view text, std::string_view source, protobuf::Message& message) {
  require_proto_size(text.size());
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  // protobuf ends a comment only at a line feed, so with bare carriage returns it would take in the rest of the file.
  std::string lines(text);
  for (std::size_t at = lines.find('\r'); at != std::string::npos; at = lines.find('\r', at + 1)) {
    if (lines[at + 1] != '\n') lines[at] = '\n';
  }
  FirstProblem problem;
  protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&problem);
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(deepest_nesting);
  protobuf::io::ArrayInputStream stream(lines.data(), static_cast<int>(lines.size()));
  if (!parser.Parse(&stream, &message) || !problem.text().empty()) {
    throw DataLoss(fmt::format("{}:{} (read as the text form of a {})", source, problem.text(),
                               std::string_view(message.GetDescriptor()->name())));
  }
}

std::string to_text_proto(const protobuf::Message& message) {
  require_proto_size(message.ByteSizeLong());
  protobuf::TextFormat::Printer printer;
  printer.SetHideUnknownFields(true);
  std::string text;
  if (!printer.PrintToString(message, &text)) throw ResourceExhausted("its text form does not fit in memory");
  require_proto_size(text.size());
  return text;
}

}  // namespace symgrad::detail
