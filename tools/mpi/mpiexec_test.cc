// Tests mpiexec on shells. tools/deployments runs MPI programs under it.

#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tools/launch/subprocess.h"

namespace pcomm::mpi_tools {
namespace {

namespace fs = std::filesystem;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::UnorderedElementsAre;
using Words = std::vector<std::string>;

// Returns as much of an installation as mpiexec needs.
const fs::path& Root() {
  static const auto* const root = [] {
    auto* const folder = new fs::path(testing::TempDir() + "/a tree");
    fs::remove_all(*folder);
    fs::create_directories(*folder / "bin");
    fs::create_directories(*folder / "lib/pcomm");
    fs::copy("tools/mpi/mpiexec", *folder / "bin");
    fs::copy("tools/mpi/libredirect.so", *folder / "lib/pcomm");
    return folder;
  }();
  return *root;
}

launch::Subprocess::Result Mpiexec(Words words, const Words& environment = {}) {
  words.insert(words.begin(), Root() / "bin/mpiexec");
  return launch::Subprocess(words, environment).Finish();
}

Words OutputOf(const Words& words) {
  const auto result = Mpiexec(words);
  EXPECT_EQ(result.exit_code, 0);
  EXPECT_EQ(result.error, "");
  return launch::Lines(result.out);
}

void ExpectRefusal(const Words& words, const std::string& cause) {
  const auto result = Mpiexec(words);
  EXPECT_EQ(result.exit_code, 2) << cause;
  EXPECT_THAT(result.error, HasSubstr(cause));
  EXPECT_EQ(result.out, "");
}

TEST(MpiexecTest, TakesTheUsualFlagsOfBothLaunchers) {
  for (Words words : std::vector<Words>{
           {"-n", "2"},
           {"-n2", "--"},
           {"--np=2", "--oversubscribe", "--allow-run-as-root"},
           {"-np", " 2", "--mca", "btl", "self", "--bind-to", "none"},
           {"-c", "2", "--map-by", "core", "-bind-to", "Core:overload-allowed"},
           {"-ppn", "2", "-hosts", "LocalHost:2,127.0.0.1", "-genvall"}}) {
    words.insert(words.end(), {"echo", "-n 3"});
    EXPECT_THAT(OutputOf(words), UnorderedElementsAre("-n 3", "-n 3"));
  }
}

TEST(MpiexecTest, EachProgramHasItsOwnRanksVariablesAndFolder) {
  const std::string show = "echo $PCOMM_APPNUM $PCOMM_SIZE $A $B $(pwd)";
  EXPECT_THAT(
      OutputOf({"-l",    "-genv", "A",   "a = 1", "-x",   "B=b=2", "-x", "HOME",
                "-wdir", "/",     "sh",  "-c",    show,   ":",     "-n", "2",
                "-env",  "A",     "own", "-wdir", "/dev", "sh",    "-c", show}),
      UnorderedElementsAre("[0] 0 3 a = 1 b=2 /", "[1] 1 3 own b=2 /dev",
                           "[2] 1 3 own b=2 /dev"));
}

TEST(MpiexecTest, FindsAProgramInTheRanksFolderAndInItsOwn) {
  fs::create_symlink("/bin/echo", Root() / "bin/solver");
  EXPECT_THAT(OutputOf({"-wdir", Root() / "bin", "solver", "a"}),
              Contains("a"));
  EXPECT_THAT(OutputOf({"-wdir", "/", "tools/mpi/mpiexec", "--version"}),
              Contains("mpiexec (pcomm)"));
  EXPECT_EQ(Mpiexec({"-n", "2", "solver"}).exit_code, 127);
}

TEST(MpiexecTest, ARanksShellLoadsNeitherMpiNorASecondGlibc) {
  EXPECT_THAT(
      OutputOf({"sh", "-c", "grep -c 'r-xp.*/libc[.]so' /proc/$$/maps; exit"}),
      Contains("1"));
  EXPECT_THAT(OutputOf({"sh", "-c", "! grep libmpi /proc/$$/maps"}),
              testing::IsEmpty());
}

TEST(MpiexecTest, RefusesOtherHostsAndNamesTheWrapper) {
  const std::string file = Root() / "hosts";
  std::ofstream(file) << "# Ours.\n\nlocalhost slots=4\n";
  EXPECT_THAT(OutputOf({"-f", file, "echo", "a"}), Contains("a"));
  std::ofstream(file, std::ios::app) << "other.invalid:4\n";
  ExpectRefusal({"--hostfile", file, "echo"}, "pcomm-mpi");
  ExpectRefusal({"-host", "localhost,other.invalid", "echo"},
                "'other.invalid'");
  ExpectRefusal({"-f", "absent", "echo"}, "cannot read the host file 'absent'");
}

TEST(MpiexecTest, NamesWhatIsWrongWithACommandLine) {
  ExpectRefusal({}, "name the program");
  ExpectRefusal({"echo", ":"}, "name the program");
  ExpectRefusal({"-n", "0", "echo"},
                "'-n' needs a whole number from 1 up, not '0'");
  ExpectRefusal({"-n", "2000000000", "echo", ":", "-n", "2000000000", "echo"},
                "1 to 4096");
  ExpectRefusal({"-genv", "A"}, "'-genv' lacks a value");
  ExpectRefusal({"-env", "", "1", "echo"},
                "cannot name an environment variable");
  ExpectRefusal({"-l=1", "echo"}, "takes none");
  ExpectRefusal({"-", "echo"}, "there is no flag '-'");
  ExpectRefusal({"-wdir", "/absent", "echo"}, "enter '/absent'");
}

TEST(MpiexecTest, TheTimeoutEndsAJobThatWouldNot) {
  const auto result =
      Mpiexec({"-n", "2", "sleep", "1000"}, {"MPIEXEC_TIMEOUT=1"});
  EXPECT_EQ(result.exit_code, 124);
  EXPECT_THAT(result.error, HasSubstr("timed out after 1 s"));
}

TEST(MpiexecTest, AFailureEndsTheOthersUnlessTheyAreToGoOn) {
  const Words job = {"sh", "-c", "exit 7", ":", "sleep", "1000"};
  const auto ended = Mpiexec(job);
  EXPECT_EQ(ended.exit_code, 7);
  EXPECT_THAT(ended.error, HasSubstr("ending the other ranks"));
  const auto spared = Mpiexec({"-disable-auto-cleanup", "sh", "-c", "exit 7",
                               ":", "sh", "-c", "exit 7"});
  EXPECT_THAT(launch::Lines(spared.error),
              UnorderedElementsAre("pcomm: rank 0 exited with code 7",
                                   "pcomm: rank 1 exited with code 7"));
}

}  // namespace
}  // namespace pcomm::mpi_tools
