// Runs many generated programs. tools/soak starts it.

#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <cstdio>
#include <map>
#include <string>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "testing/programs/killed.h"
#include "testing/programs/program.h"
#include "testing/programs/simulated.h"

ABSL_FLAG(uint64_t, first, 0, "The first seed.");
ABSL_FLAG(uint64_t, count, 1, "How many seeds to run.");
ABSL_FLAG(bool, real, false, "Kills real processes instead of simulating.");
ABSL_FLAG(int, hosts, 1,
          "With --real: so many hosts run this program at once, 1 or 2. They "
          "meet at MASTER_ADDR.");
ABSL_FLAG(int, host, 0, "Which of those hosts this is.");
ABSL_FLAG(bool, trace, false, "Prints each simulated program and its course.");

namespace pcomm::programs {
namespace {

// Made beforehand, since a signal handler can format nothing.
char last_words[64];
int last_words_size = 0;

void SayLastWords(int signal) {
  [[maybe_unused]] const ssize_t written =
      write(STDERR_FILENO, last_words, last_words_size);
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

class Soak {
 public:
  absl::Status RunOne(uint64_t seed) {
    last_words_size = absl::SNPrintF(last_words, sizeof last_words,
                                     "ended by a signal in seed %d\n", seed);
    if (!real_) {
      return RunSimulated(ProgramOfSeed(seed), tally_,
                          absl::GetFlag(FLAGS_trace));
    }
    PCOMM_ASSIGN_OR_RETURN(const KillReport report,
                           RunWithAKill(seed, {absl::GetFlag(FLAGS_host),
                                               absl::GetFlag(FLAGS_hosts)}));
    ++setups_[report.setup];
    ++moments_[report.moment];
    return absl::OkStatus();
  }

  std::string Summary() const {
    if (!real_) return tally_.ToString();
    return absl::StrFormat(
        "set-ups: %s\nkilled in: %s\n",
        absl::StrJoin(setups_, ", ", absl::PairFormatter(" ")),
        absl::StrJoin(moments_, ", ", absl::PairFormatter(" ")));
  }

 private:
  const bool real_ = absl::GetFlag(FLAGS_real);
  Tally tally_;
  std::map<std::string, int> setups_;
  std::map<std::string, int> moments_;
};

}  // namespace
}  // namespace pcomm::programs

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  if (!absl::GetFlag(FLAGS_real)) {
    for (const int signal : {SIGSEGV, SIGBUS, SIGABRT, SIGINT, SIGTERM}) {
      std::signal(signal, pcomm::programs::SayLastWords);
    }
  }
  const uint64_t count = absl::GetFlag(FLAGS_count);
  const absl::Time start = absl::Now();
  pcomm::programs::Soak soak;
  uint64_t failures = 0;
  for (uint64_t i = 0; i < count; ++i) {
    const absl::Status status = soak.RunOne(absl::GetFlag(FLAGS_first) + i);
    if (status.ok()) continue;
    absl::PrintF("FAILED: %v\n", status);
    std::fflush(stdout);
    ++failures;
  }
  const double seconds = absl::ToDoubleSeconds(absl::Now() - start);
  absl::PrintF("%s%d seeds, %d failed; %.1f seeds per second\n", soak.Summary(),
               count, failures, static_cast<double>(count) / seconds);
  return failures == 0 ? 0 : 1;
}
