// `pcomm bench`.

#include "tools/cli/bench/bench.h"

#include <cstdio>
#include <string>
#include <utility>

#include "absl/flags/declare.h"
#include "absl/flags/flag.h"
#include "absl/strings/str_format.h"
#include "pcomm/codec/options.h"
#include "pcomm/pcomm.h"
#include "tools/cli/frame_file.h"
#include "tools/cli/quantities.h"
#include "tools/cli/subcommand.h"
#include "tools/launch/is_rank.h"
#include "tools/launch/launch.h"

ABSL_FLAG(std::string, frames, "", "A file of equal frames, to be replayed.");
ABSL_FLAG(pcomm::cli::Seconds, seconds, {0.2},
          "The least time over which each figure is measured.");
ABSL_FLAG(std::string, compression, "raw",
          "A mode of `pcomm codec`, to be timed beside the raw replay.");
ABSL_DECLARE_FLAG(std::string, type);
ABSL_DECLARE_FLAG(pcomm::cli::Bytes, frame_bytes);
ABSL_DECLARE_FLAG(int, hosts);
ABSL_DECLARE_FLAG(bool, json);

namespace pcomm::cli {
namespace {

constexpr int kRanks = 2;
constexpr double kMaxSeconds = 3600;

int RankMain(const BenchOptions& options) {
  absl::StatusOr<Job> job = Job::Join();
  absl::Status status =
      job.ok() ? RunBench(job->world(), options) : job.status();
  if (status.ok()) status = std::move(*job).Leave();
  // While the job lives: once it is dropped the peer fails too, and a launcher
  // may end this rank before it has named the cause.
  return status.ok() ? 0 : ReportFailure("bench", status);
}

absl::Status ReadCompression(BenchOptions& options) {
  PCOMM_ASSIGN_OR_RETURN(const codec::Mode mode,
                         codec::ParseMode(absl::GetFlag(FLAGS_compression)));
  if (mode == codec::Mode::kRaw) return absl::OkStatus();
  if (options.frames.empty()) {
    return absl::InvalidArgumentError("--compression needs --frames");
  }
  options.compression = mode;
  std::string type = absl::GetFlag(FLAGS_type);
  if (type.empty()) type = options.frames.substr(options.frames.rfind('.') + 1);
  PCOMM_ASSIGN_OR_RETURN(options.type, codec::ParseElementType(type));
  return absl::OkStatus();
}

absl::StatusOr<BenchOptions> OptionsFrom(const Arguments& arguments) {
  BenchOptions options = {.seconds = absl::GetFlag(FLAGS_seconds).count,
                          .frames = absl::GetFlag(FLAGS_frames),
                          .frame_bytes = absl::GetFlag(FLAGS_frame_bytes).count,
                          .json = absl::GetFlag(FLAGS_json)};
  if (!arguments.operands.empty() || !arguments.rest.empty() ||
      (options.frames.empty() && options.frame_bytes != 0)) {
    return absl::InvalidArgumentError(
        "name the file to replay with --frames, as in `pcomm bench --frames "
        "FILE`");
  }
  if (!(options.seconds > 0 && options.seconds <= kMaxSeconds)) {
    return absl::InvalidArgumentError(
        absl::StrFormat("--seconds must be above 0 and at most %g, not %g",
                        kMaxSeconds, options.seconds));
  }
  PCOMM_RETURN_IF_ERROR(ReadCompression(options));
  return options;
}

absl::StatusOr<int> Bench(const Arguments& arguments) {
  PCOMM_ASSIGN_OR_RETURN(const BenchOptions options, OptionsFrom(arguments));
  const int hosts = absl::GetFlag(FLAGS_hosts);
  if (launch::IsRank()) {
    if (hosts == 0) return RankMain(options);
    return absl::InvalidArgumentError(
        "a launcher has placed the ranks already; give --hosts to it instead");
  }
  if (!options.frames.empty()) {
    // One message for a bad file, rather than the failures of a job.
    PCOMM_RETURN_IF_ERROR(
        FrameFile::Open(options.frames, options.frame_bytes).status());
  }
  PCOMM_ASSIGN_OR_RETURN(const launch::Outcome outcome,
                         launch::Run({.ranks = kRanks, .hosts = hosts},
                                     [&](int) { return RankMain(options); }));
  return outcome.exit_code();
}

}  // namespace

Subcommand BenchSubcommand() {
  return {.name = "bench",
          .summary = "Measure a channel between two ranks",
          .synopsis =
              "[--hosts 2] [--frames FILE [--frame-bytes N] [--compression "
              "MODE [--type TYPE]]] [--json]",
          .description =
              "Starts two ranks, and prints the latency, bandwidth and message "
              "rate between them. Under a launcher it is one rank, and the "
              "first and the last are measured. With --frames it replays FILE "
              "instead, checks that every frame arrives intact, and prints the "
              "throughput. A name like NAME.BYTES_PER_FRAME.TYPE stands for "
              "--frame-bytes and --type.",
          .flags = {"hosts", "frames", "frame_bytes", "compression", "type",
                    "seconds", "json"},
          .run = Bench};
}

}  // namespace pcomm::cli
