#ifndef PCOMM_TOOLS_CLI_BENCH_BENCH_H_
#define PCOMM_TOOLS_CLI_BENCH_BENCH_H_

#include <cstddef>
#include <string>

#include "absl/status/status.h"
#include "pcomm/pcomm.h"

namespace pcomm::cli {

struct BenchOptions {
  // The least time over which each figure is measured.
  double seconds = 0;
  // If not empty, this FrameFile is replayed. Only the first rank reads it.
  std::string frames = {};
  size_t frame_bytes = 0;
  // Unless it is off, the replay is timed with it and without, in turns.
  codec::Mode compression = codec::Mode::kRaw;
  codec::ElementType type = codec::ElementType::kBytes;
  bool json = false;
};

// Every rank calls it. The first and the last measure, and the first prints to
// the standard output, with its progress if that is a terminal and gets no
// JSON.
absl::Status RunBench(Group& world, const BenchOptions& options);

}  // namespace pcomm::cli

#endif  // PCOMM_TOOLS_CLI_BENCH_BENCH_H_
