// Writes the golden streams that testdata/ lacks:
//
//   tools/bazel run //pcomm/codec:write_golden

#include <cstddef>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "pcomm/codec/testing/golden.h"
#include "pcomm/codec/testing/streams.h"

int main() {
  const char* const root = std::getenv("BUILD_WORKSPACE_DIRECTORY");
  for (const pcomm::codec::GoldenStream& golden :
       pcomm::codec::kGoldenStreams) {
    const std::filesystem::path path =
        std::filesystem::path(root == nullptr ? "." : root) / golden.path();
    if (std::filesystem::exists(path)) continue;
    std::ofstream file(path, std::ios::binary);
    for (const pcomm::codec::Frame& frame : golden.Encode()) {
      for (const std::byte byte : frame) file.put(static_cast<char>(byte));
    }
    if (!file.flush()) {
      std::cerr << "cannot write " << path << "\n";
      return EXIT_FAILURE;
    }
  }
  return EXIT_SUCCESS;
}
