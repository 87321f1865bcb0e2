// A tracer turns what one rank does into the events of a trace. It is
// thread-safe, with a lock of its own, so that it can time whole calls.

#ifndef PCOMM_TELEMETRY_TRACER_H_
#define PCOMM_TELEMETRY_TRACER_H_

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "pcomm/base/platform.h"
#include "pcomm/telemetry/trace_file.h"

namespace pcomm::internal {

// Returns the event of a moment in a rank's life, at a time of its TraceFile.
std::string InstantEvent(int rank, Nanos time, std::string_view name,
                         std::string_view detail);

class Tracer {
 public:
  // Describes one end of a message's way.
  struct Passage {
    std::string_view channel;
    uint64_t group;
    int peer;
    uint64_t ring;
    uint64_t sequence;
    size_t bytes;
  };

  struct OpenSlice {
    Nanos start;
    const void* thread;
  };

  Tracer(Platform& platform, TraceFile file, uint64_t job_id, int rank);

  // Channels name their group by an id, and these two say what it stands for.
  void NameGroup(uint64_t id, std::string name, bool is_users);
  void ForgetGroup(uint64_t id);

  // These bracket a call or a span. `args` are the members of a JSON object.
  OpenSlice Open();
  void Close(const OpenSlice& slice, std::string_view name,
             std::string_view args);

  // Each of these is a slice of the calling thread that ends now. A message
  // that only serves a call, as a collective's does, is just an arrow at that
  // call.
  void Sent(Nanos start, const Passage& message);
  void Received(Nanos start, const Passage& message);
  void Stalled(Nanos start, std::string_view channel, uint64_t group, int peer);

  // Marks this moment, and flushes, since the rank may be killed next.
  void Mark(std::string_view name, std::string_view detail);

  // Writes what is buffered. Returns the first failure to write, if any.
  absl::Status Flush();

 private:
  struct Thread {
    size_t number;
    int open_slices = 0;
  };
  struct NamedGroup {
    std::string name;
    bool is_users = true;
  };

  // These need the lock.
  Thread& ThreadOf(const void* thread);
  bool ServesCalls(std::string_view channel, uint64_t group) const;
  std::string ChannelArgs(std::string_view channel, uint64_t group,
                          int peer) const;
  // Returns the fields that place an event.
  std::string At(const Thread& thread, Nanos time) const;
  // Returns the slice's last moment.
  Nanos AddSlice(const Thread& thread, Nanos start, std::string_view name,
                 std::string_view args);
  void WriteBuffer();

  void AddPassage(Nanos start, const Passage& message, bool sent);

  Platform& platform_;
  TraceFile file_;
  const Nanos offset_;  // The file's time is the platform's plus this.
  const uint64_t job_id_;
  const int rank_;

  std::mutex mutex_;
  absl::flat_hash_map<const void*, Thread> threads_;
  absl::flat_hash_map<uint64_t, NamedGroup> groups_;
  std::string buffer_;
  absl::Status failure_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_TELEMETRY_TRACER_H_
