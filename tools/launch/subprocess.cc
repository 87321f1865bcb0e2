#include "tools/launch/subprocess.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <sstream>

namespace pcomm::launch {
namespace {

using internal::Descriptor;

void Require(bool success, const char* call) {
  if (success) return;
  std::perror(call);
  std::abort();
}

struct Pipe {
  Pipe() {
    int fds[2];
    Require(pipe2(fds, O_CLOEXEC) == 0, "pipe2");
    read = Descriptor(fds[0]);
    write = Descriptor(fds[1]);
  }
  Descriptor read;
  Descriptor write;
};

int Exec(std::vector<std::string> command,
         std::vector<std::string> environment) {
  for (std::string& entry : environment) putenv(entry.data());
  std::vector<char*> argv(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) argv[i] = command[i].data();
  execvp(argv[0], argv.data());
  std::perror(argv[0]);
  return EXIT_FAILURE;
}

// Closes `from` at its end.
void ReadSome(Descriptor& from, std::string& text) {
  char bytes[1 << 16];
  if (const ssize_t size = read(from.get(), bytes, sizeof bytes); size > 0) {
    text.append(bytes, size);
  } else {
    from = {};
  }
}

}  // namespace

Subprocess::Subprocess(const std::function<int()>& body) {
  {
    Pipe in;
    Pipe out;
    Pipe error;
    std::fflush(nullptr);
    pid_ = fork();
    Require(pid_ >= 0, "fork");
    if (pid_ > 0) {
      in_ = std::move(in.write);
      out_ = std::move(out.read);
      error_ = std::move(error.read);
      return;
    }
    dup2(in.read.get(), STDIN_FILENO);
    dup2(out.write.get(), STDOUT_FILENO);
    dup2(error.write.get(), STDERR_FILENO);
  }
  // A shell starts background commands, such as a test, with these ignored.
  for (const int signal : {SIGINT, SIGQUIT, SIGPIPE}) {
    std::signal(signal, SIG_DFL);
  }
  const int code = body();
  std::fflush(nullptr);
  _exit(code);
}

Subprocess::Subprocess(const std::vector<std::string>& command,
                       const std::vector<std::string>& environment)
    : Subprocess([&] { return Exec(command, environment); }) {}

void Subprocess::Write(std::string_view text) {
  Require(write(in_.get(), text.data(), text.size()) == std::ssize(text),
          "write");
}

std::string Subprocess::ReadLine() {
  std::string line;
  for (char next; read(out_.get(), &next, 1) == 1 && next != '\n';) {
    line += next;
  }
  return line;
}

Subprocess::Result Subprocess::Finish() {
  in_ = {};
  Result result{};
  while (out_.valid() || error_.valid()) {
    pollfd watched[] = {{out_.get(), POLLIN, 0}, {error_.get(), POLLIN, 0}};
    poll(watched, std::size(watched), -1);
    if (watched[0].revents != 0) ReadSome(out_, result.out);
    if (watched[1].revents != 0) ReadSome(error_, result.error);
  }
  int status = 0;
  Require(waitpid(pid_, &status, 0) == pid_, "waitpid");
  result.exit_code =
      WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  return result;
}

std::vector<std::string> Lines(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

}  // namespace pcomm::launch
