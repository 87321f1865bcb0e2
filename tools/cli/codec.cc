// `pcomm codec`.

#include <iostream>
#include <string>

#include "absl/flags/flag.h"
#include "pcomm/base/status_macros.h"
#include "tools/cli/codec/report.h"
#include "tools/cli/quantities.h"
#include "tools/cli/subcommand.h"

ABSL_FLAG(std::string, type, "", "The elements' type, such as f64 or f32.");
ABSL_FLAG(pcomm::cli::Bytes, frame_bytes, {}, "The length of each message.");
ABSL_FLAG(bool, json, false, "Prints JSON instead of a table.");

namespace pcomm::cli {
namespace {

absl::StatusOr<int> Report(const Arguments& arguments) {
  if (arguments.operands.size() + arguments.rest.size() != 1) {
    return absl::InvalidArgumentError(
        "name one file, as in `pcomm codec FILE --type f64 --frame-bytes "
        "4096`");
  }
  PCOMM_RETURN_IF_ERROR(
      RunCodecReport({.path = arguments.rest.empty() ? arguments.operands[0]
                                                     : arguments.rest[0],
                      .type = absl::GetFlag(FLAGS_type),
                      .frame_bytes = absl::GetFlag(FLAGS_frame_bytes).count,
                      .json = absl::GetFlag(FLAGS_json)},
                     std::cout));
  return 0;
}

}  // namespace

Subcommand CodecSubcommand() {
  return {
      .name = "codec",
      .summary = "Show what compression would do for recorded messages",
      .synopsis = "FILE --type TYPE --frame-bytes N [--json]",
      .description =
          "FILE holds consecutive messages, with nothing between them. For "
          "each codec mode this checks the round trip, and prints the ratio, "
          "both speeds, and the link speed below which compression pays.",
      .flags = {"type", "frame_bytes", "json"},
      .run = Report};
}

}  // namespace pcomm::cli
