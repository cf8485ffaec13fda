#include "npy_header.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

#include "../../tensor/memory.hpp"
#include "../context.hpp"
#include "npy_type.hpp"

namespace symgrad::detail {
namespace {

constexpr std::int64_t version_bytes = 2;
constexpr std::int64_t longest_dict = 1 << 20;
constexpr std::int64_t data_alignment = 64;

/// Parses Python literals from the start of a text.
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

  /// Calls `item` for each entry of a list whose opening bracket is next. A trailing comma is allowed.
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

  /// A list is returned unparsed, with its brackets.
  std::string_view string_or_list() {
    skip_spaces();
    if (!rest_.starts_with('[')) return string();
    const std::string_view start = rest_;
    std::int64_t depth = 0;
    do {
      rest_.remove_prefix(std::min(rest_.find_first_of("[]'\""), rest_.size()));
      if (accept("[")) {
        ++depth;
      } else if (accept("]")) {
        --depth;
      } else {
        string();
      }
    } while (depth > 0);
    return start.substr(0, start.size() - rest_.size());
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

NpyHeader parse_npy_dict(std::string_view text) {
  Scanner scanner(text);
  std::optional<std::string> type;
  std::optional<bool> fortran_order;
  std::optional<std::vector<std::int64_t>> extents;
  scanner.list("{", "}", [&] {
    const std::string_view key = scanner.string();
    scanner.expect(":");
    if (key == "descr") {
      type = scanner.string_or_list();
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
  if (!type || !fortran_order || !extents) throw DataLoss("the header lacks descr, fortran_order or shape");
  return {*type, npy_encoding(*type), *fortran_order, *extents};
}

}  // namespace

NpyHeader read_npy_header(const std::function<void(void* destination, std::int64_t bytes)>& read,
                          std::string_view context) {
  std::string start(npy_signature.size() + version_bytes, '\0');
  read(start.data(), std::ssize(start));
  if (!start.starts_with(npy_signature)) throw DataLoss(fmt::format("{}: this is not a .npy file", context));
  const int version = static_cast<std::uint8_t>(start[npy_signature.size()]);
  if (version < 1 || version > 3) throw DataLoss(fmt::format("{}: the .npy version {} is not known", context, version));

  const int length_bytes = version == 1 ? 2 : 4;
  std::int64_t length = 0;
  read(&length, length_bytes);
  if (length > longest_dict) {
    throw DataLoss(fmt::format("{}: the header claims {} bytes, but the limit is {}", context, length, longest_dict));
  }
  std::string text(length, '\0');
  read(text.data(), length);
  NpyHeader header = with_context(context, [&] { return parse_npy_dict(text); });
  header.bytes = std::ssize(start) + length_bytes + length;
  return header;
}

std::string format_npy_header(DType dtype, const Shape& shape) {
  std::string dict = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}", npy_type(dtype),
                                 fmt::join(shape, ", "), shape.rank() == 1 ? "," : "");
  constexpr std::int64_t dict_offset = std::ssize(npy_signature) + version_bytes + 2;
  dict.resize(round_up(dict_offset + std::ssize(dict) + 1, data_alignment) - dict_offset, ' ');
  dict.back() = '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(dict.size()), static_cast<char>(dict.size() >> 8)};
  return std::string(npy_signature) + version_and_length + dict;
}

Tensor from_fortran_order(const Tensor& stored) {
  const Shape shape = stored.shape();
  const Dims strides = row_major_strides(shape);
  Tensor result = allocate_tensor(stored.dtype(), shape);
  with_element(stored.dtype(), [&]<class T>(T) {
    T* elements = elements_of<T>(result);
    Dims position = Dims::filled(shape.rank(), 0);
    std::int64_t target = 0;
    for (const T value : stored.values<T>()) {
      elements[target] = value;
      for (int axis = 0; axis < shape.rank(); ++axis) {
        target += strides[axis];
        if (++position[axis] < shape[axis]) break;
        target -= strides[axis] * shape[axis];
        position[axis] = 0;
      }
    }
  });
  return result;
}

}  // namespace symgrad::detail
