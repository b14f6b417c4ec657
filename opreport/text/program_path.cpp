#include "opreport/text/program_path.h"

#include "libsample/base/text.h"
#include "libsample/profile/call_paths.h"
#include "libsample/profile/waits.h"
#include "libsample/render/labels.h"
#include "opreport/export/data_fields.h"

namespace opsample {

ProgramPath path_of(const Entry& entry) {
  ProgramPath path;
  for_each_frame(entry, [&](const Frame& frame, const Site&) {
    if (!is_waiting_machinery(*frame.function) && !is_system_header(frame.position.file) &&
        frame.function->name != "_start")
      path.emplace_back(frame.function, frame.position);
  });
  if (path.empty()) path.emplace_back(&entry.site->function(), SourceLine{});
  return path;
}

void move_to_paths(Profile& profile) {
  for (Entry& entry : profile.entries) {
    Entry outer = entry;
    while (is_waiting_machinery(outer.site->function()) && outer.callers != nullptr &&
           outer.callers->parent != nullptr) {
      outer.site = outer.callers->site;
      outer.callers = outer.callers->parent;
    }
    if (!is_waiting_machinery(outer.site->function()) && outer.site->function().name != "_start")
      entry = outer;
  }
}

std::string path_label(const ProgramPath& path, bool full_paths) {
  constexpr std::size_t kMostFrames = 4;
  std::vector<std::string> frames;
  for (const auto& [function, line] : path) {
    if (frames.size() == kMostFrames) return join(frames, " < ") + " < ...";
    frames.push_back(short_label(*function) + (line.is_known() && frames.size() < 2
                                                   ? " at " + line_label(line, full_paths)
                                                   : ""));
  }
  return join(frames, " < ");
}

std::vector<Fields> path_fields(const ProgramPath& path) {
  std::vector<Fields> frames;
  for (const auto& [function, line] : path) {
    add_function_fields(frames.emplace_back(), function);
    frames.back().add_line(line, *function->image);
  }
  return frames;
}

}  // namespace opsample
