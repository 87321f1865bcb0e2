// This file has the functions that start, wait for, test and free requests, of
// chapter 3.

#include <algorithm>
#include <cstddef>
#include <span>
#include <type_traits>

#include "absl/base/optimization.h"
#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "mpi.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/wait_set.h"
#include "pcomm/mpi/call.h"
#include "pcomm/mpi/request.h"
#include "pcomm/mpi/status.h"

namespace pcomm::mpi_internal {
namespace {

// The MPI_Request_get_status functions leave their requests as they are, and so
// get constant handles.
template <typename Handle>
constexpr bool kKeepsRequests = std::is_const_v<Handle>;

// Returns null for a handle that is null or inactive. It must have been
// checked.
Request* FindActive(MPI_Request handle) {
  Request* const request =
      handle == MPI_REQUEST_NULL ? nullptr : Find<Request>(handle);
  return request != nullptr && request->is_active() ? request : nullptr;
}

absl::Status CheckRequests(int count, const MPI_Request* requests) {
  PCOMM_RETURN_IF_ERROR(CheckArray(requests, count, "the array of requests"));
  for (const MPI_Request handle : std::span(requests, count)) {
    if (handle == MPI_REQUEST_NULL) continue;
    const Request* const request = Find<Request>(handle);
    if (ABSL_PREDICT_FALSE(request == nullptr || (request->handles() == 0 &&
                                                  !request->is_predefined()))) {
      return BadHandle(MPI_ERR_REQUEST, "a request", Request::kName,
                       BitsOf(handle));
    }
  }
  return absl::OkStatus();
}

void SetEmptyStatus(MPI_Status* status) {
  SetStatus({}, status);
  if (status != MPI_STATUS_IGNORE) status->MPI_ERROR = MPI_SUCCESS;
}

// Hands the outcome of a request that has ended to the program. If it is an
// error, `blamed` gets the communicator that is to handle it, unless it has
// one.
template <typename Handle>
[[gnu::noinline]] absl::Status Deliver(Request& request, Handle& handle,
                                       MPI_Status* status, Ref<Comm>& blamed) {
  request.Query();
  SetStatus(request.outcome(), status);
  absl::Status error = request.outcome().error;
  if (!error.ok() && request.comm().get() != nullptr) {
    error = request.comm()->Classify(error);
    if (blamed.get() == nullptr) blamed = request.comm();
    if (ClassOf(error) == MPIX_ERR_PROC_FAILED_PENDING) {
      request.Resume();
      return error;
    }
  }
  if constexpr (!kKeepsRequests<Handle>) {
    error.Update(request.Conclude());
    if (!request.is_persistent()) {
      Retire(request);
      handle = MPI_REQUEST_NULL;
    }
  }
  return error;
}

// Does the same for most requests of messages, and returns whether it has.
template <typename Handle>
bool DeliverIfPlain(Request& request, Handle& handle, MPI_Status* status) {
  if (ABSL_PREDICT_FALSE(!request.is_plainly_over())) return false;
  SetStatus(request.outcome(), status);
  if constexpr (!kKeepsRequests<Handle>) {
    Retire(request);
    handle = MPI_REQUEST_NULL;
  }
  return true;
}

template <typename Handle>
absl::Status DeliverOne(Request& request, Handle& handle, MPI_Status* status) {
  if (DeliverIfPlain(request, handle, status)) return absl::OkStatus();
  Ref<Comm> blamed;
  absl::Status error = Deliver(request, handle, status, blamed);
  if (ABSL_PREDICT_FALSE(!error.ok())) Blame(blamed.get());
  return error;
}

// Fills an array of statuses in order. Their MPI_ERROR is set only if some
// request has failed.
class Statuses {
 public:
  explicit Statuses(MPI_Status* array) : array_(array) {}

  template <typename Handle>
  void Add(Request& request, Handle& handle) {
    MPI_Status* const status = Next();
    if (first_error_.ok() && DeliverIfPlain(request, handle, status)) return;
    const absl::Status error = Deliver(request, handle, status, blamed_);
    if (ABSL_PREDICT_FALSE(!error.ok() || !first_error_.ok())) NoteError(error);
  }
  void AddEmpty() { SetEmptyStatus(Next()); }
  void AddPending() {
    if (MPI_Status* const status = Next(); status != MPI_STATUS_IGNORE)
      status->MPI_ERROR = MPI_ERR_PENDING;
  }

  // After any error but a truncation, the other requests may never end.
  bool is_worth_waiting() const {
    return first_error_.ok() || ClassOf(first_error_) == MPI_ERR_TRUNCATE;
  }

  absl::Status Result() const {
    if (ABSL_PREDICT_TRUE(first_error_.ok())) return absl::OkStatus();
    Blame(blamed_.get());
    return NewError(MPI_ERR_IN_STATUS, first_error_.message());
  }

 private:
  MPI_Status* Next() {
    return array_ == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE
                                         : &array_[filled_++];
  }

  [[gnu::noinline]] void NoteError(const absl::Status& error) {
    for (size_t index = 0; first_error_.ok() && index < filled_; ++index)
      array_[index].MPI_ERROR = MPI_SUCCESS;
    if (filled_ > 0) array_[filled_ - 1].MPI_ERROR = CodeOf(error);
    first_error_.Update(error);
  }

  MPI_Status* array_;
  size_t filled_ = 0;
  absl::Status first_error_;
  Ref<Comm> blamed_;
};

// Follows each test that has found nothing, as the program may do nothing else
// but test again.
absl::Status NotYet(int& flag) {
  if (check::is_on) check::NotePoll();
  Unlocked([] { Idle(*ThisProcess().job); });
  return Return(flag, 0);
}

// Sleeps until one of the active requests can go on. None of them has ended.
absl::Status AwaitSome(int count, const MPI_Request* requests) {
  absl::InlinedVector<Request*, 16> active;
  for (const MPI_Request handle : std::span(requests, count)) {
    if (Request* const request = FindActive(handle)) active.push_back(request);
  }
  return AwaitOneOf(active, DefaultWait());
}

// Delivers the first request that has ended. `flag` is 0 if some are active,
// and none has.
template <typename Handle>
absl::Status DeliverAny(int count, Handle* requests, int& index, int& flag,
                        MPI_Status* status) {
  PCOMM_RETURN_IF_ERROR(CheckRequests(count, requests));
  PCOMM_RETURN_IF_ERROR(CheckStatus(status));
  index = MPI_UNDEFINED;
  flag = 1;
  for (int i = 0; i < count; ++i) {
    Request* const request = FindActive(requests[i]);
    if (request == nullptr) continue;
    flag = request->Test() ? 1 : 0;
    if (flag == 0) continue;
    index = i;
    return DeliverOne(*request, requests[i], status);
  }
  if (flag != 0) SetEmptyStatus(status);
  return absl::OkStatus();
}

template <typename Handle>
absl::Status DeliverSome(int count, Handle* requests, int& outcount,
                         int* indices, MPI_Status* array) {
  PCOMM_RETURN_IF_ERROR(CheckRequests(count, requests));
  PCOMM_RETURN_IF_ERROR(CheckArray(indices, count, "the array of indices"));
  if (count > 0) PCOMM_RETURN_IF_ERROR(CheckStatus(array));
  Statuses statuses(array);
  outcount = MPI_UNDEFINED;
  for (int i = 0; i < count; ++i) {
    Request* const request = FindActive(requests[i]);
    if (request == nullptr) continue;
    outcount = std::max(outcount, 0);
    if (!request->Test()) continue;
    indices[outcount++] = i;
    statuses.Add(*request, requests[i]);
  }
  return statuses.Result();
}

}  // namespace

absl::Status Wait(MPI_Request& handle, MPI_Status* status) {
  PCOMM_RETURN_IF_ERROR(CheckRequests(1, &handle));
  PCOMM_RETURN_IF_ERROR(CheckStatus(status));
  Request* const request = FindActive(handle);
  if (request == nullptr) {
    SetEmptyStatus(status);
    return absl::OkStatus();
  }
  request->Await();
  return DeliverOne(*request, handle, status);
}

absl::Status Waitall(int count, MPI_Request* requests, MPI_Status* array) {
  PCOMM_RETURN_IF_ERROR(CheckRequests(count, requests));
  if (count > 0) PCOMM_RETURN_IF_ERROR(CheckStatus(array));
  Statuses statuses(array);
  for (MPI_Request& handle : std::span(requests, count)) {
    Request* const request = FindActive(handle);
    if (request == nullptr) {
      statuses.AddEmpty();
    } else if (statuses.is_worth_waiting() || request->Test()) {
      request->Await();
      statuses.Add(*request, handle);
    } else {
      statuses.AddPending();
    }
  }
  return statuses.Result();
}

absl::Status Waitany(int count, MPI_Request* requests, int& index,
                     MPI_Status* status) {
  for (int flag = 0;;) {
    PCOMM_RETURN_IF_ERROR(DeliverAny(count, requests, index, flag, status));
    if (flag != 0) return absl::OkStatus();
    PCOMM_RETURN_IF_ERROR(AwaitSome(count, requests));
  }
}

absl::Status Waitsome(int count, MPI_Request* requests, int& outcount,
                      int* indices, MPI_Status* statuses) {
  while (true) {
    PCOMM_RETURN_IF_ERROR(
        DeliverSome(count, requests, outcount, indices, statuses));
    if (outcount != 0) return absl::OkStatus();
    PCOMM_RETURN_IF_ERROR(AwaitSome(count, requests));
  }
}

template <typename Handle>
absl::Status Testany(int count, Handle* requests, int& index, int& flag,
                     MPI_Status* status) {
  PCOMM_RETURN_IF_ERROR(DeliverAny(count, requests, index, flag, status));
  return flag == 0 ? NotYet(flag) : absl::OkStatus();
}

template <typename Handle>
absl::Status Testsome(int count, Handle* requests, int& outcount, int* indices,
                      MPI_Status* statuses) {
  PCOMM_RETURN_IF_ERROR(
      DeliverSome(count, requests, outcount, indices, statuses));
  return outcount == 0 ? NotYet(outcount) : absl::OkStatus();
}

template <typename Handle>
absl::Status Testall(int count, Handle* requests, int& flag,
                     MPI_Status* array) {
  PCOMM_RETURN_IF_ERROR(CheckRequests(count, requests));
  if (count > 0) PCOMM_RETURN_IF_ERROR(CheckStatus(array));
  for (const MPI_Request handle : std::span(requests, count)) {
    if (Request* const request = FindActive(handle);
        request != nullptr && !request->Test())
      return NotYet(flag);
  }
  flag = 1;
  Statuses statuses(array);
  for (Handle& handle : std::span(requests, count)) {
    Request* const request = FindActive(handle);
    request == nullptr ? statuses.AddEmpty() : statuses.Add(*request, handle);
  }
  return statuses.Result();
}

absl::Status Test(MPI_Request& request, int& flag, MPI_Status* status) {
  int index = 0;
  return Testany(1, &request, index, flag, status);
}

absl::Status RequestGetStatus(const MPI_Request request, int& flag,
                              MPI_Status* status) {
  int index = 0;
  return Testany(1, &request, index, flag, status);
}

absl::Status Start(MPI_Request& handle) {
  PCOMM_ASSIGN_OR_RETURN(Request* const request,
                         FindOrFail<Request>(handle, "request"));
  absl::Status status = request->Start();
  if (!status.ok()) Blame(request->comm().get());
  return status;
}

absl::Status Startall(int count, MPI_Request* requests) {
  PCOMM_RETURN_IF_ERROR(CheckRequests(count, requests));
  for (MPI_Request& handle : std::span(requests, count))
    PCOMM_RETURN_IF_ERROR(Start(handle));
  return absl::OkStatus();
}

absl::Status Cancel(MPI_Request& handle) {
  PCOMM_ASSIGN_OR_RETURN(Request* const found,
                         FindOrFail<Request>(handle, "request"));
  const Ref<Request> request(*found);
  absl::Status status = request->Cancel();
  if (!status.ok()) Blame(request->comm().get());
  return status;
}

absl::Status RequestFree(MPI_Request& handle) {
  PCOMM_RETURN_IF_ERROR(CheckRequests(1, &handle));
  PCOMM_ASSIGN_OR_RETURN(Request* const request,
                         FindOrFail<Request>(handle, "request"));
  absl::Status status = request->Disown();
  Retire(*request);
  handle = MPI_REQUEST_NULL;
  return status;
}

}  // namespace pcomm::mpi_internal
