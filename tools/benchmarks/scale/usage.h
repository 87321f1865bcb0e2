// What this process holds and has used.

#ifndef PCOMM_TOOLS_BENCHMARKS_SCALE_USAGE_H_
#define PCOMM_TOOLS_BENCHMARKS_SCALE_USAGE_H_

namespace pcomm::scale {

// In use, with the allocator's own overhead.
double HeapBytes();
// The heap, and all shared memory that this process has made, used or not.
double MemoryBytes();
double PeakResidentBytes();
double CountDescriptors();

double WallSeconds();
double ProcessorSeconds();

}  // namespace pcomm::scale

#endif  // PCOMM_TOOLS_BENCHMARKS_SCALE_USAGE_H_
