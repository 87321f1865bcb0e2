// Two ranks exchange a sequence of frames by MPI_Irecv and MPI_Isend, one frame
// in each step, and check every byte. It is plain MPI, and is built once
// against each library.
//
//   link [FILE...]   prints "case nanoseconds" for each sequence
//
// A file is named NAME.BYTES_PER_FRAME.TYPE, where TYPE is f64, f32 or i32, and
// holds frames with nothing between them. Without files, the program computes
// three sequences of its own. A sequence is played again and again for 0.4 s,
// and its figure is the mean time of a step, from the very first one on.

#include <mpi.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <random>
#include <string>
#include <vector>

namespace {

struct Sequence {
  std::string name;
  MPI_Datatype type;
  size_t frame_bytes = 0;
  std::vector<char> frames = {};

  template <typename T>
  void Add(const std::vector<T>& frame) {
    frame_bytes = frame.size() * sizeof(T);
    frames.resize(frames.size() + frame_bytes);
    std::memcpy(&frames[frames.size() - frame_bytes], frame.data(),
                frame_bytes);
  }
};

[[noreturn]] void Fail(const std::string& what) {
  fprintf(stderr, "link: %s\n", what.c_str());
  MPI_Abort(MPI_COMM_WORLD, 1);
  std::abort();
}

size_t SizeOf(MPI_Datatype type) {
  int size = 0;
  MPI_Type_size(type, &size);
  return size;
}

Sequence Read(const std::filesystem::path& path) {
  const std::map<std::string, MPI_Datatype> types = {
      {".f64", MPI_DOUBLE}, {".f32", MPI_FLOAT}, {".i32", MPI_INT}};
  const auto type = types.find(path.extension());
  const std::string length = path.stem().extension();
  const size_t frame_bytes =
      length.empty() ? 0 : std::strtoul(&length[1], nullptr, 10);
  if (type == types.end() || frame_bytes == 0 ||
      frame_bytes % SizeOf(type->second) != 0) {
    Fail(path.string() + " is not named NAME.BYTES_PER_FRAME.TYPE");
  }
  std::ifstream file(path, std::ios::binary);
  Sequence sequence = {path.stem().stem(),
                       type->second,
                       frame_bytes,
                       {std::istreambuf_iterator<char>(file), {}}};
  if (sequence.frames.empty() || sequence.frames.size() % frame_bytes != 0)
    Fail(path.string() + " cannot be read as a whole number of frames");
  return sequence;
}

constexpr int kOwnFrames = 64;

template <typename T>
std::vector<T> Noise(size_t count, std::mt19937& random) {
  std::normal_distribution<T> normal;
  std::vector<T> noise(count);
  std::ranges::generate(noise, [&] { return normal(random); });
  return noise;
}

// Replaces each value by the mean of it and its neighbours on a ring.
void Smooth(std::vector<double>& ring) {
  const std::vector<double> old = ring;
  for (size_t i = 0; i < old.size(); ++i) {
    ring[i] = (old[(i + old.size() - 1) % old.size()] + old[i] +
               old[(i + 1) % old.size()]) /
              3;
  }
}

std::vector<Sequence> OwnSequences() {
  std::mt19937 random(1);  // NOLINT: both ranks need the same frames.
  Sequence diffusion = {"diffusion", MPI_DOUBLE};
  std::vector<double> heat = Noise<double>(5000, random);
  for (int step = 0; step < 100; ++step) Smooth(heat);

  // These are the positions of pendulums.
  Sequence particles = {"particles", MPI_FLOAT};
  std::vector<float> positions = Noise<float>(10'000, random);
  std::vector<float> velocities = Noise<float>(positions.size(), random);
  constexpr float kTimeStep = 0.02F;

  Sequence noise = {"noise", MPI_FLOAT};
  for (int frame = 0; frame < kOwnFrames; ++frame) {
    Smooth(heat);
    diffusion.Add(heat);
    for (size_t i = 0; i < positions.size(); ++i) {
      velocities[i] -= kTimeStep * std::sin(positions[i]);
      positions[i] += kTimeStep * velocities[i];
    }
    particles.Add(positions);
    noise.Add(Noise<float>(10'000, random));
  }
  return {diffusion, particles, noise};
}

// Returns the seconds of a step.
double Exchange(const Sequence& sequence, int peer, int tag) {
  constexpr double kSeconds = 0.4;
  const size_t size = sequence.frame_bytes;
  const auto count = static_cast<int>(size / SizeOf(sequence.type));
  std::vector<char> received(size);
  MPI_Barrier(MPI_COMM_WORLD);
  const double start = MPI_Wtime();
  double seconds = 0;
  double steps = 0;
  while (seconds < kSeconds) {
    for (size_t at = 0; at < sequence.frames.size(); at += size) {
      const char* const frame = &sequence.frames[at];
      MPI_Request requests[2];
      MPI_Irecv(received.data(), count, sequence.type, peer, tag,
                MPI_COMM_WORLD, &requests[0]);
      MPI_Isend(frame, count, sequence.type, peer, tag, MPI_COMM_WORLD,
                &requests[1]);
      MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
      if (std::memcmp(received.data(), frame, size) != 0)
        Fail("wrong data in " + sequence.name);
      ++steps;
    }
    seconds = MPI_Wtime() - start;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX,
                  MPI_COMM_WORLD);
  }
  return seconds / steps;
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (ranks != 2) Fail("it needs two ranks");
  std::vector<Sequence> sequences;
  for (int i = 1; i < argc; ++i) sequences.push_back(Read(argv[i]));
  if (sequences.empty()) sequences = OwnSequences();
  int tag = 0;
  for (const Sequence& sequence : sequences) {
    const double seconds = Exchange(sequence, 1 - rank, tag++);
    if (rank == 0) printf("%s %.0f\n", sequence.name.c_str(), seconds * 1e9);
  }
  MPI_Finalize();
}
