#include "pcomm/core/scope.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <memory>
#include <utility>
#include <variant>
#include <vector>

#include "absl/base/optimization.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/states.h"
#include "pcomm/memory/recycler.h"

namespace pcomm::internal {
namespace {

struct ScopedTask {
  template <typename Kind>
  ScopedTask(uint64_t its_serial, std::in_place_type_t<Kind> kind)
      : serial(its_serial), any(kind), request(&std::get<Kind>(any)) {}

  // Returns the buffer with a layout that lasts as long as the task.
  [[gnu::always_inline]] Buffer Keep(const Buffer& buffer) {
    return {buffer.type, buffer.data, buffer.size,
            buffer.layout == nullptr ? nullptr : Keep(*buffer.layout)};
  }
  [[gnu::noinline]] const Datatype* Keep(const Datatype& original) {
    return &layout.emplace(original);
  }

  uint64_t serial;
  ScopedWork* work = nullptr;  // If this is set, the request is not used.
  bool is_cancelled = false;
  std::optional<Datatype> layout;
  std::variant<Request, SendRequest, ReceiveRequest> any;
  Request* request;
};

absl::Status SpentTaskError() {
  return absl::FailedPreconditionError(
      "the task has been waited for already, or belongs to another Scope");
}

}  // namespace

// A scope is ready when all of its requests have ended, or one has failed. Its
// calls need the job's lock, but for Close and those on work.
class ScopeState final : public Waitable {
 public:
  static constexpr std::string_view kName = "Scope";

  ScopeState(const Call& call, const GroupState& owner, const void* its_frame)
      : runtime(owner.runtime),
        group(*owner.record),
        frame(std::bit_cast<uintptr_t>(its_frame)),
        p2p_(call->p2p()),
        tasks_(p2p_.recycler()),
        free_indices_(p2p_.recycler()) {}

  template <typename Kind>
  std::pair<TaskId, ScopedTask&> Add() {
    auto* const task = new (p2p_.recycler().Take(sizeof(ScopedTask)))
        ScopedTask(p2p_.NewSerial(), std::in_place_type<Kind>);
    task->request->tally = &tally_;
    ++tally_.pending;
    if (free_indices_.empty()) {
      tasks_.push_back(task);
      return {{task->serial, tasks_.size() - 1}, *task};
    }
    const size_t index = free_indices_.back();
    free_indices_.pop_back();
    return {{task->serial, index}, *(tasks_[index] = task)};
  }

  ScopedTask* Find(TaskId id) const {
    ScopedTask* const task =
        id.index < tasks_.size() ? tasks_[id.index] : nullptr;
    return task != nullptr && task->serial == id.serial ? task : nullptr;
  }

  // Waits for a task's work, and has its request end as that does.
  absl::Status EndWork(ScopedTask& task, const Deadline& deadline) {
    const absl::StatusOr<bool> ended = task.work->Await(deadline);
    if (GaveUp(ended.status()) || (ended.ok() && !*ended))
      return ended.status();
    std::exchange(task.work, nullptr)->Release();
    --work_count;
    Call call(*runtime);
    call.KeepQuiet();
    task.request->End(ended.status());
    return absl::OkStatus();
  }

  absl::Status EndAllWork(const Deadline& deadline) {
    for (size_t index = 0; work_count > 0; ++index) {
      ScopedTask* const task = tasks_[index];
      if (task == nullptr || task->work == nullptr) continue;
      if (HasFailure()) break;
      PCOMM_RETURN_IF_ERROR(EndWork(*task, deadline));
    }
    return absl::OkStatus();
  }

  // Returns how a task has ended, and forgets it.
  absl::Status Spend(size_t index) {
    absl::Status status = tasks_[index]->request->status();
    if (ABSL_PREDICT_FALSE(!status.ok()))
      status = Explain(*tasks_[index], status);
    Delete(tasks_[index]);
    free_indices_.push_back(index);
    return status;
  }

  // Does so for all that have ended, and returns the first failure.
  [[gnu::flatten]] absl::Status SpendEnded() {
    absl::Status first;
    for (size_t index = 0; index < tasks_.size(); ++index) {
      const ScopedTask* const task = tasks_[index];
      if (task == nullptr || !task->request->ended()) continue;
      const bool is_wanted = task->is_cancelled && !task->request->has_failed();
      if (absl::Status status = Spend(index); !status.ok() && !is_wanted)
        first.Update(std::move(status));
    }
    if (tally_.pending == 0) {
      tasks_.clear();
      free_indices_.clear();
    }
    return first;
  }

  // Spins briefly for each receive in turn, as long as that ends them.
  void SpinForReceives() {
    for (const ScopedTask* const task : tasks_) {
      if (tally_.pending == 0) return;
      const auto* const receive =
          task == nullptr ? nullptr : std::get_if<ReceiveRequest>(&task->any);
      if (receive == nullptr || receive->ended()) continue;
      p2p_.SpinFor(*receive);
      if (!receive->ended()) return;
    }
  }

  // Returns the error of a wait that has ended before `task` did.
  absl::Status ExplainUnended(const ScopedTask& task,
                              const absl::Status& waited) const {
    return Explain(task, InContext("it has not ended",
                                   waited.ok() ? group->revocation() : waited));
  }

  const ScopedTask* FindUnended() const {
    if (tally_.pending == 0) return nullptr;
    return *std::ranges::find_if(tasks_, [](const ScopedTask* task) {
      return task != nullptr && !task->request->ended();
    });
  }

  // Stops all tasks, and frees all that needs the lock.
  void Close() {
    if (runtime->inherited()) return;
    for (size_t index = 0; work_count > 0; ++index) {
      if (tasks_[index] == nullptr || tasks_[index]->work == nullptr) continue;
      tasks_[index]->work->Release();
      --work_count;
    }
    Call call(*runtime);
    call.Outlast(runtime);
    if (tally_.pending == 0) call.KeepQuiet();
    // If an older send went first, a newer one could leave a gap behind.
    std::erase(tasks_, nullptr);
    std::ranges::sort(tasks_, std::ranges::greater(), &ScopedTask::serial);
    for (ScopedTask*& task : tasks_) Delete(task);
    Recycler& recycler = p2p_.recycler();
    std::destroy_at(this);
    recycler.Give(this, sizeof(ScopeState));
  }

  bool Ready() override {
    return tally_.pending == 0 || tally_.failed > 0 ||
           group->revocation_scope().transfers;
  }
  bool Prepare() override { return p2p_.PrepareNext(); }
  WaitDescription Describe() override {
    const ScopedTask* const task = FindUnended();
    return task == nullptr ? Waitable::Describe() : task->request->Describe();
  }
  Arming Arm() override {
    for (ScopedTask* const task : tasks_) {
      if (task != nullptr) task->request->Arm();
    }
    return Arming::kArmed;
  }

  const std::shared_ptr<Runtime> runtime;
  const GroupRef group;
  const uintptr_t frame;  // The body's variables lie below this address.
  size_t work_count = 0;

 private:
  bool HasFailure() const {
    Call call(*runtime);
    call.KeepQuiet();
    return tally_.failed > 0;
  }

  [[gnu::noinline]] absl::Status Explain(const ScopedTask& task,
                                         const absl::Status& status) const {
    // Only this rank's leaving cancels a task that the program has not.
    const absl::Status& cause =
        absl::IsCancelled(task.request->status()) && !task.is_cancelled
            ? p2p_.peers().own_status()
            : status;
    if (const auto* const send = std::get_if<SendRequest>(&task.any)) {
      return InContextOfKey(*runtime, "sending to", send->key, cause);
    }
    if (const auto* const receive = std::get_if<ReceiveRequest>(&task.any)) {
      return InContextOfKey(*runtime, "receiving from", receive->key, cause);
    }
    return cause;
  }

  void Delete(ScopedTask*& task) {
    Request& request = *task->request;
    if (!request.ended()) --tally_.pending;
    if (request.has_failed()) --tally_.failed;
    request.tally = nullptr;
    std::destroy_at(task);
    p2p_.recycler().Give(std::exchange(task, nullptr), sizeof(ScopedTask));
  }

  PointToPoint& p2p_;
  RequestTally tally_;
  // A spent one is null.
  std::vector<ScopedTask*, Recycled<ScopedTask*>> tasks_;
  std::vector<size_t, Recycled<size_t>> free_indices_;
};

namespace {

[[gnu::always_inline]] inline bool IsLocalToBody(const ScopeState& scope,
                                                 const void* address) {
  // A caller that is further away runs on another stack.
  constexpr uintptr_t kDeepestBody = 1 << 20;
  const auto here = std::bit_cast<uintptr_t>(__builtin_frame_address(0));
  const uintptr_t depth = scope.frame - here;
  return depth < kDeepestBody &&
         std::bit_cast<uintptr_t>(address) - here < depth;
}

CallSite SiteOfScope(const ScopeState& scope) {
  return {scope.runtime.get(), scope.group.get()};
}

[[gnu::noinline]] absl::Status LocalVariableError() {
  return absl::InvalidArgumentError(
      "the memory belongs to a variable of the scope's body, and would be gone "
      "before the scope ends; "
      "declare it before WithScope");
}

[[gnu::noinline]] TaskId StartSendSlowly(const Call& call, ScopeState& scope,
                                         const MatchKey& to, const Buffer& data,
                                         const absl::Status& refusal) {
  const auto [id, task] = scope.Add<SendRequest>();
  auto& request = std::get<SendRequest>(task.any);
  if (refusal.ok()) {
    call->p2p().StartSend(*scope.group, to.peer,
                          {.context = to.context,
                           .tag = to.tag,
                           .buffer = task.Keep(data),
                           .overlaps = true},
                          request);
  } else {
    request.key = to;
    request.End(refusal);
  }
  return id;
}

}  // namespace

// The body must not be inlined into a caller whose variables it borrows.
[[gnu::noinline]] absl::Status RunScope(
    GroupState* group, absl::FunctionRef<absl::Status(ScopeState&)> body,
    const Deadline& deadline) {
  struct Closer {
    void operator()(ScopeState* state) const { state->Close(); }
  };
  std::unique_ptr<ScopeState, Closer> scope;
  {
    PCOMM_ENTER(call, group);
    call.KeepQuiet();
    scope.reset(new (call->p2p().recycler().Take(sizeof(ScopeState)))
                    ScopeState(call, *group, __builtin_frame_address(0)));
  }
  PCOMM_RETURN_IF_ERROR(body(*scope));
  return WaitAll(*scope, deadline);
}

absl::Status CheckOutlives(const ScopeState& scope, const void* address) {
  return IsLocalToBody(scope, address) ? LocalVariableError()
                                       : absl::OkStatus();
}

TaskId StartSend(ScopeState& scope, Rank peer, Tag tag, const Buffer& data,
                 const void* owner) {
  if (ABSL_PREDICT_FALSE(scope.runtime->inherited())) return {};
  const TracedCall traced([=, &scope, &data] {
    return CallFacts{"StartSend", SiteOfScope(scope), {peer, tag}, data.size};
  });
  Call call(*scope.runtime);
  GroupRecord& group = *scope.group;
  const absl::StatusOr<int> job_rank =
      group.members().CheckedJobRankOf(peer.value());
  const MatchKey to = {MatchKey::MessagesOf(group.id()),
                       job_rank.value_or(peer.value()), tag.value()};
  if (ABSL_PREDICT_FALSE(IsLocalToBody(scope, owner))) {
    return StartSendSlowly(call, scope, to, data, LocalVariableError());
  }
  if (ABSL_PREDICT_FALSE(!job_rank.ok() ||
                         !call->p2p().TrySendNow(group, to, data))) {
    return StartSendSlowly(call, scope, to, data, job_rank.status());
  }
  call.KeepQuiet();
  return {};
}

[[gnu::flatten]] TaskId StartReceive(ScopeState& scope,
                                     const MatchPattern& pattern,
                                     const Buffer& buffer, const void* owner) {
  if (ABSL_PREDICT_FALSE(scope.runtime->inherited())) return {};
  const TracedCall traced([&] {
    return CallFacts{"StartReceive", SiteOfScope(scope), pattern, buffer.size};
  });
  const Call call(*scope.runtime);
  const bool is_local = IsLocalToBody(scope, owner);
  if (TaskId ended; !is_local && TakeIfItHasCome(call, *scope.group, pattern,
                                                 buffer, ended.envelope))
    return ended;
  const auto [id, task] = scope.Add<ReceiveRequest>();
  auto& receive = std::get<ReceiveRequest>(task.any);
  absl::Status status = AimReceive(receive, *scope.group, pattern);
  if (ABSL_PREDICT_FALSE(is_local)) status = LocalVariableError();
  if (ABSL_PREDICT_TRUE(status.ok())) {
    receive.buffer = task.Keep(buffer);
    call->p2p().Post(receive);
  } else {
    receive.End(std::move(status));
  }
  return id;
}

TaskId AddWork(ScopeState& scope, const absl::StatusOr<ScopedWork*>& work) {
  if (scope.runtime->inherited()) return {};
  Call call(*scope.runtime);
  call.KeepQuiet();
  const auto [id, task] = scope.Add<Request>();
  if (work.ok() && *work != nullptr) {
    task.work = *work;
    ++scope.work_count;
  } else {
    task.request->End(work.status());
  }
  return id;
}

absl::StatusOr<std::optional<Envelope>> Wait(ScopeState& scope, TaskId id,
                                             const Deadline& deadline) {
  PCOMM_RETURN_IF_ERROR(CheckHandle(&scope));
  if (id.serial == 0) return id.envelope;
  ScopedTask* const task = scope.Find(id);
  if (task == nullptr) return SpentTaskError();
  if (task->work != nullptr) {
    PCOMM_RETURN_IF_ERROR(scope.EndWork(*task, deadline));
    if (task->work != nullptr) return std::nullopt;
  }
  const NamedCall named(deadline,
                        [&] { return CallFacts{"Wait", SiteOfScope(scope)}; });
  Call call(*scope.runtime);
  call.KeepQuiet();
  Request& request = *task->request;
  if (!deadline.waits() && !call->progress().Check(request))
    return std::nullopt;
  const absl::Status waited = deadline.waits()
                                  ? call->progress().Await(request, deadline)
                                  : absl::OkStatus();
  if (!request.ended()) return scope.ExplainUnended(*task, waited);
  const auto* const receive = std::get_if<ReceiveRequest>(&task->any);
  const Envelope envelope =
      receive != nullptr && receive->status().ok()
          ? EnvelopeOfMatch(*receive, receive->buffer.type->size())
          : id.envelope;
  PCOMM_RETURN_IF_ERROR(scope.Spend(id.index));
  return envelope;
}

absl::Status WaitAll(ScopeState& scope, const Deadline& deadline) {
  PCOMM_RETURN_IF_ERROR(CheckHandle(&scope));
  PCOMM_RETURN_IF_ERROR(scope.EndAllWork(deadline));
  const NamedCall named(
      deadline, [&] { return CallFacts{"WaitAll", SiteOfScope(scope)}; });
  Call call(*scope.runtime);
  call.KeepQuiet();
  scope.SpinForReceives();
  const absl::Status waited = call->progress().Await(scope, deadline);
  PCOMM_RETURN_IF_ERROR(scope.SpendEnded());
  const ScopedTask* const unended = scope.FindUnended();
  return unended == nullptr ? absl::OkStatus()
                            : scope.ExplainUnended(*unended, waited);
}

void Cancel(ScopeState& scope, TaskId id) {
  if (scope.runtime->inherited()) return;
  const Call call(*scope.runtime);
  ScopedTask* const task = scope.Find(id);
  if (task == nullptr || task->request->ended()) return;
  task->is_cancelled = true;
  task->request->Cancel();
}

absl::StatusOr<WaitTarget> WaitTargetOf(ScopeState& scope, TaskId& id) {
  PCOMM_RETURN_IF_ERROR(CheckHandle(&scope));
  if (id.serial == 0) {
    const TaskId ended = AddWork(scope, nullptr);
    id = {ended.serial, ended.index, id.envelope};
  }
  ScopedTask* const task = scope.Find(id);
  if (task == nullptr) return SpentTaskError();
  if (task->work != nullptr) return task->work->wait_target();
  return WaitTarget{&scope.runtime, task->request};
}

}  // namespace pcomm::internal
