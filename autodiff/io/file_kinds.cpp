#include "file_kinds.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "../tensor/error.hpp"
#include "zip.hpp"

namespace symgrad::detail {
namespace {

constexpr std::string_view pytorch_advice =
    "In Python, load it with torch.load, and save its tensors with safetensors.torch.save_file";

std::string describe_zip(const InputFile& file) {
  std::vector<ZipMember> members;
  try {
    members = list_zip(file);
  } catch (const Error&) {
    return "a zip archive that cannot be read; it may be truncated";
  }
  const auto holds = [&](std::string_view ending) {
    return std::ranges::any_of(members, [&](const ZipMember& member) { return member.name.ends_with(ending); });
  };
  if (holds("/data.pkl")) return fmt::format("a PyTorch file, a zip archive with a pickle. {}", pytorch_advice);
  if (!holds(".npy")) return "a zip archive; unzip it, and give the file that you mean";
  return "a .npz archive of named tensors. Give it where a safetensors file is read, or unzip it into .npy files";
}

// Returns an empty string if the format is not recognised.
std::string describe_kind(const InputFile& file) {
  using namespace std::string_view_literals;
  if (is_zip(file)) return describe_zip(file);
  const std::string start = file.start(64);
  if (start.starts_with("version https://git-lfs.")) {
    return "a Git LFS pointer, which stands in for a file that was not downloaded. Run `git lfs pull` in its checkout";
  }
  if (start.size() > 2 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5) {
    return fmt::format(
        "a Python pickle, as older PyTorch files are, and only Python can read one. {}; or use pickle.load and "
        "numpy.savez",
        pytorch_advice);
  }
  if (start.starts_with("\x89HDF")) {
    return "an HDF5 file, as Keras writes. In Python, load it, and save its tensors with numpy.savez";
  }
  if (start.starts_with("\x93NUMPY")) return "a .npy file, which holds one tensor without a name; see read_npy";
  if (start.size() > 8 && start.compare(4, 5, "\0\0\0\0{"sv) == 0) {
    return "a safetensors file, which holds named tensors; see read_safetensors";
  }
  return {};
}

}  // namespace

void refuse_known_kind(const InputFile& file, std::string_view wanted) {
  const std::string kind = describe_kind(file);
  if (!kind.empty()) file.throw_damaged(fmt::format("this is not {}, but {}", wanted, kind));
}

void refuse_other_kind(const InputFile& file, std::string_view wanted) {
  refuse_known_kind(file, wanted);
  file.throw_damaged(fmt::format("this is not {}", wanted));
}

std::string read_file_as(std::string_view wanted, const std::filesystem::path& path, std::int64_t max_bytes) {
  const InputFile file(path);
  refuse_known_kind(file, wanted);
  return file.read_all(max_bytes);
}

}  // namespace symgrad::detail
