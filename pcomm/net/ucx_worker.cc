#include "pcomm/net/ucx_worker.h"

#include <cstddef>

#include "absl/memory/memory.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/net/packet.h"

namespace pcomm::internal {
namespace {

ucs_status_t OnPacket(void* inbox, const void* header, size_t header_size,
                      void* data, size_t size,
                      const ucp_am_recv_param_t* params) {
  // No rank sends by rendezvous, where `data` would be a descriptor.
  if ((params->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) == 0) {
    static_cast<Inbox*>(inbox)->Take(
        {static_cast<const char*>(header), header_size},
        {static_cast<const std::byte*>(data), size});
  }
  return UCS_OK;
}

}  // namespace

absl::StatusOr<std::unique_ptr<UcxWorker>> UcxWorker::Create(
    const UcxContext& context, Inbox& inbox) {
  const UcxLibrary& ucx = context.ucx();
  auto worker = absl::WrapUnique(new UcxWorker(ucx));
  ucp_worker_params_t params = {};
  params.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE;
  params.thread_mode = UCS_THREAD_MODE_SERIALIZED;
  PCOMM_RETURN_IF_ERROR(
      ucx.Check(ucx.ucp_worker_create(context.get(), &params, &worker->worker_),
                "create a worker"));

  ucp_am_handler_param_t handler = {};
  handler.field_mask =
      UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
      UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG;
  handler.id = kPacketMessageId;
  handler.flags = UCP_AM_FLAG_WHOLE_MSG;
  handler.cb = OnPacket;
  handler.arg = &inbox;
  PCOMM_RETURN_IF_ERROR(
      ucx.Check(ucx.ucp_worker_set_am_recv_handler(worker->worker_, &handler),
                "take active messages"));
  PCOMM_RETURN_IF_ERROR(
      ucx.Check(ucx.ucp_worker_get_efd(worker->worker_, &worker->descriptor_),
                "give a descriptor to sleep on"));

  ucp_worker_attr_t attributes = {};
  attributes.field_mask =
      UCP_WORKER_ATTR_FIELD_ADDRESS | UCP_WORKER_ATTR_FIELD_MAX_AM_HEADER;
  PCOMM_RETURN_IF_ERROR(ucx.Check(
      ucx.ucp_worker_query(worker->worker_, &attributes), "give an address"));
  worker->max_header_size_ = attributes.max_am_header;
  // Any object may be read as chars.
  worker->address_.assign(reinterpret_cast<const char*>(attributes.address),
                          attributes.address_length);
  ucx.ucp_worker_release_address(worker->worker_, attributes.address);
  return worker;
}

UcxWorker::~UcxWorker() {
  if (worker_ != nullptr) ucx_.ucp_worker_destroy(worker_);
}

}  // namespace pcomm::internal
