#include <algorithm>
#include <cstring>
#include <ranges>

#include "samples.hpp"

namespace symgrad::test {
namespace {

Safetensors read_archive(const std::string& bytes) { return read_safetensors(TemporaryFolder().write("made", bytes)); }

// Sets the field of four bytes that lies that far into the last entry of the archive's directory.
std::string with_directory_field(std::string bytes, std::size_t offset, std::uint32_t value) {
  std::memcpy(bytes.data() + bytes.rfind("PK\1\2") + offset, &value, sizeof value);
  return bytes;
}

TEST_CASE("NumPy's archives are read, stored, deflated or with 64-bit records") {
  const Safetensors contents = read_safetensors(sample(GENERATE("plain.npz", "compressed.npz", "zip64.npz")));
  CHECK(contents.tensors.size() == plain_samples.size());
  for (const auto& [name, expected] : plain_samples) CHECK(shown(contents.tensors.at(name)) == expected);
  CHECK(read_archive("PK\5\6" + std::string(18, '\0')).tensors.empty());
}

TEST_CASE("variables are restored from an archive in any layout, and what is unused may be of any type or rank") {
  Graph graph;
  const Variable table = graph.variable<double>("table", {140'000}, init::zeros());
  const Variable w = graph.variable<float>("w", {700, 100}, init::zeros());
  const Variable count = graph.variable<std::int64_t>("count", {}, init::zeros());
  Session session(graph);
  CHECK_ERROR(restore_checkpoint(session, sample("model.npz")), InvalidArgument, "deep", "words", "records", "objects");
  restore_checkpoint(session, sample("model.npz"), {.allow_unused = true});
  CHECK(shown(session.read_rows(table, {0, 65'999, 66'000, 139'999})) == "float64[4] [0, 65, 66, 139]");
  const Tensor matrix = session.read(w);
  CHECK(std::ranges::all_of(std::views::iota(0, 70'000),
                            [values = matrix.values<float>()](int i) { return values[i] == float(i / 100 % 7); }));
  CHECK(session.read(count).item<std::int64_t>() == 7);
  CHECK_ERROR(read_safetensors(sample("model.npz"), {.widen = true}), ResourceExhausted, "tensor \"deep\"", "rank 9");
}

TEST_CASE("a cut or a flipped bit in an archive is refused, or changes no tensor") {
  const std::string bytes = contents_of(sample(GENERATE("archive.npz", "zip64.npz")));
  const Safetensors whole = read_archive(bytes);
  for (std::size_t i = 0; i < bytes.size(); i += bytes.size() > 1000 ? 5 : 1) {
    CAPTURE(i);
    CHECK_THROWS_AS(read_archive(bytes.substr(0, i)), DataLoss);
    std::string flipped = bytes;
    flipped[i] ^= 4;
    Safetensors contents;
    try {
      contents = read_archive(flipped);
    } catch (const Error& error) {
      CHECK_THAT(error.what(), ContainsSubstring("/made: "));
      continue;
    }
    CHECK(std::ranges::equal(contents.tensors, whole.tensors, [](const auto& a, const auto& b) {
      return a.first == b.first && detail::same_bits(a.second, b.second);
    }));
  }
  CHECK_ERROR(read_archive(bytes + 'x'), DataLoss, "follow the data");
}

TEST_CASE("an archive's claims are checked before memory is taken") {
  const std::string bytes = contents_of(sample("compressed.npz"));
  CHECK_ERROR(read_archive(with_directory_field(bytes, 24, 4'000'000'000)), DataLoss, "claims 4000000000 bytes");
  CHECK_ERROR(read_archive(with_directory_field(bytes, 24, 1000)), DataLoss, "takes 4 bytes");
  CHECK_ERROR(read_archive(with_directory_field(bytes, 20, 100'000)), DataLoss, "damaged");
  CHECK_ERROR(read_archive(with_directory_field(bytes, 8, 1)), InvalidArgument, "vector.npy", "encrypted");
  CHECK_ERROR(read_archive(with_directory_field(bytes, 10, 12)), InvalidArgument, "neither stored nor deflated");
}

}  // namespace
}  // namespace symgrad::test
