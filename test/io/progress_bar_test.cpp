#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>
#include <symgrad/autodiff/io/file.hpp>

#include "samples.hpp"

using namespace symgrad;
using namespace symgrad::test;

TEST_CASE("progress in a file is plain lines") {
  const TemporaryFolder folder;
  std::FILE* stream = std::fopen((folder / "log").c_str(), "w");
  {
    ProgressBar bar("epoch {1}", 1000, {.stream = stream});
    for (int i = 0; i < 500; ++i) bar.advance();
    bar.set_status("loss\r0.5");
    bar.finish();
    const ProgressBar nothing("none", 0, {.stream = stream});
  }
  std::fclose(stream);
  const std::string log = contents_of(folder / "log");
  CHECK_THAT(log, ContainsSubstring("epoch {1} [##########          ] 500/1000 "));
  CHECK_THAT(log, ContainsSubstring("s  loss 0.5\nnone [####################] 0/0 "));
  CHECK(log.find_first_of("\r\x1b") == std::string::npos);
  CHECK(std::ranges::count(log, '\n') == 2);
  CHECK_ERROR(ProgressBar("bad", -1), InvalidArgument, "negative");
}

TEST_CASE("progress on a terminal is one line that fits it") {
  const detail::Descriptor terminal(posix_openpt(O_RDWR | O_NOCTTY));
  REQUIRE(unlockpt(terminal.get()) == 0);
  const winsize size = {.ws_row = 24, .ws_col = 29};
  REQUIRE(ioctl(terminal.get(), TIOCSWINSZ, &size) == 0);
  std::FILE* stream = fdopen(open(ptsname(terminal.get()), O_WRONLY | O_NOCTTY), "w");
  ProgressBar("a", 2, {.stream = stream}).advance(2);

  std::string screen;
  for (char letter = 0; letter != '\n' && read(terminal.get(), &letter, 1) == 1;) screen += letter;
  std::fclose(stream);
  CHECK(screen.starts_with("\ra [                    ] 0/2\x1b[K\r"));
  CHECK(screen.ends_with("\ra [####################] 2/2\x1b[K\r\n"));
}
