#pragma once

#include "libsample/annotate/source_files.h"
#include "libsample/profile/name_code.h"
#include "libsample/profile/selection.h"

namespace opsample {

enum class Subject { kFunctions, kImages, kProcesses, kThreads, kCallers, kSource };

// A function, by what stays the same from one reading of the session to the next.
struct FunctionName {
  std::string image;
  std::string label;
  std::optional<ElfAddress> address;

  bool operator==(const FunctionName&) const = default;
};

// What a screen is about.
struct Query {
  Subject subject = Subject::kFunctions;
  std::string narrowed_to{};  // in words; empty if the three below are
  std::optional<Pid> pid{};
  std::optional<Tid> tid{};
  std::string image{};
  FunctionName function{};  // whose callers or source
};

// What holds for every screen.
struct Focus {
  TimeRange time;
  std::size_t event = 0;  // counted round the session's events
  bool kernel = true;
  bool user = true;
  EventKind first_kind = EventKind::kSamples;  // `event` counts from the first of this kind
  bool own_code = false;
  std::string own_code_pattern{};
};

struct ScreenRow {
  std::string text;
  double percent = 0;
  std::string identity{};           // by which the cursor stays on it
  std::optional<Query> leads_to{};  // on Enter
};

struct Screen {
  std::string summary;
  std::string subject{};
  std::string titles{};
  std::vector<ScreenRow> rows{};
  std::size_t first_choice = 0;
  TimeSpan span{};  // that was read
};

// Reads the session anew for each screen, and keeps the images' files open in between.
class ScreenMaker {
 public:
  ScreenMaker(std::string session_file, Naming naming, SourcePaths sources, ShownFrames frames);

  // If the session can't be read just now, the screen says why.
  Screen make(const Query& query, const Focus& focus);

 private:
  Profile load(const Query& query, const Focus& focus);
  void fill(Screen& screen, Profile& profile, const Query& query, const Focus& focus);

  std::string file_;
  Naming naming_;
  SourcePaths sources_;
  ShownFrames frames_;
  KeptSymbols symbols_;
};

}  // namespace opsample
