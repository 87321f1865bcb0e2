#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tools/launch/subprocess.h"

namespace pcomm::cli {
namespace {

using launch::Lines;
using launch::Subprocess;
using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::UnorderedElementsAre;

Subprocess::Result Pcomm(std::vector<std::string> words,
                         const std::vector<std::string>& environment = {}) {
  words.insert(words.begin(), "tools/pcomm");
  return Subprocess(words, environment).Finish();
}

TEST(PcommTest, HelpListsTheCommandsAndEachOnesFlags) {
  const auto overview = Pcomm({"--help"});
  EXPECT_EQ(overview.exit_code, 0);
  EXPECT_THAT(overview.out, HasSubstr("  run     Start the ranks"));
  const auto run = Pcomm({"run", "--help"});
  EXPECT_EQ(run.exit_code, 0);
  EXPECT_THAT(run.out, AllOf(HasSubstr("  --keep-going\n"), HasSubstr("  -n\n"),
                             Not(HasSubstr("flagfile"))));
}

TEST(PcommTest, BadUsageNamesTheCause) {
  const struct {
    std::vector<std::string> words;
    std::string message;
    int exit_code;
  } cases[] = {
      {{}, "Usage: pcomm COMMAND", 2},
      {{"walk"}, "no command 'walk'", 2},
      {{"run", "--host=2"}, "no flag '--host'", 2},
      {{"run", "--json"}, "no flag '--json'", 2},
      {{"codec", "--type=f64"}, "name one file", 2},
      {{"run", "--", "true"}, "give the number of ranks", 2},
      {{"run", "-n", "2"}, "name the program", 2},
      {{"bench", "--seconds=soon"}, "such as 30s", 1},
      {{"run", "-n", "-1", "--", "true"}, "must be 1 to 4096, not -1", 2},
      {{"run", "-n", "two", "--", "true"}, "'two'", 1},
      {{"run", "-n=2", "--hosts=3", "--", "true"}, "3 hosts need", 2},
      {{"run", "-n=2", "--bind=numa", "--", "true"}, "core, socket or none", 2},
      {{"run", "-n", "2", "--", "./absent"}, "cannot run './absent'", 127},
      {{"run", "-n=2", "--trace=/", "--", "true"},
       "cannot create the trace '/'",
       1},
      {{"run", "-n", "2", "--", "/"}, "cannot run '/'", 126},
  };
  for (const auto& [words, message, exit_code] : cases) {
    const auto result = Pcomm(words);
    EXPECT_THAT(result.error, HasSubstr(message));
    EXPECT_EQ(result.exit_code, exit_code) << message;
  }
}

TEST(PcommRunTest, PassesTheProgramsArgumentsUntouched) {
  const auto result = Pcomm({"run", "-n", "2", "--", "sh", "-c",
                             R"(echo "$PCOMM_RANK/$PCOMM_SIZE|$1|$2|$3")", "sh",
                             "--help", "a  *", "--"});
  EXPECT_EQ(result.exit_code, 0);
  EXPECT_THAT(Lines(result.out),
              UnorderedElementsAre("0/2|--help|a  *|--", "1/2|--help|a  *|--"));
}

TEST(PcommRunTest, TakesABindingInAnyCase) {
  const auto result = Pcomm({"run", "-n=2", "--bind", " Core ", "--", "true"});
  EXPECT_EQ(result.exit_code, 0) << result.error;
}

TEST(PcommRunTest, TakesTheSpellingsOfOtherLaunchers) {
  for (std::vector<std::string> words : std::vector<std::vector<std::string>>{
           {"-np", "2"}, {"-n2", "--"}, {"--np=2", "--keep-going"}}) {
    words.insert(words.begin(), "run");
    words.insert(words.end(), {"echo", "-x", "--help", "--"});
    const auto result = Pcomm(words);
    EXPECT_EQ(result.out, "-x --help --\n-x --help --\n") << result.error;
  }
}

TEST(PcommTest, SizesAndTimesTakeUnits) {
  const std::string path = ::testing::TempDir() + "frames";
  std::ofstream(path) << std::string(2048, 'x');
  const auto result = Pcomm({"bench", "--frames", path, "--frame-bytes", "1K",
                             "--seconds", "1ms", "--json"});
  EXPECT_EQ(result.exit_code, 0) << result.error;
  EXPECT_THAT(result.out, HasSubstr("1024"));
}

TEST(PcommRunTest, ReturnsTheFirstFailure) {
  const auto result = Pcomm({"run", "-n", "3", "--", "sh", "-c",
                             "[ $PCOMM_RANK = 1 ] && exit 7; sleep 1000"});
  EXPECT_EQ(result.exit_code, 7);
  EXPECT_EQ(result.error,
            "pcomm: rank 1 exited with code 7; ending the other ranks\n");
}

TEST(PcommRunTest, KeepGoingNamesEveryFailure) {
  const auto result =
      Pcomm({"run", "-n", "2", "--keep-going", "--", "sh", "-c", "exit 3"});
  EXPECT_EQ(result.exit_code, 3);
  EXPECT_THAT(Lines(result.error),
              UnorderedElementsAre("pcomm: rank 0 exited with code 3",
                                   "pcomm: rank 1 exited with code 3"));
}

TEST(PcommRunTest, HostsAreSeparateNetworks) {
  const auto result = Pcomm({"run", "-n", "2", "--hosts", "2", "--", "readlink",
                             "/proc/self/ns/net"});
  if (result.error.find("not to be had here") != std::string::npos) {
    GTEST_SKIP() << result.error;
  }
  const std::vector<std::string> networks = Lines(result.out);
  ASSERT_EQ(networks.size(), 2) << result.error;
  EXPECT_NE(networks[0], networks[1]);
}

TEST(PcommRunTest, PathsUnderBazelRunAreRelativeToTheUsersFolder) {
  const std::string folder = ::testing::TempDir();
  std::ofstream(folder + "/greet") << "#!/bin/sh\necho hello\n";
  ASSERT_EQ(chmod((folder + "/greet").c_str(), 0700), 0);
  const auto result = Pcomm({"run", "-n", "1", "--", "./greet"},
                            {"BUILD_WORKING_DIRECTORY=" + folder});
  EXPECT_EQ(result.out, "hello\n") << result.error;
}

TEST(PcommDoctorTest, ShowsLibrariesLimitsAndCarriers) {
  const auto result = Pcomm({"doctor"});
  EXPECT_EQ(result.exit_code, 0) << result.error;
  EXPECT_THAT(
      result.out,
      AllOf(ContainsRegex("UCX +1\\.[0-9]+\\.[0-9]+ in /"), HasSubstr("tcp/lo"),
            HasSubstr("\nhuge pages "),
            ContainsRegex("one host +messages arrive: 2 by shm"),
            ContainsRegex("two namespaces +messages arrive: 2 by ucx")));
}

TEST(PcommDoctorTest, GivesARemedyOnlyForWhatIsWanting) {
  const auto under = [](const std::string& limits) {
    return Subprocess({"sh", "-c", limits + " && exec tools/pcomm doctor"},
                      {"PCOMM_UCX_LIBRARY=/absent", "PCOMM_MEMORY_BUDGET=1M"})
        .Finish();
  };
  const auto tight = under("ulimit -n 200 && ulimit -l 32");
  EXPECT_EQ(tight.exit_code, 0) << tight.error;
  EXPECT_THAT(
      tight.out,
      AllOf(ContainsRegex("descriptors +200, .*\n +-> .*ulimit -n 2[0-9]+"),
            ContainsRegex("locked memory +32 KiB\n +-> .*ulimit -l"),
            ContainsRegex("limited to one host\n +-> .*/absent")));
  EXPECT_THAT(under("ulimit -n 1024").out, Not(HasSubstr("ulimit -n")));
}

TEST(PcommDoctorTest, FailsIfNoJobWorks) {
  const auto result =
      Pcomm({"doctor"}, {"PCOMM_UCX_LIBRARY=/absent", "PCOMM_TRANSPORT=ucx"});
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_THAT(result.out, ContainsRegex("one host +FAILED: .*UCX is needed"));
  EXPECT_THAT(Pcomm({"doctor"}, {"PCOMM_TIMEOUT=soon"}).error,
              HasSubstr("PCOMM_TIMEOUT cannot be 'soon'"));
}

TEST(PcommDoctorTest, UnderALauncherChecksEveryPair) {
  const std::vector<std::string> job = {"run", "-n=3",        "--hosts=2",
                                        "--",  "tools/pcomm", "doctor"};
  const auto sound = Pcomm(job);
  EXPECT_EQ(sound.exit_code, 0) << sound.error;
  EXPECT_THAT(sound.out,
              AllOf(HasSubstr(", ranks 0 1\n"), HasSubstr(", rank 2\n"),
                    HasSubstr("every other: 2 by shm, 4 by ucx-chunked")));
  // Each host's loopback leads to no other.
  const auto cut = Pcomm(job, {"UCX_NET_DEVICES=lo", "PCOMM_TIMEOUT=2s"});
  EXPECT_EQ(cut.exit_code, 1);
  EXPECT_THAT(cut.out, AllOf(HasSubstr("FAILED: rank 2 does not hear rank 0"),
                             HasSubstr("FAILED: rank 1 does not hear rank 2"),
                             HasSubstr("-> set UCX_NET_DEVICES")));
}

TEST(PcommCodecTest, ReportsOnAFile) {
  const std::string path = ::testing::TempDir() + "frames";
  std::ofstream(path) << std::string(4096, 'x');
  const auto result = Pcomm(
      {"codec", path, "--type", "f64", "--frame-bytes", "1024", "--json"});
  EXPECT_EQ(result.exit_code, 0) << result.error;
  EXPECT_THAT(result.out, HasSubstr("\"ratio\""));
  EXPECT_THAT(Pcomm({"codec", path, "--type=f64", "--frame-bytes=1000"}).error,
              HasSubstr("no multiple of the frame size, 1000 bytes"));
}

}  // namespace
}  // namespace pcomm::cli
