// Files of named tensors, whatever their format.
#pragma once

#include <map>
#include <memory>

#include "../../tensor/tensor.hpp"
#include "../file.hpp"
#include "stored_tensor.hpp"

namespace symgrad::detail {

/// Lists and checks the tensors when it opens, and reads their elements on demand. It is not thread-safe.
class TensorFile {
 public:
  virtual ~TensorFile() = default;

  const std::filesystem::path& path() const { return file_.path(); }
  /// In the order of their bytes.
  const std::vector<StoredTensor>& entries() const { return entries_; }
  const std::map<std::string, std::string>& metadata() const { return metadata_; }

  /// The dtype that `entry` is read as. Throws InvalidArgument if there is none, or if the options forbid it.
  DType dtype(const StoredTensor& entry) const;
  /// Throws ResourceExhausted if its rank or size is past the limit.
  Shape shape(const StoredTensor& entry) const;
  Tensor read(const StoredTensor& entry) const;
  /// Reads `count` elements from element `first` on, as `dtype(entry)`.
  void read(const StoredTensor& entry, std::int64_t first, std::int64_t count, std::byte* destination) const;

 protected:
  TensorFile(InputFile file, const TensorFileOptions& options) : file_(std::move(file)), options_(options) {}

  /// The prefix for errors: `file: tensor "name"`.
  std::string context(const StoredTensor& entry) const;
  /// Turns `count` elements of `entry`, as they are stored, into `dtype(entry)`.
  void decode(const StoredTensor& entry, std::int64_t count, std::byte* buffer) const;
  /// As `read`, after the type and the range have been checked.
  virtual void read_range(const StoredTensor& entry, std::int64_t first, std::int64_t count,
                          std::byte* destination) const = 0;

  InputFile file_;
  std::vector<StoredTensor> entries_;
  std::map<std::string, std::string> metadata_;

 private:
  TensorFileOptions options_;
};

/// Opens a safetensors file or a .npz archive, told apart by content.
std::unique_ptr<TensorFile> open_tensor_file(InputFile file, const TensorFileOptions& options);

}  // namespace symgrad::detail
