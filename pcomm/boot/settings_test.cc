#include "pcomm/boot/settings.h"

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "gtest/gtest.h"
#include "testing/suite/matchers.h"

namespace pcomm::internal {
namespace {

absl::StatusOr<Settings> With(std::vector<const char*> environment,
                              const JobOptions& options = {}) {
  environment.push_back(nullptr);
  return ResolveSettings(options, environment.data());
}

TEST(SettingsTest, TransportsIgnoreCaseSpacesAndTheKindOfDash) {
  const std::pair<const char*, Transport> cases[] = {
      {"PCOMM_TRANSPORT=shm", Transport::kShm},
      {"PCOMM_TRANSPORT= UCX ", Transport::kUcx},
      {"pcomm_transport=ucx_put", Transport::kUcxPut},
      {"PCOMM_TRANSPORT=Ucx-Chunked\n", Transport::kUcxChunked},
      {"PCOMM_TRANSPORT= ", Transport::kAuto}};
  for (const auto& [typed, transport] : cases) {
    ASSERT_OK_AND_ASSIGN(const Settings settings, With({typed}));
    EXPECT_EQ(settings.transport, transport) << typed;
  }
}

TEST(SettingsTest, TimesAreSecondsUnlessTheyHaveAUnit) {
  const std::pair<const char*, absl::Duration> cases[] = {
      {"PCOMM_TIMEOUT=30", absl::Seconds(30)},
      {"PCOMM_TIMEOUT=0.5", absl::Milliseconds(500)},
      {"PCOMM_TIMEOUT=500 MS", absl::Milliseconds(500)},
      {"PCOMM_TIMEOUT=1m30", absl::Seconds(90)},
      {"PCOMM_TIMEOUT=5min", absl::Minutes(5)},
      {"PCOMM_TIMEOUT=30sec", absl::Seconds(30)},
      {"PCOMM_TIMEOUT=1 hour 2 mins", absl::Minutes(62)},
      {"PCOMM_TIMEOUT=250 msec", absl::Milliseconds(250)},
      {"PCOMM_TIMEOUT=1e3", absl::Seconds(1000)},
      {"PCOMM_TIMEOUT=OFF", absl::InfiniteDuration()},
      {"PCOMM_TIMEOUT=None", absl::InfiniteDuration()}};
  for (const auto& [typed, timeout] : cases) {
    ASSERT_OK_AND_ASSIGN(const Settings settings, With({typed}));
    EXPECT_EQ(settings.timeout, timeout) << typed;
  }
}

TEST(SettingsTest, SizesCountInPowersOf1024) {
  const std::pair<const char*, size_t> cases[] = {
      {"PCOMM_MEMORY_BUDGET=4096", 4096},
      {"PCOMM_MEMORY_BUDGET=64kb", 64 << 10},
      {"PCOMM_MEMORY_BUDGET=4Gi", size_t{4} << 30},
      {"PCOMM_MEMORY_BUDGET=100 bytes", 100},
      {"PCOMM_MEMORY_BUDGET=none", size_t{1} << 56},
      {"PCOMM_MEMORY_BUDGET=512 MiB", 512 << 20},
      {"PCOMM_MEMORY_BUDGET=1.5G", size_t{3} << 29},
      {"PCOMM_MEMORY_BUDGET=2T", size_t{2} << 40}};
  for (const auto& [typed, bytes] : cases) {
    ASSERT_OK_AND_ASSIGN(const Settings settings, With({typed}));
    EXPECT_EQ(settings.memory_budget, bytes) << typed;
  }
}

TEST(SettingsTest, ABadValueIsQuotedWithWhatWouldDo) {
  EXPECT_FAILS(With({"PCOMM_TRANSPORT=tcp"}), kInvalidArgument,
               "PCOMM_TRANSPORT cannot be 'tcp'", "ucx-chunked");
  for (const char* typed :
       {"PCOMM_TIMEOUT=0", "PCOMM_TIMEOUT=-1s", "PCOMM_JOIN_TIMEOUT=soon"}) {
    EXPECT_FAILS(With({typed}), kInvalidArgument, "TIMEOUT cannot be", "30s");
  }
  for (const char* typed :
       {"PCOMM_MEMORY_BUDGET=0", "PCOMM_MEMORY_BUDGET=-1G",
        "PCOMM_MEMORY_BUDGET=GiB", "PCOMM_MEMORY_BUDGET=4i",
        "PCOMM_MEMORY_BUDGET=nan", "PCOMM_MEMORY_BUDGET=1e30",
        "PCOMM_MEMORY_BUDGET=1,5G"}) {
    EXPECT_FAILS(With({typed}), kInvalidArgument, "BUDGET cannot be", "512MiB");
  }
}

TEST(SettingsTest, AMisspeltNameIsAnErrorThatNamesTheSetting) {
  EXPECT_FAILS(With({"PCOMM_TRANSPROT=shm"}), kInvalidArgument,
               "'PCOMM_TRANSPROT'", "PCOMM_TRANSPORT");
  EXPECT_FAILS(With({"PCOMM_TIME_OUT=1"}), kInvalidArgument,
               "mean PCOMM_TIMEOUT");
  EXPECT_FAILS(With({"pcomm_prot=1"}), kInvalidArgument, "mean PCOMM_PORT");
}

TEST(SettingsTest, OthersVariablesPassAndStrangeOnesAreListed) {
  ASSERT_OK_AND_ASSIGN(
      const Settings settings,
      With({"PCOMM_RANK=1", "PCOMM_PREFIX=/", "PCOMMAND=x", "HOME",
            "pcomm_ROOT=/opt", "PCOMM_PORT=tcp://10.0.0.1:80",
            "PCOMM_A_PORT=udp://10.0.0.1:80", "PCOMM_SERVICE_HOST=10.0.0.1",
            "PCOMM_SERVICE_PORT_WEB=80", "PCOMM_PORT_80_TCP_PROTO=tcp",
            "PCOMM_HOST=a", "PCOMM_BUDGET=1G"}));
  EXPECT_EQ(settings.port, 0);
  EXPECT_EQ(settings.unknown,
            (std::vector<std::string>{"PCOMM_HOST", "PCOMM_BUDGET"}));
}

TEST(SettingsTest, AnOptionWinsOverItsVariableOnly) {
  ASSERT_OK_AND_ASSIGN(const Settings settings,
                       With({"PCOMM_TRANSPORT=ucx", "PCOMM_TIMEOUT=2",
                             "PCOMM_UCX_LIBRARY=/My Libs/libucp.so"},
                            {.transport = Transport::kShm}));
  EXPECT_EQ(settings.transport, Transport::kShm);
  EXPECT_EQ(settings.timeout, absl::Seconds(2));
  EXPECT_EQ(settings.ucx_library, "/My Libs/libucp.so");
}

}  // namespace
}  // namespace pcomm::internal
