#include "pcomm/mpi/request.h"

#include <atomic>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mpi.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/condition.h"
#include "pcomm/core/wait_set.h"
#include "pcomm/memory/recycler.h"
#include "pcomm/mpi/check/ledger.h"

namespace pcomm::mpi_internal {
namespace {

constinit Immortal<internal::Recycler> request_memory;

constinit Immortal<KeptRequests> disowned;

class Ended final : public Request {
 public:
  Ended(Ref<Comm> comm, Outcome outcome) : Request(std::move(comm)) {
    outcome_ = std::move(outcome);
    has_ended_ = is_plain_ = true;
  }

 private:
  bool Advance(const Deadline& /*deadline*/) override { return true; }
};

constinit Request* ended_and_empty = nullptr;

class Compound final : public Request {
 public:
  Compound(std::vector<Ref<Request>> parts, std::function<void()> finish)
      : Request(parts.empty() ? Ref<Comm>() : parts.back()->comm()),
        parts_(std::move(parts)),
        finish_(std::move(finish)) {}

  internal::WaitTarget wait_target() override {
    return parts_[ended_parts_]->wait_target();
  }
  check::Operation* operation() override {
    return ended_parts_ < parts_.size() ? parts_[ended_parts_]->operation()
                                        : nullptr;
  }

  absl::Status Cancel() override {
    return parts_.empty() ? absl::OkStatus() : parts_.front()->Cancel();
  }

  void Query() override {
    const std::function<void()> finish = std::exchange(finish_, nullptr);
    if (finish != nullptr && outcome_.error.ok()) Unlocked([&] { finish(); });
  }

 private:
  bool Advance(const Deadline& deadline) override {
    for (; ended_parts_ < parts_.size(); ++ended_parts_) {
      Request& part = *parts_[ended_parts_];
      if (deadline.waits()) part.Await();
      if (!part.Test()) return false;
      if (ended_parts_ == 0) outcome_ = part.outcome();
      outcome_.error.Update(part.outcome().error);
    }
    // The other parts cannot be taken back, so the whole does not go on.
    if (ClassOf(outcome_.error) == MPIX_ERR_PROC_FAILED_PENDING)
      outcome_.error = absl::UnavailableError(outcome_.error.message());
    return true;
  }

  std::vector<Ref<Request>> parts_;
  size_t ended_parts_ = 0;
  std::function<void()> finish_;
};

class Persistent final : public Request {
 public:
  Persistent(Comm& comm, Starter start)
      : Request(Ref(comm)), start_(std::move(start)) {
    is_persistent_ = true;
    is_active_ = false;
  }

  internal::WaitTarget wait_target() override { return run_->wait_target(); }
  check::Operation* operation() override { return run_->operation(); }

  absl::Status Start() override {
    if (is_active_)
      return Error(MPI_ERR_REQUEST, "the request is active already");
    PCOMM_ASSIGN_OR_RETURN(run_, start_());
    is_active_ = true;
    has_ended_ = false;
    return absl::OkStatus();
  }

  absl::Status Cancel() override {
    return is_active_ ? run_->Cancel()
                      : Error(MPI_ERR_REQUEST, "the request is not active");
  }

  void Query() override { run_->Query(); }

  void Resume() override {
    run_->Resume();
    has_ended_ = false;
  }

  absl::Status Conclude() override {
    run_ = {};
    is_active_ = false;
    return absl::OkStatus();
  }

 private:
  bool Advance(const Deadline& deadline) override {
    if (deadline.waits()) run_->Await();
    if (!run_->Test()) return false;
    outcome_ = run_->outcome();
    return true;
  }

  Starter start_;
  Ref<Request> run_;
};

// This is the generalized request of chapter 13.
class Generalized final : public Request {
 public:
  struct Functions {
    MPI_Grequest_query_function* query;
    MPI_Grequest_free_function* free;
    MPI_Grequest_cancel_function* cancel;
    void* extra_state;
  };

  explicit Generalized(const Functions& functions)
      : Request({}),
        functions_(functions),
        completion_(NewCondition(*Self().core, [this](auto /*is_ready*/) {
          return is_complete_.load();
        })) {}

  internal::WaitTarget wait_target() override {
    return WaitTargetOf(completion_.get());
  }

  bool is_generalized() const override { return true; }

  absl::Status Complete() {
    if (is_complete_.exchange(true))
      return Error(MPI_ERR_REQUEST, "the request is complete already");
    WakeWaiters(*ThisProcess().job);
    const Ref<Request> self = std::move(self_);
    return self.get() == nullptr ? absl::OkStatus() : Conclude();
  }

  absl::Status Cancel() override {
    if (functions_.cancel == nullptr) return absl::OkStatus();
    return FromCallback("cancel function", Unlocked([&] {
                          return functions_.cancel(functions_.extra_state,
                                                   is_complete_ ? 1 : 0);
                        }));
  }

  void Query() override {
    if (functions_.query == nullptr) return;
    MPI_Status status = {};
    SetStatus({}, &status);
    const int code = Unlocked(
        [&] { return functions_.query(functions_.extra_state, &status); });
    outcome_ = OutcomeIn(status);
    outcome_.error = FromCallback("query function", code);
  }

  absl::Status Conclude() override {
    if (functions_.free == nullptr) return absl::OkStatus();
    return FromCallback("free function", Unlocked([&] {
                          return functions_.free(functions_.extra_state);
                        }));
  }

  absl::Status Disown() override {
    if (is_complete_) return Conclude();
    self_ = Ref<Request>(*this);
    return absl::OkStatus();
  }

 private:
  bool Advance(const Deadline& deadline) override {
    const internal::WaitTarget target = wait_target();
    const absl::StatusOr<bool> is_ready =
        AwaitAny(*ThisProcess().job, {&target, 1}, deadline);
    outcome_.error = is_ready.status();
    return is_ready.value_or(true);
  }

  Functions functions_;
  std::atomic<bool> is_complete_ = false;
  internal::Handle<internal::ConditionState> completion_;
  // It is set if the program has freed the request before completing it.
  Ref<Request> self_;
};

}  // namespace

void* Request::operator new(size_t size) {
  return request_memory.value.Take(size);
}

void Request::operator delete(void* memory, size_t size) {
  request_memory.value.Give(memory, size);
}

[[gnu::noinline]] void Request::AwaitByTarget() {
  const Deadline deadline(DefaultWait());
  // Another thread may cancel the request meanwhile, so it changes only under
  // the lock.
  while (!Test()) {
    Request* const self = this;
    const absl::Status waited = AwaitOneOf({&self, 1}, deadline);
    // The outcome may hold the error of a part that has ended already.
    outcome_.error.Update(waited);
    if (check::is_on ? !waited.ok() : internal::GaveUp(waited))
      has_ended_ = true;
  }
}

absl::Status Request::Start() {
  return Error(MPI_ERR_REQUEST, "the request is not persistent");
}

absl::Status Request::Disown() {
  if (!is_active_ || has_ended_) return absl::OkStatus();
  if (check::Operation* const checked = operation())
    PCOMM_RETURN_IF_ERROR(checked->LetGo());
  if (!Test()) disowned.value.Add(Ref(*this));
  return absl::OkStatus();
}

void KeptRequests::Add(Ref<Request> request) {
  if (requests_.size() > next_sweep_) {
    std::erase_if(requests_,
                  [](const Ref<Request>& each) { return each->Test(); });
    next_sweep_ = 2 * requests_.size();
  }
  requests_.push_back(std::move(request));
}

absl::Status AwaitOneOf(std::span<Request* const> requests,
                        const Deadline& deadline) {
  absl::InlinedVector<internal::WaitTarget, 16> targets;
  for (Request* const request : requests)
    targets.push_back(request->wait_target());
  const auto wait = [&](const Deadline& until) {
    return Unlocked(
        [&] { return AwaitAny(*ThisProcess().job, targets, until).status(); });
  };
  return check::is_on ? check::WatchRequests(requests, wait) : wait(deadline);
}

void PredefineRequests() {
  // Neither ABI gives this value a name.
  constexpr int kEndedAndEmpty = 0x6c000001;
  ended_and_empty = &Predefine<Request>(FromInt<MPI_Request>(kEndedAndEmpty),
                                        new Ended({}, {}));
}

Ref<Request> EndedRequest() { return Ref(*ended_and_empty); }

Ref<Request> EndedRequest(Comm& comm, Outcome outcome) {
  return Ref<Request>(*new Ended(Ref(comm), std::move(outcome)));
}

Ref<Request> AllOf(std::vector<Ref<Request>> parts,
                   std::function<void()> finish) {
  return Ref<Request>(*new Compound(std::move(parts), std::move(finish)));
}

MPI_Request PublishPersistent(Comm& comm, Starter start) {
  return Publish<Request>(*new Persistent(comm, std::move(start)));
}

[[gnu::noinline]] absl::Status Launch(Comm& comm, Form form, Starter start) {
  if (form.is_persistent) {
    *form.request = PublishPersistent(comm, std::move(start));
    return absl::OkStatus();
  }
  PCOMM_ASSIGN_OR_RETURN(const Ref<Request> request, start());
  if (form.blocks()) {
    request->Await();
    request->Query();
    return request->outcome().error;
  }
  *form.request = Publish(*request);
  return absl::OkStatus();
}

void DropDisownedRequests() { disowned.value = {}; }

absl::Status GrequestStart(MPI_Grequest_query_function* query_fn,
                           MPI_Grequest_free_function* free_fn,
                           MPI_Grequest_cancel_function* cancel_fn,
                           void* extra_state, MPI_Request& request) {
  request = Publish<Request>(
      *new Generalized({query_fn, free_fn, cancel_fn, extra_state}));
  return absl::OkStatus();
}

absl::Status GrequestComplete(MPI_Request handle) {
  PCOMM_ASSIGN_OR_RETURN(Request* const request,
                         FindOrFail<Request>(handle, "request"));
  if (!request->is_generalized())
    return Error(MPI_ERR_REQUEST,
                 "MPI_Grequest_start has not made that request");
  return static_cast<Generalized*>(request)->Complete();
}

}  // namespace pcomm::mpi_internal
