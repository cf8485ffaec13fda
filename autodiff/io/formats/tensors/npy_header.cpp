#include "npy_header.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

#include "../../context.hpp"

namespace symgrad::detail {
namespace {

constexpr std::pair<char, Encoding::Kind> kind_letters[] = {{'f', Encoding::Kind::ieee_float},
                                                            {'i', Encoding::Kind::signed_integer},
                                                            {'u', Encoding::Kind::unsigned_integer},
                                                            {'b', Encoding::Kind::boolean}};

/// Takes Python literals from the front of a text.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail(quote(token));
  }

  /// Calls `item` for each entry of a list whose opening bracket is next. A last comma is allowed.
  template <class Item>
  void list(std::string_view open, std::string_view close, const Item& item) {
    expect(open);
    while (!accept(close)) {
      item();
      if (!accept(",")) return expect(close);
    }
  }

  std::string_view string() {
    const char mark = accept("'") ? '\'' : accept("\"") ? '"' : '\0';
    const std::size_t end = rest_.find(mark);
    if (mark == '\0' || end == std::string_view::npos) fail("a string");
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  bool boolean() {
    if (accept("True")) return true;
    if (!accept("False")) fail("True or False");
    return false;
  }

  std::int64_t extent() {
    skip_spaces();
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc() || value < 0) fail("an extent");
    rest_.remove_prefix(end - rest_.data());
    accept("L");  // Python 2 marked long integers.
    return value;
  }

  void expect_end() {
    skip_spaces();
    if (!rest_.empty()) fail("its end");
  }

 private:
  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }
  [[noreturn]] void fail(std::string_view wanted) const {
    throw DataLoss(fmt::format("the header is damaged: expected {} at {}", wanted, quote(rest_.substr(0, 24))));
  }
  std::string_view rest_;
};

Encoding parse_type(std::string_view descr) {
  std::string_view rest = descr;
  if (rest.find_first_of("<>|=") == 0) rest.remove_prefix(1);
  for (const auto& [letter, kind] : kind_letters) {
    for (const int size : {1, 2, 4, 8, 16}) {
      if (rest == fmt::format("{}{}", letter, size)) return {kind, size, descr.starts_with('>')};
    }
  }
  throw InvalidArgument(fmt::format("the type {} is not supported: only real numbers and bools are", quote(descr)));
}

}  // namespace

NpyHeader parse_npy_header(std::string_view text) {
  Scanner scanner(text);
  std::optional<Encoding> encoding;
  std::optional<bool> fortran_order;
  std::optional<std::vector<std::int64_t>> extents;
  scanner.list("{", "}", [&] {
    const std::string_view key = scanner.string();
    scanner.expect(":");
    if (key == "descr") {
      if (scanner.accept("[")) throw InvalidArgument("structured arrays are not supported: save each field by itself");
      encoding = parse_type(scanner.string());
    } else if (key == "fortran_order") {
      fortran_order = scanner.boolean();
    } else if (key == "shape") {
      extents.emplace();
      scanner.list("(", ")", [&] { extents->push_back(scanner.extent()); });
    } else {
      throw DataLoss(fmt::format("the header has the unknown key {}", quote(key)));
    }
  });
  scanner.expect_end();
  if (!encoding || !fortran_order || !extents) throw DataLoss("the header lacks descr, fortran_order or shape");
  return {*encoding, *fortran_order, *extents};
}

std::string format_npy_header(DType dtype, const Shape& shape) {
  const Encoding encoding = encoding_of(dtype);
  const char letter = std::ranges::find(kind_letters, encoding.kind, [](auto row) { return row.second; })->first;
  return fmt::format("{{'descr': '{}{}{}', 'fortran_order': False, 'shape': ({}{}), }}", encoding.size == 1 ? '|' : '<',
                     letter, encoding.size, fmt::join(shape, ", "), shape.rank() == 1 ? "," : "");
}

}  // namespace symgrad::detail
