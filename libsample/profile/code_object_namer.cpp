#include "libsample/profile/code_object_namer.h"

namespace opsample {

void CodeObjectNamer::name(Site& site) {
  const CodeObject& code = *site.code;
  if (const ElfAddress address{raw(site.offset)}; code.extent().contains(address)) {
    site.address = address;
    site.extent = code.extent();
  }
  site.frames.clear();
  const InlineChain chain = code.chain_at(site.offset);
  for (const SourceFrame& frame : chain) {
    const bool is_inlined = &frame != &chain.back();
    if (is_inlined && !(naming_.lines && naming_.inlined)) continue;
    site.frames.push_back({intern(code.row.language, frame, is_inlined),
                           naming_.lines ? frame.position : SourceLine{}});
  }
}

const Function* CodeObjectNamer::intern(Language language, const SourceFrame& frame,
                                        bool is_inlined) {
  const Function*& function =
      functions_[{language, frame.function, frame.declared.file, frame.declared.line, is_inlined}];
  if (function != nullptr) return function;
  const std::string name(frame.function.empty() && language != Language::kStub ? "(anonymous)"
                                                                               : frame.function);
  return function = &image_.functions.emplace_back(Function{
             .image = &image_,
             .name = name,
             .mangled = name,
             .reason = name.empty() ? "its entry in the runtime's jitdump had not been read" : "",
             .declared = frame.declared,
             .is_inlined = is_inlined,
             .language = language});
}

void join_inlined_functions_of_scripts(Profile& profile) {
  absl::flat_hash_map<std::string_view, CodeImage*> scripts;
  for (CodeImage& image : profile.images) {
    if (is_script(image)) scripts[image.row.path] = &image;
  }
  absl::flat_hash_map<std::pair<std::string_view, std::string_view>, const Function*> joined;
  const auto join = [&](const Function*& function) {
    const auto home = scripts.find(function->declared.file);
    if (!function->is_inlined || home == scripts.end()) return;
    const Function*& one = joined[{function->name, function->declared.file}];
    if (one == nullptr) {
      Function& copy = home->second->functions.emplace_back(*function);
      copy.image = home->second;
      one = &copy;
    }
    function = one;
  };
  for (CodeImage& image : profile.images) {
    if (!is_script(image)) continue;
    for (Site& site : image.sites) {
      for (Frame& frame : site.frames) join(frame.function);
    }
  }
}

}  // namespace opsample
