// `pcomm codec`: tells users whether their messages would gain from
// compression.
//
//   absl::Status status = pcomm::cli::RunCodecReport(
//       {.path = "positions.bin", .type = "f64", .frame_bytes = 40560},
//       std::cout);

#ifndef PCOMM_TOOLS_CLI_CODEC_REPORT_H_
#define PCOMM_TOOLS_CLI_CODEC_REPORT_H_

#include <cstddef>
#include <ostream>
#include <string>

#include "absl/status/status.h"

namespace pcomm::cli {

struct CodecReportOptions {
  // A regular file of consecutive messages, with nothing between them.
  std::string path;
  // A name that codec::ParseElementType knows.
  std::string type;
  // The length of each message.
  size_t frame_bytes = 0;
  // Prints a JSON list instead of a table.
  bool json = false;
};

// Sends the file through every mode, checks that it comes back unchanged, and
// prints each mode's ratio, both speeds and the link speed below which it pays.
// It prints nothing if it fails.
absl::Status RunCodecReport(const CodecReportOptions& options,
                            std::ostream& out);

}  // namespace pcomm::cli

#endif  // PCOMM_TOOLS_CLI_CODEC_REPORT_H_
