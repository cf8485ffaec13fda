#include "npy.hpp"

#include <fmt/format.h>

#include "../../../tensor/memory.hpp"
#include "../../context.hpp"
#include "npy_header.hpp"

namespace symgrad {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::int64_t length_offset = 8;  // After the magic and two bytes of version.
constexpr std::int64_t longest_header = 1 << 20;
constexpr std::int64_t data_alignment = 64;

struct HeaderText {
  std::string text;
  std::int64_t end;
};

HeaderText read_header_text(const detail::InputFile& file) {
  const std::string start = file.read(0, std::min(file.size(), std::ssize(magic)));
  if (start.starts_with("PK")) file.throw_damaged("this is a zip archive, not a .npy file; if it is a .npz, unzip it");
  if (!magic.starts_with(start)) file.throw_damaged("this is not a .npy file");
  const int version = static_cast<std::uint8_t>(file.read(magic.size(), 2)[0]);
  if (version < 1 || version > 3) file.throw_damaged(fmt::format("the .npy version {} is not known", version));

  const int length_size = version == 1 ? 2 : 4;
  std::int64_t length = 0;
  file.read(length_offset, length_size, &length);
  if (length > longest_header) {
    file.throw_damaged(fmt::format("the header claims {} bytes, but the limit is {}", length, longest_header));
  }
  return {file.read(length_offset + length_size, length), length_offset + length_size + length};
}

Tensor from_fortran_order(const Tensor& stored) {
  const Shape shape = stored.shape();
  const detail::Dims strides = detail::row_major_strides(shape);
  Tensor result = detail::allocate_tensor(stored.dtype(), shape);
  detail::with_element(stored.dtype(), [&]<class T>(T) {
    T* elements = detail::elements_of<T>(result);
    detail::Dims position = detail::Dims::filled(shape.rank(), 0);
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

}  // namespace

Tensor read_npy(const std::filesystem::path& path, const TensorFileOptions& options) {
  const auto in_file = [&](const auto& action) { return detail::with_context(path.string(), action); };
  const detail::InputFile file(path);
  const HeaderText raw = read_header_text(file);
  const detail::NpyHeader header = in_file([&] { return detail::parse_npy_header(raw.text); });
  const DType dtype = in_file([&] { return detail::decoded_dtype(header.encoding, options); });
  const std::int64_t count = in_file([&] { return header.shape.elements(); });
  file.expect_size(raw.end + count * header.encoding.size);

  const Tensor tensor = in_file([&] { return detail::allocate_tensor(dtype, header.shape); });
  detail::read_elements(file, raw.end, header.encoding, count, detail::bytes_of(tensor));
  return header.fortran_order ? in_file([&] { return from_fortran_order(tensor); }) : tensor;
}

void write_npy(const std::filesystem::path& path, const Tensor& tensor) {
  constexpr std::int64_t header_offset = length_offset + 2;
  std::string header = detail::format_npy_header(tensor.dtype(), tensor.shape());
  header.resize(detail::round_up(header_offset + std::ssize(header) + 1, data_alignment) - header_offset, ' ');
  header.back() = '\n';
  const std::uint8_t version[] = {1, 0};
  const auto length = static_cast<std::uint16_t>(header.size());

  detail::AtomicFile file(path);
  file.append(magic);
  file.append(version, sizeof version);
  file.append(&length, sizeof length);
  file.append(header);
  file.append(detail::bytes_of(tensor), detail::byte_size(tensor));
  file.commit();
}

}  // namespace symgrad
