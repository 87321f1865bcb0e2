// Runs a fuzz target on the files that the arguments name, without libFuzzer.

#include <cstdint>
#include <fstream>
#include <iterator>
#include <span>
#include <vector>

#include "absl/log/check.h"
#include "testing/fuzz/input.h"

int main(int argc, char** argv) {
  CHECK_GT(argc, 1) << "the corpus is empty; see tools/soak corpus";
  for (const char* path : std::span(argv, argc).subspan(1)) {
    std::ifstream file(path, std::ios::binary);
    CHECK(file) << "cannot read " << path;
    const std::vector<uint8_t> input(std::istreambuf_iterator<char>(file), {});
    LLVMFuzzerTestOneInput(input.data(), input.size());
  }
}
