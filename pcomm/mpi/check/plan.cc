#include "pcomm/mpi/check/plan.h"

#include <algorithm>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/mpi/collective_call.h"
#include "pcomm/mpi/io/file.h"
#include "pcomm/mpi/op.h"
#include "pcomm/mpi/topology.h"

namespace pcomm::mpi_internal::check {
namespace {

absl::StatusOr<TypedData> BlockOf(const Blocks& blocks, int index) {
  PCOMM_ASSIGN_OR_RETURN(Data data, blocks.Of(index));
  return Typed(std::move(data), blocks.CountOf(index),
               blocks.DatatypeOf(index));
}

// Adds a block to the plan's buffers, and returns its signature.
absl::StatusOr<Signature> AddBlock(Plan& plan, const Blocks& blocks, int index,
                                   Claim::Use use) {
  PCOMM_ASSIGN_OR_RETURN(TypedData block, BlockOf(blocks, index));
  return plan.buffers.emplace_back(std::move(block), use).first.signature;
}

// Adds a block that goes to or comes from a peer.
absl::Status AddBlockFor(int peer, Plan& plan, const Blocks& blocks, int index,
                         Claim::Use use) {
  PCOMM_ASSIGN_OR_RETURN(const Signature signature,
                         AddBlock(plan, blocks, index, use));
  (use == Claim::kReads ? plan.sent : plan.expected)
      .emplace_back(plan.comm->CoreRankOf(peer).value(), signature);
  return absl::OkStatus();
}

absl::Status AddBlockForEach(Plan& plan, const Blocks& blocks, Claim::Use use) {
  for (int peer = 0; peer < plan.comm->remote_size; ++peer)
    PCOMM_RETURN_IF_ERROR(AddBlockFor(peer, plan, blocks, peer, use));
  return absl::OkStatus();
}

void SendToAll(Plan& plan, const Signature& signature) {
  for (int peer = 0; peer < plan.comm->remote_size; ++peer)
    plan.sent.emplace_back(plan.comm->CoreRankOf(peer).value(), signature);
}

bool IsRoot(const Comm& comm, int root) {
  return comm.is_inter() ? root == MPI_ROOT : root == comm.rank;
}

// `each` has a block for each rank at the root, and `own` is a rank's one
// block.
absl::StatusOr<Plan> AroundRoot(Comm& comm, const Blocks& each,
                                Claim::Use use_of_each, const Blocks& own,
                                int root) {
  PCOMM_RETURN_IF_ERROR(CheckRoot(comm, root));
  Plan plan = {&comm, root};
  if (IsRoot(comm, root))
    PCOMM_RETURN_IF_ERROR(AddBlockForEach(plan, each, use_of_each));
  if (root >= 0 && !(IsRoot(comm, root) && own.is_in_place()))
    PCOMM_RETURN_IF_ERROR(AddBlockFor(
        root, plan, own, 0,
        use_of_each == Claim::kReads ? Claim::kWrites : Claim::kReads));
  return plan;
}

std::string WordsForOp(MPI_Op handle) {
#define PCOMM_NAMED_OP(op) {op, #op}
  const std::pair<MPI_Op, const char*> names[] = {
      PCOMM_NAMED_OP(MPI_MAX),    PCOMM_NAMED_OP(MPI_MIN),
      PCOMM_NAMED_OP(MPI_SUM),    PCOMM_NAMED_OP(MPI_PROD),
      PCOMM_NAMED_OP(MPI_LAND),   PCOMM_NAMED_OP(MPI_BAND),
      PCOMM_NAMED_OP(MPI_LOR),    PCOMM_NAMED_OP(MPI_BOR),
      PCOMM_NAMED_OP(MPI_LXOR),   PCOMM_NAMED_OP(MPI_BXOR),
      PCOMM_NAMED_OP(MPI_MAXLOC), PCOMM_NAMED_OP(MPI_MINLOC)};
#undef PCOMM_NAMED_OP
  for (const auto& [op, name] : names) {
    if (op == handle) return name;
  }
  return Find<Op>(handle)->commutes ? "own commutative op"
                                    : "own non-commutative op";
}

// The rank has `count` operands, and gets `result_count` results if that is
// given.
absl::StatusOr<Plan> PlanReduction(Comm& comm, const Operands& operands,
                                   MPI_Count count,
                                   std::optional<MPI_Count> result_count) {
  PCOMM_ASSIGN_OR_RETURN(Datatype* const datatype,
                         FindOrFail<Datatype>(operands.datatype, "datatype"));
  PCOMM_ASSIGN_OR_RETURN(Op* const op, FindOrFail<Op>(operands.op, "op"));
  PCOMM_RETURN_IF_ERROR(Reduction::Of(*op, *datatype).status());
  Plan plan = {.comm = &comm, .option = WordsForOp(operands.op)};
  const bool is_in_place =
      operands.sendbuf == MPI_IN_PLACE && result_count && !comm.is_inter();
  PCOMM_ASSIGN_OR_RETURN(
      plan.operand, AddBlock(plan,
                             {is_in_place ? operands.recvbuf : operands.sendbuf,
                              count, operands.datatype},
                             0, is_in_place ? Claim::kWrites : Claim::kReads));
  if (result_count && !is_in_place)
    PCOMM_RETURN_IF_ERROR(
        AddBlock(plan, {operands.recvbuf, *result_count, operands.datatype}, 0,
                 Claim::kWrites)
            .status());
  return plan;
}

absl::StatusOr<Plan> PlanScatteredReduction(
    Comm& comm, const Operands& operands,
    absl::FunctionRef<MPI_Count(int)> count_of) {
  MPI_Count total = 0;
  for (int rank = 0; rank < comm.size; ++rank) {
    PCOMM_RETURN_IF_ERROR(CheckCount(count_of(rank), "a rank's count"));
    if (__builtin_add_overflow(total, count_of(rank), &total))
      return Error(MPI_ERR_COUNT, "the sum of the counts overflows");
  }
  PCOMM_ASSIGN_OR_RETURN(
      Plan plan, PlanReduction(comm, operands, total, count_of(comm.rank)));
  const auto part_of = [&](int rank) {
    const MPI_Count count = count_of(rank);
    return Typed({.size = static_cast<size_t>(
                      count * Find<Datatype>(operands.datatype)->size())},
                 count, operands.datatype)
        .signature;
  };
  for (int rank = 0; !comm.is_inter() && rank < comm.size; ++rank) {
    plan.sent.emplace_back(rank, part_of(rank));
    plan.expected.emplace_back(rank, part_of(comm.rank));
  }
  return plan;
}

}  // namespace

absl::StatusOr<Plan> Meeting(Comm& comm) { return Plan{&comm}; }

absl::StatusOr<Plan> Meeting(MPI_Comm comm) {
  PCOMM_ASSIGN_OR_RETURN(Comm* const found, FindOrFail<Comm>(comm, "comm"));
  return Plan{found};
}

absl::StatusOr<Plan> MeetingOfFile(MPI_File file) {
  PCOMM_ASSIGN_OR_RETURN(const File* const found, FindOrFail<File>(file, "fh"));
  return Plan{found->comm.get()};
}

absl::StatusOr<Plan> Broadcasting(Comm& comm, const Blocks& buffer, int root) {
  PCOMM_RETURN_IF_ERROR(CheckRoot(comm, root));
  Plan plan = {&comm, root};
  if (root != MPI_PROC_NULL) {
    PCOMM_ASSIGN_OR_RETURN(
        plan.operand,
        AddBlock(plan, buffer, 0,
                 IsRoot(comm, root) ? Claim::kReads : Claim::kWrites));
  }
  return plan;
}

absl::StatusOr<Plan> Gathering(Comm& comm, const Blocks& in, const Blocks& out,
                               int root) {
  return AroundRoot(comm, out, Claim::kWrites, in, root);
}

absl::StatusOr<Plan> Scattering(Comm& comm, const Blocks& in, const Blocks& out,
                                int root) {
  return AroundRoot(comm, in, Claim::kReads, out, root);
}

absl::StatusOr<Plan> Trading(Comm& comm, const Blocks& in, const Blocks& out,
                             Sending sending) {
  Plan plan = {&comm};
  PCOMM_RETURN_IF_ERROR(AddBlockForEach(plan, out, Claim::kWrites));
  const bool is_in_place = in.is_in_place() && !comm.is_inter();
  if (sending == Sending::kOneBlock) {
    PCOMM_ASSIGN_OR_RETURN(const Signature own,
                           is_in_place ? plan.expected[comm.rank].second
                                       : AddBlock(plan, in, 0, Claim::kReads));
    SendToAll(plan, own);
  } else if (is_in_place) {
    plan.sent = plan.expected;
  } else {
    PCOMM_RETURN_IF_ERROR(AddBlockForEach(plan, in, Claim::kReads));
  }
  return plan;
}

// The blocks between two ranks that are neighbours several times are not
// compared.
absl::StatusOr<Plan> TradingWithNeighbours(Comm& comm, const Blocks& in,
                                           const Blocks& out, Sending sending) {
  Plan plan = {&comm};
  if (comm.topology == nullptr) return plan;
  const auto add = [&](const std::vector<int>& peers, const Blocks& blocks,
                       Claim::Use use) -> absl::Status {
    for (int i = 0; i < std::ssize(peers); ++i) {
      if (peers[i] == MPI_PROC_NULL) continue;
      const int index =
          use == Claim::kReads && sending == Sending::kOneBlock ? 0 : i;
      PCOMM_RETURN_IF_ERROR(
          std::ranges::count(peers, peers[i]) == 1
              ? AddBlockFor(peers[i], plan, blocks, index, use)
              : AddBlock(plan, blocks, index, use).status());
    }
    return absl::OkStatus();
  };
  PCOMM_RETURN_IF_ERROR(add(comm.topology->sources, out, Claim::kWrites));
  PCOMM_RETURN_IF_ERROR(add(comm.topology->destinations, in, Claim::kReads));
  return plan;
}

absl::StatusOr<Plan> Reducing(Comm& comm, const Operands& operands,
                              MPI_Count count, std::optional<int> root) {
  if (!root) return PlanReduction(comm, operands, count, count);
  PCOMM_RETURN_IF_ERROR(CheckRoot(comm, *root));
  if (root == MPI_PROC_NULL) return Plan{&comm, root};
  // The root of an intercommunicator has only a result.
  const Operands own = {root == MPI_ROOT ? operands.recvbuf : operands.sendbuf,
                        operands.recvbuf, operands.datatype, operands.op};
  PCOMM_ASSIGN_OR_RETURN(Plan plan,
                         PlanReduction(comm, own, count,
                                       root != MPI_ROOT && IsRoot(comm, *root)
                                           ? std::optional(count)
                                           : std::nullopt));
  if (root == MPI_ROOT) plan.buffers.front().second = Claim::kWrites;
  plan.root = root;
  return plan;
}

absl::StatusOr<Plan> ScanningExclusively(Comm& comm, const Operands& operands,
                                         MPI_Count count) {
  return PlanReduction(comm, operands, count,
                       comm.rank > 0 || operands.sendbuf == MPI_IN_PLACE
                           ? std::optional(count)
                           : std::nullopt);
}

absl::StatusOr<Plan> ReducingAndScattering(Comm& comm, const Operands& operands,
                                           MPI_Count count) {
  return PlanScatteredReduction(comm, operands,
                                [&](int /*rank*/) { return count; });
}

absl::StatusOr<Plan> ReducingAndScattering(Comm& comm, const Operands& operands,
                                           Integers counts) {
  PCOMM_RETURN_IF_ERROR(CheckArray(counts.array(), 1, "recvcounts"));
  return PlanScatteredReduction(comm, operands,
                                [&](int rank) { return counts[rank]; });
}

}  // namespace pcomm::mpi_internal::check
