#include "libsample/profile/runtimes.h"

#include <algorithm>
#include <array>

#include <absl/container/flat_hash_set.h>

#include "libsample/base/text.h"
#include "libsample/profile/waits.h"

namespace opsample {
namespace {

// The image that runs a script, if this call shows it. Bytecode is the caller of its interpreter,
// and generated code is called by its virtual machine.
const CodeImage* runtime_at(const Caller& caller, const Site& callee, bool follows_native_code) {
  if (caller.site == nullptr) return nullptr;
  const CodeObject* calling = caller.site->code;
  if (calling == nullptr)
    return callee.code != nullptr && callee.code->row.address ? caller.site->image : nullptr;
  // Where the native stack was cut, the outer bytecode frames stand before whatever is left of it.
  const bool is_in_place =
      follows_native_code || (!callee.frames.empty() && callee.function().name == kEvaluationLoop);
  return calling->is_bytecode() && is_in_place ? callee.image : nullptr;
}

absl::flat_hash_set<const CodeImage*> runtimes_in_stacks(const Profile& profile) {
  absl::flat_hash_set<const CodeImage*> images;
  std::vector<bool> follows_native_code(profile.callers.size());
  for (const Caller& caller : profile.callers) {
    if (caller.parent == nullptr) continue;
    const bool does_parent = follows_native_code[caller.parent->index];
    follows_native_code[caller.index] = does_parent || caller.site->code == nullptr;
    images.insert(runtime_at(*caller.parent, *caller.site, does_parent));
  }
  for (const Entry& entry : profile.entries) {
    if (entry.callers != nullptr)
      images.insert(
          runtime_at(*entry.callers, *entry.site, follows_native_code[entry.callers->index]));
  }
  return images;
}

// "/opt/python/lib/" for /opt/python/bin/python3; empty if it is not laid out like that.
std::string library_folder_of(std::string_view runtime) {
  for (const std::string_view folder : {"/lib/", "/bin/"}) {
    if (const std::size_t at = runtime.rfind(folder); at != std::string_view::npos)
      return std::string(runtime.substr(0, at)) + "/lib/";
  }
  return {};
}

}  // namespace

std::optional<Language> runtime_by_name(std::string_view path) {
  constexpr auto kNames =
      std::to_array<std::pair<const char*, Language>>({{"python", Language::kPython},
                                                       {"python[23]", Language::kPython},
                                                       {"python[23].[0-9]*", Language::kPython},
                                                       {"libpython[23]*.so*", Language::kPython},
                                                       {"node", Language::kJavaScript},
                                                       {"nodejs", Language::kJavaScript},
                                                       {"libnode.so*", Language::kJavaScript},
                                                       {"java", Language::kJava},
                                                       {"libjvm.so", Language::kJava}});
  const std::string_view name = base_name(path);
  for (const auto& [pattern, language] : kNames) {
    if (name.starts_with(pattern[0]) && glob_matches(pattern, name)) return language;
  }
  return std::nullopt;
}

void find_runtimes(Profile& profile) {
  const auto in_stacks = runtimes_in_stacks(profile);
  std::set<std::string> folders;
  for (CodeImage& image : profile.images) {
    if (image.row.kind != ImageKind::kElf) continue;
    const bool has_its_name = runtime_by_name(image.row.path).has_value();
    if (has_its_name) folders.insert(library_folder_of(image.row.path));
    // One wrongly walked stack must not take the C library out of all the others.
    if (has_its_name || (in_stacks.contains(&image) && !is_waiting_machinery({.image = &image})))
      image.role = CodeImage::Role::kRuntime;
  }
  folders.erase("");
  for (CodeImage& image : profile.images) {
    const auto holds_it = [&](const std::string& folder) {
      return image.row.path.starts_with(folder);
    };
    if (image.row.kind == ImageKind::kElf && image.role == CodeImage::Role::kOther &&
        std::ranges::any_of(folders, holds_it))
      image.role = CodeImage::Role::kRuntimesLibrary;
  }
}

}  // namespace opsample
