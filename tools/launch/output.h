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

#include "absl/status/statusor.h"
#include "pcomm/base/descriptor.h"

namespace pcomm::launch {

// Forwards the ranks' output to this process's standard output and error, by
// whole lines. A line of over 64 KiB passes in pieces. No byte is added, except
// labels, and a newline where one rank's text would continue another's line.
//
// Never blocks: a slow reader holds back the ranks, but not the launcher.
// SIGPIPE must be blocked.
class Output {
 public:
  Output();

  // Returns the descriptor for a rank to write to. `target` is STDOUT_FILENO or
  // STDERR_FILENO. `log_path`, unless empty, gets a copy.
  absl::StatusOr<internal::Descriptor> AddSource(int target, std::string label,
                                                 const std::string& log_path);

  // Prints a line of the launcher's own, after what the ranks have written.
  void Say(std::string_view line);

  // Adds what Forward waits for. Pass it just those entries after the poll.
  void Watch(std::vector<pollfd>& watched) const;
  void Forward(std::span<const pollfd> polled);

  // Declares that no more will be written, so that an empty source has ended.
  void Finish() { finishing_ = true; }
  bool done() const { return sources_.empty() && backlog_.empty(); }
  // Whether Forward has work that no poll would report.
  bool ready() const { return finishing_ && !sources_.empty() && has_room(); }

 private:
  struct Source {
    int id;
    int target;
    std::string label;
    internal::Descriptor from;
    internal::Descriptor log;
    std::string held;  // The start of a line.
  };

  struct Target {
    int open_line = 0;  // The id of the source whose line is unfinished.
    bool broken = false;
  };

  struct Piece {
    int target;
    std::string text;
    size_t written;
  };

  bool has_room() const;
  // Returns whether the source may give more.
  bool ReadFrom(Source& source);
  void Queue(int id, int target, std::string_view label, std::string_view text);
  void WriteBacklog();

  int error_target_;  // The standard output, if both are one file.
  Target targets_[3];
  std::list<Source> sources_;
  int last_id_ = 0;
  std::deque<Piece> backlog_;
  size_t backlog_size_ = 0;
  bool finishing_ = false;
};

}  // namespace pcomm::launch

#endif  // PCOMM_TOOLS_LAUNCH_OUTPUT_H_
