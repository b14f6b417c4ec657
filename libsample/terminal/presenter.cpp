#include "libsample/terminal/presenter.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <functional>
#include <set>

#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/cli/console.h"
#include "libsample/terminal/pager.h"

namespace opsample {
namespace {

// Where stdout is no terminal, or one that doesn't know its size, as on a serial line.
winsize terminal_size() {
  constexpr unsigned short kUsualRows = 24;
  constexpr unsigned short kUsualColumns = 80;
  winsize size{};
  ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  if (size.ws_row == 0) size.ws_row = kUsualRows;
  if (size.ws_col == 0)
    size.ws_col = parse_integer<unsigned short>(environment("COLUMNS").value_or("")).value_or(0);
  if (size.ws_col == 0) size.ws_col = kUsualColumns;
  return size;
}

bool is_warning(const std::string& text) { return text.find("warning: ") != std::string::npos; }

}  // namespace

std::string Presentation::paragraph(std::string_view text, Ink ink) const {
  const std::string lines = wrapped(text, width);
  std::string result;
  for (const std::string_view line :
       split(std::string_view(lines).substr(0, lines.size() - 1), '\n'))
    result += inked(line, colour ? ink : Ink::kPlain) + "\n";
  return result;
}

OptionGroup presentation_options() {
  return {"Showing text",
          {{"style", 0, "STYLE",
            "terminal fits the width, with bars and colour; plain is what pipes and files get"},
           {"rows", 0, "N", "show the first N rows, and sum up the rest"},
           {"no-pager", 0, "", "never show a long report in $PAGER"}}};
}

Presentation read_presentation(const Arguments& arguments, bool is_text, bool goes_to_stdout) {
  constexpr std::size_t kNarrowest = 40;
  Presentation presentation;
  const auto style = arguments.value("style");
  presentation.is_terminal = style ? choose(*style, "--style", {"plain", "terminal"}) == 1
                                   : goes_to_stdout && ::isatty(STDOUT_FILENO) != 0;
  presentation.is_terminal &= is_text;
  presentation.width = std::max<std::size_t>(terminal_size().ws_col, kNarrowest);
  presentation.colour = goes_to_stdout && wants_colour();
  presentation.may_page = presentation.is_terminal && !arguments.has("no-pager") &&
                          environment("TERM").value_or("dumb") != "dumb";
  if (const auto rows = arguments.value("rows"))
    presentation.rows = parse_count(*rows, "--rows", 1, 1'000'000'000);
  return presentation;
}

void Presenter::hint(const std::vector<std::string>& texts) {
  std::ranges::copy(texts, std::back_inserter(hints_));
}

void Presenter::caveat(const std::vector<std::string>& texts) {
  std::ranges::copy(texts, std::back_inserter(caveats_));
}

void Presenter::show(std::string_view report) {
  if (!presentation_.is_terminal) tell();
  const bool is_long = presentation_.may_page && leads_the_terminal() &&
                       std::ranges::count(report, '\n') >= terminal_size().ws_row;
  if (!is_long || !show_in_pager(report)) print(report);
  tell();
}

void Presenter::tell() {
  constexpr std::size_t kMostOnATerminal = 4;
  std::vector<std::string> texts = std::exchange(hints_, {});
  std::ranges::stable_partition(caveats_, std::not_fn(is_warning));
  std::ranges::copy(std::exchange(caveats_, {}), std::back_inserter(texts));
  std::set<std::string> seen;
  std::erase_if(texts, [&](const std::string& text) { return !seen.insert(text).second; });
  if (!presentation_.is_terminal) return notices(texts);

  if (texts.size() > kMostOnATerminal + 1) {
    const std::size_t lesser = texts.size() - kMostOnATerminal;
    texts.erase(texts.begin() + 1, texts.end() - kMostOnATerminal);
    texts.front() = fmt::format("--style=plain has {}", counted(lesser, "more notice"));
  }
  Presentation of_errors = presentation_;
  of_errors.colour &= ::isatty(STDERR_FILENO) != 0;
  for (const std::string& text : texts) {
    const std::string line = fmt::format("{}: {}", program_invocation_short_name, printable(text));
    std::fputs(of_errors.paragraph(line, is_warning(text) ? Ink::kWarm : Ink::kFaint).c_str(),
               stderr);
  }
}

}  // namespace opsample
