// This file has the buffers for buffered sends, of chapter 3.

#include "pcomm/mpi/send_buffer.h"

#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "mpi.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/mpi/arguments.h"
#include "pcomm/mpi/comm.h"
#include "pcomm/mpi/errors.h"
#include "pcomm/mpi/request.h"

namespace pcomm::mpi_internal {
namespace {

template <typename Size>
absl::Status DetachFrom(SendBuffer& buffer, void* address_result, Size& size) {
  MPI_Count full_size = 0;
  PCOMM_RETURN_IF_ERROR(buffer.Detach(address_result, full_size));
  return Return(size, full_size);
}

absl::Status StartFlush(const SendBuffer& buffer, MPI_Request& request) {
  request = Publish(*AllOf(buffer.Sends()));
  return absl::OkStatus();
}

}  // namespace

absl::Status SendBuffer::Attach(void* address, MPI_Count size) {
  if (is_attached())
    return Error(MPI_ERR_BUFFER, "a buffer is attached already");
  if (address == MPI_BUFFER_AUTOMATIC) size = 0;
  if (size < 0)
    return Error(MPI_ERR_ARG, "size is ", size, ", which is negative");
  if (address == nullptr && size > 0)
    return Error(MPI_ERR_BUFFER, "the buffer is a null pointer");
  address_ = address;
  size_ = size;
  return absl::OkStatus();
}

absl::Status SendBuffer::Detach(void* address_result, MPI_Count& size) {
  PCOMM_RETURN_IF_ERROR(CheckArray(address_result, 1, "buffer_addr"));
  PCOMM_RETURN_IF_ERROR(Flush());
  *static_cast<void**>(address_result) =
      std::exchange(address_, std::nullopt).value_or(nullptr);
  size = static_cast<MPI_Count>(std::exchange(size_, 0));
  return absl::OkStatus();
}

absl::Status SendBuffer::CheckRoom(size_t size) {
  const auto fits = [&] {
    return address_ == MPI_BUFFER_AUTOMATIC ||
           used_ + size + MPI_BSEND_OVERHEAD <= size_;
  };
  if (!fits() || waiting_.size() > next_look_)
    PCOMM_RETURN_IF_ERROR(DropEnded());
  if (fits()) return absl::OkStatus();
  return Error(MPI_ERR_BUFFER, "the message needs ", size + MPI_BSEND_OVERHEAD,
               " bytes, but the attached buffer has ", size_ - used_,
               " left; attach a larger one, or MPI_BUFFER_AUTOMATIC");
}

void SendBuffer::Keep(Ref<Request> send, size_t size) {
  waiting_.push_back({std::move(send), size + MPI_BSEND_OVERHEAD});
  used_ += waiting_.back().cost;
}

std::vector<Ref<Request>> SendBuffer::Sends() const {
  std::vector<Ref<Request>> sends;
  sends.reserve(waiting_.size());
  for (const Waiting& each : waiting_) sends.push_back(each.send);
  return sends;
}

absl::Status SendBuffer::Flush() {
  for (const Ref<Request>& send : Sends()) send->Await();
  return DropEnded();
}

absl::Status SendBuffer::DropEnded() {
  absl::Status first_error;
  std::erase_if(waiting_, [&](const Waiting& each) {
    if (!each.send->Test()) return false;
    first_error.Update(each.send->outcome().error);
    used_ -= each.cost;
    return true;
  });
  next_look_ = 2 * waiting_.size();
  return first_error;
}

SendBuffer& SendBufferOfProcess() {
  static auto* const buffer = new SendBuffer();
  return *buffer;
}

SendBuffer& SendBufferFor(Comm& comm) {
  return comm.send_buffer.is_attached() ? comm.send_buffer
                                        : SendBufferOfProcess();
}

absl::Status BufferAttach(void* buffer, MPI_Count size) {
  return SendBufferOfProcess().Attach(buffer, size);
}

template <typename Size>
absl::Status BufferDetach(void* buffer_addr, Size& size) {
  return DetachFrom(SendBufferOfProcess(), buffer_addr, size);
}

absl::Status BufferFlush() { return SendBufferOfProcess().Flush(); }

absl::Status BufferIflush(MPI_Request& request) {
  return StartFlush(SendBufferOfProcess(), request);
}

absl::Status CommAttachBuffer(Comm& comm, void* buffer, MPI_Count size) {
  return comm.send_buffer.Attach(buffer, size);
}

template <typename Size>
absl::Status CommDetachBuffer(Comm& comm, void* buffer_addr, Size& size) {
  return DetachFrom(comm.send_buffer, buffer_addr, size);
}

absl::Status CommFlushBuffer(Comm& comm) { return comm.send_buffer.Flush(); }

absl::Status CommIflushBuffer(Comm& comm, MPI_Request& request) {
  return StartFlush(comm.send_buffer, request);
}

}  // namespace pcomm::mpi_internal
