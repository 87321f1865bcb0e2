#include "tools/cli/bench/bench.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <iterator>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "pcomm/base/errors.h"
#include "tools/cli/bench/replay.h"
#include "tools/cli/bench/trial.h"
#include "tools/cli/frame_file.h"

namespace pcomm::cli {
namespace {

struct Row {
  std::string_view name;
  Trial trial;
  std::string_view unit;
  double (*figure)(double bytes, double seconds_per_message);
};

double Microseconds(double, double seconds) { return seconds * 1e6; }
double GigabytesPerSecond(double bytes, double seconds) {
  return bytes / seconds / 1e9;
}
double MillionsPerSecond(double, double seconds) { return 1e-6 / seconds; }

constexpr Row kRows[] = {
    {"latency", {Trial::kPingPong, 8, 2}, "us", Microseconds},
    {"latency", {Trial::kPingPong, 4 << 10, 2}, "us", Microseconds},
    {"latency", {Trial::kPingPong, 64 << 10, 2}, "us", Microseconds},
    {"bandwidth", {Trial::kStream, 64 << 10, 4}, "GB/s", GigabytesPerSecond},
    {"bandwidth", {Trial::kStream, 1 << 20, 4}, "GB/s", GigabytesPerSecond},
    {"rate", {Trial::kStream, 8, 256}, "M/s", MillionsPerSecond},
};

// On a terminal, a line that the next output replaces. It is a whole line
// because a launcher forwards no other.
class ProgressLine {
 public:
  explicit ProgressLine(bool wanted)
      : terminal_(wanted && isatty(STDOUT_FILENO) != 0) {}

  void Show(std::string_view text) {
    if (!terminal_) return;
    Replace(absl::StrCat(text, "...\n"));
    shown_ = true;
  }

  void Replace(std::string_view lines) {
    absl::PrintF("%s%s", shown_ ? "\x1b[A\x1b[K" : "", lines);
    std::fflush(stdout);
    shown_ = false;
  }

 private:
  bool terminal_;
  bool shown_ = false;
};

absl::StatusOr<std::string> ReportOnTrials(Group& world, Rank peer,
                                           const BenchOptions& options,
                                           ProgressLine& progress) {
  std::vector<std::string> lines;
  for (const auto& [name, trial, unit, figure] : kRows) {
    progress.Show(absl::StrFormat("[%d/%d] %s, %d bytes", lines.size() + 1,
                                  std::size(kRows), name, trial.bytes));
    PCOMM_ASSIGN_OR_RETURN(const double each,
                           LeadTrial(world, peer, trial, options.seconds));
    const double value = figure(static_cast<double>(trial.bytes), each);
    lines.push_back(
        options.json
            ? absl::StrFormat(
                  R"(  {"measure": "%s", "bytes": %d, "depth": %d, "value": %g, "unit": "%s"})",
                  name, trial.bytes, trial.depth, value, unit)
            : absl::StrFormat("%-9s %9d %6d %10.3f %s", name, trial.bytes,
                              trial.depth, value, unit));
  }
  PCOMM_ASSIGN_OR_RETURN(const std::string_view carrier, world.CarrierTo(peer));
  if (options.json) {
    return absl::StrFormat("{\"carrier\": \"%s\", \"rows\": [\n%s\n]}\n",
                           carrier, absl::StrJoin(lines, ",\n"));
  }
  return absl::StrFormat(
      "rank 0 to rank %v over %s\n\nmeasure       bytes  depth     "
      "result\n%s\n",
      peer, carrier, absl::StrJoin(lines, "\n"));
}

int ReplayRounds(const BenchOptions& options) {
  return options.compression == codec::Mode::kRaw ? 1 : 7;
}

struct ReplayRound {
  double speed = 0;
  double speedup = 1;  // Over the same without compression.
};

absl::StatusOr<ReplayRound> LeadRound(Group& world, Rank peer,
                                      const FrameFile& file,
                                      const BenchOptions& options) {
  PCOMM_ASSIGN_OR_RETURN(const double plain,
                         LeadReplay(world, peer, file, options.seconds));
  double each = plain;
  if (options.compression != codec::Mode::kRaw) {
    PCOMM_ASSIGN_OR_RETURN(
        each, LeadReplay(world, peer, file, options.seconds,
                         {.compression = options.compression,
                          .compression_options = {.type = options.type}}));
  }
  return ReplayRound{
      GigabytesPerSecond(static_cast<double>(file.frame_bytes()), each),
      plain / each};
}

absl::StatusOr<std::string> ReportOnReplay(Group& world, Rank peer,
                                           const BenchOptions& options,
                                           ProgressLine& progress) {
  PCOMM_ASSIGN_OR_RETURN(const FrameFile file,
                         FrameFile::Open(options.frames, options.frame_bytes));
  progress.Show(absl::StrCat("replaying ", file.frames(), " frames"));
  std::vector<ReplayRound> rounds(ReplayRounds(options));
  for (ReplayRound& round : rounds) {
    PCOMM_ASSIGN_OR_RETURN(round, LeadRound(world, peer, file, options));
  }
  std::ranges::sort(rounds, {}, &ReplayRound::speedup);
  const auto [speed, speedup] = rounds[rounds.size() / 2];
  const bool compares = options.compression != codec::Mode::kRaw;
  PCOMM_ASSIGN_OR_RETURN(const std::string_view carrier, world.CarrierTo(peer));
  if (options.json) {
    return absl::StrFormat(
        "{\"carrier\": \"%s\", \"frames\": %d, \"frame_bytes\": %d, "
        "\"gigabytes_per_second\": %g%s}\n",
        carrier, file.frames(), file.frame_bytes(), speed,
        compares ? absl::StrCat(", \"speedup\": ", speedup) : "");
  }
  return absl::StrFormat(
      "%d frames of %d bytes arrived intact over %s: %.3f GB/s%s\n",
      file.frames(), file.frame_bytes(), carrier, speed,
      compares
          ? absl::StrFormat(", %.2f times as fast as uncompressed", speedup)
          : "");
}

absl::Status Lead(Group& world, Rank peer, const BenchOptions& options) {
  // Under mpirun the output is a terminal even if it ends up in a file.
  ProgressLine progress(!options.json);
  PCOMM_ASSIGN_OR_RETURN(
      const std::string report,
      (options.frames.empty() ? ReportOnTrials : ReportOnReplay)(
          world, peer, options, progress));
  progress.Replace(report);
  return std::ferror(stdout) != 0 ? internal::SystemError("write the report")
                                  : absl::OkStatus();
}

absl::Status Follow(Group& world, Rank leader, const BenchOptions& options) {
  if (!options.frames.empty()) {
    const int turns = options.compression == codec::Mode::kRaw ? 1 : 2;
    for (int i = 0; i < turns * ReplayRounds(options); ++i) {
      PCOMM_RETURN_IF_ERROR(FollowReplay(world, leader));
    }
    return absl::OkStatus();
  }
  for (const Row& row : kRows) {
    PCOMM_RETURN_IF_ERROR(FollowTrial(world, leader, row.trial));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status RunBench(Group& world, const BenchOptions& options) {
  const Rank first(0);
  const Rank last(world.size() - 1);
  if (first == last) {
    return absl::InvalidArgumentError(
        "it takes two ranks, but this job has one; start more, or use no "
        "launcher");
  }
  if (world.rank() == first) return Lead(world, last, options);
  if (world.rank() == last) return Follow(world, first, options);
  return absl::OkStatus();
}

}  // namespace pcomm::cli
