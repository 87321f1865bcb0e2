// Has the MPI programs that checks_test runs, most of them wrong. The first
// argument names one.

#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "mpi.h"
#include "testing/mpi/support.h"

// The analyzer sees many of these faults too.
// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker,clang-analyzer-core.StackAddressEscape)
namespace pcomm::mpi_test {
namespace {

using std::chrono::milliseconds;

const MPI_Comm kWorld = MPI_COMM_WORLD;
Ints values(64);
Ints others(64);
MPI_Request request = MPI_REQUEST_NULL;
std::array<MPI_Request, 2> both;

void Send(int dest, int tag = 0) {
  MPI_Send(values.data(), 4, MPI_INT, dest, tag, kWorld);
}
void Receive(int source, int tag = 0) {
  MPI_Recv(others.data(), 4, MPI_INT, source, tag, kWorld, MPI_STATUS_IGNORE);
}
void StartReceive(int source, int* buffer = others.data(),
                  MPI_Request* its_request = &request) {
  MPI_Irecv(buffer, 4, MPI_INT, source, 0, kWorld, its_request);
}
void Wait() { MPI_Wait(&request, MPI_STATUS_IGNORE); }

void Poll() {
  for (int flag = 0; flag == 0;) MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
}

MPI_Datatype IntAndDouble() {
  const std::array lengths = {1, 1};
  const std::array<MPI_Aint, 2> offsets = {0, 8};
  const std::array types = {MPI_INT, MPI_DOUBLE};
  MPI_Datatype pair = MPI_DATATYPE_NULL;
  MPI_Type_create_struct(2, lengths.data(), offsets.data(), types.data(),
                         &pair);
  MPI_Type_commit(&pair);
  return pair;
}

// Rank 0 sends in the one way, and rank 1 receives in the other.
void Transfer(int sent_count, MPI_Datatype sent, int room,
              MPI_Datatype received) {
  if (RankIn() == 0) MPI_Send(values.data(), sent_count, sent, 1, 5, kWorld);
  if (RankIn() == 1)
    MPI_Recv(others.data(), room, received, 0, 5, kWorld, MPI_STATUS_IGNORE);
}

// Rank 0 calls `access` between two fences.
void InEpoch(const std::function<void(MPI_Win)>& access,
             int last_assertion = 0) {
  Ints exposed(8);
  MPI_Win win = MPI_WIN_NULL;
  MPI_Win_create(exposed.data(), 8 * sizeof(int), sizeof(int), MPI_INFO_NULL,
                 kWorld, &win);
  MPI_Win_fence(0, win);
  if (RankIn() == 0) access(win);
  MPI_Win_fence(last_assertion, win);
  MPI_Win_free(&win);
}

[[gnu::noinline]] void ReceiveIntoLocal(int count, bool waits) {
  std::array<int, 4096> local = {};
  MPI_Irecv(local.data(), count, MPI_INT, 0, 0, kWorld, &request);
  if (waits) Wait();
}

// Prints the senders in the order in which rank 0 gets their messages, which
// have all come by then.
void PrintOrder(const std::function<int(std::vector<MPI_Request>&)>& take,
                bool posts_first) {
  std::vector<MPI_Request> requests(SizeOf() - 1);
  if (RankIn() > 0) {
    MPI_Isend(values.data(), 1, MPI_INT, 0, 0, kWorld, &request);
    Send(0, 1);
    return Wait();
  }
  for (int sender = 1; sender < SizeOf(); ++sender) {
    if (posts_first)
      MPI_Irecv(&others[sender], 1, MPI_INT, sender, 0, kWorld,
                &requests[sender - 1]);
    MPI_Recv(&others[32], 4, MPI_INT, sender, 1, kWorld, MPI_STATUS_IGNORE);
  }
  for (int left = SizeOf() - 1; left > 0; --left)
    std::printf("%d", take(requests));
}

using Programs = std::map<std::string, void (*)()>;

Programs Deadlocks() {
  return {
      {"receive_first", [] { Receive(Right()); }},
      {"send_first",
       [] {
         Send(Right());
         Receive(Left());
       }},
      {"beside_a_busy_rank",
       [] {
         RankIn() == 2 ? static_cast<void>(pause()) : Receive(1 - RankIn());
       }},
      {"other_tag",
       [] {
         if (RankIn() == 0) return Send(1, 7);
         StartReceive(0);
         Wait();
       }},
      {"wildcard",
       [] {
         if (RankIn() == 0) Receive(MPI_ANY_SOURCE, MPI_ANY_TAG);
       }},
      {"probe", [] { MPI_Probe(Right(), 3, kWorld, MPI_STATUS_IGNORE); }},
      {"wait_any",
       [] {
         int index = 0;
         StartReceive(Left(), values.data(), both.data());
         StartReceive(Right(), others.data(), &both[1]);
         MPI_Waitany(2, both.data(), &index, MPI_STATUS_IGNORE);
       }},
      {"across_a_broadcast",
       [] {
         if (RankIn() == 1) Receive(0);
         MPI_Bcast(values.data(), 1, MPI_INT, 0, kWorld);
         if (RankIn() == 0) Send(1);
       }},
      {"fence_against_barrier",
       [] { InEpoch([](MPI_Win /*win*/) { MPI_Barrier(kWorld); }); }},
      {"start_without_post",
       [] {
         InEpoch([](MPI_Win win) {
           MPI_Group all = MPI_GROUP_NULL;
           MPI_Win_get_group(win, &all);
           MPI_Win_post(all, 0, win);
           MPI_Win_start(all, 0, win);
         });
       }},
      {"persistent_barrier",
       [] {
         MPI_Barrier_init(kWorld, MPI_INFO_NULL, &request);
         if (RankIn() == 1) Receive(0);
         MPI_Start(&request);
         Wait();
       }},
      {"in_a_thread", [] { std::thread([] { Receive(Right()); }).join(); }},
      {"polling",
       [] {
         StartReceive(Right());
         Poll();
       }},
      {"returned",
       [] {
         ReturnErrors();
         if (RankIn() == 1) return Receive(0);
         std::puts(TextOf(MPI_Recv(others.data(), 4, MPI_INT, 1, 0, kWorld,
                                   MPI_STATUS_IGNORE))
                       .c_str());
         Send(1);
       }},
  };
}

Programs Mismatches() {
  return {
      {"line",
       [] {
         std::printf("check_specimen.cc:%d", __LINE__ + 1);
         MPI_Send(values.data(), 1, MPI_INT, SizeOf(), 0, kWorld);
         std::abort();
       }},
      {"int_as_float", [] { Transfer(4, MPI_INT, 8, MPI_FLOAT); }},
      {"ints_as_struct", [] { Transfer(3, MPI_INT, 2, IntAndDouble()); }},
      {"too_long", [] { Transfer(5, MPI_INT, 4, MPI_INT); }},
      {"other_call",
       [] {
         RankIn() == 1 ? MPI_Barrier(kWorld)
                       : MPI_Bcast(values.data(), 1, MPI_INT, 0, kWorld);
       }},
      {"other_root",
       [] { MPI_Bcast(values.data(), 1, MPI_INT, RankIn(), kWorld); }},
      {"other_op",
       [] {
         MPI_Allreduce(values.data(), others.data(), 1, MPI_INT,
                       RankIn() == 1 ? MPI_MAX : MPI_SUM, kWorld);
       }},
      {"other_count",
       [] {
         MPI_Iallreduce(values.data(), others.data(), 1 + RankIn(), MPI_INT,
                        MPI_SUM, kWorld, &request);
         Wait();
       }},
      {"other_type",
       [] {
         MPI_Bcast(values.data(), 1, RankIn() == 1 ? MPI_FLOAT : MPI_INT, 0,
                   kWorld);
       }},
      {"other_block",
       [] {
         const Ints counts = {1, 3};
         const Ints offsets = {0, 1};
         MPI_Gatherv(values.data(), 1 + RankIn(), MPI_INT, others.data(),
                     counts.data(), offsets.data(), MPI_INT, 0, kWorld);
       }},
      {"missing_collective",
       [] {
         if (RankIn() == 1)
           MPI_Reduce(values.data(), nullptr, 1, MPI_INT, MPI_SUM, 0, kWorld);
       }},
      {"other_target_type",
       [] {
         InEpoch([](MPI_Win win) {
           MPI_Put(values.data(), 2, MPI_INT, 1, 0, 1, MPI_DOUBLE, win);
         });
       }},
  };
}

Programs MisusedBuffers() {
  return {
      {"overlapping_receives",
       [] {
         StartReceive(0, others.data(), both.data());
         StartReceive(0, &others[3], &both[1]);
       }},
      {"overlapping_operands",
       [] {
         MPI_Allreduce(values.data(), &values[1], 2, MPI_INT, MPI_SUM, kWorld);
       }},
      {"overlapping_elements",
       [] {
         MPI_Datatype folded = MPI_DATATYPE_NULL;
         MPI_Type_create_hvector(2, 1, 3, MPI_INT, &folded);
         MPI_Type_commit(&folded);
         Transfer(1, folded, 1, folded);
       }},
      {"changed_send",
       [] {
         if (RankIn() == 1) return Receive(0);
         MPI_Isend(values.data(), 4, MPI_INT, 1, 0, kWorld, &request);
         ++values[3];
         Wait();
       }},
      {"changed_receive",
       [] {
         if (RankIn() == 0) return Send(1);
         StartReceive(0);
         ++others[0];
         Wait();
       }},
      {"changed_put",
       [] {
         InEpoch([](MPI_Win win) {
           MPI_Put(values.data(), 2, MPI_INT, 1, 0, 2, MPI_INT, win);
           ++values[1];
         });
       }},
      {"changed_get",
       [] {
         InEpoch([](MPI_Win win) {
           MPI_Get(values.data(), 2, MPI_INT, 1, 0, 2, MPI_INT, win);
           ++values[1];
         });
       }},
      {"changed_rput",
       [] {
         InEpoch([](MPI_Win win) {
           MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, win);
           MPI_Rput(values.data(), 2, MPI_INT, 1, 0, 2, MPI_INT, win, &request);
           ++values[1];
           Wait();
         });
       }},
      {"changed_operand",
       [] {
         MPI_Allreduce_init(values.data(), others.data(), 2, MPI_INT, MPI_SUM,
                            kWorld, MPI_INFO_NULL, &request);
         for (int run = 0; run < 2; ++run) {
           MPI_Start(&request);
           values[0] = run;
           Wait();
         }
       }},
      {"false_assertion",
       [] {
         InEpoch(
             [](MPI_Win win) {
               MPI_Put(values.data(), 2, MPI_INT, 1, 0, 2, MPI_INT, win);
             },
             MPI_MODE_NOPRECEDE);
       }},
      {"wild_displacement",
       [] {
         MPI_Datatype wild = MPI_DATATYPE_NULL;
         MPI_Type_create_hvector(2, 1, MPI_Aint{1} << 50, MPI_INT, &wild);
         MPI_Type_commit(&wild);
         Transfer(1, wild, 2, MPI_INT);
       }},
      {"small_local",
       [] {
         RankIn() == 0 ? Send(1) : ReceiveIntoLocal(5000, /*waits=*/true);
       }},
      {"dead_local",
       [] {
         if (RankIn() == 0) return Send(1);
         ReceiveIntoLocal(4, /*waits=*/false);
         Wait();
       }},
  };
}

Programs Leftovers() {
  return {
      {"left_request", [] { RankIn() == 0 ? Send(1) : StartReceive(0); }},
      {"left_message",
       [] {
         MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
         if (RankIn() == 0) MPI_Bsend(values.data(), 4, MPI_INT, 1, 9, kWorld);
       }},
      {"shared_buffer",
       [] {
         for (MPI_Request& each : both) StartReceive(0, others.data(), &each);
         values[0] = 1;
         for (int i = 0; i < 2; ++i) Send(0);
         MPI_Waitall(2, both.data(), MPI_STATUSES_IGNORE);
       }},
      {"left_objects",
       [] {
         for (int i = 0; i < 3; ++i) IntAndDouble();
       }},
      {"no_finalize",
       [] {
         std::exit(0);
       }},  // NOLINT(concurrency-mt-unsafe): it has one thread.
  };
}

Programs RightPrograms() {
  return {
      {"slow_rank",
       [] {
         if (RankIn() == 0) std::this_thread::sleep_for(milliseconds(1000));
         if (RankIn() > 0) Receive(Left());
         if (Right() > 0) Send(Right());
       }},
      {"slow_thread",
       [] {
         std::thread sender([] {
           std::this_thread::sleep_for(milliseconds(1000));
           Send(Right());
         });
         Receive(Left());
         sender.join();
       }},
      {"alike_signatures",
       [] {
         MPI_Datatype pair = IntAndDouble();
         MPI_Datatype pairs = MPI_DATATYPE_NULL;
         MPI_Type_vector(3, 1, 2, pair, &pairs);
         MPI_Type_commit(&pairs);
         Transfer(5, pair, 2, pairs);
         Transfer(1, MPI_INT, 1, pairs);
         Transfer(8, MPI_BYTE, 1, MPI_DOUBLE);
         MPI_Type_free(&pair);
         MPI_Type_free(&pairs);
       }},
      {"interleaved_receives",
       [] {
         MPI_Datatype spaced = SpacedInt();
         for (int i = 0; i < 2; ++i)
           MPI_Irecv(&others[i], 4, spaced, Left(), 0, kWorld, &both[i]);
         for (int i = 0; i < 2; ++i) Send(Right());
         MPI_Waitall(2, both.data(), MPI_STATUSES_IGNORE);
         MPI_Type_free(&spaced);
       }},
      {"order_of_wildcards",
       [] {
         PrintOrder(
             [](std::vector<MPI_Request>& /*requests*/) {
               MPI_Status status;
               MPI_Recv(others.data(), 1, MPI_INT, MPI_ANY_SOURCE, 0, kWorld,
                        &status);
               return status.MPI_SOURCE;
             },
             /*posts_first=*/false);
       }},
      {"order_of_requests",
       [] {
         PrintOrder(
             [](std::vector<MPI_Request>& requests) {
               int index = 0;
               MPI_Status status;
               MPI_Waitany(static_cast<int>(requests.size()), requests.data(),
                           &index, &status);
               return status.MPI_SOURCE == index + 1 ? status.MPI_SOURCE : -1;
             },
             /*posts_first=*/true);
       }},
  };
}

}  // namespace
}  // namespace pcomm::mpi_test
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker,clang-analyzer-core.StackAddressEscape)

int main(int /*argc*/, char** argv) {
  using namespace pcomm::mpi_test;  // NOLINT(google-build-using-namespace): it
                                    // is this file's own.
  const std::string name = argv[1];
  Programs programs;
  for (Programs kind : {Deadlocks(), Mismatches(), MisusedBuffers(),
                        Leftovers(), RightPrograms()})
    programs.merge(kind);
  int provided = 0;
  MPI_Init_thread(
      nullptr, nullptr,
      name.ends_with("thread") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE,
      &provided);
  programs.at(name)();
  return MPI_Finalize();
}
