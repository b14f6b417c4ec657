#pragma once

#include <optional>
#include <string>
#include <vector>

#include "libsample/cli/options.h"
#include "libsample/terminal/text_layout.h"

namespace opsample {

// How a text report is laid out and shown.
struct Presentation {
  bool is_terminal = false;  // otherwise it is the plain layout, which scripts can rely on
  std::size_t width = 0;
  bool colour = false;
  bool may_page = false;
  std::optional<std::size_t> rows{};

  // Whole lines that fit the width.
  std::string paragraph(std::string_view text, Ink ink = Ink::kPlain) const;
  // That on a terminal, and in the plain layout the text as one line.
  std::string line(const std::string& text, Ink ink = Ink::kPlain) const {
    return is_terminal ? paragraph(text, ink) : text + "\n";
  }
};

OptionGroup presentation_options();
Presentation read_presentation(const Arguments& arguments, bool is_text, bool goes_to_stdout);

// Shows a report, and what is to be said about it: each notice once, and the most important last.
// On a terminal they follow the report, where they are seen. They are also told if an error ends
// the report, since they may be its cause.
class Presenter {
 public:
  explicit Presenter(Presentation presentation) : presentation_(presentation) {}
  Presenter(const Presenter&) = delete;
  Presenter& operator=(const Presenter&) = delete;
  ~Presenter() { tell(); }

  // What else could be asked for.
  void hint(const std::vector<std::string>& texts);
  // What limits the report; the later ones matter more, and warnings most.
  void caveat(const std::vector<std::string>& texts);

  void show(std::string_view report);
  void tell();

 private:
  Presentation presentation_;
  std::vector<std::string> hints_;
  std::vector<std::string> caveats_;
};

}  // namespace opsample
