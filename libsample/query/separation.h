#pragma once

#include "libsample/cli/options.h"
#include "libsample/profile/load_profile.h"

namespace opsample {

// OProfile's columns for each CPU or task, in the text reports of a session that was recorded with
// --separate.
class Separation {
 public:
  Separation() = default;
  // By what the sessions were recorded with, less what --merge names.
  Separation(const std::vector<std::string>& session_files, const Arguments& arguments);

  // Adds what the profile must tell apart.
  Detail widen(Detail detail) const;
  // Makes an event of each part. Where columns can't show them, it says so and changes nothing.
  void apply(Profile& profile) const;

 private:
  bool by_cpu_ = false;
  std::optional<Part::Kind> by_task_;
};

// Whether --merge names this, or all. Throws for a word that --merge doesn't take.
bool merges(const Arguments& arguments, std::string_view what);

}  // namespace opsample
