#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "pcomm/pcomm.h"
#include "testing/in_process.h"
#include "tools/launch/subprocess.h"

namespace pcomm::cli {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

class TraceTest : public ::testing::Test {
 protected:
  void SetUp() override {
    if (access(kPython, X_OK) != 0) GTEST_SKIP() << "it needs " << kPython;
  }

  // Returns what check_trace.py says of the file.
  std::string Read(const std::string& flag = "") const {
    const auto check =
        launch::Subprocess({kPython, "tools/cli/check_trace.py", path_, flag})
            .Finish();
    EXPECT_EQ(check.exit_code, 0) << check.error;
    return check.out;
  }

  // `words` follow the launcher's flags.
  std::string Trace(std::vector<std::string> words,
                    const std::string& transport = "auto",
                    int exit_code = 0) const {
    words.insert(words.begin(),
                 {"tools/pcomm", "run", "-n", "4", "--trace", path_});
    const auto result =
        launch::Subprocess(words, {"PCOMM_TRANSPORT=" + transport}).Finish();
    EXPECT_EQ(result.exit_code, exit_code) << result.error;
    return Read(exit_code == 0 ? "" : "--lossy");
  }

  // Runs two ranks in one process, which no launcher knows to be traced.
  void TraceInProcess(
      const std::function<absl::Status(std::vector<Job>&)>& body) const {
    const auto result =
        launch::Subprocess([&] {
          setenv("PCOMM_TRACE", path_.c_str(), /*replace=*/1);
          std::vector<Job> jobs =
              testing::JoinInProcess(2, {.progress_thread = true}).value();
          return body(jobs).ok() ? 0 : 1;
        }).Finish();
    EXPECT_EQ(result.exit_code, 0) << result.error;
  }

  static constexpr char kPython[] = "/usr/bin/python3";
  const std::string path_ = ::testing::TempDir() + "trace.json";
};

TEST_F(TraceTest, ArrowsPairUpAndANameStaysText) {
  for (const char* transport : {"shm", "ucx"}) {
    EXPECT_THAT(
        Trace({"examples/cg", "--size=8", R"(--halo_name=a"b\<c>)"}, transport),
        AllOf(ContainsRegex("^[0-9]{3,} arrows"),
              HasSubstr("\nreceive a\"b\\<c> "),
              HasSubstr("\nHaloPlan::Finish "),
              HasSubstr("\nAllReduce group=the world bytes=8 detail=of 1 "
                        "float64 with Sum\n"),
              Not(HasSubstr("collectives")), Not(HasSubstr("failed"))));
  }
}

TEST_F(TraceTest, ANameMayHoldAnyBytes) {
  EXPECT_THAT(Trace({"examples/cg", "--size=8", "--halo_name=\t\xc2\xa7\xf7"}),
              HasSubstr("send \t\\N{SECTION SIGN}\\N{DIVISION SIGN} "));
}

TEST_F(TraceTest, AProgramThatNeverJoinsLeavesAnEmptyOne) {
  EXPECT_EQ(Trace({"true"}), "0 arrows\n");
}

TEST_F(TraceTest, ATrainingRunShowsItsCallsAndSpans) {
  EXPECT_THAT(
      Trace({"examples/train", "--steps=2"}),
      AllOf(HasSubstr("\nStart ReduceScatterUneven group=the world bytes="),
            HasSubstr("\nWait for AllGatherUneven "),
            HasSubstr("\nbackward pass of a layer\n"),
            Not(HasSubstr("collectives"))));
}

TEST_F(TraceTest, ADeathAndTheShrinkAfterItAreShown) {
  EXPECT_THAT(Trace({"--keep-going", "examples/resilient"}, "auto", 137),
              AllOf(ContainsRegex("\nrank [0-3] failed "),
                    HasSubstr("\nShrink group=the world\n"),
                    HasSubstr("group=ranks ")));
  EXPECT_THAT(Trace({"sh", "-c", "[ $PCOMM_RANK != 2 ]"}, "auto", 1),
              HasSubstr("\nrank 2 failed detail=exited with code 1\n"));
}

TEST_F(TraceTest, TheVariableAloneMakesATraceAndEachRunReplacesTheLast) {
  std::ofstream(path_) << "not a trace";
  for (const int tag : {5, 6}) {
    TraceInProcess([&](std::vector<Job>& jobs) {
      PCOMM_RETURN_IF_ERROR(Send(jobs[0].world(), Rank(1), Tag(tag), 1.5));
      return Receive<double>(jobs[1].world(), kAnyRank, kAnyTag).status();
    });
  }
  EXPECT_THAT(
      Read(),
      AllOf(HasSubstr("\nSend group=the world peer=1 tag=6 bytes=8\n"),
            HasSubstr("\nReceive group=the world peer=0 tag=6 bytes=8\n"),
            Not(HasSubstr("tag=5"))));
}

TEST_F(TraceTest, AProcessKeepsItsEarlierJobsAndMendsAnEventThatWasCutShort) {
  TraceInProcess([&](std::vector<Job>& jobs) {
    {
      const TraceSpan span(jobs[0].world(), "first job");
    }
    jobs.clear();
    std::filesystem::resize_file(path_, std::filesystem::file_size(path_) - 10);
    PCOMM_ASSIGN_OR_RETURN(jobs, testing::JoinInProcess(1));
    const TraceSpan span(jobs[0].world(), "second job");
    return absl::OkStatus();
  });
  EXPECT_THAT(Read(),
              AllOf(HasSubstr("\nfirst job\n"), HasSubstr("\nsecond job\n")));
}

}  // namespace
}  // namespace pcomm::cli
