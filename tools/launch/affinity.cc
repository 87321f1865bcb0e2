#include "tools/launch/affinity.h"

#include <sched.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <fstream>
#include <string>

#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"

namespace pcomm::launch {
namespace {

// One cpu_set_t holds only 1,024 processors, so a mask is several in a row.
using ProcessorMask = std::vector<cpu_set_t>;
constexpr size_t kMaxSetsInMask = 1024;

size_t BytesOf(const ProcessorMask& mask) {
  return mask.size() * sizeof(cpu_set_t);
}

int FirstNumberIn(const std::string& path, int otherwise) {
  int number = 0;
  return std::ifstream(path) >> number ? number : otherwise;
}

}  // namespace

absl::StatusOr<std::vector<int>> AllowedProcessors() {
  ProcessorMask mask(1);
  // The kernel refuses a mask that is shorter than its own.
  while (sched_getaffinity(0, BytesOf(mask), mask.data()) != 0) {
    if (errno != EINVAL || mask.size() >= kMaxSetsInMask) {
      return internal::SystemError("find the allowed processors");
    }
    mask.resize(2 * mask.size());
  }
  std::vector<int> numbers;
  for (size_t number = 0; number < mask.size() * CPU_SETSIZE; ++number) {
    if (CPU_ISSET_S(number, BytesOf(mask), mask.data())) {
      numbers.push_back(static_cast<int>(number));
    }
  }
  return numbers;
}

std::vector<Processor> ReadTopology(std::span<const int> numbers,
                                    std::string_view folder) {
  std::vector<Processor> processors;
  processors.reserve(numbers.size());
  for (const int number : numbers) {
    const std::string path = absl::StrCat(folder, "/cpu", number, "/topology/");
    // A core goes by its first thread, since core_id can repeat in a socket.
    processors.push_back(
        {.number = number,
         .socket = FirstNumberIn(path + "physical_package_id", 0),
         .core = FirstNumberIn(path + "thread_siblings_list", number)});
  }
  return processors;
}

absl::Status BindTo(std::span<const int> numbers) {
  ProcessorMask mask(std::ranges::max(numbers) / CPU_SETSIZE + 1);
  for (const int number : numbers) {
    CPU_SET_S(number, BytesOf(mask), mask.data());
  }
  if (sched_setaffinity(0, BytesOf(mask), mask.data()) != 0) {
    return internal::SystemError("bind a rank to its processors");
  }
  return absl::OkStatus();
}

}  // namespace pcomm::launch
