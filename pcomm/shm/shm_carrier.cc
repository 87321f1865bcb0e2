#include "pcomm/shm/shm_carrier.h"

#include <fcntl.h>

#include <variant>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/overload.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/base/system_limits.h"
#include "pcomm/base/wire.h"
#include "pcomm/memory/pages.h"
#include "pcomm/shm/shared_file.h"

namespace pcomm::internal {
namespace {

struct EngineFrame {
  std::string_view bytes;
  static auto Fields(auto& s) { return std::tie(s.bytes); }
};
struct SegmentAdded {  // It comes with the segment's descriptor.
  uint64_t segment;
  static auto Fields(auto& s) { return std::tie(s.segment); }
};
struct SegmentRemoved {
  uint64_t segment;
  static auto Fields(auto& s) { return std::tie(s.segment); }
};
using ShmRecord = std::variant<EngineFrame, SegmentAdded, SegmentRemoved>;

struct Key {
  uint64_t segment;
  uint64_t offset;
  static auto Fields(auto& s) { return std::tie(s.segment, s.offset); }
};

class ShmSegment final : public Segment {
 public:
  // `connections` becomes null when the carrier stops.
  ShmSegment(uint64_t id, SharedFile file, bool on_huge_pages,
             ShmConnections* const& connections)
      : id_(id),
        file_(std::move(file)),
        on_huge_pages_(on_huge_pages),
        advice_(file_.mapping.bytes()),
        connections_(connections) {}

  ~ShmSegment() override {
    if (connections_ == nullptr) return;
    for (const int peer : holders_) {
      connections_->Post(peer, ToWire(ShmRecord(SegmentRemoved{id_})));
    }
  }

  std::span<std::byte> bytes() const override { return file_.mapping.bytes(); }
  uint64_t id() const { return id_; }

  absl::Status CheckHeadroom(size_t size) const override {
    return on_huge_pages_ ? absl::OkStatus() : CheckMemoryHeadroom(size);
  }
  absl::Status Commit(size_t offset, size_t size) const override {
    return file_.Commit(offset, size);
  }
  void Release(size_t offset, size_t size) override {
    advice_.Withdraw();
    if (!file_.Release(offset, size)) Segment::Release(offset, size);
  }
  // A hole among reserved huge pages loses its reservation, so that touching it
  // again could raise SIGBUS.
  bool pinned() const override { return on_huge_pages_; }

  absl::Status ShareWith(int peer) {
    if (holders_.contains(peer)) return absl::OkStatus();
    PCOMM_ASSIGN_OR_RETURN(
        Descriptor copy,
        Descriptor::FromCall(fcntl(file_.descriptor.get(), F_DUPFD_CLOEXEC, 0),
                             "pass shared memory on"));
    connections_->Post(peer, ToWire(ShmRecord(SegmentAdded{id_})),
                       std::move(copy));
    holders_.insert(peer);
    return absl::OkStatus();
  }

 private:
  uint64_t id_;
  SharedFile file_;
  bool on_huge_pages_;
  HugePageAdvice advice_;
  ShmConnections* const& connections_;
  absl::flat_hash_set<int> holders_;
};

class ShmRegistration final : public Registration {
 public:
  bool mediated() const override { return false; }
};

class MappedRemoteMemory final : public RemoteMemory {
 public:
  MappedRemoteMemory(std::shared_ptr<const Mapping> mapping, size_t offset)
      : mapping_(std::move(mapping)), offset_(offset) {}

  std::byte* mapped() const override {
    return mapping_->bytes().data() + offset_;
  }

 private:
  std::shared_ptr<const Mapping> mapping_;
  size_t offset_;
};

class ShmCarrier final : public Carrier, private ShmConnections::Listener {
 public:
  explicit ShmCarrier(std::unique_ptr<ShmConnections> connections)
      : connections_(std::move(connections)),
        running_connections_(connections_.get()),
        pool_([this](size_t size) { return NewSegment(size); },
              [this](size_t size) { return NewHugeSegment(size); }) {}

  bool shares_memory() const override { return true; }
  std::string_view NameOfLink(int /*peer*/) override { return "shm"; }
  void Connect(int peer) override { connections_->Connect(peer); }
  void Disconnect(int peer, absl::Status cause) override {
    connections_->Disconnect(peer, std::move(cause));
  }
  void SendFrame(int peer, std::string_view frame,
                 Urgency /*urgency*/) override {
    connections_->Post(peer, ToWire(ShmRecord(EngineFrame{frame})));
  }
  uint64_t Flush(int peer, Safety /*safe*/) override {
    return connections_->Flush(peer);
  }
  bool IsFlushed(int peer, uint64_t mark) override {
    return connections_->IsFlushed(peer, mark);
  }

  Pool& pool() override { return pool_; }

  absl::StatusOr<Registered> Register(int peer, const Slice& slice,
                                      uint64_t /*token*/) override {
    const Block& block = *slice.block;
    // Every block that reaches a carrier is from its own pool.
    auto& segment = static_cast<ShmSegment&>(block.segment());
    PCOMM_RETURN_IF_ERROR(segment.ShareWith(peer));
    return Registered{std::make_unique<ShmRegistration>(),
                      ToWire(Key{segment.id(), block.offset() + slice.offset})};
  }

  absl::StatusOr<std::unique_ptr<RemoteMemory>> Attach(
      int peer, std::string_view key_bytes, size_t size) override {
    const std::optional<Key> key = FromWire<Key>(key_bytes);
    const PeerSegments& segments = mappings_[peer];
    const auto found = key ? segments.find(key->segment) : segments.end();
    if (found == segments.end()) {
      return absl::DataLossError("its key names no shared memory");
    }
    PCOMM_ASSIGN_OR_RETURN(std::shared_ptr<const Mapping> mapping,
                           found->second);
    const size_t available = mapping->bytes().size();
    if (key->offset > available || size > available - key->offset) {
      return absl::DataLossError("its key points outside its shared memory");
    }
    return std::make_unique<MappedRemoteMemory>(std::move(mapping),
                                                key->offset);
  }

  Lease StartLease(const std::byte* bytes) override {
    return connections_->page().StartLease(bytes);
  }
  LeaseState EndLease(const Lease& lease) override {
    return connections_->page().EndLease(lease);
  }
  void ReadLeases(int peer, std::span<LeaseRead> reads) override {
    connections_->PageOf(peer).ReadLeases(reads);
  }

  bool NeedsPoll() const override { return connections_->NeedsPoll(); }
  bool Advance(Poll poll, CarrierEvents& events) override {
    events_ = &events;
    return connections_->Advance(poll, *this);
  }
  SleepPlan PrepareToSleep() override { return connections_->PrepareToSleep(); }
  absl::Status health() const override { return connections_->health(); }
  void SayGoodbye() override { connections_->SayGoodbye(); }
  bool GoodbyesAreFlushed() override {
    return connections_->GoodbyesAreFlushed();
  }
  void Stop() override {
    running_connections_ = nullptr;
    connections_->Stop();
    mappings_.clear();
  }

 private:
  // A segment that could not be mapped fails the channels in it, not the link.
  using PeerSegments =
      absl::flat_hash_map<uint64_t,
                          absl::StatusOr<std::shared_ptr<const Mapping>>>;

  absl::StatusOr<std::unique_ptr<Segment>> NewSegment(size_t size) {
    PCOMM_ASSIGN_OR_RETURN(SharedFile file, SharedFile::Create(size));
    return std::make_unique<ShmSegment>(++last_segment_id_, std::move(file),
                                        /*on_huge_pages=*/false,
                                        running_connections_);
  }

  // Returns null unless reserved huge pages suit the block and are available.
  std::unique_ptr<Segment> NewHugeSegment(size_t size) {
    if (size < Pool::kHugePage) return nullptr;
    absl::StatusOr<SharedFile> file =
        SharedFile::CreateOnHugePages(RoundUp(size, Pool::kHugePage));
    if (!file.ok()) return nullptr;
    return std::make_unique<ShmSegment>(++last_segment_id_, *std::move(file),
                                        /*on_huge_pages=*/true,
                                        running_connections_);
  }

  static absl::StatusOr<std::shared_ptr<const Mapping>> Map(
      const Descriptor& file) {
    PCOMM_ASSIGN_OR_RETURN(Mapping mapping, Mapping::Of(file));
    return std::make_shared<const Mapping>(std::move(mapping));
  }

  void OnRecord(int peer, std::string_view bytes,
                Descriptor descriptor) override {
    const std::optional<ShmRecord> record = FromWire<ShmRecord>(bytes);
    if (!record) {
      return Disconnect(peer,
                        absl::DataLossError("it sent a malformed record"));
    }
    std::visit(absl::Overload(
                   [&](const EngineFrame& frame) {
                     events_->OnFrame(peer, frame.bytes);
                   },
                   [&](const SegmentAdded& added) {
                     mappings_[peer][added.segment] = Map(descriptor);
                   },
                   [&](const SegmentRemoved& removed) {
                     mappings_[peer].erase(removed.segment);
                   }),
               *record);
  }

  void OnLost(int peer, Departure departure,
              const absl::Status& cause) override {
    mappings_.erase(peer);
    events_->OnLost(peer, departure, cause);
  }

  std::unique_ptr<ShmConnections> connections_;
  ShmConnections* running_connections_;
  CarrierEvents* events_ = nullptr;
  uint64_t last_segment_id_ = 0;
  Pool pool_;
  absl::flat_hash_map<int, PeerSegments> mappings_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Carrier>> NewShmCarrier(HostInfo host) {
  PCOMM_ASSIGN_OR_RETURN(std::unique_ptr<ShmConnections> connections,
                         ShmConnections::Create(std::move(host)));
  return std::make_unique<ShmCarrier>(std::move(connections));
}

}  // namespace pcomm::internal
