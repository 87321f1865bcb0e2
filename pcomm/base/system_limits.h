// What the machine and this process's control groups allow.

#ifndef PCOMM_BASE_SYSTEM_LIMITS_H_
#define PCOMM_BASE_SYSTEM_LIMITS_H_

#include <cstddef>
#include <optional>
#include <string>

#include "absl/status/status.h"

namespace pcomm::internal {

// Fails, naming the size and the limit, if committing `bytes` more would invite
// the out-of-memory killer. `root` is where /proc and /sys are mounted.
absl::Status CheckMemoryHeadroom(size_t bytes, const std::string& root = "");

// How many processors' worth of time the control groups grant, if they limit
// it.
std::optional<double> CpuQuota(const std::string& root = "");

// The contents of a small file, or nothing if it cannot be read.
std::string ReadSmallFile(const std::string& path);

}  // namespace pcomm::internal

#endif  // PCOMM_BASE_SYSTEM_LIMITS_H_
