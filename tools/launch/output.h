#ifndef PCOMM_TOOLS_LAUNCH_OUTPUT_H_
#define PCOMM_TOOLS_LAUNCH_OUTPUT_H_

#include <poll.h>

#include <cstddef>
#include <deque>
#include <list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "pcomm/base/descriptor.h"

namespace pcomm::launch {

// Forwards the ranks' output to this process's standard output and error, by
// whole lines. No byte is added, except labels, and a newline where one rank's
// text would continue another's line.
//
// A line passes in pieces if it has over 64 KiB, or if its rank pauses in it,
// as after a prompt. The other ranks' text then waits a while for the line's
// end.
//
// Never blocks: a slow reader holds back the ranks, but not the launcher.
// SIGPIPE must be blocked.
class Output {
 public:
  // Other ranks wait for the end of a line for `line_grace` at most.
  explicit Output(absl::Duration line_grace);

  // Returns the descriptor for a rank to write to. `target` is STDOUT_FILENO or
  // STDERR_FILENO. `log_path`, unless empty, gets a copy.
  absl::StatusOr<internal::Descriptor> AddSource(int rank, int target,
                                                 std::string label,
                                                 const std::string& log_path);

  // Prints a line of the launcher's own, after what the ranks have written.
  void Say(std::string_view line);

  // Adds what Forward waits for. Pass it just those entries after the poll.
  void Watch(std::vector<pollfd>& watched) const;
  void Forward(std::span<const pollfd> polled);

  // Declares that no more will be written, so that an empty source has ended.
  void Finish() { finishing_ = true; }
  bool done() const { return sources_.empty() && backlog_.empty(); }
  // Returns the moment from which Forward has work that no poll would report.
  absl::Duration NextWork() const;

  // Returns why output was lost, unless its reader has just stopped reading.
  const absl::Status& loss() const { return loss_; }

 private:
  static constexpr int kNobody = -1;
  static constexpr int kLauncher = -2;

  struct Source {
    int rank;
    int target;
    std::string label;
    internal::Descriptor from;  // It is closed once the source has ended.
    internal::Descriptor log;
    std::string held = {};
    absl::Duration held_since = {};
    // The last write was that of a full buffer, which may end anywhere.
    bool is_cut = false;
  };

  struct Target {
    int open_line = kNobody;  // This is the rank whose line is unfinished.
    bool broken = false;
    size_t dropped = 0;  // So many bytes have come since it broke.
  };

  struct Piece {
    int target;
    std::string text;
    size_t written;
  };

  bool has_room() const;
  bool MayRead(const Source& source) const;
  void ReadFrom(Source& source);
  // Returns the moment at which the first `size` held bytes are to be shown.
  absl::Duration DueAt(const Source& source, size_t size) const;
  void ShowWhatIsDue(Source& source, absl::Duration now);
  void Queue(int rank, int target, std::string_view label,
             std::string_view text);
  void WriteBacklog();
  void Break(int target);

  const absl::Duration line_grace_;
  int error_target_;  // The standard output, if both are one file.
  Target targets_[3];
  std::list<Source> sources_;
  std::deque<Piece> backlog_;
  size_t backlog_size_ = 0;
  bool finishing_ = false;
  absl::Status loss_;
};

}  // namespace pcomm::launch

#endif  // PCOMM_TOOLS_LAUNCH_OUTPUT_H_
