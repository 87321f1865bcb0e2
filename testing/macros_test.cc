// Runs a pcomm_test and a pcomm_binary as Bazel and users do.

#include <sched.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tools/launch/launch.h"
#include "tools/launch/subprocess.h"

namespace pcomm {
namespace {

using launch::Lines;
using launch::Subprocess;
using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::UnorderedElementsAre;

constexpr char kOneHost[] = "testing/specimen_test_ranks3_hosts1";
constexpr char kTwoHosts[] = "testing/specimen_test_ranks3_hosts2";
constexpr char kBinary[] = "testing/specimen_binary";

class PcommTestTest : public ::testing::Test {
 protected:
  PcommTestTest() {
    std::filesystem::remove_all(folder_);
    std::filesystem::create_directories(folder_);
  }

  Subprocess Start(const std::string& filter,
                   std::vector<std::string> more = {},
                   const char* program = kOneHost) const {
    more.insert(
        more.begin(),
        {"TEST_PREMATURE_EXIT_FILE", "GTEST_TOTAL_SHARDS", "GTEST_SHARD_INDEX",
         "GTEST_ALSO_RUN_DISABLED_TESTS=1", "TESTBRIDGE_TEST_ONLY=" + filter,
         "XML_OUTPUT_FILE=" + folder_ + "test.xml",
         "TEST_UNDECLARED_OUTPUTS_DIR=" + folder_});
    return Subprocess(std::vector<std::string>{program}, more);
  }

  std::string Read(const std::string& name) const {
    std::ostringstream text;
    text << std::ifstream(folder_ + name).rdbuf();
    return text.str();
  }

  // The XML of one test, from its name to its end.
  std::string Case(const std::string& name) const {
    const std::string xml = Read("test.xml");
    const size_t start = xml.find("<testcase name=\"" + name + "\"");
    if (start == std::string::npos) return "absent";
    return xml.substr(start, xml.find("</testcase>", start) - start);
  }

  const std::string folder_ = ::testing::TempDir() + "outputs/";
};

auto Passed() { return EndsWith("\">\n    "); }

TEST_F(PcommTestTest, EachFailureNamesItsRankAndLaterTestsStillRun) {
  const auto result = Start("DISABLED_Mixed.*").Finish();
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_THAT(result.out, EndsWith("2 passed, 4 failed, 1 skipped\n"));
  EXPECT_THAT(Read("test.xml"),
              HasSubstr(R"(tests="7" failures="4" errors="0" skipped="1")"));
  EXPECT_THAT(Case("PassesFirst"), Passed());
  EXPECT_THAT(
      Case("FailsOnOneRank"),
      AllOf(HasSubstr("<failure message=\"rank 2: testing/specimen_test.cc:"),
            HasSubstr("&#60;&#34;a&#34; &#38; b&#62; \\x01\\xff\xc3\xa9")));
  EXPECT_THAT(Case("IsKilledOnOneRank"),
              HasSubstr("rank 1 was killed by signal 9"));
  EXPECT_THAT(Case("ExitsOnOneRank"), HasSubstr("rank 1 exited with code 0"));
  EXPECT_THAT(Case("ExitsOnAllRanks"), HasSubstr("in mid-test: 0, 1, 2"));
  EXPECT_THAT(Case("IsSkipped"), ContainsRegex("<skipped .*not today"));
  EXPECT_THAT(Case("PassesLast"), Passed());
  EXPECT_THAT(Read("rank2.log"), HasSubstr("<\"a\" & b>"));
  EXPECT_THAT(Read("rank0.log"),
              AllOf(HasSubstr("PassesFirst"), HasSubstr("PassesLast"),
                    Not(HasSubstr("<\"a\" & b>"))));
}

TEST_F(PcommTestTest, FailFastLeavesTheRestUnrun) {
  EXPECT_THAT(Start("DISABLED_Mixed.*", {"GTEST_FAIL_FAST=1"}).Finish().out,
              EndsWith("1 passed, 1 failed, 5 skipped\n"));
}

TEST_F(PcommTestTest, FailuresAroundTheTestsCount) {
  const auto result = Start("DISABLED_BrokenSetUp.*:DISABLED_Late.*").Finish();
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_THAT(result.error, HasSubstr("exist only during a TEST"));
  EXPECT_THAT(Case("NeverRuns"), HasSubstr("was killed by signal 6"));
  EXPECT_THAT(Case("FailsAtExit"), Passed());
  EXPECT_THAT(Case("OutsideAnyTest"), HasSubstr("rank 1 exited with code 23"));
}

TEST_F(PcommTestTest, AJoinThatFailsSaysWhy) {
  EXPECT_EQ(Start("*.PassesAToken", {"PCOMM_TIMEOUTT=1"}).Finish().exit_code,
            1);
  EXPECT_THAT(Case("PassesAToken"), HasSubstr("PCOMM_TIMEOUTT"));
}

TEST_F(PcommTestTest, RunningOutOfTimeNamesTheTestAndItsRanks) {
  Subprocess test = Start("DISABLED_Stuck.*");
  while (test.ReadLine() != "[1] hanging") {
  }
  kill(test.pid(), SIGTERM);
  EXPECT_EQ(test.Finish().exit_code, 1);
  EXPECT_THAT(Case("HangsOnOneRank"),
              ContainsRegex("had not finished: (0, )?1"));
}

TEST_F(PcommTestTest, ShortlyBeforeBazelsTimeoutItPrintsTheWaitsAndTheirCycle) {
  const auto result = Start("DISABLED_Deadlock.*", {"TEST_TIMEOUT=6"}).Finish();
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_THAT(
      result.out,
      AllOf(HasSubstr("the test ran out of time\n"
                      "rank 0 does not wait in pcomm\n"
                      "rank 1 waits on channel 'west' from rank 2, which has "
                      "sent no message 1\n"
                      "rank 2 waits on channel 'east' from rank 1, which has "
                      "not opened it; rank 1 opened 'East'\n"
                      "the waits form a cycle: rank 1 -> rank 2 -> rank 1\n"),
            EndsWith("0 passed, 1 failed, 1 skipped\n")));
}

TEST_F(PcommTestTest, ShardsSplitTheTestsThatPassTheFilter) {
  for (const int shard : {0, 1}) {
    const std::string status = absl::StrCat(folder_, "shard", shard);
    const auto result =
        Start("RingTest.*", {"GTEST_TOTAL_SHARDS=2",
                             absl::StrCat("GTEST_SHARD_INDEX=", shard),
                             "GTEST_SHARD_STATUS_FILE=" + status})
            .Finish();
    EXPECT_THAT(result.out, EndsWith(": 1 passed, 0 failed, 0 skipped\n"));
    EXPECT_EQ(Case("PassesAToken") != "absent", shard == 0);
    EXPECT_TRUE(std::filesystem::exists(status));
  }
}

TEST_F(PcommTestTest, ATestHasItsJob) {
  EXPECT_THAT(Start("*Job.*").Finish().out,
              EndsWith(": 1 passed, 0 failed, 0 skipped\n"));
}

TEST_F(PcommTestTest, RanksShuffleAndRepeatInStep) {
  const auto result =
      Start("*.Passes*", {"GTEST_SHUFFLE=1", "GTEST_REPEAT=3"}).Finish();
  EXPECT_THAT(result.out, EndsWith(": 9 passed, 0 failed, 0 skipped\n"));
  EXPECT_EQ(result.exit_code, 0);
}

TEST_F(PcommTestTest, HostsDecideTheCarrier) {
  EXPECT_THAT(Start("*.PrintsTheCarrier").Finish().out,
              HasSubstr("[0] of 3 by shm"));
  EXPECT_THAT(Start("*.PrintsTheCarrier", {}, kTwoHosts).Finish().out,
              HasSubstr("[0] of 3 by ucx"));
}

TEST_F(PcommTestTest, WithoutNamespacesItUsesUcxOverLoopbackAndSaysSo) {
  constexpr int kCannotSetUp = 77;
  const auto result =
      Subprocess([&] {
        const std::string user = absl::StrCat("0 ", geteuid(), " 1");
        const std::string group = absl::StrCat("0 ", getegid(), " 1");
        if (unshare(CLONE_NEWUSER) != 0) return kCannotSetUp;
        std::ofstream("/proc/self/setgroups") << "deny";
        std::ofstream("/proc/self/uid_map") << user;
        std::ofstream("/proc/self/gid_map") << group;
        // The limit belongs to the new user namespace.
        if (!(std::ofstream("/proc/sys/user/max_net_namespaces")
              << 0 << std::flush)) {
          return kCannotSetUp;
        }
        const auto test =
            Start("RingTest.*:*.PrintsTheCarrier", {}, kTwoHosts).Finish();
        std::fputs((test.error + test.out).c_str(), stdout);
        return test.exit_code;
      }).Finish();
  if (result.exit_code == kCannotSetUp) GTEST_SKIP() << "no user namespaces";
  EXPECT_EQ(result.exit_code, 0);
  EXPECT_THAT(result.out, AllOf(HasSubstr("through UCX over loopback"),
                                HasSubstr("[0] of 3 by ucx")));
}

// `pcomm run` plays the cluster's launcher, and like mpirun hides the
// environment. tools/starters has the real ones.
constexpr char kCluster[] =
    "PCOMM_CLUSTER_LAUNCHER= env -i tools/pcomm  run -n {ranks} --hosts "
    "{hosts} "
    "--\r\n";

TEST_F(PcommTestTest, AClustersLauncherGivesTheSameResultsAndLogs) {
  const auto result =
      Start("DISABLED_Mixed.*:*.PrintsTheCarrier", {kCluster}, kTwoHosts)
          .Finish();
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_THAT(result.out, AllOf(HasSubstr("[0] of 3 by ucx"),
                                Not(HasSubstr("declares 2 hosts")),
                                EndsWith("3 passed, 4 failed, 1 skipped\n")));
  EXPECT_THAT(
      Case("FailsOnOneRank"),
      HasSubstr("<failure message=\"rank 2: testing/specimen_test.cc:"));
  EXPECT_THAT(Case("IsKilledOnOneRank"), HasSubstr("exited with code 137"));
  EXPECT_THAT(Case("PassesLast"), Passed());
  EXPECT_THAT(Read("rank2.log"), HasSubstr("<\"a\" & b>"));
  EXPECT_THAT(Read("rank0.log"),
              AllOf(HasSubstr("PassesFirst"), HasSubstr("PassesLast"),
                    Not(HasSubstr("<\"a\" & b>"))));
}

TEST_F(PcommTestTest, AClustersLauncherThatIsWrongSaysHow) {
  const struct {
    std::string launcher;
    std::string phrase;
    int exit_code;
  } cases[] = {
      {"absent -n {ranks}", "cannot run 'absent'", 1},
      {"srun -n {rank}", "only {ranks}, {hosts} and", 1},
      {"env", "declares 3 ranks, but the launcher made a job of 1", 1},
      {"tools/pcomm run -n {ranks_per_host} --", "made a job of 2", 1},
      {"true", "the ranks exited without running a test", 1},
      {"tools/pcomm run -n {ranks} --", "2 hosts, but the launcher used 1", 0}};
  for (const auto& [launcher, phrase, exit_code] : cases) {
    const auto result =
        Start("RingTest.*", {"PCOMM_CLUSTER_LAUNCHER=" + launcher}, kTwoHosts)
            .Finish();
    EXPECT_EQ(result.exit_code, exit_code) << launcher;
    EXPECT_THAT(result.error + result.out, HasSubstr(phrase));
  }
}

TEST(PcommBinaryTest, StartsThroughAClustersLauncher) {
  const auto result =
      Subprocess(std::vector<std::string>{kBinary, "$a 'b'"},
                 {"PCOMM_CLUSTER_LAUNCHER=tools/pcomm run -n 3 --"})
          .Finish();
  EXPECT_THAT(Lines(result.out),
              UnorderedElementsAre("0/3 $a 'b'", "1/3 $a 'b'", "2/3 $a 'b'"));
  EXPECT_EQ(Subprocess(std::vector<std::string>{kBinary}, {kCluster})
                .Finish()
                .exit_code,
            3);
}

TEST(PcommBinaryTest, StartsItsDeclaredRanks) {
  const auto result =
      Subprocess(std::vector<std::string>{kBinary, "a b"}).Finish();
  EXPECT_EQ(result.exit_code, 0);
  EXPECT_THAT(Lines(result.out), UnorderedElementsAre("0/2 a b", "1/2 a b"));
  EXPECT_EQ(Subprocess(std::vector<std::string>{kBinary}).Finish().exit_code,
            3);
}

TEST(PcommBinaryTest, IsOneRankUnderALauncher) {
  const auto result = Subprocess([] {
                        return launch::Execute({.ranks = 3}, {kBinary, "x"})
                            .value()
                            .exit_code();
                      }).Finish();
  EXPECT_THAT(Lines(result.out),
              UnorderedElementsAre("0/3 x", "1/3 x", "2/3 x"));
}

}  // namespace
}  // namespace pcomm
