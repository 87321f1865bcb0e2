#include "pcomm/base/system_limits.h"

#include <filesystem>
#include <fstream>
#include <optional>
#include <string>

#include "gtest/gtest.h"
#include "testing/suite/matchers.h"

namespace pcomm::internal {
namespace {

// Has a /proc and a /sys of its own.
class SystemLimitsTest : public ::testing::Test {
 protected:
  ~SystemLimitsTest() override { std::filesystem::remove_all(root_); }

  void Write(const std::string& name, const std::string& text) {
    const std::filesystem::path path = root_ + name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text << "\n";
  }

  const std::string root_ = ::testing::TempDir() + "machine";
};

TEST_F(SystemLimitsTest, WhatCannotBeReadSetsNoLimit) {
  EXPECT_OK(CheckMemoryHeadroom(size_t{1} << 50, root_));
  EXPECT_EQ(CpuQuota(root_), std::nullopt);
}

TEST_F(SystemLimitsTest, TheMachinesAvailableMemoryIsALimit) {
  Write("/proc/meminfo", "MemTotal:  900 kB\nMemAvailable:    100 kB");
  EXPECT_OK(CheckMemoryHeadroom(102400, root_));
  EXPECT_FAILS(CheckMemoryHeadroom(103424, root_), kResourceExhausted, "103424",
               "102400");
}

TEST_F(SystemLimitsTest, AnAncestorGroupsLimitCountsButCachedFilesDoNot) {
  Write("/proc/self/cgroup", "0::/job/step");
  Write("/sys/fs/cgroup/job/step/memory.max", "max");
  Write("/sys/fs/cgroup/job/memory.max", "1000");
  Write("/sys/fs/cgroup/job/memory.current", "900");
  Write("/sys/fs/cgroup/job/memory.stat", "inactive_file 200\nactive_file 100");
  EXPECT_OK(CheckMemoryHeadroom(400, root_));
  EXPECT_FAILS(CheckMemoryHeadroom(401, root_), kResourceExhausted, "401 bytes",
               "600 of its limit of 1000");
}

TEST_F(SystemLimitsTest, TheSmallestCpuQuotaApplies) {
  Write("/proc/self/cgroup", "0::/job/step");
  Write("/sys/fs/cgroup/cpu.max", "max 100000");
  Write("/sys/fs/cgroup/job/cpu.max", "150000 100000");
  Write("/sys/fs/cgroup/job/step/cpu.max", "400000 100000");
  EXPECT_EQ(CpuQuota(root_), 1.5);
}

TEST_F(SystemLimitsTest, VersionOneGroupsAreReadByController) {
  Write("/proc/self/cgroup", "5:memory:/a\n3:cpu,cpuacct:/b");
  Write("/sys/fs/cgroup/memory/a/memory.limit_in_bytes", "1000");
  Write("/sys/fs/cgroup/memory/a/memory.usage_in_bytes", "900");
  Write("/sys/fs/cgroup/memory/a/memory.stat",
        "active_file 7\ntotal_active_file 100");
  Write("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1");
  Write("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000");
  Write("/sys/fs/cgroup/cpu/b/cpu.cfs_quota_us", "50000");
  Write("/sys/fs/cgroup/cpu/b/cpu.cfs_period_us", "100000");
  EXPECT_OK(CheckMemoryHeadroom(200, root_));
  EXPECT_FAILS(CheckMemoryHeadroom(201, root_), kResourceExhausted, "800 of");
  EXPECT_EQ(CpuQuota(root_), 0.5);
}

}  // namespace
}  // namespace pcomm::internal
