// Appends a rank's events to a trace that all ranks share, in Chrome's JSON
// format, which Perfetto reads. Each event is a line that ends with a comma.
// Whoever made the file writes the brackets around them.

#ifndef PCOMM_TELEMETRY_TRACER_H_
#define PCOMM_TELEMETRY_TRACER_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "pcomm/base/descriptor.h"
#include "pcomm/base/platform.h"

namespace pcomm::internal {

class Tracer {
 public:
  // One end of a message's way.
  struct Passage {
    std::string_view channel;
    int peer;
    uint64_t ring;
    uint64_t sequence;
    size_t bytes;
  };

  // `file` is open for appending.
  Tracer(Platform& platform, Descriptor file, uint64_t job_id, int rank);

  // Each is a slice of the calling thread that ends now.
  void Sent(Nanos start, const Passage& message);
  void Received(Nanos start, const Passage& message);
  void Stalled(Nanos start, std::string_view channel, int peer);

  // Writes what is buffered. Returns the first failure to write, if any.
  absl::Status Flush();

 private:
  // The fields that place an event.
  std::string At(Nanos time);
  // Returns the slice's last moment.
  Nanos AddSlice(Nanos start, std::string_view name, std::string_view args);
  void AddPassage(Nanos start, const Passage& message, bool sent);

  Platform& platform_;
  Descriptor file_;
  uint64_t job_id_;
  int rank_;
  absl::flat_hash_map<const void*, size_t> threads_;
  std::string buffer_;
  absl::Status failure_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_TELEMETRY_TRACER_H_
