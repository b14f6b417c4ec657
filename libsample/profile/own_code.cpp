#include "libsample/profile/own_code.h"

#include <algorithm>
#include <array>

#include "libsample/base/text.h"
#include "libsample/profile/call_paths.h"
#include "libsample/profile/frame_matcher.h"
#include "libsample/profile/table.h"
#include "libsample/profile/waits.h"
#include "libsample/store/source_names.h"
#include "libsample/symbols/demangle.h"

namespace opsample {
namespace {

// Beside the system's own, which is_system_code knows.
constexpr auto kInstalledPrefixes = std::to_array<std::string_view>(
    {"/usr/local/go/", "/usr/src/debug/", "/usr/src/rustc-", "/opt/ros/", "/opt/rh/", "/opt/conda/",
     "/gnu/store/", "/var/lib/flatpak/", "/var/lib/snapd/"});
constexpr auto kPackageFolders = std::to_array<std::string_view>(
    {"/.cargo/",        "/.rustup/",       "/cargo/registry/",  "/pkg/mod/",    "/.conan/",
     "/.conan2/",       "/vcpkg/",         "/vcpkg_installed/", "/_deps/",      "/spack/opt/",
     "/site-packages/", "/dist-packages/", "/node_modules/",    "/.nvm/",       "/.pyenv/",
     "/.sdkman/",       "/.m2/",           "/.gradle/",         "/.opam/",      "/.linuxbrew/",
     "/.conda/",        "/anaconda3/",     "/miniconda3/",      "/miniforge3/", "/micromamba/",
     "/.pixi/"});

bool may_hold_own_code(const Function& function) {
  const ImageRow& image = function.image->row;
  // A runtime's map gives generated code no file to judge it by.
  if (image.kind == ImageKind::kAnonymous) return !function.name.empty();
  return image.kind == ImageKind::kElf && !is_installed_path(image.path);
}

// What the compiler and the linker put into every program.
bool comes_with_the_toolchain(const Function& function) {
  return is_standard_library(function) || function.name == "_start" ||
         function.name.ends_with("@plt");
}

std::string brief_name(const Function& function) {
  if (function.name.empty()) return std::string(base_name(function.image->row.path));
  std::string name = function.is_inlined || function.name != function.mangled
                         ? without_signature(function.name)
                         : function.name;
  if (name.ends_with("@plt")) name.resize(name.rfind('@'));
  for (auto at = name.find("<>"); at != std::string::npos; at = name.find("<>", at))
    name.erase(at, 2);
  return name;
}

const Site* add_stand_in(Profile& profile) {
  CodeImage& image = profile.images.emplace_back(CodeImage{{.path = std::string(kNoOwnCode)}});
  image.why_no_lines = "no frame of the stack is in your own code";
  const Function& function = image.functions.emplace_back(Function{&image, image.row.path});
  return &image.sites.emplace_back(Site{.image = &image, .frames = {{&function}}});
}

}  // namespace

bool is_installed_path(std::string_view path) {
  return is_system_code(path) || is_system_header(path) ||
         std::ranges::any_of(kInstalledPrefixes,
                             [&](std::string_view start) { return path.starts_with(start); }) ||
         std::ranges::any_of(kPackageFolders, [&](std::string_view folder) {
           return path.find(folder) != std::string_view::npos;
         });
}

OwnCode::OwnCode(const Profile& profile, const std::string& pattern)
    : has_pattern_(!pattern.empty()) {
  absl::flat_hash_map<const Function*, Frame> frames;
  for_each_used_site(profile, [&](const Site& site) {
    for (const Frame& frame : site.frames) frames.try_emplace(frame.function, frame);
  });
  if (has_pattern_) {
    FrameMatcher matcher({pattern}, "--own-code");
    for (const auto& [function, frame] : frames) {
      if (!is_stand_in(*function) && matcher.matches(frame)) functions_.insert(function);
    }
    return;
  }
  std::vector<const Function*> without_files;
  absl::flat_hash_set<const CodeImage*> with_own_files;
  for (const auto& [function, frame] : frames) {
    if (!may_hold_own_code(*function)) continue;
    const std::string_view file =
        function->declared.file.empty() ? frame.position.file : function->declared.file;
    if (file.empty()) {
      without_files.push_back(function);
    } else if (!is_installed_path(file)) {
      functions_.insert(function);
      with_own_files.insert(function->image);
    }
  }
  // In a program that was built with -g, code without a file has been linked in from elsewhere.
  for (const Function* function : without_files) {
    if (!with_own_files.contains(function->image) && !comes_with_the_toolchain(*function))
      functions_.insert(function);
  }
}

std::string_view OwnCode::destination_of(const Entry& entry) const {
  if (entry.state != ThreadState::kRunning) return state_name(entry.state);
  const CodeImage* sampled = entry.site->image;
  const Function* entered = nullptr;
  const Function* owner = nullptr;
  bool has_left_image = false;
  for_each_frame(entry, [&](const Frame& frame, const Site& site) {
    if (owner != nullptr) return;
    if (has(*frame.function)) owner = frame.function;
    has_left_image |= site.image != sampled;
    if (owner == nullptr && !has_left_image) entered = frame.function;
  });
  if (entered == nullptr) return "self";
  if (is_kernel_code(sampled->row.kind) &&
      (owner == nullptr || !is_kernel_code(owner->image->row.kind)))
    return "kernel";
  // Nothing called into a program that is not the user's.
  if (owner == nullptr) return base_name(sampled->row.path);
  const auto [name, is_new] = brief_names_.try_emplace(entered);
  if (is_new) name->second = brief_name(*entered);
  return name->second;
}

void charge_own_code(Profile& profile, const OwnCode& own) {
  // Threads and times repeat the same few stacks.
  absl::flat_hash_map<std::tuple<const Site*, const Caller*, ThreadState>, const std::string*> seen;
  for (Entry& entry : profile.entries) {
    const std::string*& destination = seen[{entry.site, entry.callers, entry.state}];
    if (destination == nullptr)
      destination = &*profile.destinations.emplace(own.destination_of(entry)).first;
    entry.destination = destination;
  }
  remove_frames(profile, [&](const Frame& frame) {
    return !own.has(*frame.function) && !is_stand_in(*frame.function);
  });
  for (CodeImage& image : profile.images) {
    for (Site& site : image.sites) {
      for (Frame& frame : site.frames) {
        if (!own.has(frame.position)) frame.position = {};
      }
    }
  }
  const Site* stand_in = nullptr;
  for (Entry& entry : profile.entries) {
    if (!entry.site->frames.empty()) continue;
    if (stand_in == nullptr) stand_in = add_stand_in(profile);
    entry.site = stand_in;
  }
}

}  // namespace opsample
