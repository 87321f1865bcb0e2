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

// Returns how many bytes this process may lock or register with an RDMA card,
// if that is limited.
std::optional<size_t> LockedMemoryLimit();

// Makes room for `count` more descriptors, if they would take over half of the
// soft limit, by raising that as far as the hard one allows. Returns false if
// the result is still below `count`.
bool MakeRoomForDescriptors(size_t count);

// The contents of a small file, or nothing if it cannot be read.
std::string ReadSmallFile(const std::string& path);

}  // namespace pcomm::internal

#endif  // PCOMM_BASE_SYSTEM_LIMITS_H_
