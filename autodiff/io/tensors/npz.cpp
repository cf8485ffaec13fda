#include "npz.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "../context.hpp"
#include "../file_kinds.hpp"
#include "npy_header.hpp"

namespace symgrad::detail {
namespace {

constexpr std::string_view array_suffix = ".npy";

// An archive that was zipped by hand may hold folder entries and macOS's AppleDouble files.
bool is_folder_or_macos_file(const ZipMember& member) {
  return member.name.ends_with('/') || member.name.starts_with("__MACOSX/");
}

}  // namespace

NpzReader::NpzReader(InputFile file, const TensorFileOptions& options) : TensorFile(std::move(file), options) {
  std::vector<ZipMember> members = list_zip(file_);
  std::erase_if(members, is_folder_or_macos_file);
  const auto is_array = [](const ZipMember& member) { return member.name.ends_with(array_suffix); };
  if (!members.empty() && std::ranges::none_of(members, is_array)) refuse_other_kind(file_, "a safetensors file");
  for (const ZipMember& member : members) {
    if (!is_array(member)) file_.throw_damaged(fmt::format("the archive's {} is no .npy file", quote(member.name)));
    add(member);
  }
}

void NpzReader::add(const ZipMember& member) {
  StoredTensor& entry = entries_.emplace_back();
  entry.name = member.name.substr(0, member.name.size() - array_suffix.size());
  ZipMemberReader reader(file_, member);
  const auto read = [&](void* destination, std::int64_t bytes) { reader.read(destination, bytes); };
  NpyHeader header = read_npy_header(read, context(entry));
  entry.type = std::move(header.type);
  entry.encoding = header.encoding;
  entry.extents = std::move(header.extents);
  entry.begin = header.bytes;
  entry.end = member.size;
  with_context(context(entry), [&] { require_fitting_span(entry); });
  if (!arrays_.emplace(entry.name, Array{member, header.fortran_order}).second) {
    file_.throw_damaged(fmt::format("two tensors are named {}", quote(entry.name)));
  }
}

void NpzReader::read_range(const StoredTensor& entry, std::int64_t first, std::int64_t count,
                           std::byte* destination) const {
  if (!arrays_.at(entry.name).fortran_order) return read_as_stored(entry, first, count, destination);
  const DType type = dtype(entry);
  if (!rearranged_ || rearranged_->first != entry.name) {
    rearranged_.reset();
    const Tensor stored = with_context(context(entry), [&] { return allocate_tensor(type, entry.extents); });
    read_as_stored(entry, 0, stored.size(), bytes_of(stored));
    rearranged_.emplace(entry.name, with_context(context(entry), [&] { return from_fortran_order(stored); }));
  }
  std::copy_n(bytes_of(rearranged_->second) + first * size_of(type), count * size_of(type), destination);
}

void NpzReader::read_as_stored(const StoredTensor& entry, std::int64_t first, std::int64_t count,
                               std::byte* destination) const {
  const ZipMember& member = arrays_.at(entry.name).member;
  const std::int64_t offset = entry.begin + first * entry.encoding->size;
  if (!reader_ || &reader_->member() != &member || reader_->position() > offset) reader_.emplace(file_, member);
  reader_->skip(offset - reader_->position());
  reader_->read(destination, count * entry.encoding->size);
  decode(entry, count, destination);
}

}  // namespace symgrad::detail
