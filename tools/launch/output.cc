#include "tools/launch/output.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "tools/launch/clock.h"

namespace pcomm::launch {
namespace {

using internal::Descriptor;

constexpr size_t kMaxLine = 64 << 10;
constexpr size_t kMaxBacklog = 256 << 10;
// C's streams write a multiple of this when their buffer is full.
constexpr size_t kStreamBuffer = 4096;
constexpr absl::Duration kPause = absl::Milliseconds(100);
// A job should not die of a full disk for the sake of its log, but one that
// does nothing but print should. So ranks get a broken pipe only after this
// much.
constexpr size_t kMostDropped = 16 << 20;

struct Ends {
  Descriptor read;
  Descriptor write;
};

// C streams flush each line only to a terminal, so a rank gets one if its
// output ends up on one.
std::optional<Ends> OpenTerminal() {
  constexpr int kFlags = O_RDWR | O_NOCTTY | O_CLOEXEC;
  Ends ends;
  ends.read = Descriptor(posix_openpt(kFlags));
  if (!ends.read.valid() || unlockpt(ends.read.get()) != 0) return std::nullopt;
  ends.write = Descriptor(ioctl(ends.read.get(), TIOCGPTPEER, kFlags));
  termios mode{};
  if (tcgetattr(ends.write.get(), &mode) != 0) return std::nullopt;
  cfmakeraw(&mode);
  tcsetattr(ends.write.get(), TCSANOW, &mode);
  if (winsize size{}; ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0) {
    ioctl(ends.write.get(), TIOCSWINSZ, &size);
  }
  return ends;
}

absl::StatusOr<Ends> OpenEnds(int target) {
  if (target == STDOUT_FILENO && isatty(target) != 0) {
    if (auto terminal = OpenTerminal()) return *std::move(terminal);
  }
  int fds[2];
  if (pipe2(fds, O_CLOEXEC) != 0) return internal::SystemError("create a pipe");
  return Ends{Descriptor(fds[0]), Descriptor(fds[1])};
}

bool AreOneFile(int first, int second) {
  struct stat a{};
  struct stat b{};
  return fstat(first, &a) == 0 && fstat(second, &b) == 0 &&
         a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

}  // namespace

Output::Output(absl::Duration line_grace)
    : line_grace_(line_grace),
      error_target_(AreOneFile(STDOUT_FILENO, STDERR_FILENO) ? STDOUT_FILENO
                                                             : STDERR_FILENO) {}

absl::StatusOr<Descriptor> Output::AddSource(int rank, int target,
                                             std::string label,
                                             const std::string& log_path) {
  Descriptor log;
  if (!log_path.empty()) {
    const std::string action =
        absl::StrCat("open ", internal::Quoted(log_path));
    PCOMM_ASSIGN_OR_RETURN(
        log, Descriptor::FromCall(
                 open(log_path.c_str(),
                      O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666),
                 action));
  }
  PCOMM_ASSIGN_OR_RETURN(Ends ends, OpenEnds(target));
  fcntl(ends.read.get(), F_SETFL, O_NONBLOCK);
  sources_.push_back(
      {.rank = rank,
       .target = target == STDERR_FILENO ? error_target_ : target,
       .label = std::move(label),
       .from = std::move(ends.read),
       .log = std::move(log)});
  return std::move(ends.write);
}

void Output::Say(std::string_view line) {
  for (Source& source : sources_) {
    if (MayRead(source)) ReadFrom(source);
    ShowWhatIsDue(source, Now() + line_grace_);
  }
  Queue(kLauncher, error_target_, "pcomm: ", absl::StrCat(line, "\n"));
}

bool Output::has_room() const { return backlog_size_ < kMaxBacklog; }

bool Output::MayRead(const Source& source) const {
  return has_room() && source.from.valid();
}

void Output::Watch(std::vector<pollfd>& watched) const {
  // poll skips a negative descriptor.
  watched.push_back(
      {backlog_.empty() ? -1 : backlog_.front().target, POLLOUT, 0});
  for (const Source& source : sources_) {
    watched.push_back({MayRead(source) ? source.from.get() : -1, POLLIN, 0});
  }
}

absl::Duration Output::NextWork() const {
  absl::Duration next = absl::InfiniteDuration();
  for (const Source& source : sources_) {
    if ((finishing_ && MayRead(source)) ||
        (!source.from.valid() && source.held.empty())) {
      return absl::ZeroDuration();
    }
    next = std::min({next, DueAt(source, source.held.rfind('\n') + 1),
                     DueAt(source, source.held.size())});
  }
  return next;
}

void Output::Forward(std::span<const pollfd> polled) {
  // Sources that were read go to the back, so that none can starve the others.
  std::list<Source> served;
  auto next = sources_.begin();
  for (const pollfd& entry : polled.subspan(1)) {
    const auto source = next++;
    const bool reads = MayRead(*source) && (entry.revents != 0 || finishing_);
    if (reads) ReadFrom(*source);
    if (!source->held.empty()) ShowWhatIsDue(*source, Now());
    if (!source->from.valid() && source->held.empty()) {
      sources_.erase(source);
    } else if (reads) {
      served.splice(served.end(), sources_, source);
    }
  }
  sources_.splice(sources_.end(), served);
  WriteBacklog();
}

void Output::ReadFrom(Source& source) {
  char bytes[kMaxLine];
  // Closing the source passes the broken pipe on to the rank.
  const ssize_t size = targets_[source.target].dropped >= kMostDropped
                           ? 0
                           : read(source.from.get(), bytes, sizeof bytes);
  if (size < 0 && errno == EAGAIN && !finishing_) return;
  if (size <= 0) {
    source.from = Descriptor();
    return;
  }
  if (source.log.valid() && write(source.log.get(), bytes, size) != size) {
    source.log = Descriptor();
    Queue(kLauncher, error_target_,
          "pcomm: ", "a rank's log cannot be written, and ends here\n");
  }
  if (source.held.empty()) source.held_since = Now();
  source.held.append(bytes, size);
  source.is_cut = size % kStreamBuffer == 0;
}

absl::Duration Output::DueAt(const Source& source, size_t size) const {
  if (size == 0) return absl::InfiniteDuration();
  const int open_line = targets_[source.target].open_line;
  absl::Duration delay = absl::ZeroDuration();
  if (source.held[size - 1] != '\n' && size <= kMaxLine &&
      source.from.valid()) {
    if (source.is_cut) return absl::InfiniteDuration();
    if (open_line != source.rank) delay = kPause;
  }
  // A rank with much to say does not wait, or a progress bar would slow it
  // down.
  if (open_line != kNobody && open_line != source.rank && !finishing_ &&
      source.held.size() <= kMaxLine) {
    delay = line_grace_;
  }
  return source.held_since + delay;
}

void Output::ShowWhatIsDue(Source& source, absl::Duration now) {
  const auto show = [&](size_t size) {
    if (size == 0 || DueAt(source, size) > now) return;
    Queue(source.rank, source.target, source.label,
          std::string_view(source.held).substr(0, size));
    source.held.erase(0, size);
    source.held_since = Now();
  };
  show(source.held.rfind('\n') + 1);  // That is 0 without a newline.
  show(source.held.size());
}

void Output::Queue(int rank, int target, std::string_view label,
                   std::string_view text) {
  int& open_line = targets_[target].open_line;
  std::string piece;
  while (!text.empty()) {
    if (open_line != rank) {
      absl::StrAppend(&piece, open_line == kNobody ? "" : "\n", label);
    }
    const size_t length = std::min(text.find('\n'), text.size() - 1) + 1;
    piece.append(text.substr(0, length));
    open_line = piece.back() == '\n' ? kNobody : rank;
    text.remove_prefix(length);
  }
  if (piece.empty()) return;
  backlog_size_ += piece.size();
  backlog_.push_back({target, std::move(piece), 0});
}

void Output::WriteBacklog() {
  while (!backlog_.empty()) {
    Piece& piece = backlog_.front();
    Target& target = targets_[piece.target];
    if (!target.broken) {
      // The target is shared with other processes, so it has to stay blocking.
      // But a pipe that polls as writable takes PIPE_BUF bytes at once.
      pollfd writable{piece.target, POLLOUT, 0};
      if (poll(&writable, 1, 0) <= 0) return;
      const ssize_t written =
          write(piece.target, &piece.text[piece.written],
                std::min<size_t>(piece.text.size() - piece.written, PIPE_BUF));
      if (written < 0 && (errno == EAGAIN || errno == EINTR)) return;
      if (written < 0) {
        Break(piece.target);
      } else {
        piece.written += written;
      }
    }
    if (target.broken) target.dropped += piece.text.size();
    if (target.broken || piece.written == piece.text.size()) {
      backlog_size_ -= piece.text.size();
      backlog_.pop_front();
    }
  }
}

void Output::Break(int target) {
  targets_[target].broken = true;
  if (errno == EPIPE) {
    targets_[target].dropped = kMostDropped;
    return;
  }
  const absl::Status cause = internal::SystemError(
      target == STDOUT_FILENO ? "write the ranks' standard output"
                              : "write the ranks' standard error");
  loss_.Update(cause);
  Queue(kLauncher, error_target_,
        "pcomm: ", absl::StrCat(cause.message(), "\n"));
}

}  // namespace pcomm::launch
