#pragma once

#include <optional>
#include <unordered_map>

#include "../zip.hpp"
#include "tensor_file.hpp"

namespace symgrad::detail {

/// Reads what `numpy.savez` and `numpy.savez_compressed` write: a zip archive with "NAME.npy" for each tensor.
///
/// Sequential reads are streamed, but an array in Fortran order is loaded whole.
class NpzReader : public TensorFile {
 public:
  NpzReader(InputFile file, const TensorFileOptions& options);

 private:
  struct Array {
    ZipMember member;
    bool fortran_order = false;
  };

  void add(const ZipMember& member);
  void read_range(const StoredTensor& entry, std::int64_t first, std::int64_t count,
                  std::byte* destination) const override;
  void read_as_stored(const StoredTensor& entry, std::int64_t first, std::int64_t count, std::byte* destination) const;

  std::unordered_map<std::string, Array> arrays_;
  // Deflated data can only be read forwards, so the last reader is kept.
  mutable std::optional<ZipMemberReader> reader_;
  // The last array in Fortran order that was read, with its name.
  mutable std::optional<std::pair<std::string, Tensor>> rearranged_;
};

}  // namespace symgrad::detail
