#include "pcomm/datatype/type_name.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace pcomm::internal {
namespace {

constexpr size_t kLongestTypeName = 512;

bool IsWordLetter(char letter) {
  return absl::ascii_isalnum(letter) || letter == '_';
}

// Collects the keywords of one integer type, which may come in any order.
class IntegerKeywords {
 public:
  // Returns false if `word` is no such keyword.
  bool Add(std::string_view word) {
    if (word == "unsigned" || word == "signed") {
      sign_ = word;
    } else if (word == "long" || word == "short" || word == "char" ||
               word == "__int128") {
      // `long` and `long long` are one type here, as they are for elements.
      width_ = word;
    } else if (word != "int") {
      return false;
    }
    empty_ = false;
    return true;
  }

  // Appends the type, if there was any keyword, and starts afresh.
  void MoveTo(std::vector<std::string_view>& tokens) {
    if (empty_) return;
    if (!sign_.empty()) tokens.push_back(sign_);
    tokens.push_back(width_);
    *this = {};
  }

 private:
  std::string_view sign_;
  std::string_view width_ = "int";
  bool empty_ = true;
};

// Returns the words, numbers and punctuation marks of a name.
std::vector<std::string_view> TokensOf(std::string_view name) {
  std::vector<std::string_view> tokens;
  IntegerKeywords integer;
  while (!name.empty()) {
    size_t size = 0;
    while (size < name.size() && IsWordLetter(name[size])) ++size;
    std::string_view token = name.substr(0, std::max<size_t>(size, 1));
    name.remove_prefix(token.size());
    if (token == " " || integer.Add(token)) continue;
    integer.MoveTo(tokens);
    if (absl::ascii_isdigit(token.front())) {
      token = token.substr(0, token.find_last_not_of("uUlL") + 1);
    }
    tokens.push_back(token);
  }
  integer.MoveTo(tokens);
  return tokens;
}

}  // namespace

std::string CanonicalTypeName(std::string_view spelt) {
  const std::string plain =
      absl::StrReplaceAll(spelt, {{"{anonymous}::", ""},
                                  {"(anonymous namespace)::", ""},
                                  {"std::__1::", "std::"},
                                  {"std::__cxx11::", "std::"}});
  std::string name;
  for (const std::string_view token : TokensOf(plain)) {
    const bool needs_space =
        !name.empty() && (name.back() == ',' || (IsWordLetter(name.back()) &&
                                                 IsWordLetter(token.front())));
    absl::StrAppend(&name, needs_space ? " " : "", token);
  }
  return name.substr(0, kLongestTypeName);
}

std::string TypeNameIn(std::string_view signature) {
  constexpr std::string_view kMarker = "T = ";
  signature.remove_prefix(signature.find(kMarker) + kMarker.size());
  return CanonicalTypeName(absl::StripSuffix(signature, "]"));
}

}  // namespace pcomm::internal
