#pragma once

#include "opreport/top/screens.h"
#include "opreport/top/terminal.h"

namespace opsample {

// What the user has chosen to see, and what keys do to that. It knows nothing of curses.
class Browser {
 public:
  Browser(ScreenMaker& maker, Query first, Focus focus, Nanoseconds window);

  // Reads the latest samples, unless paused.
  void update(bool has_ended);
  // False if the key ends the program.
  bool press(Key key);

  std::vector<std::pair<std::string, Style>> lines(std::size_t height);
  // The first rows, as plain text.
  std::string snapshot(std::size_t rows) const;

 private:
  struct Page {
    Query query;
    std::string filter{};
    std::optional<std::string> chosen{};  // the row under the cursor, once that has been moved
    std::size_t cursor = 0;
    std::size_t top = 0;
  };

  Page& page() { return pages_.back(); }
  void reload();
  void apply_filter();
  void edit_filter(Key key);
  bool move_cursor(Key key);
  void act(char letter);
  void open(std::optional<Subject> subject);
  void go_back();
  std::string state() const;

  ScreenMaker& maker_;
  Focus focus_;
  Nanoseconds window_;
  std::vector<Page> pages_;  // each opened from the one before
  Screen screen_{};
  std::vector<const ScreenRow*> rows_;  // those that pass the filter
  std::size_t page_height_ = 1;
  std::optional<TimeSpan> paused_at_;
  bool has_ended_ = false;
  bool is_typing_ = false;
  bool shows_help_ = false;
};

}  // namespace opsample
