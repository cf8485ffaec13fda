#include <sys/wait.h>

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "support/files.hpp"
#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

TEST_CASE("state reports on a checkpoint, and compares it with another") {
  const TemporaryFolder folder;
  std::filesystem::copy(data_path("checkpoints/version_1.safetensors"), folder / "new one");
  write_safetensors(folder / "old", {.tensors = {{"table", Tensor::from<float>({1, 2, 3, 4, 5, 6}, {3, 2})}}});
  folder.write("cut", contents_of(folder / "new one").substr(0, 900));
  const auto output_of = [&](const std::string& arguments, int expected_status) {
    const int status = std::system(
        fmt::format("cd '{}' && '{}' state {} >out 2>&1", folder.path().string(), SYMGRAD_COMMAND, arguments).c_str());
    CHECK(WEXITSTATUS(status) == expected_status);
    return contents_of(folder / "out");
  };
  CHECK(output_of("'new one'", 0) == to_string(state_report(folder / "new one")) + "\n");
  const auto table = nlohmann::json::parse(output_of("'new one' --diff old --json", 0))["entries"][5];
  CHECK(table["name"] == "table");
  CHECK(table["change"]["rows"] == 1);
  check_close(Doubles{table["change"]["largest"].get<double>()}, {0.4}, 1e-6);
  CHECK_THAT(output_of("cut", 1), ContainsSubstring("cut: the file is truncated"));
  CHECK_THAT(output_of("old --diff none", 1), ContainsSubstring("none: cannot read"));
  output_of("", 2);
}

}  // namespace
}  // namespace symgrad::test
