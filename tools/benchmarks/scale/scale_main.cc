// One run of one scale case, under pcomm run: scale CASE COUNT. See tools/race.

#include <map>
#include <string_view>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "pcomm/pcomm.h"
#include "tools/benchmarks/scale/cases.h"

namespace pcomm::scale {

void Report(std::string_view figure, double value) {
  absl::PrintF("result\t%s\t%.9g\n", figure, value);
}

namespace {

absl::Status Run(int argc, char** argv) {
  const std::map<std::string_view, absl::Status (*)(Job&, int)> cases = {
      {"start", [](Job& job, int) { return Barrier(job.world()); }},
      {"idle-channels", IdleChannels},
      {"idle-peers", IdlePeers},
      {"idle-rank", IdleRank},
      {"death", Death},
      {"channels", ManyChannels},
      {"peers", ManyPeers},
      {"queued-messages", ManyQueuedMessages},
      {"mebibytes", ManyMebibytes},
      {"all-to-all", AllToAllMemory},
      {"groups", ManyGroups},
  };
  int count = 0;
  if (argc != 3 || !cases.contains(argv[1]) ||
      !absl::SimpleAtoi(argv[2], &count)) {
    return absl::InvalidArgumentError("it takes a case and a count");
  }
  PCOMM_ASSIGN_OR_RETURN(Job job, Job::Join());
  PCOMM_RETURN_IF_ERROR(cases.at(argv[1])(job, count));
  return std::move(job).Leave();
}

}  // namespace
}  // namespace pcomm::scale

int main(int argc, char** argv) {
  const absl::Status status = pcomm::scale::Run(argc, argv);
  if (!status.ok()) absl::FPrintF(stderr, "scale: %s\n", status.message());
  return status.ok() ? 0 : 1;
}
