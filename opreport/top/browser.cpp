#include "opreport/top/browser.h"

#include <algorithm>
#include <cctype>

#include "libsample/base/format.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"

namespace opsample {
namespace {

using namespace std::chrono_literals;

constexpr auto kHelp = std::to_array<const char*>({
    "  f i p t      functions, images, processes, threads",
    "  Enter        a function's callers; an image's, process's or thread's functions",
    "  c            the function's callers and callees",
    "  s            its source, with each line's share",
    "  Escape       clear the filter, or go back",
    "  /            filter the rows",
    "  k u          hide or show the kernel, and user space",
    "  o            charge samples to your own code, or to the code that ran",
    "  Space        pause; every screen then shows the same seconds",
    "  + -          look at a longer or a shorter time",
    "  e            the next event",
    "  q            quit",
});
constexpr const char* kKeys =
    "f i p t: view  Enter: open  s: source  o: own code  /: filter  ?: help  q: quit";

Style heat_of(double percent) {
  return percent >= 5 ? Style::kHot : percent >= 0.5 ? Style::kWarm : Style::kPlain;
}

}  // namespace

Browser::Browser(ScreenMaker& maker, Query first, Focus focus, Nanoseconds window)
    : maker_(maker), focus_(std::move(focus)), window_(window), pages_{{std::move(first)}} {}

void Browser::update(bool has_ended) {
  has_ended_ = has_ended;
  if (!paused_at_) reload();
}

void Browser::reload() {
  focus_.time = paused_at_ ? TimeRange{Moment::at(paused_at_->start), Moment::at(paused_at_->end)}
                           : TimeRange{Moment::before_end(window_)};
  screen_ = maker_.make(page().query, focus_);
  apply_filter();
}

void Browser::apply_filter() {
  const std::string wanted = lower_case(page().filter);
  rows_.clear();
  for (const ScreenRow& row : screen_.rows) {
    if (lower_case(row.text).find(wanted) != std::string::npos) rows_.push_back(&row);
  }
  std::size_t& cursor = page().cursor;
  if (!page().chosen) cursor = wanted.empty() ? screen_.first_choice : 0;
  const auto chosen = std::ranges::find(rows_, page().chosen.value_or(""), &ScreenRow::identity);
  if (chosen != rows_.end() && !(*chosen)->identity.empty())
    cursor = static_cast<std::size_t>(chosen - rows_.begin());
  cursor = std::min(cursor, std::max<std::size_t>(rows_.size(), 1) - 1);
}

bool Browser::press(Key key) {
  constexpr int kLastAscii = 127;
  if (is_typing_) {
    edit_filter(key);
  } else if (key == Key{'q'}) {
    return false;
  } else if (std::exchange(shows_help_, false) || move_cursor(key)) {
    return true;
  } else if (key == Key::kEnter || key == Key::kRight) {
    open(std::nullopt);
  } else if (key == Key::kEscape || key == Key::kLeft || key == Key::kBackspace) {
    go_back();
  } else if (raw(key) <= kLastAscii) {
    act(static_cast<char>(std::tolower(raw(key))));
  }
  return true;
}

void Browser::edit_filter(Key key) {
  constexpr int kLastByte = 255;
  std::string& filter = page().filter;
  is_typing_ = key != Key::kEnter && key != Key::kEscape;
  if (key == Key::kEscape) filter.clear();
  if (key == Key::kBackspace && !filter.empty()) filter.pop_back();
  if (raw(key) >= ' ' && raw(key) <= kLastByte) filter += static_cast<char>(key);
  page().chosen.reset();
  apply_filter();
}

bool Browser::move_cursor(Key key) {
  std::size_t& cursor = page().cursor;
  switch (key) {
    case Key::kUp: cursor -= std::min<std::size_t>(cursor, 1); break;
    case Key::kPageUp: cursor -= std::min(cursor, page_height_); break;
    case Key::kHome: cursor = 0; break;
    case Key::kDown: cursor += 1; break;
    case Key::kPageDown: cursor += page_height_; break;
    case Key::kEnd: cursor = rows_.size(); break;
    default: return false;
  }
  cursor = std::min(cursor, std::max<std::size_t>(rows_.size(), 1) - 1);
  if (!rows_.empty()) page().chosen = rows_[cursor]->identity;
  return true;
}

void Browser::act(char letter) {
  if (const auto view = std::string_view("fipt").find(letter); view != std::string_view::npos) {
    pages_ = {{{static_cast<Subject>(view)}}};
    return reload();
  }
  switch (letter) {
    case 'c': return open(Subject::kCallers);
    case 'a':
    case 's': return open(Subject::kSource);
    case '/': is_typing_ = true; return;
    case 'h':
    case '?': shows_help_ = true; return;
    case 'k': std::tie(focus_.kernel, focus_.user) = std::pair(!focus_.kernel, true); break;
    case 'u': std::tie(focus_.kernel, focus_.user) = std::pair(true, !focus_.user); break;
    case 'o': focus_.own_code = !focus_.own_code; break;
    case 'e': ++focus_.event; break;
    case '+': window_ = std::min<Nanoseconds>(window_ * 2, 1h); break;
    case '-': window_ = std::max<Nanoseconds>(window_ / 2, 1s); break;
    case ' ':
      paused_at_ =
          paused_at_ || screen_.span.length() <= 0ns ? std::nullopt : std::optional(screen_.span);
      break;
    default: return;
  }
  reload();
}

// Without a subject, whatever the row leads to.
void Browser::open(std::optional<Subject> subject) {
  std::optional<Query> query = rows_.empty() ? std::nullopt : rows_[page().cursor]->leads_to;
  if (!query && subject && *subject != page().query.subject) query = page().query;
  if (!query || (subject && query->function.label.empty())) return;
  query->subject = subject.value_or(query->subject);
  if (!rows_.empty()) page().chosen = rows_[page().cursor]->identity;
  pages_.push_back({std::move(*query)});
  reload();
}

void Browser::go_back() {
  if (page().filter.empty() && pages_.size() > 1) {
    pages_.pop_back();
  } else {
    page().filter.clear();
  }
  reload();
}

std::string Browser::state() const {
  const Page& shown = pages_.back();
  std::string text = paused_at_ ? "[paused] " : has_ended_ ? "[ended] " : "";
  if (!focus_.kernel || !focus_.user)
    text += focus_.user ? "[kernel hidden] " : "[user space hidden] ";
  if (focus_.own_code) text += "[own code] ";
  if (!shown.filter.empty()) text += fmt::format("[filter: {}] ", printable(shown.filter));
  return text + screen_.subject +
         (shown.query.narrowed_to.empty() ? "" : " in " + shown.query.narrowed_to);
}

std::vector<std::pair<std::string, Style>> Browser::lines(std::size_t height) {
  std::vector<std::pair<std::string, Style>> lines{
      {"optop - " + screen_.summary, Style::kPlain},
      {shows_help_ ? "Keys" : state(), Style::kBold},
      {shows_help_ ? "" : screen_.titles, Style::kBold}};
  page_height_ = std::max(height, lines.size() + 2) - lines.size() - 1;
  const std::size_t cursor = page().cursor;
  std::size_t& top = page().top;
  if (!page().chosen) top = cursor - std::min(cursor, page_height_ / 2);
  top = std::clamp(std::min(top, rows_.size() - std::min(rows_.size(), page_height_)),
                   cursor - std::min(cursor, page_height_ - 1), cursor);
  if (shows_help_) {
    for (const char* line : kHelp) lines.emplace_back(line, Style::kPlain);
  } else if (rows_.empty()) {
    lines.emplace_back(
        screen_.rows.empty() ? "No samples in this time." : "No row matches the filter.",
        Style::kPlain);
  }
  for (std::size_t row = top; !shows_help_ && row < std::min(rows_.size(), top + page_height_);
       ++row)
    lines.emplace_back(rows_[row]->text, row == cursor && !rows_[row]->identity.empty()
                                             ? Style::kBar
                                             : heat_of(rows_[row]->percent));
  lines.resize(std::max<std::size_t>(height, 1) - 1);
  lines.emplace_back(is_typing_ ? "Filter: " + printable(page().filter) + "_" : kKeys, Style::kBar);
  return lines;
}

std::string Browser::snapshot(std::size_t rows) const {
  std::string text =
      fmt::format("{} - {}\n{}\n", format_local_time(wall_now()), screen_.summary, screen_.titles);
  for (std::size_t row = 0; row < std::min(rows, rows_.size()); ++row)
    text += rows_[row]->text + "\n";
  return text + "\n";
}

}  // namespace opsample
