#include "npy.hpp"

#include <fmt/format.h>

#include "../context.hpp"
#include "../file_kinds.hpp"
#include "npy_header.hpp"

namespace symgrad {
namespace {

DType npy_dtype(const detail::NpyHeader& header, const TensorFileOptions& options) {
  if (header.encoding) return detail::decoded_dtype(*header.encoding, options);
  if (header.type.starts_with('[')) {
    throw InvalidArgument("structured arrays are not supported: save each field by itself");
  }
  throw InvalidArgument(fmt::format("the type {} is not supported: it is not NumPy's name for a real number or a bool",
                                    detail::quote(header.type)));
}

}  // namespace

Tensor read_npy(const std::filesystem::path& path, const TensorFileOptions& options) {
  const auto in_file = [&](const auto& action) { return detail::with_context(path.string(), action); };
  const detail::InputFile file(path);
  if (!detail::npy_signature.starts_with(file.start(std::ssize(detail::npy_signature)))) {
    detail::refuse_other_kind(file, "a .npy file");
  }
  std::int64_t position = 0;
  const auto read_next = [&](void* destination, std::int64_t bytes) {
    file.read(position, bytes, destination);
    position += bytes;
  };
  const detail::NpyHeader header = detail::read_npy_header(read_next, path.string());
  const DType dtype = in_file([&] { return npy_dtype(header, options); });
  const std::int64_t count = in_file([&] { return Shape(header.extents).elements(); });
  file.expect_size(header.bytes + count * header.encoding->size);

  const Tensor tensor = in_file([&] { return detail::allocate_tensor(dtype, header.extents); });
  read_next(detail::bytes_of(tensor), count * header.encoding->size);
  in_file([&] { detail::decode_in_place(*header.encoding, count, detail::bytes_of(tensor), dtype); });
  return header.fortran_order ? in_file([&] { return detail::from_fortran_order(tensor); }) : tensor;
}

void write_npy(const std::filesystem::path& path, const Tensor& tensor) {
  const std::string header =
      detail::with_context(path.string(), [&] { return detail::format_npy_header(tensor.dtype(), tensor.shape()); });
  detail::AtomicFile file(path);
  file.append(header);
  file.append(detail::bytes_of(tensor), detail::byte_size(tensor));
  file.commit();
}

}  // namespace symgrad
