#pragma once

#include "libsample/query/comparison_options.h"

namespace opsample {

// What a page shows: one profile, or a comparison.
struct PageSubject {
  // What one of the profile's columns is.
  struct Series {
    std::size_t event;  // among the page's
    bool is_old;
    const Profile* side;
  };

  const Profile& profile;  // of a comparison, the joined one
  SourceFiles& sources;
  bool with_source;
  std::string command_line;  // which says what was selected
  std::vector<std::string> caveats;
  std::optional<std::string> own_code{};  // the pattern, if the switch is to begin on
  const Comparison* comparison = nullptr;
  const ComparisonRequest* request = nullptr;
  const Profile* live_heap = nullptr;   // its changes over time
  std::optional<Profile> operations{};  // with their times, and the stacks of the longest

  const Profile& new_side() const {
    return comparison != nullptr ? comparison->new_side() : profile;
  }
  std::vector<Series> columns() const;
};

struct Page {
  std::string html;
  std::vector<std::string> problems;  // that whoever makes the page can put right
};

// The data of a page, without the viewer.
std::string page_data(const PageSubject& subject);
// Such data for the frames that a page can switch to.
using OtherFrames = std::map<ShownFrames, std::string>;

// One file with the viewer and the profile, which needs nothing else. The profile must have its
// stacks, threads, times and lines.
Page html_page(const PageSubject& subject, const OtherFrames& others);

}  // namespace opsample
