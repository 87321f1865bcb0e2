// The inbox takes packets from anyone and in any order. It checks them, copies
// their chunks into place, and reports them in each sender's order. It does not
// depend on UCX.

#ifndef PCOMM_NET_INBOX_H_
#define PCOMM_NET_INBOX_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "pcomm/net/packet.h"

namespace pcomm::internal {

class Inbox {
 public:
  class Listener {
   public:
    virtual void OnFirstContact(int peer) = 0;
    virtual void OnWritten(int peer, uint64_t token) = 0;
    virtual void OnFrame(int peer, std::string_view frame) = 0;
    // Nothing more of that peer follows either of these.
    virtual void OnFin(int peer, Fin fin) = 0;
    virtual void OnViolation(int peer, std::string_view violation) = 0;

   protected:
    ~Listener() = default;
  };

  Inbox(uint64_t job_secret, int job_size)
      : job_secret_(job_secret), job_size_(job_size) {}

  // Lets `peer` write into `bytes` until Withdraw. Returns the registration's
  // id.
  uint64_t Register(int peer, std::span<std::byte> bytes, uint64_t token);
  void Withdraw(uint64_t registration) { targets_.erase(registration); }

  // Drops all that `peer` sends from now on, and its news not yet reported.
  void Mute(int peer);

  // Calls nothing, so UCX may call it from within any of its functions.
  void Take(std::string_view header, std::span<const std::byte> data);

  // Returns how many packets of `peer` have been taken in order.
  uint64_t CountPackets(int peer) const;

  bool has_news() const { return !news_.empty(); }
  void Report(Listener& listener);

 private:
  struct Target {
    int peer;
    std::span<std::byte> bytes;
    uint64_t token;
  };
  struct EarlyPacket {
    PacketHead head;
    std::string frames;
    std::vector<std::byte> data;
  };
  struct Source {
    uint64_t next_sequence = 0;
    absl::btree_map<uint64_t, EarlyPacket> early;
    size_t early_bytes = 0;
    bool ended = false;  // A fin or a violation has come.
    bool muted = false;
  };
  struct News {
    enum Kind { kFirstContact, kWritten, kFrame, kFin, kViolation };
    Kind kind;
    int peer;
    // This is a token, a Fin, or the size of the entry's part of `text_`.
    uint64_t value;
  };

  void Open(Source& source, const PacketHead& head, std::string_view frames,
            std::span<const std::byte> data);
  bool Land(const PacketHead& head, std::span<const std::byte> data);
  void AddText(News::Kind kind, int peer, std::string_view text);
  void Refuse(Source& source, int peer, std::string_view violation);

  uint64_t job_secret_;
  int job_size_;
  uint64_t last_registration_ = 0;
  absl::flat_hash_map<uint64_t, Target> targets_;
  absl::node_hash_map<int, Source> sources_;
  std::vector<News> news_;
  std::string text_;
  // Report swaps the two above with these, which keeps their capacity.
  std::vector<News> reported_news_;
  std::string reported_text_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_NET_INBOX_H_
