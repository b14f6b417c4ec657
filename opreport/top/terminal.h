#pragma once

#include <optional>
#include <string>
#include <vector>

struct screen;

namespace opsample {

// Characters stand for themselves.
enum class Key {
  kEnter = '\n',
  kEscape = 27,
  kUp = 0x1000,
  kDown,
  kLeft,
  kRight,
  kPageUp,
  kPageDown,
  kHome,
  kEnd,
  kBackspace
};

enum class Style { kPlain, kBold, kWarm, kHot, kBar };

// The whole screen, for as long as this lives. A crash gives it back too.
class Terminal {
 public:
  Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  std::size_t height() const;
  // Call it after SIGWINCH.
  void adapt_to_size();

  // Nothing if no key is waiting.
  std::optional<Key> take_key();

  // Top to bottom, a line each; what is too long is cut.
  void show(const std::vector<std::pair<std::string, Style>>& lines);

 private:
  ::screen* screen_;
  bool has_colour_;
};

}  // namespace opsample
