// What the manual's fragments of code take for granted. They are compiled but
// never called, so declarations will do.

#ifndef PCOMM_DOCS_SAMPLE_CONTEXT_H_
#define PCOMM_DOCS_SAMPLE_CONTEXT_H_

#include <cstddef>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "mpi.h"
#include "pcomm/pcomm.h"

extern pcomm::Job job;
extern pcomm::Group group, world;
extern pcomm::Rank left, peer, right;
extern pcomm::Receiver<double> receiver;
extern std::stop_token stop_token;

extern size_t atoms, columns, n, rows;
extern int steps;
extern double share;
extern std::vector<double> density, positions, pressure, received, settings,
    values;

// It has the functions of a protobuf message.
struct Checkpoint {
  size_t ByteSizeLong() const;
  bool SerializeToArray(void* data, int size) const;
  bool ParseFromArray(const void* data, int size);
};
extern Checkpoint checkpoint;

size_t Pack(std::span<double> out);
void Unpack(std::span<const double> in);
void Use(std::span<const double> in);
void Use(pcomm::Rank source, std::span<const double> in);
void Compare(std::span<const double> a, std::span<const double> b);
void ComputeInterior();
void ComputeShares(std::span<double> out);
void ComputeSomethingElse();
void Schedule(absl::AnyInvocable<void()> task);

// A TEST is linked, even if it is not run.
inline absl::Status Solve(pcomm::Group& all) { return pcomm::Barrier(all); }

extern MPI_Comm communicator;

#endif  // PCOMM_DOCS_SAMPLE_CONTEXT_H_
