#include "samples.hpp"

using namespace symgrad;
using namespace symgrad::test;
using namespace std::string_literals;

namespace {

Tensor read_npy_with_header(const std::string& header, const std::string& data = "",
                            const TensorFileOptions& options = {}) {
  const std::string bytes = "\x93NUMPY\x01\0"s + static_cast<char>(header.size()) + '\0' + header + data;
  return read_npy(TemporaryFolder().write("made.npy", bytes), options);
}

Tensor read_with_shape(const std::string& shape) {
  return read_npy_with_header("{'descr': '<f4', 'fortran_order': False, 'shape': " + shape + "}");
}

}  // namespace

TEST_CASE("NumPy's files are read, and written again byte for byte") {
  const TemporaryFolder folder;
  for (const auto& [name, expected] : plain_samples) {
    const Tensor tensor = read_npy(sample(name + ".npy"));
    CHECK(shown(tensor) == expected);
    write_npy(folder / "out.npy", tensor);
    CHECK(contents_of(folder / "out.npy") == contents_of(sample(name + ".npy")));
  }
}

TEST_CASE("other layouts of .npy give the same tensors") {
  CHECK(shown(read_npy(sample("version2.npy"))) == plain_samples.at("float32"));
  CHECK(shown(read_npy(sample("version3.npy"))) == plain_samples.at("float32"));
  CHECK(shown(read_npy(sample("big_endian_fortran.npy"))) ==
        "int64[2, 3, 2] [[[0, 1], [2, 3], [4, 5]], [[6, 7], [8, 9], [10, 11]]]");
  CHECK(shown(read_npy(sample("big_endian_float16.npy"), {.widen = true})) == widened_float16);

  const Tensor flags = read_npy_with_header(R"({"shape":(2L,),"fortran_order":True,"descr":"b1"})", "\0\x07"s);
  CHECK(detail::same_bits(flags, Tensor::from<bool>({false, true}, {2})));
}

TEST_CASE("float16 is kept on request and written, and bfloat16 is no type of NumPy's") {
  const Tensor half = read_npy(sample("big_endian_float16.npy"), {.widen = GENERATE(false, true), .keep_16_bit = true});
  CHECK(half.dtype() == DType::float16);
  CHECK(shown(half.cast(DType::float32)) == widened_float16);
  const TemporaryFolder folder;
  write_npy(folder / "out.npy", half);
  CHECK_THAT(contents_of(folder / "out.npy"), ContainsSubstring("'<f2'"));
  CHECK_ERROR(write_npy(folder / "out.npy", half.cast(DType::bfloat16)), InvalidArgument, "out.npy: ", "no bfloat16");
  CHECK(detail::same_bits(read_npy(folder / "out.npy", {.keep_16_bit = true}), half));
  const Tensor fortran = read_npy_with_header("{'descr': '<f2', 'fortran_order': True, 'shape': (2, 2)}",
                                              "\0\x3C\0\x40\0\x42\0\x44"s, {.keep_16_bit = true});
  CHECK(shown(fortran) == "float16[2, 2] [[1, 3], [2, 4]]");
}

TEST_CASE("every spelling of a type that NumPy reads is read") {
  const auto read = [](const std::string& type, const std::string& data) {
    const std::string header = "{'descr': '" + type + "', 'fortran_order': False, 'shape': ()}";
    return shown(read_npy_with_header(header, data, {.widen = true}));
  };
  const auto check = [&](const std::vector<std::string>& types, const std::string& data, const std::string& expected) {
    for (const std::string& type : types) CHECK(type + ": " + read(type, data) == type + ": " + expected);
  };
  check({"f", "<f", "=f", "|f4", "f4", "float32", "single"}, "\0\0\xC0\x3F"s, "float32[] 1.5");
  check({">f", ">f4"}, "\x3F\xC0\0\0"s, "float32[] 1.5");
  check({"d", "<d", "float64", "double", "float"}, "\0\0\0\0\0\0\xF8\x3F"s, "float64[] 1.5");
  check({"e", "half", "float16"}, "\0\x3E"s, "float32[] 1.5");
  check({"?", "|?", "b1", "bool", "bool_"}, "\xFF", "bool[] true");
  check({"b", "int8", "byte"}, "\xFF", "int32[] -1");
  check({"B", "uint8", "ubyte"}, "\xFF", "uint8[] 255");
  check({"h", "short"}, "\xFF\xFF", "int32[] -1");
  check({"H", "ushort"}, "\xFF\xFF", "int32[] 65535");
  check({"i", "int32", "intc"}, "\xFF\xFF\xFF\xFF", "int32[] -1");
  check({"I", "uintc"}, "\xFF\xFF\xFF\xFF", "int64[] 4294967295");
  check({"l", "<q", "p", "n", "int", "int64", "longlong"}, std::string(8, '\xFF'), "int64[] -1");
  check({"L", "<Q", "<u8", "uint", "uint64"}, std::string(7, '\xFF') + '\x7F', "int64[] 9223372036854775807");
  CHECK_ERROR(read("<u8", "\0\0\0\0\0\0\0\x80"s), InvalidArgument, "made.npy: ", "9223372036854775808 does not fit");
  CHECK_ERROR(read("g", std::string(16, '\0')), InvalidArgument, "float128 is not supported");
  for (const char* type : {"", "<", "<float32", "f3", "lq", "int8 byte", "F"}) {
    CHECK_ERROR(read(type, ""), InvalidArgument, "not NumPy's name");
  }
}

TEST_CASE(".npy types that symgrad lacks are named") {
  CHECK_ERROR(read_npy(sample("big_endian_float16.npy")), InvalidArgument, "float16.npy: ", "widen");
  CHECK_ERROR(read_npy(sample("complex.npy")), InvalidArgument, "complex.npy: ", "<c8");
  CHECK_ERROR(read_npy(sample("structured.npy")), InvalidArgument, "structured arrays");
}

TEST_CASE("damaged .npy files are refused") {
  check_wrong_lengths(contents_of(sample("int32.npy")), [](const auto& path) { return read_npy(path); });
  CHECK_ERROR(read_npy(sample("archive.npz")), DataLoss, "archive.npz: ", "unzip");
  CHECK_ERROR(read_npy(sample("plain.safetensors")), DataLoss, "not a .npy file");
  CHECK_ERROR(read_npy_with_header("{'descr': '<f4'}"), DataLoss, "made.npy: ", "lacks");
  CHECK_ERROR(read_npy_with_header("{'descr"), DataLoss, "made.npy: ", "a string");
  CHECK_ERROR(read_with_shape("(-1,)"), DataLoss, "made.npy: ", "an extent");
  CHECK_ERROR(read_with_shape("(99999999999999999999,)"), DataLoss, "an extent");
  CHECK_ERROR(read_with_shape("(1000000000000,)"), DataLoss, "truncated");
  CHECK_ERROR(read_with_shape("(4294967296, 4294967296)"), ResourceExhausted, "made.npy: ", "overflows");
  CHECK_ERROR(read_with_shape("(1,1,1,1,1,1,1,1,1)"), ResourceExhausted, "made.npy: ", "rank 9");
}
