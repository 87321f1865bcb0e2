#include "pcomm/mpi/check/roll_call.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "mpi.h"
#include "pcomm/base/stable_hash.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/mpi/check/claim.h"
#include "pcomm/mpi/check/ledger.h"
#include "pcomm/mpi/check/report.h"
#include "pcomm/mpi/collective_call.h"
#include "pcomm/mpi/request.h"

namespace pcomm::mpi_internal::check {
namespace {

// An entry is what one rank tells another of its plan. It travels as it lies in
// memory.
struct Entry {
  static constexpr int32_t kNoRoot = INT32_MIN;

  // On an intercommunicator, the ranks beside the root pass no other arguments.
  bool is_idle() const { return root == MPI_PROC_NULL; }

  std::string_view function() const {
    return absl::StripSuffix(caller.function.view(), "_c");
  }

  Caller caller;
  int32_t root = kNoRoot;
  int32_t core_root = kNoRoot;  // It is the root's rank in the core's group.
  FixedText<24> option;
  Signature operand;
  uint64_t sends = 0;
  Signature block = {};  // It is what the rank sends to the reader, if it does.
};

// Returns what the two disagree on, or null.
const char* Disagreement(const Entry& a, const Entry& b) {
  if (a.function() != b.function()) return "call";
  if (a.is_idle() || b.is_idle()) return nullptr;
  if (a.core_root != b.core_root) return "root";
  if (a.option.view() != b.option.view())
    return a.operand.datatype.view().empty() ? "assertions" : "operation";
  if (AreAlike(a.operand, b.operand)) return nullptr;
  return a.operand.datatype.view() == b.operand.datatype.view()
             ? "count"
             : "type signature";
}

template <typename... Numbers>
uint64_t HashOf(std::string_view text, Numbers... numbers) {
  return internal::StableHash(
      absl::StrCat(text, absl::StrCat(",", numbers)...));
}

// The ranks first add up hashes of their plans. Only if the sums are not as
// they should be do they trade entries. An immediate collective trades them at
// once, since the ranks would start that at different places among their later
// collectives.
class RollCall final : public Operation {
 public:
  explicit RollCall(const Plan& plan)
      : Operation(*plan.comm),
        sent_(plan.sent),
        expected_(plan.expected),
        serial_(++TheLedger().collectives_entered[IdOf(*plan.comm->core)]),
        own_{.caller = plan.caller,
             .option = FixedText<24>(plan.option),
             .operand = plan.operand} {
    if (plan.root) {
      own_.root = *plan.root;
      own_.core_root = plan.root == MPI_ROOT
                           ? own_index()
                           : comm()->CoreRankOf(own_.root).value();
    }
  }

  absl::Status StartSums() {
    sums_ = {HashOfCall(), 0};
    const auto hash_of_block = [](int from, int to, const Signature& block) {
      return HashOf("", from, to, block.hash, block.bytes);
    };
    for (const auto& [peer, block] : sent_)
      sums_[1] += hash_of_block(own_index(), peer, block);
    for (const auto& [peer, block] : expected_)
      sums_[1] -= hash_of_block(peer, own_index(), block);
    CollectiveCall call(Collective::kAllReduce);
    call.in.whole = call.out.whole = Data::Of(sums_);
    PCOMM_ASSIGN_OR_RETURN(
        call.reduction,
        Reduction::Of(*Find<Op>(MPI_SUM), *Find<Datatype>(MPI_UINT64_T)));
    PCOMM_ASSIGN_OR_RETURN(adding_, StartCollective(*comm(), call));
    return absl::OkStatus();
  }

  absl::Status StartTrade() {
    told_.assign(members(), own_);
    heard_.resize(members());
    for (const auto& [peer, block] : sent_) {
      told_[peer].sends = 1;
      told_[peer].block = block;
    }
    CollectiveCall call(Collective::kAllToAll);
    call.in.whole = Data::Of(told_);
    call.out.whole = Data::Of(heard_);
    PCOMM_ASSIGN_OR_RETURN(trading_, StartCollective(*comm(), call));
    return absl::OkStatus();
  }

  // Returns whether the outcome is an error that only this rank has found.
  bool has_wrong_block() const { return has_wrong_block_; }

  internal::WaitTarget wait_target() override {
    // Another thread may ask while a step is being started.
    Request* const step = (has_sums_ ? trading_ : adding_).get();
    return step == nullptr ? internal::WaitTarget() : step->wait_target();
  }

  Need Describe() const override {
    Need need = {
        {Offer::kCollective, IdOf(*comm()->core)}, {}, StepOf(own_), serial_};
    for (int index = 0; index < members(); ++index)
      need.peers.push_back(WorldRankAt(index));
    return need;
  }

  void AddTo(std::vector<Offer>& /*offers*/,
             absl::btree_map<int, Tally>& /*tallies*/) override {}
  absl::Status LetGo() override { return absl::OkStatus(); }

 private:
  bool Advance(const Deadline& /*deadline*/) override {
    const bool has_ended = Proceed();
    if (has_ended) Settle();
    return has_ended;
  }

  bool Proceed() {
    if (!adding_->Test()) return false;
    outcome_.error = adding_->outcome().error;
    has_sums_ = true;
    if (outcome_.error.ok() && trading_.get() == nullptr) {
      if (sums_[0] == HashOfCall() * members() && sums_[1] == 0) return true;
      outcome_.error = StartTrade();
    }
    if (!outcome_.error.ok()) return true;
    if (!trading_->Test()) return false;
    outcome_.error = trading_->outcome().error;
    if (outcome_.error.ok()) outcome_.error = CheckAgreement();
    if (outcome_.error.ok()) outcome_.error = CheckBlocks();
    return true;
  }

  uint64_t HashOfCall() const {
    return HashOf(own_.function(), own_.core_root, own_.option.view(),
                  own_.operand.hash, own_.operand.bytes);
  }

  absl::Status CheckAgreement() {
    const auto first = std::ranges::find_if(
        heard_, [](const Entry& entry) { return !entry.is_idle(); });
    const int model =
        first == heard_.end() ? 0 : static_cast<int>(first - heard_.begin());
    for (int index = 0; index < std::ssize(heard_); ++index) {
      const char* const subject = Disagreement(heard_[model], heard_[index]);
      if (subject == nullptr) continue;
      const std::string headline =
          absl::StrCat("the ranks of a collective disagree on its ", subject);
      const int error_class = ClassOfDisagreement(subject);
      // The rank that differs speaks for all. Where the error ends the job, the
      // others give it time to.
      if (index != own_index()) {
        if (!comm()->errhandler->is_fatal)
          return NewError(error_class, headline);
        std::this_thread::sleep_for(std::chrono::seconds(2));
      }
      return ReportError(error_class, headline,
                         {LineFor(WorldRankAt(model), StepOf(heard_[model])),
                          LineFor(WorldRankAt(index), StepOf(heard_[index]))});
    }
    return absl::OkStatus();
  }

  static int ClassOfDisagreement(std::string_view subject) {
    if (subject == "root") return MPI_ERR_ROOT;
    if (subject == "operation") return MPI_ERR_OP;
    if (subject == "count") return MPI_ERR_COUNT;
    return subject == "type signature" ? MPI_ERR_TYPE : MPI_ERR_NOT_SAME;
  }

  absl::Status CheckBlocks() {
    for (const auto& [peer, block] : expected_) {
      const Entry& theirs = heard_[peer];
      if (theirs.sends == 0 || AreAlike(theirs.block, block)) continue;
      has_wrong_block_ = true;
      const bool has_same_type =
          theirs.block.datatype.view() == block.datatype.view();
      return ReportError(
          has_same_type ? MPI_ERR_COUNT : MPI_ERR_TYPE,
          absl::StrCat("the ranks of a collective disagree on the ",
                       has_same_type ? "count" : "type signature",
                       " of a block"),
          {absl::StrCat(LineFor(WorldRankAt(peer), StepOf(theirs)), " sends ",
                        theirs.block.Words(), " to rank ", World().rank),
           absl::StrCat(OwnLineFor(StepOf(own_)), " expects ", block.Words(),
                        " from rank ", WorldRankAt(peer))});
    }
    return absl::OkStatus();
  }

  Step StepOf(const Entry& entry) const {
    if (entry.function() == "MPI_Finalize") return entry.caller.With("");
    std::vector<std::string> words;
    if (!entry.operand.datatype.view().empty())
      words.push_back(entry.operand.Words());
    if (!entry.option.view().empty()) words.emplace_back(entry.option.view());
    if (entry.root != Entry::kNoRoot)
      words.push_back(entry.root == MPI_ROOT ? "MPI_ROOT"
                      : entry.is_idle()      ? "MPI_PROC_NULL"
                                        : absl::StrCat("root ", entry.root));
    words.push_back(WordsFor(*comm()));
    return entry.caller.With(absl::StrJoin(words, ", "));
  }

  int members() const { return SizeOf(comm()->core.get()); }
  int own_index() const { return comm()->first_local + comm()->rank; }
  int WorldRankAt(int index) const { return comm()->WorldRankOf(Rank(index)); }

  const std::vector<std::pair<int, Signature>> sent_;
  const std::vector<std::pair<int, Signature>> expected_;
  const uint64_t serial_;
  Entry own_;
  // They are of the calls, and of the blocks that are sent less those that are
  // expected.
  std::vector<uint64_t> sums_;
  std::vector<Entry> told_;
  std::vector<Entry> heard_;
  Ref<Request> adding_;
  Ref<Request> trading_;
  bool has_sums_ = false;
  bool has_wrong_block_ = false;
};

class CheckedCollective final : public Request {
 public:
  CheckedCollective(const Ref<RollCall>& roll_call, Ref<Request> collective)
      : Request(collective->comm().get() != nullptr ? collective->comm()
                                                    : roll_call->comm()),
        roll_call_(roll_call),
        collective_(std::move(collective)) {}

  internal::WaitTarget wait_target() override {
    return is_agreed_ ? collective_->wait_target() : roll_call_->wait_target();
  }
  Operation* operation() override {
    return is_agreed_ ? nullptr : roll_call_.get();
  }

  absl::Status Cancel() override { return collective_->Cancel(); }

  void Query() override {
    if (!collective_->Test()) return;
    collective_->Query();
    outcome_.error.Update(collective_->outcome().error);
  }

  absl::Status Disown() override {
    if (has_ended_) return absl::OkStatus();
    return ReportError(MPI_ERR_REQUEST,
                       "the request of a collective is freed before its end",
                       {OwnLineFor(roll_call_->Describe().step)});
  }

 private:
  bool Advance(const Deadline& /*deadline*/) override {
    if (!roll_call_->Test()) return false;
    is_agreed_ = true;
    const absl::Status& verdict = roll_call_->outcome().error;
    if (!verdict.ok() && !IsFailureOfRank(verdict)) {
      outcome_.error = verdict;
      return true;
    }
    if (!collective_->Test()) return false;
    outcome_.error = collective_->outcome().error;
    return true;
  }

  Ref<RollCall> roll_call_;
  Ref<Request> collective_;
  bool is_agreed_ = false;
};

// A buffer that the collective only reads is frozen if the call returns before
// that.
absl::StatusOr<Claims> ClaimBuffers(const Plan& plan, bool freezes) {
  Claims claims;
  for (const auto& [buffer, use] : plan.buffers) {
    PCOMM_ASSIGN_OR_RETURN(std::unique_ptr<Claim> claim,
                           Claim::Take(buffer, use, plan.caller));
    if (claim == nullptr) continue;
    if (freezes && use == Claim::kReads) claim->Freeze();
    claims.push_back(std::move(claim));
  }
  return claims;
}

absl::StatusOr<Ref<Request>> StartChecked(
    const Plan& plan, absl::FunctionRef<absl::StatusOr<Ref<Request>>()> start) {
  PCOMM_ASSIGN_OR_RETURN(Claims claims, ClaimBuffers(plan, /*freezes=*/true));
  const auto roll_call = Make<RollCall>(plan);
  if (!roll_call->StartSums().ok() || !roll_call->StartTrade().ok())
    return start();
  const absl::StatusOr<Ref<Request>> started = start();
  if (!started.ok()) {
    TheLedger().KeepReceive(Ref<Request>(*roll_call));
    return started.status();
  }
  return Ref<Request>(*new CheckedCollective(
      roll_call, HoldClaims(**started, std::move(claims))));
}

// Ranks may start persistent collectives in different orders, so each has a
// communicator for its roll calls.
absl::Status CheckEachRun(Plan plan, MPI_Request& handle) {
  Comm& comm = *plan.comm;
  PCOMM_ASSIGN_OR_RETURN(const Ref<Comm> own,
                         NewTwinOf(comm, "checks of a persistent collective",
                                   internal::GroupKind::kLibrary));
  own->name = comm.name;
  plan = {.comm = own.get(),
          .buffers = std::move(plan.buffers),
          .caller = plan.caller};
  const Ref<Request> inner(*Find<Request>(handle));
  handle = PublishPersistent(comm, [plan = std::move(plan), own, inner] {
    return StartChecked(plan, [&]() -> absl::StatusOr<Ref<Request>> {
      PCOMM_RETURN_IF_ERROR(inner->Start());
      return inner;
    });
  });
  Retire(*inner);
  return absl::OkStatus();
}

absl::Status RunChecked(const Plan& plan, bool uses_buffers,
                        absl::FunctionRef<absl::Status()> collective) {
  const auto roll_call = Make<RollCall>(plan);
  absl::Status verdict = roll_call->StartSums();
  if (verdict.ok()) {
    roll_call->Await();
    verdict = roll_call->outcome().error;
  }
  if (IsFailureOfRank(verdict)) return collective();
  if (!verdict.ok() && !roll_call->has_wrong_block()) return verdict;
  const absl::StatusOr<Claims> claims =
      verdict.ok() && uses_buffers ? ClaimBuffers(plan, /*freezes=*/false)
                                   : Claims();
  verdict.Update(claims.status());
  // The other ranks know nothing of such an error, and go on.
  if (verdict.ok() || !plan.comm->errhandler->is_fatal)
    verdict.Update(collective());
  return verdict;
}

}  // namespace

absl::Status Collectively(const absl::StatusOr<Plan>& plan, Form form,
                          absl::FunctionRef<absl::Status()> collective) {
  PCOMM_RETURN_IF_ERROR(plan.status());
  if (form.blocks())
    return RunChecked(*plan, /*uses_buffers=*/true, collective);
  if (form.is_persistent) {
    PCOMM_RETURN_IF_ERROR(
        RunChecked(*plan, /*uses_buffers=*/false, collective));
    return CheckEachRun(*plan, *form.request);
  }
  const auto start = [&]() -> absl::StatusOr<Ref<Request>> {
    PCOMM_RETURN_IF_ERROR(collective());
    return Ref(*Find<Request>(*form.request));
  };
  PCOMM_ASSIGN_OR_RETURN(const Ref<Request> checked,
                         StartChecked(*plan, start));
  Substitute(*form.request, *checked);
  return absl::OkStatus();
}

}  // namespace pcomm::mpi_internal::check
