// Runs the programs of check_specimen.cc with PCOMM_CHECK, and reads the
// reports.

#include <algorithm>
#include <csignal>
#include <set>
#include <string>
#include <vector>

#include "absl/base/config.h"
#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tools/launch/subprocess.h"

namespace pcomm::mpi_test {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using Result = launch::Subprocess::Result;
using Words = std::vector<std::string>;

Result RunSpecimen(const std::string& name, int ranks,
                   const std::string& setting = "PCOMM_CHECK=on",
                   int hosts = 1) {
  return launch::Subprocess(
             {"tools/pcomm", "run", "-n", absl::StrCat(ranks), "--hosts",
              absl::StrCat(hosts), "testing/mpi/check_specimen", name},
             {setting})
      .Finish();
}

struct Fault {
  std::string name;
  Words patterns;
  int ranks = 2;
  int hosts = 1;
};

class FaultTest : public testing::TestWithParam<Fault> {};

TEST_P(FaultTest, EndsTheJobWithAReport) {
  const Fault& fault = GetParam();
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
  if (fault.name.ends_with("_local"))
    GTEST_SKIP() << "AddressSanitizer keeps such variables off the stack";
#endif
  const Result result =
      RunSpecimen(fault.name, fault.ranks, "PCOMM_CHECK=on", fault.hosts);
  EXPECT_NE(result.exit_code, 0);
  for (const std::string& pattern : fault.patterns)
    EXPECT_THAT(result.error, ContainsRegex(pattern));
}

std::string NameOf(const testing::TestParamInfo<Fault>& info) {
  return absl::StrCat(info.param.name, "_on_", info.param.hosts);
}

INSTANTIATE_TEST_SUITE_P(
    Deadlocks, FaultTest,
    testing::ValuesIn(std::vector<Fault>{
        {"receive_first",
         {"error: deadlock: rank 0 waits for rank 1, which waits for rank 2, "
          "which waits for rank 0\n",
          R"(rank 2: MPI_Recv\(4 x MPI_INT, source 0, tag 0, MPI_COMM_WORLD\) at .*check_specimen.cc:[0-9]+)"},
         3},
        {"send_first",
         {"error: deadlock", R"(rank 1: MPI_Send\(4 x MPI_INT, dest 0)",
          "Buffering may hide"}},
        {"send_first", {"error: deadlock", "rank 3: MPI_Send"}, 4, 2},
        {"beside_a_busy_rank",
         {"deadlock: rank 0 waits for rank 1, which waits for rank 0\n"},
         3},
        {"other_tag",
         {"rank 0: MPI_Send.*tag 7",
          "rank 1: MPI_Wait at .*, for MPI_Irecv.*tag 0"}},
        {"wildcard",
         {"error: deadlock", "MPI_ANY_SOURCE, MPI_ANY_TAG",
          "rank 1: MPI_Finalize"},
         3},
        {"probe", {"error: deadlock", R"(rank 1: MPI_Probe\(source 0, tag 3)"}},
        {"wait_any", {"error: deadlock", "MPI_Waitany .*, or for 1 more"}, 3},
        {"across_a_broadcast",
         {"error: deadlock", "rank 0: MPI_Bcast", "rank 1: MPI_Recv"}},
        {"fence_against_barrier",
         {"error: deadlock", "rank 0: MPI_Barrier", "rank 1: MPI_Win_fence"}},
        {"start_without_post",
         {"error: deadlock", "rank 0: MPI_Win_start", "rank 1: MPI_Win_fence"}},
        {"persistent_barrier",
         {"error: deadlock", "rank 0: MPI_Wait .*, for MPI_Barrier_init"}},
        {"in_a_thread", {"error: deadlock", "rank 1: MPI_Recv"}},

    }),
    NameOf);

INSTANTIATE_TEST_SUITE_P(
    Mismatches, FaultTest,
    testing::ValuesIn(std::vector<Fault>{
        {"int_as_float",
         {"type signatures of a send and its receive differ",
          R"(rank 0: MPI_Send\(4 x MPI_INT, dest 1, tag 5, MPI_COMM_WORLD\) at .*check_specimen.cc)",
          R"(rank 1: MPI_Recv\(8 x MPI_FLOAT)"}},
        {"ints_as_struct",
         {"type signatures", R"(2 x \{MPI_INT, MPI_DOUBLE\})"},
         2,
         2},
        {"too_long",
         {"has 20 bytes, but the buffer only 16", R"(rank 0: MPI_Send\(5 x)"}},
        {"other_call",
         {"disagree on its call", "rank 0: MPI_Bcast", "rank 1: MPI_Barrier"},
         3},
        {"other_root",
         {"disagree on its root", "rank 0: .*root 0", "rank 1: .*root 1"}},
        {"other_op",
         {"disagree on its operation", "rank 0: .*MPI_SUM",
          "rank 1: .*MPI_MAX"},
         3},
        {"other_count",
         {"disagree on its count", R"(rank 1: MPI_Iallreduce\(2 x MPI_INT)"}},
        {"other_type",
         {"disagree on its type signature", "rank 1: .*MPI_FLOAT"}},
        {"other_block",
         {"count of a block",
          "rank 1: MPI_Gatherv.* sends 2 x MPI_INT to rank 0",
          "expects 3 x MPI_INT from rank 1"}},
        {"missing_collective", {"rank 0: MPI_Finalize", "rank 1: MPI_Reduce"}},
        {"other_target_type", {"origin 2 x MPI_INT, target 1 x MPI_DOUBLE"}},
    }),
    NameOf);

INSTANTIATE_TEST_SUITE_P(
    Buffers, FaultTest,
    testing::ValuesIn(std::vector<Fault>{
        {"overlapping_receives",
         {"in use at once overlap", "MPI_Irecv .* writes 4 x MPI_INT"},
         1},
        {"overlapping_operands",
         {"in use at once overlap", "MPI_Allreduce .* reads 2 x MPI_INT"},
         1},
        {"overlapping_elements",
         {"rank 1: error: the datatype of a receive buffer has elements that "
          "overlap"}},
        {"changed_send",
         {"was changed before", "MPI_Isend .* reads",
          "MPI_Wait .* completes it"}},
        {"changed_receive", {"was changed before", "MPI_Irecv .* writes"}},
        {"changed_put",
         {"was changed before", "MPI_Put .* reads",
          "MPI_Win_fence .* completes it"}},
        {"changed_get", {"was changed before", "MPI_Get .* writes"}},
        {"changed_rput", {"MPI_Rput .* reads", "MPI_Wait .* completes it"}},
        {"changed_operand",
         {"was changed before", "MPI_Allreduce_init .* reads"}},
        {"false_assertion",
         {"asserts MPI_MODE_NOPRECEDE, but completes accesses"}},
        {"wild_displacement", {"reaches into memory that is not allocated"}},
        {"small_local", {"on the stack is smaller than the 20000 bytes"}},
        {"dead_local",
         {"a variable of a function that has returned", "MPI_Irecv"}},
    }),
    NameOf);

INSTANTIATE_TEST_SUITE_P(
    Leftovers, FaultTest,
    testing::ValuesIn(std::vector<Fault>{
        {"left_request",
         {"not completed at MPI_Finalize",
          "1 x request from MPI_Irecv at .*check_specimen.cc"}},
        {"left_message",
         {"MPI_Bsend.*tag 9",
          "never received, since rank 1 has come to MPI_Finalize"}},
        {"no_finalize", {"ends without MPI_Finalize"}, 1},
    }),
    NameOf);

TEST(ChecksTest, ABadArgumentGetsTheLineOfItsCall) {
  const Result result = RunSpecimen("line", 1);
  EXPECT_THAT(result.error,
              HasSubstr(launch::Lines(result.out).at(0) + ": dest is 1"));
}

TEST(ChecksTest, RanksThatPollForEachOtherGetAWarning) {
  launch::Subprocess job(
      {"sh", "-c",
       "exec tools/pcomm run -n 2 testing/mpi/check_specimen polling 2>&1"},
      {"PCOMM_CHECK=on"});
  EXPECT_THAT(
      job.ReadLine(),
      HasSubstr("warning: unless a rank stops polling, this is a deadlock"));
  EXPECT_THAT(job.ReadLine(),
              ContainsRegex("rank 0: MPI_Test at .*, for MPI_Irecv"));
  kill(job.pid(), SIGTERM);
  job.Finish();
}

TEST(ChecksTest, LeftObjectsAreOnlyAWarning) {
  const Result result = RunSpecimen("left_objects", 1);
  EXPECT_EQ(result.exit_code, 0);
  EXPECT_THAT(
      result.error,
      ContainsRegex(
          "warning: .*\n  3 x datatype from MPI_Type_create_struct at"));
}

TEST(ChecksTest, OneBufferForTwoReceivesIsOnlyAWarning) {
  const Result result = RunSpecimen("shared_buffer", 1);
  EXPECT_EQ(result.exit_code, 0);
  EXPECT_THAT(result.error, HasSubstr("warning: two buffers"));
}

TEST(ChecksTest, AProgramThatHandlesErrorsGetsTheDeadlockAsOne) {
  const Result result = RunSpecimen("returned", 2);
  EXPECT_EQ(result.exit_code, 0);
  EXPECT_THAT(result.out, HasSubstr("MPI_Recv: deadlock"));
  EXPECT_THAT(result.error, HasSubstr("rank 1: MPI_Recv"));
}

TEST(ChecksTest, RightProgramsGetNoReport) {
  for (const char* name : {"slow_rank", "slow_thread", "alike_signatures",
                           "interleaved_receives"}) {
    const Result result = RunSpecimen(name, 3);
    EXPECT_EQ(result.exit_code, 0) << name;
    EXPECT_EQ(result.error, "") << name;
  }
}

TEST(ChecksTest, NothingIsCheckedWhileItIsOff) {
  for (const char* name : {"send_first", "int_as_float", "left_objects"}) {
    const Result result = RunSpecimen(name, 2, "PCOMM_CHECK= Off");
    EXPECT_EQ(result.exit_code, 0) << name;
    EXPECT_EQ(result.error, "") << name;
  }
}

TEST(ChecksTest, RanksMustAgreeOnTheSetting) {
  const Result result =
      launch::Subprocess(
          {"tools/pcomm", "run", "-n", "2", "sh", "-c",
           "PCOMM_CHECK=$PCOMM_RANK testing/mpi/check_specimen slow_rank"})
          .Finish();
  EXPECT_THAT(result.error, HasSubstr("all ranks need the same PCOMM_CHECK"));
}

TEST(ChecksTest, ASeedChoosesAmongTheLegalOrders) {
  for (const char* name : {"order_of_wildcards", "order_of_requests"}) {
    const auto order_for = [&](int seed) {
      return launch::Lines(
                 RunSpecimen(name, 5, absl::StrCat("PCOMM_CHECK_SEED=", seed))
                     .out)
          .at(0);
    };
    std::set<std::string> orders;
    for (int seed = 0; seed < 6; ++seed) {
      const std::string order = order_for(seed);
      EXPECT_TRUE(std::ranges::is_permutation(order, std::string("1234")))
          << order;
      orders.insert(order);
    }
    EXPECT_GE(orders.size(), 3) << name;
    EXPECT_EQ(order_for(1), order_for(1)) << name;
  }
}

}  // namespace
}  // namespace pcomm::mpi_test
