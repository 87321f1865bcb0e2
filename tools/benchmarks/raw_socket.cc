#include <arpa/inet.h>
#include <mpi.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cerrno>
#include <memory>
#include <span>
#include <vector>

#include "pcomm/base/descriptor.h"
#include "tools/benchmarks/floors.h"
#include "tools/benchmarks/work.h"

namespace pcomm::race {
namespace {

using internal::Descriptor;

int Checked(int result) {
  if (result < 0) Abort(internal::SystemError("use a TCP socket"));
  return result;
}

Descriptor Connect(int rank) {
  Descriptor socket(Checked(::socket(AF_INET, SOCK_STREAM, 0)));
  sockaddr_in address = {};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (rank == 0) {
    Checked(bind(socket.get(), generic, size));
    Checked(listen(socket.get(), 1));
    Checked(getsockname(socket.get(), generic, &size));
  }
  MPI_Bcast(&address, sizeof address, MPI_BYTE, 0, MPI_COMM_WORLD);
  if (rank == 1) Checked(connect(socket.get(), generic, size));
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) {
    socket = Descriptor(Checked(accept(socket.get(), nullptr, nullptr)));
  }
  const int on = 1;
  Checked(setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on));
  return socket;
}

// Calls send or recv until all of `words` has gone through.
template <typename Call>
void Spin(Call call, const Descriptor& socket, std::span<Word> words) {
  for (auto rest = std::as_writable_bytes(words); !rest.empty();) {
    const ssize_t size =
        call(socket.get(), rest.data(), rest.size(), MSG_DONTWAIT);
    if (size > 0) {
      rest = rest.subspan(size);
    } else if (size == 0 || errno != EAGAIN) {
      Checked(-1);
    }
  }
}

}  // namespace

Contestant RawSocketPingPong(int rank, size_t bytes) {
  const auto socket = std::make_shared<Descriptor>(Connect(rank));
  const std::vector<Word> buffer(bytes / sizeof(Word));
  return {Team::kFloor, [=, out = buffer, in = buffer](int repeats) mutable {
            PingPong(
                rank, repeats,
                [&](Word i) {
                  WriteEveryWord(out, i);
                  Spin(send, *socket, out);
                },
                [&](Word i) {
                  Spin(recv, *socket, in);
                  ReadEveryWord(in, i);
                });
          }};
}

}  // namespace pcomm::race
