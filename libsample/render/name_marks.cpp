#include "libsample/render/name_marks.h"

#include <algorithm>
#include <cctype>
#include <map>

#include "libsample/base/format.h"
#include "libsample/base/text.h"

namespace opsample {
namespace {

bool is_in_a_word(unsigned char byte) {
  return std::isalnum(byte) != 0 || byte == '_' || byte == '#' || byte == '.' || byte >= 0x80;
}

// The word at this position, or the next. Of "llvm::Value" it is the last part that says most.
std::string_view word_at(std::string_view name, std::size_t position) {
  constexpr std::size_t kLongestWord = 14;
  const auto is_word = [&](std::size_t at) { return at < name.size() && is_in_a_word(name[at]); };
  std::size_t start = position;
  while (start > 0 && is_word(start - 1) && is_word(position)) --start;
  while (start < name.size() && !is_word(start)) ++start;
  std::size_t end = start;
  while (is_word(end)) ++end;
  while (name.substr(end).starts_with("::") && is_word(end + 2)) {
    start = end += 2;
    while (is_word(end)) ++end;
  }
  if (end - start > kLongestWord) start = std::clamp(position, start, end - kLongestWord);
  return name.substr(start, std::min(end - start, kLongestWord));
}

}  // namespace

std::vector<std::string> distinguishing_marks(std::span<const std::string_view> names) {
  // In this order, a name's neighbours are those that begin most like it.
  std::map<std::string_view, std::string> marks;
  for (const std::string_view name : names) marks.try_emplace(name);
  std::map<std::string, int> uses;
  for (auto own = marks.begin(); own != marks.end(); ++own) {
    const auto shared_with = [name = own->first](auto other) {
      return static_cast<std::size_t>(std::ranges::mismatch(name, other->first).in1 - name.begin());
    };
    const std::size_t shared =
        std::max(own == marks.begin() ? 0 : shared_with(std::prev(own)),
                 std::next(own) == marks.end() ? 0 : shared_with(std::next(own)));
    const std::string word = printable(word_at(own->first, shared));
    const int use = ++uses[word];
    if (!word.empty()) own->second = fmt::format(" ‹{}›", word);
    if (use > 1) own->second += fmt::format(" #{}", use);
  }
  std::vector<std::string> result;
  for (const std::string_view name : names) result.push_back(marks[name]);
  return result;
}

}  // namespace opsample
