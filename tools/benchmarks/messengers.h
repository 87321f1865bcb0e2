// A messenger lets one piece of code start non-blocking messages between two
// ranks through either library. Exchange calls a function that starts some, and
// then waits for them all.

#ifndef PCOMM_TOOLS_BENCHMARKS_MESSENGERS_H_
#define PCOMM_TOOLS_BENCHMARKS_MESSENGERS_H_

#include <mpi.h>

#include <cstddef>
#include <span>
#include <vector>

#include "pcomm/pcomm.h"
#include "tools/benchmarks/contest.h"
#include "tools/benchmarks/work.h"

namespace pcomm::race {

// Describes the same strided words to both libraries.
struct Face {
  View<Word> view;
  Word* first;
  MPI_Datatype type;
};

// With persistent requests, each exchange must start the same messages.
class MpiMessenger {
 public:
  static constexpr Team kTeam = Team::kMpi;

  MpiMessenger(int peer, bool is_persistent)
      : peer_(peer), is_persistent_(is_persistent) {}
  MpiMessenger(const MpiMessenger&) = delete;
  MpiMessenger& operator=(const MpiMessenger&) = delete;
  ~MpiMessenger() {
    for (MPI_Request& request : requests_) {
      if (request != MPI_REQUEST_NULL) MPI_Request_free(&request);
    }
  }

  template <typename Start>
  void Exchange(Start start) {
    started_ = 0;
    start();
    MPI_Waitall(static_cast<int>(started_), requests_.data(),
                MPI_STATUSES_IGNORE);
  }

  void StartSend(int tag, std::span<Word> words) {
    Begin(MPI_Isend, MPI_Send_init, words.data(), words.size(), MPI_UINT64_T,
          tag);
  }
  void StartSend(int tag, const Face& face) {
    Begin(MPI_Isend, MPI_Send_init, face.first, 1, face.type, tag);
  }
  void StartReceive(int tag, std::span<Word> words) {
    Begin(MPI_Irecv, MPI_Recv_init, words.data(), words.size(), MPI_UINT64_T,
          tag);
  }
  void StartReceive(int tag, const Face& face) {
    Begin(MPI_Irecv, MPI_Recv_init, face.first, 1, face.type, tag);
  }

  // The remaining calls block.
  void Send(int tag, std::span<Word> words) const {
    MPI_Send(words.data(), static_cast<int>(words.size()), MPI_UINT64_T, peer_,
             tag, MPI_COMM_WORLD);
  }
  void Receive(int tag, std::span<Word> words) const {
    MPI_Recv(words.data(), static_cast<int>(words.size()), MPI_UINT64_T, peer_,
             tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  static void Meet() { MPI_Barrier(MPI_COMM_WORLD); }

 private:
  template <typename Function>
  void Begin(Function start, Function plan, Word* first, size_t count,
             MPI_Datatype type, int tag) {
    if (started_ == requests_.size()) requests_.push_back(MPI_REQUEST_NULL);
    MPI_Request& request = requests_[started_++];
    if (request == MPI_REQUEST_NULL) {
      (is_persistent_ ? plan : start)(first, static_cast<int>(count), type,
                                      peer_, tag, MPI_COMM_WORLD, &request);
    }
    if (is_persistent_) MPI_Start(&request);
  }

  int peer_;
  bool is_persistent_;
  std::vector<MPI_Request> requests_;
  size_t started_ = 0;
};

class PcommMessenger {
 public:
  static constexpr Team kTeam = Team::kPcomm;

  PcommMessenger(Group& world, int peer) : world_(world), peer_(peer) {}

  template <typename Start>
  void Exchange(Start start) {
    Must(WithScope(world_, [&](Scope& scope) {
      scope_ = &scope;
      start();
      return absl::OkStatus();
    }));
  }

  void StartSend(int tag, std::span<Word> words) {
    scope_->StartSend(peer_, Tag(tag), words);
  }
  void StartSend(int tag, const Face& face) {
    scope_->StartSend(peer_, Tag(tag), face.view);
  }
  void StartReceive(int tag, std::span<Word> words) {
    scope_->StartReceive(peer_, Tag(tag), words);
  }
  void StartReceive(int tag, const Face& face) {
    scope_->StartReceive(peer_, Tag(tag), face.view);
  }

  void Send(int tag, std::span<Word> words) {
    Must(pcomm::Send(world_, peer_, Tag(tag), words));
  }
  void Receive(int tag, std::span<Word> words) {
    Must(ReceiveInto(world_, peer_, Tag(tag), words));
  }
  void Meet() { Must(Barrier(world_)); }

 private:
  Group& world_;
  Rank peer_;
  Scope* scope_ = nullptr;
};

}  // namespace pcomm::race

#endif  // PCOMM_TOOLS_BENCHMARKS_MESSENGERS_H_
