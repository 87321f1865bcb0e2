// For tests: a child process whose streams are pipes to the test.

#ifndef PCOMM_TOOLS_LAUNCH_SUBPROCESS_H_
#define PCOMM_TOOLS_LAUNCH_SUBPROCESS_H_

#include <sys/types.h>

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "pcomm/base/descriptor.h"

namespace pcomm::launch {

class Subprocess {
 public:
  struct Result {
    int exit_code;  // Or 128 plus the signal.
    std::string out;
    std::string error;
  };

  explicit Subprocess(const std::function<int()>& body);
  // Each entry of `environment` is NAME=VALUE, or NAME to unset it.
  explicit Subprocess(const std::vector<std::string>& command,
                      const std::vector<std::string>& environment = {});

  pid_t pid() const { return pid_; }

  void Write(std::string_view text);
  // The next line of the standard output, without its newline.
  std::string ReadLine();
  void CloseOutput() { out_ = {}; }

  // Closes the input, and waits for the process and for the end of its output.
  Result Finish();

 private:
  pid_t pid_;
  internal::Descriptor in_;
  internal::Descriptor out_;
  internal::Descriptor error_;
};

std::vector<std::string> Lines(const std::string& text);

}  // namespace pcomm::launch

#endif  // PCOMM_TOOLS_LAUNCH_SUBPROCESS_H_
