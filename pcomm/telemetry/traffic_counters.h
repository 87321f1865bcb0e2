#ifndef PCOMM_TELEMETRY_TRAFFIC_COUNTERS_H_
#define PCOMM_TELEMETRY_TRAFFIC_COUNTERS_H_

#include <compare>
#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "pcomm/base/traffic.h"

namespace pcomm::internal {

// A rank's counters, by peer, channel name and direction.
class TrafficCounters {
 private:
  struct Key {
    int peer;
    std::string channel;
    auto operator<=>(const Key&) const = default;
  };
  struct Row {
    Counters sent = {};
    Counters received = {};
    int entries = 0;
  };
  using Rows = std::map<Key, Row>;

 public:
  // What stands for a name where there is none.
  static constexpr std::string_view kTagged = "(tagged)";
  static constexpr std::string_view kTicket = "(ticket)";
  static constexpr std::string_view kOthers = "(others)";

  // Past this many, the row of a closed channel goes into its peer's kOthers.
  static constexpr size_t kMostRows = 4096;

  // Keeps a row, which must not outlive the ledger.
  class Entry {
   public:
    Entry(TrafficCounters& traffic, int peer, std::string_view channel);
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry();

    Counters& sent() const { return row_->second.sent; }
    Counters& received() const { return row_->second.received; }

   private:
    TrafficCounters& traffic_;
    Rows::iterator row_;
  };

  // Keeps counters of its own, for as long as it is listed.
  class Source {
   public:
    virtual void AppendFlows(std::vector<Flow>& flows) const = 0;

   protected:
    ~Source() = default;
  };

  void List(const Source& source) { sources_.insert(&source); }

  // Takes over the source's counters.
  void Unlist(const Source& source);

  // A ring keeps its own counters, and hands them in at its end.
  void AddClosed(const Flow& flow);

  // With those of the rings that are `open`.
  Traffic Read(std::vector<Flow> open,
               absl::FunctionRef<std::string_view(int peer)> carrier_to) const;

 private:
  Rows rows_;
  std::set<const Source*> sources_;
};

// The result is negative if coding has made something longer.
inline int64_t BytesSaved(size_t size, size_t wire_size) {
  return static_cast<int64_t>(size - wire_size);
}

inline void CountMessage(Counters& counters, size_t bytes,
                         int64_t bytes_saved = 0) {
  ++counters.messages;
  counters.bytes += bytes;
  counters.wire_bytes += bytes - bytes_saved;
}

// A table for people.
std::string Summarize(int rank, const Traffic& traffic);

}  // namespace pcomm::internal

#endif  // PCOMM_TELEMETRY_TRAFFIC_COUNTERS_H_
