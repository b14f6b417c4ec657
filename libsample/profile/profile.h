#pragma once

// The model that every report prints: sessions, selected and named.

#include <array>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "libsample/profile/code_object.h"
#include "libsample/store/rows.h"
#include "libsample/symbols/source_location.h"

namespace opsample {

class ImageSymbols;
struct CodeImage;

struct Function {
  const CodeImage* image = nullptr;
  std::string name{};  // demangled; empty if it has none
  std::string mangled{};
  std::string reason{};                 // why it has no name
  std::optional<ElfAddress> address{};  // none for an inlined function, or for an image's remainder
  SourceLine declared{};
  bool is_inlined = false;
  std::string_view unit{};             // of a static function: its source file, by the symbol table
  std::optional<Language> language{};  // if it comes from code objects
};

struct Frame {
  const Function* function = nullptr;
  SourceLine position{};
};

// A sampled place, or one that a stack passes through.
struct Site {
  const CodeImage* image = nullptr;
  FileOffset offset{};
  const SymbolRow* saved_name = nullptr;
  bool is_ambiguous = false;
  const CodeObject* code = nullptr;

  // Filled in by name_code.
  std::optional<ElfAddress> address{};
  Range<ElfAddress> extent{};   // of the piece of the function that holds it
  std::vector<Frame> frames{};  // inlined functions, the innermost first; then the real one

  const Function& function() const { return *frames.back().function; }
  std::uint64_t shown_address() const { return address ? raw(*address) : raw(offset); }
};

// One build at one path, however many runs and sessions sampled it. A script's file is an image
// too, of the kind kCode, with all of its code objects.
struct CodeImage {
  enum class Role {
    kOther,
    kRuntime,          // an interpreter or a virtual machine
    kRuntimesLibrary,  // installed with one
  };
  // The first run of the session that its code objects come from.
  struct Recording {
    WallTime started{};
    std::string machine{};
    bool is_one_of_several = false;
  };

  ImageRow row;
  std::string session_folder{};
  std::string build_mark{};  // tells it from the other builds at its path, if there are any
  std::deque<Site> sites{};
  std::deque<SymbolRow> saved_names{};
  std::deque<CodeObject> code_objects{};  // those that have sites
  std::optional<Recording> recording{};   // only where there are code objects
  Role role = Role::kOther;               // filled in by find_runtimes

  // Filled in by name_code.
  std::shared_ptr<ImageSymbols> symbols{};
  std::deque<Function> functions{};
  std::string why_no_lines{};
  std::string debug_problem{};
};

inline bool is_script(const CodeImage& image) { return image.row.kind == ImageKind::kCode; }

// Images share a header. But two builds of one program may have had different sources, and two
// programs may each have a "main.c".
inline std::array<std::string_view, 3> source_identity(std::string_view path,
                                                       const CodeImage& image) {
  const bool is_unique = path.starts_with('/') || image.recording;  // Java's begin with the package
  return {path, image.build_mark, is_unique ? "" : std::string_view(image.row.path)};
}

inline constexpr std::string_view kTruncated = "[truncated]";
inline constexpr std::string_view kNoOwnCode = "[no own code]";
inline constexpr std::string_view kNoScript = "[no script]";
// Whether it is no code, but marks a stack that is cut or has none of the user's frames.
inline bool is_stand_in(const CodeImage& image) {
  return image.row.path == kTruncated || image.row.path == kNoOwnCode ||
         image.row.path == kNoScript;
}
inline bool is_stand_in(const Function& function) { return is_stand_in(*function.image); }

// A stretch of time, counted from the start of its session.
struct Interval {
  Nanoseconds start{};
  Nanoseconds end{};

  Nanoseconds length() const { return end - start; }
};

// When a process's allocations were followed.
struct HeapSpan {
  Interval time{};
  bool has_ended = false;  // the process, and not just the recording
};

// The machine that a run was recorded on.
struct Origin {
  std::string host;
  std::vector<std::string> labels{};  // KEY=VALUE, in order
  std::string all_labels{};           // as one text
};

// Who was running. Only `application` and the process are known unless threads were asked for.
struct Task {
  const CodeImage* application = nullptr;
  Pid pid{};
  std::string process_name{};
  std::string command{};  // empty if it was not read
  Tid tid{};
  std::string thread_name{};
  std::string cgroup{};
  ThreadId row{};                  // of a thread's several names, the latest has the highest
  Nanoseconds running{};           // measured, in a session with waits
  HeapSpan heap{};                 // only where changes of the heap were asked for
  const Origin* origin = nullptr;  // only where hosts or labels were asked for
};

// A node in the tree of stacks. A root has no parent, and has a site only if its stacks were cut:
// one whose function is called "[truncated]".
struct Caller {
  const Caller* parent = nullptr;
  const Site* site = nullptr;
  StackEnding ending{};
  std::uint32_t index = 0;  // among its profile's, for tables that are quicker than hashing
};

// System calls or disk requests that are alike. Their entry has their number and their time, and
// the place of the longest.
struct Operation {
  std::string name;
  std::string device;                 // empty for a system call
  const TargetRow* target = nullptr;  // null if there is none, or it is not known
  std::string outcome;
  int bucket = 0;
  std::uint64_t bytes = 0;
  Nanoseconds longest{};
};

struct Entry {
  std::size_t column = 0;
  const Task* task = nullptr;
  Cpu cpu = kUnknownCpu;
  const Site* site = nullptr;
  const Caller* callers = nullptr;  // null if no stack was recorded or asked for
  Cost cost{};
  std::uint32_t run = 0;    // runs are numbered from 0 through all sessions
  std::uint32_t slice = 0;  // among the profile's, if times were asked for
  ThreadState state = ThreadState::kRunning;
  // Where the cost went, if it has been charged to the user's own code: "malloc", "kernel".
  const std::string* destination = nullptr;
  const Operation* operation = nullptr;  // only with Detail::operations
};

struct Loss {
  std::uint64_t samples = 0;
  Nanoseconds duration{};
  std::uint64_t incidents = 0;
};

// The part of the time in which the event had a counter; 1 unless it had to share one.
inline double running_share(const EventRow& event) {
  constexpr double kAsGoodAsAll = 0.99;
  const double share =
      event.running.count() > 0 ? in_seconds(event.running) / in_seconds(event.enabled) : 1;
  return share < kAsGoodAsAll ? share : 1;
}

// A CPU, a process or a thread whose samples have a column of their own.
struct Part {
  enum class Kind { kCpu, kProcess, kThread };
  Kind kind;
  int id;
};

// What a report has a column of figures for. That is usually the events of one name, over all runs.
// With --separate it is one CPU's or task's part of an event, and in a comparison one run's.
struct Column {
  EventRow row;  // the first run's, with the counts and times of all
  std::uint64_t stored = 0;
  std::uint64_t idle = 0;  // 0 if idle time is among the entries
  std::map<LossCause, Loss> losses{};
  std::set<std::uint32_t> runs{};  // those that recorded it
  // Reports give its time, since a count of waits or of calls says little.
  bool shows_time = row.kind == EventKind::kWaits || row.is_of_operations();
  bool counts_operations = false;  // its samples are those, and not their stacks
  std::optional<Part>
      part{};  // if the profile's one event has been parted; the figures are the whole's

  // Its entries have the states of threads.
  bool has_waits() const { return shows_time && !row.is_of_operations(); }
  // Reports give its weight in place of its samples.
  bool shows_weight() const { return shows_time || row.is_of_heap(); }
  double running_share() const { return opsample::running_share(row); }
  std::uint64_t lost() const {
    std::uint64_t samples = 0;
    for (const auto& [cause, loss] : losses) samples += loss.samples;
    return samples;
  }
};

// One cost for each of the profile's columns.
using Costs = std::vector<Cost>;

using CostsView = std::span<const Cost>;

inline void add_costs(Costs& sum, CostsView more) {
  if (sum.size() < more.size()) sum.resize(more.size());
  for (std::size_t i = 0; i < more.size(); ++i) sum[i] += more[i];
}

// Its parts point at one another, so it can be moved but not copied.
struct Profile {
  Profile() = default;
  Profile(Profile&&) = default;
  Profile& operator=(Profile&&) = default;

  std::vector<RunRow> runs;
  std::vector<Column> columns;
  std::deque<CodeImage> images;
  std::deque<Origin> origins;
  std::deque<Task> tasks;
  std::deque<Caller> callers;  // each after its parent
  std::vector<Entry> entries;  // what was selected
  std::set<std::string> destinations;
  std::deque<Operation> operations;
  std::deque<TargetRow> targets;
  std::vector<std::string> notices;
  std::vector<std::string> missing_images;  // that were selected, if the selection may be empty
  std::set<Language> languages;             // of the scripts in the sessions
  std::set<std::string> named_scripts;      // their files, if the selection names no other image
  ShownFrames frames = ShownFrames::kNative;
  bool has_allocations = false;  // in the sessions, whatever is selected
  bool is_of_fleet = false;      // its runs stand for hosts, or for groups of them

  // Several sessions lie over one another, each from its own start.
  WallTime origin{};  // the start of the first session that the time range reaches
  std::size_t sessions = 0;
  Nanoseconds recorded{};  // the length of the longest
  Interval time{};         // the part that was really read
  bool is_time_selected = false;
  std::vector<Interval> slices;

  // The column's selected samples, by how their stacks ended. Those without one are left out.
  std::map<StackEnding, std::uint64_t> stack_endings(std::size_t column) const {
    std::map<StackEnding, std::uint64_t> samples;
    for (const Entry& entry : entries) {
      if (entry.column == column && entry.callers != nullptr)
        samples[entry.callers->ending] += entry.cost.samples;
    }
    return samples;
  }

  Costs total() const {
    Costs sum(columns.size());
    for (const Entry& entry : entries) sum[entry.column] += entry.cost;
    return sum;
  }
};

}  // namespace opsample
