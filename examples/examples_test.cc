// Each example checks its own result, so these only start them in several ways.

#include <csignal>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tools/launch/subprocess.h"

namespace {

using pcomm::launch::Subprocess;

void ExpectOutput(const std::vector<std::string>& command, int exit_code,
                  const std::string& phrase,
                  const std::vector<std::string>& environment = {}) {
  const Subprocess::Result result = Subprocess(command, environment).Finish();
  const std::string output = result.out + result.error;
  EXPECT_EQ(result.exit_code, exit_code) << output;
  EXPECT_NE(output.find(phrase), std::string::npos) << output;
}

TEST(Heat, EqualsTheSerialRunOnAnyNumberOfRanks) {
  for (const std::string ranks : {"1", "2", "4", "7"}) {
    ExpectOutput({"tools/pcomm", "run", "-n", ranks, "--", "examples/heat",
                  "--size=45", "--steps=60"},
                 0, ranks + " ranks over shm");
  }
}

TEST(Heat, EqualsTheSerialRunOverEachUcxCarrier) {
  for (const std::string carrier : {"ucx-chunked", "ucx-put"}) {
    ExpectOutput({"examples/heat", "--size=45", "--steps=60"}, 0,
                 "4 ranks over " + carrier, {"PCOMM_TRANSPORT=" + carrier});
  }
}

TEST(Heat, RefusesAPlateWithTooFewRows) {
  ExpectOutput({"examples/heat", "--size=3"}, 1, "--size must be from 4");
}

TEST(Resilient, EqualsTheSerialRunWhoeverDies) {
  const auto expect = [](const std::string& hosts, const std::string& victims,
                         int exit_code, const std::string& survivors) {
    ExpectOutput({"tools/pcomm", "run", "-n", "5", "--hosts", hosts,
                  "--keep-going", "--", "examples/resilient", "--nodes=999",
                  "--steps=20", "--kill=" + victims},
                 exit_code, survivors + " of 5 ranks finished 20 steps");
  };
  constexpr int kKilled = 128 + 9;
  expect("1", "", 0, "5");
  expect("1", "0", kKilled, "4");
  expect("2", "3", kKilled, "4");
  expect("2", "0,1,2,4", kKilled, "1");
  ExpectOutput({"examples/resilient"}, 1, "no rank would survive");
}

TEST(MpiResilient, EqualsTheSerialRunWhoeverIsKilled) {
  for (int seed = 0; seed < 6; ++seed) {
    const int kills = 1 + seed % 3;
    ExpectOutput(
        {"tools/pcomm", "run", "-n", "5", "--hosts",
         std::to_string(1 + seed % 2), "--keep-going", "--",
         "examples/mpi_resilient", "--blocks=50",
         "--kills=" + std::to_string(kills), "--seed=" + std::to_string(seed)},
        128 + SIGKILL,
        std::to_string(5 - kills) + " of 5 ranks got the sum 156187506250000");
  }
}

TEST(Pipeline, AddsUp) {
  for (const std::string transport : {"shm", "ucx"}) {
    ExpectOutput({"examples/pipeline", "--blocks=200", "--threads=3"}, 0,
                 "102400 numbers passed", {"PCOMM_TRANSPORT=" + transport});
  }
}

TEST(Sort, OrdersTheKeys) {
  for (const std::string transport : {"shm", "ucx"}) {
    ExpectOutput({"examples/sort", "--keys=20000"}, 0,
                 "80000 keys are in order", {"PCOMM_TRANSPORT=" + transport});
  }
  ExpectOutput({"examples/sort", "--keys=0"}, 0, ": 0 keys are in order");
  ExpectOutput({"examples/sort", "--keys=1"}, 0, "4 keys are in order");
}

TEST(TaskFarm, CountsThePrimes) {
  for (const std::string transport : {"shm", "ucx"}) {
    ExpectOutput({"examples/task_farm", "--limit=100000", "--threads=3"}, 0,
                 "9592 primes", {"PCOMM_TRANSPORT=" + transport});
  }
}

TEST(Train, AgreesWithTheSerialRun) {
  for (const std::string hosts : {"1", "3"}) {
    ExpectOutput({"tools/pcomm", "run", "-n", "3", "--hosts", hosts, "--",
                  "examples/train", "--width=50", "--steps=5"},
                 0, "3 ranks agree");
  }
  ExpectOutput({"examples/train", "--width=5"}, 0, "4 ranks agree");
  ExpectOutput({"examples/train", "--width=0"}, 1, "--width must be");
}

TEST(WeightSync, ReachesEveryRank) {
  for (const std::string transport : {"shm", "ucx"}) {
    ExpectOutput({"examples/weight_sync", "--weights=5000", "--steps=20"}, 0,
                 "3 ranks got all 20", {"PCOMM_TRANSPORT=" + transport});
  }
}

}  // namespace
