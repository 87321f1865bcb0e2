#include "pcomm/net/endpoint.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "pcomm/base/assertion.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/net/packet.h"

namespace pcomm::internal {
namespace {

constexpr size_t kMaxOpenRequests = 64;
constexpr size_t kLargeWrite = 32 << 10;

}  // namespace

Endpoint::Endpoint(const UcxLibrary& ucx, ucp_worker_h worker,
                   std::function<void(absl::Status)> on_failure)
    : ucx_(ucx), worker_(worker), on_failure_(std::move(on_failure)) {}

void Endpoint::Open(std::string_view address) {
  PCOMM_ASSERT(!was_opened_ && !failed_);
  was_opened_ = true;
  ucp_ep_params_t params = {};
  params.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                      UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                      UCP_EP_PARAM_FIELD_ERR_HANDLER;
  // The type is opaque; these are the bytes that the peer's worker gave.
  params.address = reinterpret_cast<const ucp_address_t*>(address.data());
  params.err_mode = UCP_ERR_HANDLING_MODE_PEER;
  params.err_handler.arg = this;
  params.err_handler.cb = [](void* self, ucp_ep_h, ucs_status_t status) {
    static_cast<Endpoint*>(self)->Fail(status, "keep the connection");
  };
  const ucs_status_t status = ucx_.ucp_ep_create(worker_, &params, &endpoint_);
  if (status != UCS_OK) {
    endpoint_ = nullptr;
    return Fail(status, "connect; if the peer runs, check UCX_NET_DEVICES");
  }
  over_tcp_ = std::ranges::all_of(
      Lanes(), [](const Lane& lane) { return lane.transport == "tcp"; });
  Pump();
}

Endpoint::~Endpoint() {
  for (const Transmission& operation : operations_) {
    if (operation.request != nullptr) ucx_.ucp_request_free(operation.request);
  }
}

std::vector<Lane> Endpoint::Lanes() const {
  std::array<ucp_transport_entry_t, 64> entries = {};
  ucp_ep_attr_t attributes = {};
  attributes.field_mask = UCP_EP_ATTR_FIELD_TRANSPORTS;
  attributes.transports = {entries.data(), entries.size(), sizeof entries[0]};
  std::vector<Lane> lanes;
  if (endpoint_ != nullptr &&
      ucx_.ucp_ep_query(endpoint_, &attributes) == UCS_OK) {
    for (const ucp_transport_entry_t& entry :
         std::span(entries).first(attributes.transports.num_entries)) {
      lanes.push_back({entry.transport_name, entry.device_name});
    }
  }
  return lanes;
}

absl::StatusOr<std::shared_ptr<RemoteKey>> Endpoint::Unpack(
    uint64_t id, std::string_view packed) {
  if (const auto found = keys_.find(id); found != keys_.end()) {
    if (std::shared_ptr<RemoteKey> known = found->second.lock()) return known;
  }
  if (keys_.size() == keys_.capacity() / 2) {
    absl::erase_if(keys_, [](const auto& key) { return key.second.expired(); });
  }

  ucp_rkey_h handle = nullptr;
  if (endpoint_ != nullptr && !failed_) {
    PCOMM_RETURN_IF_ERROR(
        ucx_.Check(ucx_.ucp_ep_rkey_unpack(endpoint_, packed.data(), &handle),
                   "use the peer's key"));
  }
  auto key = std::make_shared<RemoteKey>(handle, ucx_.ucp_rkey_destroy);
  keys_[id] = key;
  recent_keys_[unpacked_count_++ % recent_keys_.size()] = key;
  return key;
}

uint64_t Endpoint::Start(Transmission operation) {
  // It then never ends, and the failure ends the wait for it.
  if (failed_) return ~uint64_t{0};
  operations_.push_back(std::move(operation));
  const uint64_t mark = ended_ + operations_.size();
  Pump();
  return mark;
}

bool Endpoint::Pump() {
  for (bool moved = false;; moved = true) {
    if (in_flight_ > 0 && HasEnded(operations_.front())) {
      operations_.pop_front();
      --in_flight_;
      if (!failed_) ++ended_;
    } else if (MayIssueNext()) {
      IssueNext();
    } else {
      return moved;
    }
  }
}

bool Endpoint::MayIssueNext() {
  if (!was_opened_ || failed_ || in_flight_ == operations_.size() ||
      open_requests_ >= kMaxOpenRequests) {
    return false;
  }
  if (in_flight_ == 0) return true;
  Transmission& previous = operations_[in_flight_ - 1];
  if (previous.kind == Transmission::kBarrier) return false;
  return operations_[in_flight_].kind != Transmission::kFencedFlag ||
         (HasEnded(previous) && !failed_);
}

void Endpoint::IssueNext() {
  Transmission& next = operations_[in_flight_++];
  void* const request = Issue(next);
  if (UCS_PTR_IS_ERR(request)) return Fail(UCS_PTR_STATUS(request), "send");
  if (request == nullptr) return;
  next.request = request;
  ++open_requests_;
  // Until the first operation has ended, UCX has no protocol to name.
  if (next.kind != Transmission::kGet && next.bytes.size() >= kLargeWrite &&
      ended_ > 0 && large_write_protocol_.empty()) {
    NoteProtocol(request);
  }
}

void Endpoint::NoteProtocol(void* request) {
  std::array<char, 256> text = {};
  ucp_request_attr_t attributes = {};
  attributes.field_mask = UCP_REQUEST_ATTR_FIELD_INFO_STRING |
                          UCP_REQUEST_ATTR_FIELD_INFO_STRING_SIZE;
  attributes.debug_string = text.data();
  attributes.debug_string_size = text.size();
  ucx_.ucp_request_query(request, &attributes);
  // The text begins with the request's flags, in braces.
  const std::string_view words = text.data();
  large_write_protocol_ =
      absl::StripAsciiWhitespace(words.substr(words.find('}') + 1));
}

void* Endpoint::Issue(Transmission& operation) {
  ucp_request_param_t params = {};
  if (operation.registration != nullptr) {
    params.op_attr_mask = UCP_OP_ATTR_FIELD_MEMH;
    params.memh = operation.registration;
  }
  switch (operation.kind) {
    case Transmission::kMessage:
      // With this hint UCX copies a small packet, which beats a gathering send.
      params.op_attr_mask |=
          UCP_OP_ATTR_FIELD_FLAGS | UCP_OP_ATTR_FLAG_FAST_CMPL;
      params.flags = UCP_AM_SEND_FLAG_EAGER;
      return ucx_.ucp_am_send_nbx(
          endpoint_, kPacketMessageId, operation.header.data(),
          operation.header.size(), operation.bytes.data(),
          operation.bytes.size(), &params);
    case Transmission::kFencedFlag:
      ucx_.ucp_worker_fence(worker_);
      [[fallthrough]];
    case Transmission::kFlag:
      operation.bytes = std::as_bytes(std::span(&operation.word, 1));
      [[fallthrough]];
    case Transmission::kPut:
      return ucx_.ucp_put_nbx(endpoint_, operation.bytes.data(),
                              operation.bytes.size(), operation.address,
                              operation.key->get(), &params);
    case Transmission::kGet:
      // The bytes of a get are those of a block, which can be written.
      return ucx_.ucp_get_nbx(endpoint_,
                              const_cast<std::byte*>(operation.bytes.data()),
                              operation.bytes.size(), operation.address,
                              operation.key->get(), &params);
    case Transmission::kFlushUnlessTcp:
      if (over_tcp_) return nullptr;
      break;
    case Transmission::kFlush:
    case Transmission::kBarrier:
      break;
  }
  return ucx_.ucp_ep_flush_nbx(endpoint_, &params);
}

bool Endpoint::HasEnded(Transmission& operation) {
  if (operation.request == nullptr) return true;
  const ucs_status_t status = ucx_.ucp_request_check_status(operation.request);
  if (status == UCS_INPROGRESS) return false;
  ucx_.ucp_request_free(std::exchange(operation.request, nullptr));
  --open_requests_;
  if (status != UCS_OK) Fail(status, "send");
  return true;
}

void Endpoint::Fail(ucs_status_t status, std::string_view action) {
  if (!std::exchange(failed_, true)) on_failure_(ucx_.Check(status, action));
}

void Endpoint::Close() {
  failed_ = true;
  operations_.resize(in_flight_);
  if (endpoint_ == nullptr) return;
  ucp_request_param_t params = {};
  params.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS;
  params.flags = UCP_EP_CLOSE_FLAG_FORCE;
  void* const request =
      ucx_.ucp_ep_close_nbx(std::exchange(endpoint_, nullptr), &params);
  if (UCS_PTR_IS_PTR(request)) {
    operations_.push_back({.kind = Transmission::kFlush, .request = request});
    ++in_flight_;
    ++open_requests_;
  }
  for (const auto& [id, weak] : std::exchange(keys_, {})) {
    if (const std::shared_ptr<RemoteKey> key = weak.lock()) key->reset();
  }
}

}  // namespace pcomm::internal
