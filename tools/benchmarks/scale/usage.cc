#include "tools/benchmarks/scale/usage.h"

#include <malloc.h>
#include <sys/resource.h>

#include <chrono>
#include <ctime>
#include <filesystem>
#include <iterator>

namespace pcomm::scale {

double HeapBytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd);
}

double MemoryBytes() {
  double bytes = HeapBytes();
  // Only a segment's maker keeps its descriptor.
  for (const auto& entry :
       std::filesystem::directory_iterator("/proc/self/fd")) {
    if (read_symlink(entry.path()).native().starts_with("/memfd:")) {
      bytes += static_cast<double>(file_size(entry.path()));
    }
  }
  return bytes;
}

double PeakResidentBytes() {
  rusage usage = {};
  getrusage(RUSAGE_SELF, &usage);
  return 1024.0 * static_cast<double>(usage.ru_maxrss);
}

double CountDescriptors() {
  return static_cast<double>(
      std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}));
}

double WallSeconds() {
  return std::chrono::duration<double>(
             std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

double ProcessorSeconds() {
  return static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
}

}  // namespace pcomm::scale
