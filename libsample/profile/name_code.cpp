#include "libsample/profile/name_code.h"

#include <algorithm>
#include <atomic>
#include <future>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "libsample/base/error.h"
#include "libsample/base/parallel.h"
#include "libsample/base/text.h"
#include "libsample/profile/call_paths.h"
#include "libsample/profile/code_object_namer.h"
#include "libsample/profile/own_code.h"
#include "libsample/store/source_names.h"
#include "libsample/symbols/image_symbols.h"

namespace opsample {
namespace {

constexpr std::size_t kSitesWorthAThread = 500;
constexpr const char* kGetDebugInfo = "build it with -g, or install its debug package";
constexpr const char* kCutShort =
    "its file is cut short or damaged; give the folder of an intact one with --image-path";

KeptSymbols::key_type key_of(const ImageRow& row) {
  return {row.path, row.identity.build_id, row.identity.content_hash, row.problem + row.anchor};
}

class ImageNamer {
 public:
  ImageNamer(CodeImage& image, const Naming& naming)
      : image_(image),
        naming_(naming),
        wants_lines_(naming.lines &&
                     (!naming.only_own_lines ||
                      (image.row.kind == ImageKind::kElf && !is_installed_path(image.row.path)))) {}

  bool wants_lines() const { return wants_lines_; }

  void open_files(const std::vector<Site*>& sites) {
    const ImageRow& row = image_.row;
    // The kernel's names are in the session; its file adds only lines, and code to disassemble.
    const bool wants_vmlinux =
        wants_lines_ || std::ranges::count(sites, nullptr, &Site::saved_name) > 0;
    if (row.kind == ImageKind::kElf || row.kind == ImageKind::kVdso ||
        (row.kind == ImageKind::kKernel && row.identity.is_known() && wants_vmlinux)) {
      const bool is_skipped =
          naming_.skips_system_code && (row.kind != ImageKind::kElf || is_system_code(row.path));
      if (!image_.symbols && !is_skipped)
        image_.symbols = std::make_shared<ImageSymbols>(row, image_.session_folder, naming_.paths);
    }
  }

  void name(const std::vector<Site*>& sites) {
    image_.why_no_lines = why_no_lines();
    std::vector<Site*> placed;
    for (Site* site : sites) {
      if (image_.symbols) site->address = image_.symbols->address_of(site->offset);
      if (site->address && wants_lines_ && site->code == nullptr) placed.push_back(site);
    }
    std::ranges::sort(placed, {}, &Site::address);
    auto lines =
        std::async(placed.size() < kSitesWorthAThread ? std::launch::deferred : std::launch::async,
                   [&] { return find_lines(placed); });
    CodeObjectNamer code_objects(image_, naming_);
    for (Site* site : sites) {
      if (site->code != nullptr) {
        code_objects.name(*site);
      } else {
        site->frames = {{function_of(*site)}};
      }
    }
    if (wants_lines_ && image_.symbols) add_lines(placed, lines.get());
  }

 private:
  Function* function_of(Site& site) {
    std::optional<FunctionMatch> match;
    if (site.address) match = image_.symbols->function_at(*site.address);
    if (match) site.extent = match->part;

    if (const SymbolRow* saved = site.saved_name) {
      // A JIT compiler's several versions of a function are one; the kernel's statics are not.
      const bool is_generated = image_.row.kind == ImageKind::kAnonymous;
      const std::string_view name = is_generated ? saved->name : plain_name(saved->name);
      const bool by_name = is_generated || name != saved->name;
      return intern(name, by_name ? std::nullopt : std::optional(ElfAddress{raw(saved->offset)}),
                    "");
    }
    if (site.is_ambiguous)
      return intern("", ElfAddress{}, "the JIT map gives the address to several functions");
    if (!match) return intern("", std::nullopt, why_unnamed(site));
    if (match->name.empty()) {
      return intern(
          "", match->entry,
          match->is_plt_stub ? "a PLT stub whose target is not known" : why_unnamed(site));
    }
    Function* function = intern(match->name, match->entry, "", match->is_plt_stub ? "@plt" : "");
    function->unit = match->unit;
    return function;
  }

  Function* intern(std::string_view mangled, std::optional<ElfAddress> address,
                   std::string_view reason, std::string_view suffix = "") {
    Function*& function = functions_[{std::string(mangled.empty() ? reason : mangled), address}];
    if (function == nullptr) {
      function = &image_.functions.emplace_back(Function{&image_, demangled(mangled).append(suffix),
                                                         std::string(mangled).append(suffix),
                                                         std::string(reason), address});
    }
    return function;
  }

  std::string demangled(std::string_view name) const {
    return image_.symbols ? image_.symbols->demangled(name, naming_.demangling)
                          : demangle(name, naming_.demangling);
  }

  std::string why_unnamed(const Site& site) const {
    const ImageRow& row = image_.row;
    if (!row.problem.empty() && !site.address) return row.problem;
    if (image_.recording) return "generated code that was not found in the runtime's jitdump";
    if (row.kind == ImageKind::kAnonymous) return std::string(kNotInAPerfMap);
    if (is_kernel_code(row.kind)) return "kallsyms has no function there";
    if (!image_.symbols) return "it is not a file of code";
    if (!image_.symbols->files().code) return image_.symbols->files().problem;
    if (!site.address) return "its file is damaged: no executable segment holds the address";
    if (row.kind == ImageKind::kVdso) return "the vdso names only the functions that it exports";
    if (image_.symbols->files().has_damaged_code) return kCutShort;
    if (image_.symbols->is_stripped() && image_.symbols->is_go())
      return "Go's table names only its Go code; for the rest, build without -ldflags=-s";
    if (image_.symbols->is_stripped())
      return "it is stripped; install its debug package, or give the unstripped file's folder with "
             "--image-path";
    return "no symbol covers the address";
  }

  std::string why_no_lines() const {
    const ImageRow& row = image_.row;
    const LocatedImage* files = image_.symbols ? &image_.symbols->files() : nullptr;
    if (files != nullptr && files->dwarf() != nullptr)
      return "its debug information has no line for the address";
    if (files != nullptr && files->has_damaged_code) return kCutShort;
    if (files != nullptr && image_.symbols->is_go())
      return "Go's table has lines only for its Go code; for the rest, build without -ldflags='-s "
             "-w'";
    if (row.kind == ImageKind::kKernel && row.problem.empty()) {
      if (files != nullptr && !files->code && files->saw_other_build) {
        return "kallsyms has no lines, and the vmlinux that is installed is another build; install "
               "the debug package of exactly the kernel that was sampled";
      }
      return "kallsyms has no lines; install the kernel's debug package, or record with "
             "--vmlinux=FILE";
    }
    if (image_.recording)
      return "the runtime gives none for its own stubs, for JavaScript that it has not optimized "
             "yet, "
             "nor for Java that it interprets";
    if (row.kind == ImageKind::kAnonymous)
      return "generated code has none; `opreport -l` goes by function";
    if (files == nullptr || row.kind == ImageKind::kVdso)
      return row.problem.empty() ? "it has no debug information" : row.problem;
    if (!files->code) return files->problem;
    return fmt::format("it has no debug information; {}", kGetDebugInfo);
  }

  SourceInfo find_lines(const std::vector<Site*>& sites) const {
    std::vector<ElfAddress> addresses;
    addresses.reserve(sites.size());
    for (const Site* site : sites) addresses.push_back(ElfAddress{site->shown_address()});
    return image_.symbols->source_info(addresses);
  }

  void add_lines(const std::vector<Site*>& sites, const SourceInfo& info) {
    image_.debug_problem = info.problem;

    absl::flat_hash_map<const Function*, SourceLine> declarations;
    for (std::size_t i = 0; i < sites.size(); ++i) {
      const InlineChain& chain = info.chains[i];
      if (chain.empty()) continue;
      const Function* real = &sites[i]->function();
      sites[i]->frames.clear();
      sites[i]->frames.reserve(chain.size());
      for (const SourceFrame& frame : chain) {
        const bool is_real = &frame == &chain.back();
        if (is_real || naming_.inlined)
          sites[i]->frames.push_back({is_real ? real : inlined(frame), frame.position});
      }
      // Assembly declares nothing; its first sampled line stands in.
      if (real->address) {
        declarations.try_emplace(
            real, chain.back().declared.is_known() ? chain.back().declared : chain.back().position);
      }
    }
    for (Function& function : image_.functions) {
      if (const auto known = declarations.find(&function); known != declarations.end())
        function.declared = known->second;
    }
  }

  const Function* inlined(const SourceFrame& frame) {
    // A name that is not mangled, such as "operator()", needs its place to tell it from others.
    const bool is_unique = frame.function.starts_with("_Z") || frame.function.starts_with("_R");
    const Function*& function = inlined_[{frame.function, is_unique ? "" : frame.declared.file,
                                          is_unique ? 0 : frame.declared.line}];
    if (function == nullptr) {
      function = &image_.functions.emplace_back(
          Function{.image = &image_,
                   .name = demangled(frame.function),
                   .mangled = std::string(frame.function),
                   .reason = frame.function.empty() ? "the debug information gives it no name" : "",
                   .declared = frame.declared,
                   .is_inlined = true});
    }
    return function;
  }

  CodeImage& image_;
  const Naming& naming_;
  bool wants_lines_;
  absl::flat_hash_map<std::pair<std::string, std::optional<ElfAddress>>, Function*> functions_;
  absl::flat_hash_map<std::tuple<std::string_view, std::string_view, std::uint32_t>,
                      const Function*>
      inlined_;
};

// The images that are one file at several paths, as in containers, each with its used sites.
using Build = std::vector<std::pair<CodeImage*, std::vector<Site*>>>;

// The most work first.
std::vector<Build> used_builds(Profile& profile, const absl::flat_hash_set<const Site*>& used) {
  std::vector<Build> builds;
  std::map<std::pair<std::string_view, std::string_view>, std::size_t> by_identity;
  for (CodeImage& image : profile.images) {
    std::vector<Site*> sites;
    for (Site& site : image.sites) {
      if (used.contains(&site)) sites.push_back(&site);
    }
    if (sites.empty()) continue;
    const ImageIdentity& identity = image.row.identity;
    const std::size_t index =
        image.row.kind == ImageKind::kElf && identity.is_known()
            ? by_identity.try_emplace({identity.build_id, identity.content_hash}, builds.size())
                  .first->second
            : builds.size();
    builds.resize(std::max(builds.size(), index + 1));
    builds[index].emplace_back(&image, std::move(sites));
  }
  std::ranges::stable_sort(builds, std::greater{}, [](const Build& build) {
    return build.size() * build.front().second.size();
  });
  return builds;
}

// Once one of the images has debug information, the rest share its files, and that is read once.
// Short of that, each may find more beside its own path.
void name_build(const Build& build, const Naming& naming) {
  std::shared_ptr<ImageSymbols> shared;
  std::vector<ElfAddress> addresses;
  for (const auto& [image, sites] : build) {
    if (!image->symbols && !naming.skips_system_code) image->symbols = shared;
    ImageNamer namer(*image, naming);
    namer.open_files(sites);
    if (build.size() == 1 || !image->symbols || image->symbols->files().dwarf() == nullptr)
      continue;
    if (!shared) shared = image->symbols;
    for (const Site* site :
         image->symbols == shared && namer.wants_lines() ? sites : std::span<Site* const>()) {
      if (const auto address = shared->address_of(site->offset)) addresses.push_back(*address);
    }
  }
  std::ranges::sort(addresses);
  addresses.erase(std::ranges::unique(addresses).begin(), addresses.end());
  const std::string problem = addresses.empty() ? "" : shared->source_info(addresses).problem;
  for (const auto& [image, sites] : build) {
    ImageNamer(*image, naming).name(sites);
    if (image->symbols == shared && !problem.empty()) image->debug_problem = problem;
  }
}

}  // namespace

void name_code(Profile& profile, const Naming& naming) {
  absl::flat_hash_set<const Site*> used;
  for_each_used_site(profile, [&](const Site& site) { used.insert(&site); });

  std::vector<Build> builds = used_builds(profile, used);
  raise_descriptor_limit();
  for (const Build& build : builds) {
    for (const auto& [image, sites] : build) {
      if (naming.kept != nullptr) image->symbols = (*naming.kept)[key_of(image->row)];
    }
  }
  std::atomic<std::size_t> done = 0;
  const auto tell = [&] {
    if (naming.progress != nullptr)
      naming.progress->go_on_to(fmt::format("finding {}, {} of {} images done",
                                            naming.lines ? "source lines" : "functions",
                                            done.load(), builds.size()));
  };
  tell();
  parallel_for(builds.size(), [&](std::size_t i) {
    name_build(builds[i], naming);
    ++done;
    tell();
  });
  if (!profile.languages.empty()) join_inlined_functions_of_scripts(profile);
  for (const Build& build : builds) {
    for (const auto& [image, sites] : build) {
      if (naming.kept != nullptr) (*naming.kept)[key_of(image->row)] = image->symbols;
    }
  }
}

void select_symbols(Profile& profile, const Selection& selection) {
  if (!selection.needs_names()) return;
  absl::flat_hash_map<std::pair<const Function*, const Function*>, bool> verdicts;
  std::erase_if(profile.entries, [&](const Entry& entry) {
    const auto [verdict, is_new] =
        verdicts.try_emplace({&entry.site->function(), entry.site->frames.front().function});
    if (is_new) verdict->second = selection.selects(*entry.site);
    return !verdict->second;
  });
  if (!profile.entries.empty() || selection.may_be_empty) return;
  for (const std::string& word : selection.symbols) {
    const auto is_part = [&](const auto& verdict) {
      const std::string name = without_signature(verdict.first.first->name);
      return name.ends_with("::" + word) || name.ends_with("::" + word + "<>");
    };
    if (selection.excluded_symbols.empty() && std::ranges::any_of(verdicts, is_part))
      throw Error("no samples are in the selected functions; -i {} takes in a class or namespace",
                  shell_word("*::" + word + "*"));
  }
  throw Error("no samples are in the selected functions; `opreport -l` lists those that have some");
}

}  // namespace opsample
