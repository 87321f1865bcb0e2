#include "pcomm/boot/pmix/client.h"

#include <dlfcn.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <future>
#include <memory>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/boot/deadline.h"

namespace pcomm::internal::pmix {
namespace {

constexpr Info kCollectData = {
    "pmix.collect", 0, {.type = Type::kBool, .flag = true}};
// This limit, in seconds, is reached only if the launcher has lost what a fence
// fetched.
constexpr Info kReadTimeout = {
    "pmix.timeout", 0, {.type = Type::kInt, .integer = 60}};

absl::StatusOr<Functions> Load(const std::string& file) {
  constexpr char kRemedy[] =
      "; set PCOMM_PMIX_LIBRARY to the libpmix.so.2 of your mpirun or srun";
  // The library is global, because the plug-ins of PMIx before version 4 take
  // symbols from it.
  void* const library = dlopen(file.c_str(), RTLD_NOW | RTLD_GLOBAL);
  if (library == nullptr) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the launcher offers PMIx, but its library cannot be loaded (",
        dlerror(), ")", kRemedy));
  }
  const char* missing = nullptr;
  const auto find = [&]<typename F>(F*& function, const char* name) {
    // abi.h has the type that belongs to the name.
    function = reinterpret_cast<F*>(dlsym(library, name));
    if (function == nullptr) missing = name;
  };
  Functions pmix = {};
  find(pmix.init, "PMIx_Init");
  find(pmix.finalize, "PMIx_Finalize");
  find(pmix.put, "PMIx_Put");
  find(pmix.commit, "PMIx_Commit");
  find(pmix.start_fence, "PMIx_Fence_nb");
  find(pmix.get, "PMIx_Get");
  find(pmix.start_get, "PMIx_Get_nb");
  find(pmix.describe, "PMIx_Error_string");
  if (missing == nullptr) return pmix;
  return absl::FailedPreconditionError(
      absl::StrCat(Quoted(file), " lacks ", missing, kRemedy));
}

// PMIx's thread finishes this call, perhaps long after its caller gave up. So
// it holds the call's arguments, and deletes itself.
struct Call {
  Process process;
  std::string key = {};
  std::promise<Code> outcome = {};

  static void Finish(Code code, void* call) {
    std::unique_ptr<Call>(static_cast<Call*>(call))->outcome.set_value(code);
  }
};

std::optional<Code> Await(std::future<Code>& outcome,
                          const JoinDeadline& deadline) {
  do {
    const absl::Duration wait = std::min(deadline.left(), absl::Hours(1));
    if (outcome.wait_for(absl::ToChronoNanoseconds(wait)) ==
        std::future_status::ready) {
      return outcome.get();
    }
  } while (!deadline.passed());
  return std::nullopt;
}

}  // namespace

absl::StatusOr<Client> Client::Connect(const std::string& library) {
  Client client;
  PCOMM_ASSIGN_OR_RETURN(client.pmix_, Load(library));
  PCOMM_RETURN_IF_ERROR(client.Check(
      client.pmix_.init(&client.self_, nullptr, 0),
      "reach the launcher (is PCOMM_PMIX_LIBRARY the launcher's own?)"));
  const Process job = client.OfRank(kWholeJob);
  Value* size = nullptr;
  PCOMM_RETURN_IF_ERROR(
      client.Check(client.pmix_.get(&job, "pmix.job.size", nullptr, 0, &size),
                   "tell the job's size"));
  const absl::Cleanup release = [&] { std::free(size); };
  if (size->type != Type::kUint32 || size->uint32 > INT_MAX ||
      client.self_.rank >= size->uint32) {
    return absl::DataLossError("PMIx gives a job size that this rank is past");
  }
  client.size_ = static_cast<int>(size->uint32);
  return client;
}

absl::Status Client::Publish(const std::string& key, std::string bytes) const {
  Value value = {.type = Type::kBytes, .bytes = {bytes.data(), bytes.size()}};
  PCOMM_RETURN_IF_ERROR(
      Check(pmix_.put(kGlobalScope, key.c_str(), &value), "store a value"));
  return Check(pmix_.commit(), "publish a value");
}

absl::StatusOr<bool> Client::Fence(absl::Duration limit, bool collect) const {
  auto* const call = new Call{OfRank(kWholeJob)};
  std::future<Code> outcome = call->outcome.get_future();
  if (const Code code = pmix_.start_fence(&call->process, 1,
                                          collect ? &kCollectData : nullptr,
                                          collect ? 1 : 0, Call::Finish, call);
      code != kSuccess) {
    Call::Finish(code == kDoneAtOnce ? kSuccess : code, call);
  }
  const std::optional<Code> code = Await(outcome, JoinDeadline(limit));
  if (!code.has_value()) return false;
  PCOMM_RETURN_IF_ERROR(Check(*code, "meet the other ranks"));
  return true;
}

absl::StatusOr<std::string> Client::Read(int rank,
                                         const std::string& key) const {
  const Process owner = OfRank(rank);
  Value* value = nullptr;
  PCOMM_RETURN_IF_ERROR(
      Check(pmix_.get(&owner, key.c_str(), &kReadTimeout, 1, &value),
            absl::StrCat("find what rank ", rank, " shares")));
  std::string bytes;
  if (value->type == Type::kBytes) {
    bytes.assign(value->bytes.data, value->bytes.size);
    std::free(value->bytes.data);
  }
  std::free(value);
  return bytes;
}

std::vector<int> Client::RanksWithout(const std::string& key,
                                      absl::Duration limit) const {
  std::vector<std::future<Code>> outcomes(size_);
  for (int other = 0; other < size_; ++other) {
    if (other == rank()) continue;
    auto* const call = new Call{OfRank(other), key};
    outcomes[other] = call->outcome.get_future();
    const Code started = pmix_.start_get(
        &call->process, call->key.c_str(), nullptr, 0,
        [](Code code, Value*, void* context) { Call::Finish(code, context); },
        call);
    if (started != kSuccess) Call::Finish(started, call);
  }
  const JoinDeadline deadline(limit);
  std::vector<int> ranks;
  for (int other = 0; other < size_; ++other) {
    if (other != rank() && Await(outcomes[other], deadline) != kSuccess) {
      ranks.push_back(other);
    }
  }
  return ranks;
}

absl::Status Client::Check(Code code, std::string_view action) const {
  if (code == kSuccess) return absl::OkStatus();
  return absl::UnavailableError(
      absl::StrCat("PMIx cannot ", action, ": ", pmix_.describe(code)));
}

Process Client::OfRank(uint32_t rank) const {
  Process process = self_;
  process.rank = rank;
  return process;
}

}  // namespace pcomm::internal::pmix
