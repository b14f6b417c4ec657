#pragma once

#include <optional>
#include <string>
#include <vector>

#include "libsample/base/file.h"
#include "libsample/events/event.h"

namespace opsample {

class Tracepoints {
 public:
  // Without a folder, it looks for tracefs. Root gets a mount of its own if there is none.
  explicit Tracepoints(std::string folder = {});

  // Empty if tracepoints can be used; else the cause and the cure.
  const std::string& problem() const { return problem_; }
  // "system:name", sorted.
  std::vector<std::string> names(const std::string& pattern = "*:*") const;
  EventCode code_of(const std::string& name) const;
  // Where a field lies in the tracepoint's raw data; nothing if it has no such field.
  std::optional<std::size_t> offset_of(const std::string& name, std::string_view field) const;

 private:
  Fd mount_;
  std::string folder_;
  std::string problem_;
};

}  // namespace opsample
