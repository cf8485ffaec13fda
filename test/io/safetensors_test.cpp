#include <symgrad/autodiff/io/tensors/safetensors_stream.hpp>

#include "samples.hpp"

using namespace symgrad;
using namespace symgrad::test;

namespace {

Safetensors read_with_header(const std::string& header, std::size_t data_bytes = 0) {
  const std::uint64_t length = header.size();
  const std::string bytes = std::string(reinterpret_cast<const char*>(&length), 8) + header;
  return read_safetensors(TemporaryFolder().write("made", bytes + std::string(data_bytes, '\0')));
}

std::string entry(const std::string& name, const std::string& type, const std::string& shape, const std::string& span) {
  return fmt::format(R"("{}":{{"dtype":"{}","shape":[{}],"data_offsets":[{}]}})", name, type, shape, span);
}

void check_plain(const Safetensors& contents) {
  CHECK(contents.tensors.size() == plain_samples.size());
  for (const auto& [name, expected] : plain_samples) CHECK(shown(contents.tensors.at(name)) == expected);
  CHECK(contents.metadata == std::map<std::string, std::string>{{"note", "héllo \"x\""}});
}

}  // namespace

TEST_CASE("Python's safetensors are read, and survive being written") {
  const TemporaryFolder folder;
  const Safetensors contents = read_safetensors(sample("plain.safetensors"));
  check_plain(contents);
  write_safetensors(folder / "out", contents);
  check_plain(read_safetensors(folder / "out"));
  write_safetensors(folder / "out", {});
  CHECK(read_safetensors(folder / "out").tensors.empty());
}

TEST_CASE("narrow safetensors types are widened on request") {
  const auto tensors = read_safetensors(sample("narrow.safetensors"), {.widen = true}).tensors;
  CHECK(shown(tensors.at("float16")) == widened_float16);
  CHECK(detail::same_bits(tensors.at("bfloat16"), Tensor::from<float>({1.5, -0x1p100}, {2})));
  CHECK(shown(tensors.at("int8")) == "int32[2] [-128, 127]");
  CHECK(shown(tensors.at("int16")) == "int32[2] [-32768, 32767]");
  CHECK(shown(tensors.at("uint16")) == "int32[2] [0, 65535]");
  CHECK(shown(tensors.at("uint32")) == "int64[2] [1, 4294967295]");
  CHECK_ERROR(read_safetensors(sample("narrow.safetensors")), InvalidArgument, "narrow.safetensors: tensor", "widen");
  CHECK_ERROR(read_safetensors(sample("uint64.safetensors")), InvalidArgument, "\"big\"", "uint64", "widen");
  CHECK_ERROR(read_with_header("{" + entry("a", "F8_E5M2", "1", "0,1") + "}", 1), InvalidArgument, "F8_E5M2");
}

TEST_CASE("16-bit floats are kept on request, and survive being written") {
  auto tensors = read_safetensors(sample("narrow.safetensors"), {.widen = true, .keep_16_bit = true}).tensors;
  CHECK(shown(tensors.at("float16").cast(DType::float32)) == widened_float16);
  CHECK(detail::same_bits(tensors.at("bfloat16"), Tensor::from<float>({1.5, -0x1p100}, {2}).cast(DType::bfloat16)));
  CHECK(shown(tensors.at("int16")) == "int32[2] [-32768, 32767]");
  const TemporaryFolder folder;
  write_safetensors(folder / "out", {tensors});
  const Safetensors again = read_safetensors(folder / "out", {.keep_16_bit = true});
  for (const auto& [name, tensor] : tensors) CHECK(detail::same_bits(again.tensors.at(name), tensor));
  CHECK(again.tensors.at("float16").dtype() == DType::float16);
  CHECK_ERROR(read_safetensors(folder / "out"), InvalidArgument, "widen", "keep_16_bit");
}

TEST_CASE("uint64 is widened if it fits int64") {
  CHECK(shown(read_safetensors(sample("uint64.safetensors"), {.widen = true}).tensors.at("big")) == "int64[1] [0]");
  std::string bytes = contents_of(sample("uint64.safetensors"));
  bytes.back() = '\x80';
  CHECK_ERROR(read_safetensors(TemporaryFolder().write("made", bytes), {.widen = true}), InvalidArgument,
              "/made: tensor \"big\"", "does not fit int64");
}

TEST_CASE("a header whose length looks like the start of a pickle is read") {
  std::string header = "{" + entry("a", "U8", "1", "0,1") + "}";
  header.resize(0x0280, ' ');
  CHECK(read_with_header(header, 1).tensors.size() == 1);
}

TEST_CASE("safetensors are written and read in pieces") {
  const TemporaryFolder folder;
  detail::SafetensorsWriter writer(folder / "out", {{"flag", DType::boolean, {}}, {"table", DType::int32, {3, 2}}},
                                   {{"checksum", "0000"}});
  REQUIRE(writer.entries()[0].name == "table");
  const std::int32_t table[] = {1, 2, 3, 4, 5, 6};
  writer.append(table, 5);
  writer.append(reinterpret_cast<const char*>(table) + 5, 19);
  CHECK_ERROR(writer.commit(), FailedPrecondition, "24 of", "25 bytes");
  CHECK_ERROR(writer.append(table, 2), InvalidArgument, "more bytes");
  writer.append("\1", 1);
  CHECK_ERROR(writer.replace_metadata("checksum", std::string(20, 'f')), InvalidArgument, "does not fit");
  writer.replace_metadata("checksum", "beef");
  CHECK_FALSE(std::filesystem::exists(folder / "out"));
  writer.commit();

  const detail::SafetensorsReader reader(folder / "out");
  CHECK(reader.metadata().at("checksum") == "beef");
  std::vector<std::int32_t> row(2);
  auto* bytes = reinterpret_cast<std::byte*>(row.data());
  reader.read(reader.entries()[0], 4, 2, bytes);
  CHECK(row == std::vector{5, 6});
  reader.read_raw(4, 8, bytes);
  CHECK(row == std::vector{2, 3});
  CHECK_ERROR(reader.read(reader.entries()[0], 5, 2, bytes), InvalidArgument, "\"table\"", "[3, 2]");
  CHECK(reader.read(reader.entries()[1]).item<bool>());
}

TEST_CASE("names that safetensors cannot hold leave no file") {
  const TemporaryFolder folder;
  CHECK_ERROR(write_safetensors(folder / "out", {{{"__metadata__", Tensor()}}}), InvalidArgument, "/out: ", "reserved");
  CHECK_ERROR(write_safetensors(folder / "out", {{{"\xFF", Tensor()}}}), InvalidArgument, "UTF-8");
  CHECK_ERROR(detail::SafetensorsWriter(folder / "out", {{"a", DType::int32, {}}, {"a", DType::int64, {}}}),
              InvalidArgument, "two tensors");
  CHECK(folder.entries() == 0);
}

TEST_CASE("damaged safetensors are refused") {
  check_wrong_lengths(contents_of(sample("uint64.safetensors")), [](auto path) { return read_safetensors(path); });
  CHECK_ERROR(read_safetensors(sample("int32.npy")), DataLoss, "int32.npy: ", "not a safetensors file");
  CHECK_ERROR(read_with_header("{\"a\":" + std::string(100'000, '[')), DataLoss, "/made: ", "more than 128 deep");
  CHECK_ERROR(read_with_header("\xEF\xBB\xBF{}"), DataLoss, "/made: ", "not a safetensors file");
  CHECK_ERROR(read_with_header(R"({"__metadata__":{"k":"1","k":"2"}})"), DataLoss, "the key \"k\" twice");
  CHECK_ERROR(read_with_header(std::string("{}\0junk", 7)), DataLoss, "/made: ", "JSON");
  CHECK_ERROR(read_with_header(R"({"a":1})"), DataLoss, "/made: tensor \"a\"", "dtype");
  CHECK_ERROR(read_with_header(R"({"__metadata__":{"a":1}})"), DataLoss, "metadata");

  const auto read_entries = [](const std::string& entries) { return read_with_header("{" + entries + "}", 8); };
  const std::string first = entry("a", "F32", "1", "0,4") + ",";
  CHECK(read_entries(first + entry("b", "F32", "1", "4,8")).tensors.size() == 2);
  CHECK_ERROR(read_entries(first + entry("b", "F32", "2", "0,8")), DataLoss, "\"b\" starts at offset 0");
  CHECK_ERROR(read_entries(first + entry("a", "F32", "1", "4,8")), DataLoss, "the key \"a\" twice");
  CHECK_ERROR(read_entries(entry("a", "F32", "3", "0,8")), DataLoss, "takes 12 bytes");
  CHECK_ERROR(read_entries(entry("a", "F32", "-1", "0,8")), DataLoss, "shape");
  CHECK_ERROR(read_entries(entry("a", "F32", "2", "8,0")), DataLoss, "data_offsets");
  CHECK_ERROR(read_entries(entry("a", "U8", "1000000000000", "0,1000000000000")), DataLoss, "truncated");
  CHECK_ERROR(read_entries(entry("a", "U8", "4294967296,4294967296", "0,0")), ResourceExhausted,
              "/made: ", "overflows");
}
