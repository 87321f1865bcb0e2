#include "tools/cli/codec/report.h"

#include <cstddef>
#include <fstream>
#include <ios>
#include <random>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace pcomm::cli {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::MatchesRegex;

constexpr size_t kFrameBytes = 2000;
constexpr size_t kFrames = 10;

std::string WriteFile(const std::string& name, std::string_view contents) {
  std::string path = testing::TempDir() + name;
  std::ofstream(path, std::ios::binary) << contents;
  return path;
}

// The same random frame over and over, so that the ratios are known.
CodecReportOptions RepeatedFrames() {
  std::mt19937 random(1);
  std::string frame(kFrameBytes, 0);
  for (char& byte : frame) byte = static_cast<char>(random());
  std::string contents;
  for (size_t i = 0; i < kFrames; ++i) contents += frame;
  return {.path = WriteFile("repeated", contents),
          .type = "f64",
          .frame_bytes = kFrameBytes};
}

std::string Report(const CodecReportOptions& options) {
  std::ostringstream out;
  EXPECT_EQ(RunCodecReport(options, out), absl::OkStatus());
  return out.str();
}

std::string Refusal(const CodecReportOptions& options) {
  std::ostringstream out;
  const absl::Status status = RunCodecReport(options, out);
  EXPECT_EQ(out.str(), "");
  return status.ToString();
}

double Field(std::string_view line, std::string_view name) {
  const std::vector<std::string_view> sides =
      absl::StrSplit(line, absl::StrCat(name, "\": "));
  double value = 0;
  EXPECT_TRUE(absl::SimpleAtod(
      sides.back().substr(0, sides.back().find_first_of(",}")), &value));
  return value;
}

TEST(CodecReportTest, TheTableSaysWhichModesPay) {
  const std::string table = Report(RepeatedFrames());
  EXPECT_THAT(table, HasSubstr("10 frames of 2000 bytes, f64"));
  // 2000 / (2000 + 28), and 20000 / (2000 + 10 * 28).
  EXPECT_THAT(table, ContainsRegex("\nraw +0\\.986 [ 0-9.]+never\n"));
  EXPECT_THAT(table, ContainsRegex("\nauto +8\\.772 [ 0-9.]+Gbit/s\n"));
}

TEST(CodecReportTest, JsonListsEveryMode) {
  CodecReportOptions options = RepeatedFrames();
  options.json = true;
  std::string pattern;
  for (const char* mode :
       {"raw", "lz4", "zstd", "delta-lz4", "delta-zstd", "predict", "auto"}) {
    absl::StrAppend(
        &pattern, pattern.empty() ? "\\[" : ",", "\n  \\{\"mode\": \"", mode,
        R"(", "ratio": [0-9.]+, "encode_gbps": [0-9.]+, )",
        R"("decode_gbps": [0-9.]+, "pays_below_gbit_per_s": [0-9.]+\})");
  }
  EXPECT_THAT(Report(options), MatchesRegex(pattern + "\n]\n"));
}

TEST(CodecReportTest, TheBreakEvenLinkFollowsFromTheRatioAndSpeeds) {
  CodecReportOptions options = RepeatedFrames();
  options.json = true;
  const std::string json = Report(options);
  const std::string line = json.substr(json.find("auto"));
  const double saved_bits = 8 * (1 - 1 / Field(line, "ratio"));
  const double coding =
      1 / Field(line, "encode_gbps") + 1 / Field(line, "decode_gbps");
  EXPECT_NEAR(Field(line, "pays_below_gbit_per_s"), saved_bits / coding,
              0.005 + 0.001 / coding);
}

TEST(CodecReportTest, ARaggedFileGetsBothNumbers) {
  EXPECT_THAT(
      Refusal({WriteFile("ragged", std::string(100, 'x')), "f64", 48}),
      HasSubstr("has 100 bytes, which is no multiple of the frame size, 48"));
}

TEST(CodecReportTest, OtherBadInputNamesItsCause) {
  const std::string path = WriteFile("small", std::string(96, 'x'));
  EXPECT_THAT(Refusal({path, "f128", 48}), HasSubstr("type \"f128\""));
  EXPECT_THAT(Refusal({path, "f64", 0}), HasSubstr("frame size is 0"));
  EXPECT_THAT(Refusal({path, "f64", 12}),
              HasSubstr("12 bytes, is no multiple"));
  EXPECT_THAT(Refusal({path + "-missing", "f64", 48}),
              HasSubstr("No such file"));
  EXPECT_THAT(Refusal({testing::TempDir(), "f64", 48}),
              HasSubstr("regular file"));
  EXPECT_THAT(Refusal({WriteFile("empty", ""), "f64", 48}),
              HasSubstr("is empty"));
}

TEST(CodecReportTest, FailsIfTheReportCannotBeWritten) {
  std::ofstream closed;
  EXPECT_THAT(RunCodecReport(RepeatedFrames(), closed).ToString(),
              HasSubstr("cannot write"));
}

}  // namespace
}  // namespace pcomm::cli
