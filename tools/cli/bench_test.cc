#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstddef>
#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "gtest/gtest.h"
#include "pcomm/base/descriptor.h"
#include "pcomm/testing/in_process.h"
#include "testing/suite/matchers.h"
#include "tools/cli/bench/replay.h"
#include "tools/launch/subprocess.h"

namespace pcomm::cli {
namespace {

using absl::StrContains;
using launch::Subprocess;

Subprocess::Result Bench(std::vector<std::string> words,
                         const std::vector<std::string>& environment = {}) {
  words.insert(words.begin(), {"tools/pcomm", "bench", "--seconds=0.001"});
  return Subprocess(words, environment).Finish();
}

std::string FileOf(const std::string& name, int bytes) {
  std::string path = ::testing::TempDir() + name;
  std::ofstream file(path);
  for (int i = 0; i < bytes; ++i) file.put(static_cast<char>(i % 251));
  return path;
}

TEST(PcommBenchTest, MeasuresLatencyBandwidthAndRate) {
  const auto result = Bench({});
  EXPECT_EQ(result.exit_code, 0) << result.error;
  EXPECT_TRUE(result.out.starts_with("rank 0 to rank 1 over shm\n"))
      << result.out;
  for (const char* phrase : {"\nlatency ", "\nbandwidth ", "\nrate "}) {
    EXPECT_TRUE(StrContains(result.out, phrase)) << result.out;
  }
}

TEST(PcommBenchTest, JsonHoldsAPositiveFigureForEveryRow) {
  const std::vector<std::string> lines = launch::Lines(Bench({"--json"}).out);
  ASSERT_EQ(lines.size(), 8);
  EXPECT_EQ(lines.front(), R"({"carrier": "shm", "rows": [)");
  EXPECT_EQ(lines.back(), "]}");
  for (size_t i = 1; i + 1 < lines.size(); ++i) {
    const std::string key = R"("value": )";
    EXPECT_GT(std::stod(lines[i].substr(lines[i].find(key) + key.size())), 0);
  }
}

TEST(PcommBenchTest, ShowsProgressOnATerminal) {
  const internal::Descriptor terminal(posix_openpt(O_RDWR | O_NOCTTY));
  ASSERT_EQ(unlockpt(terminal.get()), 0);
  // Held open, so that what was written can be read after the program's end.
  const std::string device = ptsname(terminal.get());
  const internal::Descriptor screen(open(device.c_str(), O_RDWR | O_NOCTTY));
  const auto result =
      Subprocess({"sh", "-c", "tools/pcomm bench --seconds=0.001 >$0", device})
          .Finish();
  ASSERT_EQ(result.exit_code, 0) << result.error;
  std::string shown;
  for (char next;
       !shown.ends_with("M/s") && read(terminal.get(), &next, 1) == 1;) {
    shown += next;
  }
  EXPECT_TRUE(shown.starts_with("[1/6] latency, 8 bytes...")) << shown;
  EXPECT_TRUE(StrContains(shown, "\x1b[A\x1b[Krank 0 to rank 1")) << shown;
}

TEST(PcommBenchTest, UnderALauncherUsesTheFirstAndTheLastRank) {
  const auto on = [](const char* ranks) {
    return Subprocess(std::vector<std::string>{"tools/pcomm", "run", "-n",
                                               ranks, "--", "tools/pcomm",
                                               "bench", "--seconds=0.001"})
        .Finish();
  };
  const auto three = on("3");
  EXPECT_EQ(three.exit_code, 0) << three.error;
  EXPECT_TRUE(three.out.starts_with("rank 0 to rank 2 over shm\n"));
  EXPECT_TRUE(StrContains(on("1").error, "it takes two ranks"));
}

TEST(PcommBenchTest, TakesTheFrameSizeFromTheFlagOrElseTheName) {
  const std::string path = FileOf("wave.v2.1000.f64", 6000);
  EXPECT_TRUE(
      Bench({"--frames", path})
          .out.starts_with("6 frames of 1000 bytes arrived intact over shm: "));
  EXPECT_TRUE(
      Bench({"--frames", path, "--frame-bytes=3", "--json"})
          .out.starts_with(
              R"({"carrier": "shm", "frames": 2000, "frame_bytes": 3, )"));
}

TEST(PcommBenchTest, ReplaysBetweenHostsOnEachCarrier) {
  const std::string path = FileOf("large.200001.u8", 600003);
  for (const std::string carrier : {"ucx-chunked", "ucx-put"}) {
    const auto result =
        Bench({"--hosts=2", "--frames", path}, {"PCOMM_TRANSPORT=" + carrier});
    if (StrContains(result.error, "not to be had here")) {
      GTEST_SKIP() << result.error;
    }
    EXPECT_EQ(result.exit_code, 0) << result.error;
    EXPECT_TRUE(StrContains(result.out, "arrived intact over " + carrier))
        << result.out;
  }
}

TEST(PcommBenchTest, ComparesACompressedReplayWithTheRawOne) {
  const auto result = Bench(
      {"--frames", FileOf("odd.1003.f64", 4012), "--compression=Delta LZ4"},
      {"PCOMM_TRANSPORT=ucx"});
  EXPECT_TRUE(StrContains(result.out, "times as fast as uncompressed"))
      << result.error;
}

TEST(PcommBenchTest, BadFilesAndFlagsNameTheCause) {
  const std::string pipe = ::testing::TempDir() + "pipe.8.f64";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  const struct {
    std::vector<std::string> words;
    std::string message;
    int exit_code;
  } cases[] = {
      {{"--frames=absent.8.f64"}, "cannot open 'absent.8.f64'", 1},
      {{"--frames=/"}, "'/' is not a regular file", 2},
      {{"--frames", pipe}, "is not a regular file", 2},
      {{"--frames", FileOf("empty.8.f64", 0)}, "is empty", 2},
      {{"--frames", FileOf("plain.bin", 8)}, "give --frame-bytes", 2},
      {{"--frames", FileOf("zero.0.f64", 8)}, "give --frame-bytes", 2},
      {{"--frames", FileOf("cut.8.f64", 20)},
       "20 bytes, which is no multiple of the frame size, 8",
       2},
      {{"file"}, "with --frames", 2},
      {{"--frame-bytes=8"}, "with --frames", 2},
      {{"--compression=auto"}, "needs --frames", 2},
      {{"--compression=zip"}, "delta-zstd", 2},
      {{"--seconds=nan"}, "--seconds must be above 0", 2},
      {{"--hosts=3"}, "3 hosts need", 2},
  };
  for (const auto& [words, message, exit_code] : cases) {
    const auto result = Bench(words);
    EXPECT_TRUE(StrContains(result.error, message)) << result.error;
    EXPECT_EQ(result.exit_code, exit_code) << message;
  }
}

TEST(ReplayTest, NoticesAFrameThatIsDamagedOrOutOfOrder) {
  const std::vector<std::byte> zero(1);
  for (const bool damaged : {true, false}) {
    ASSERT_OK_AND_ASSIGN(std::vector<Job> jobs, testing::JoinInProcess(2));
    ASSERT_OK_AND_ASSIGN(auto frames,
                         jobs[0].world().OpenSender<std::byte, FrameLabel>(
                             Rank(1), "frames", {.capacity = 1}));
    ASSERT_OK(frames.Send({0, Checksum({})}, {}));
    ASSERT_OK(damaged ? frames.Send({1, Checksum({})}, zero)
                      : frames.Send({2, Checksum({})}, {}));
    EXPECT_FAILS(FollowReplay(jobs[1].world(), Rank(0)), kDataLoss,
                 "frame 1 arrived");
  }
}

}  // namespace
}  // namespace pcomm::cli
