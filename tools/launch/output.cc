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

namespace pcomm::launch {
namespace {

using internal::Descriptor;

constexpr size_t kMaxLine = 64 << 10;
constexpr size_t kMaxBacklog = 256 << 10;
constexpr int kLauncherId = -1;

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

Output::Output()
    : error_target_(AreOneFile(STDOUT_FILENO, STDERR_FILENO) ? STDOUT_FILENO
                                                             : STDERR_FILENO) {}

absl::StatusOr<Descriptor> Output::AddSource(int target, std::string label,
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
      {.id = ++last_id_,
       .target = target == STDERR_FILENO ? error_target_ : target,
       .label = std::move(label),
       .from = std::move(ends.read),
       .log = std::move(log),
       .held = ""});
  return std::move(ends.write);
}

void Output::Say(std::string_view line) {
  sources_.remove_if(
      [&](Source& source) { return has_room() && !ReadFrom(source); });
  Queue(kLauncherId, error_target_, "pcomm: ", absl::StrCat(line, "\n"));
}

bool Output::has_room() const { return backlog_size_ < kMaxBacklog; }

void Output::Watch(std::vector<pollfd>& watched) const {
  // poll skips a negative descriptor.
  watched.push_back(
      {backlog_.empty() ? -1 : backlog_.front().target, POLLOUT, 0});
  for (const Source& source : sources_) {
    watched.push_back({has_room() ? source.from.get() : -1, POLLIN, 0});
  }
}

void Output::Forward(std::span<const pollfd> polled) {
  // Sources that were read go to the back, so that none can starve the others.
  std::list<Source> served;
  auto source = sources_.begin();
  for (const pollfd& entry : polled.subspan(1)) {
    const auto current = source++;
    if (!has_room() || (entry.revents == 0 && !finishing_)) continue;
    if (ReadFrom(*current)) {
      served.splice(served.end(), sources_, current);
    } else {
      sources_.erase(current);
    }
  }
  sources_.splice(sources_.end(), served);
  WriteBacklog();
}

bool Output::ReadFrom(Source& source) {
  // Closing the source passes the broken pipe on to the rank.
  if (targets_[source.target].broken) return false;
  char bytes[kMaxLine];
  const ssize_t size = read(source.from.get(), bytes, sizeof bytes);
  if (size < 0 && errno == EAGAIN && !finishing_) return true;
  if (size <= 0) {
    Queue(source.id, source.target, source.label, source.held);
    return false;
  }
  if (source.log.valid() && write(source.log.get(), bytes, size) != size) {
    source.log = Descriptor();
    Queue(kLauncherId, error_target_,
          "pcomm: ", "a rank's log cannot be written, and ends here\n");
  }
  source.held.append(bytes, size);
  size_t whole = source.held.rfind('\n') + 1;  // 0 without a newline.
  if (source.held.size() - whole > kMaxLine) whole = source.held.size();
  Queue(source.id, source.target, source.label,
        std::string_view(source.held).substr(0, whole));
  source.held.erase(0, whole);
  return true;
}

void Output::Queue(int id, int target, std::string_view label,
                   std::string_view text) {
  int& open_line = targets_[target].open_line;
  std::string piece;
  while (!text.empty()) {
    if (open_line != id) {
      absl::StrAppend(&piece, open_line == 0 ? "" : "\n", label);
    }
    const size_t length = std::min(text.find('\n'), text.size() - 1) + 1;
    piece.append(text.substr(0, length));
    open_line = piece.back() == '\n' ? 0 : id;
    text.remove_prefix(length);
  }
  if (piece.empty()) return;
  backlog_size_ += piece.size();
  backlog_.push_back({target, std::move(piece), 0});
}

void Output::WriteBacklog() {
  while (!backlog_.empty()) {
    Piece& piece = backlog_.front();
    bool& broken = targets_[piece.target].broken;
    if (!broken) {
      // The target is shared with other processes, so it has to stay blocking.
      // But a pipe that polls as writable takes PIPE_BUF bytes at once.
      pollfd target{piece.target, POLLOUT, 0};
      if (poll(&target, 1, 0) <= 0) return;
      const ssize_t written =
          write(piece.target, &piece.text[piece.written],
                std::min<size_t>(piece.text.size() - piece.written, PIPE_BUF));
      if (written < 0 && (errno == EAGAIN || errno == EINTR)) return;
      broken = written < 0;
      if (!broken) piece.written += written;
    }
    if (broken || piece.written == piece.text.size()) {
      backlog_size_ -= piece.text.size();
      backlog_.pop_front();
    }
  }
}

}  // namespace pcomm::launch
