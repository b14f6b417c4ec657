#include "daemon/images/running_kernel.h"

#include "libsample/base/format.h"
#include "libsample/base/text.h"

namespace opsample {
namespace {

constexpr PrivateCache::Shelf kKernelShelf{"kernel", 1, 16 << 20};
constexpr PrivateCache::Shelf kModuleShelf{"module", 64, 2 << 20};

}  // namespace

// Empty if this boot can't be told from another.
std::string RunningKernel::key_for(std::string_view code) const {
  const std::string boot = read_kernel_file(root_ + "/proc/sys/kernel/random/boot_id");
  if (trim(boot).empty()) return {};
  // A container's boot ID may be made up, so the kernel's build ID, among its notes, is in it too.
  return fmt::format("{} {} {} {}", KernelSymbols::kPackingVersion, trim(boot),
                     hex_string(read_kernel_file(root_ + "/sys/kernel/notes")), code);
}

KernelSymbols RunningKernel::core() {
  const auto start = KernelSymbols::peek("_stext", root_ + kKallsyms);
  if (!start) return {};
  const std::string key = key_for("");
  if (auto packed = cache_.find(kKernelShelf, key)) {
    if (auto symbols = KernelSymbols::unpack(std::move(*packed), "", *start); !symbols.empty())
      return symbols;
  }
  KernelSymbols symbols =
      everything_.empty() ? KernelSymbols::load_core(root_ + kKallsyms) : everything_;
  if (!key.empty()) cache_.store(kKernelShelf, key, symbols.pack("", *start));
  return symbols;
}

KernelSymbols RunningKernel::with_idle_code() {
  // ACPI's is the one idle driver that may be a module.
  return loaded_modules().contains("processor") ? everything() : core();
}

std::optional<KernelSymbols> RunningKernel::module(const std::string& name, RuntimeAddress base) {
  const std::uint64_t loading = loading_of(name);
  const bool is_known_loading = loading != 0 && loaded_modules()[name] == base;
  const std::string build = hex_string(
      read_kernel_file(fmt::format("{}/sys/module/{}/notes/.note.gnu.build-id", root_, name)));
  const std::string key = key_for(fmt::format("{} {} {}", name, loading, build));
  std::optional<std::string> packed;
  if (is_known_loading) packed = cache_.find(kModuleShelf, key);
  if (!packed) {
    if (everything().empty()) return std::nullopt;
    packed = everything_.pack(name, base);
    if (is_known_loading && !key.empty() && !packed->empty() &&
        loadings_in_everything_[name] == loading && loading_of(name) == loading)
      cache_.store(kModuleShelf, key, *packed);
  }
  return KernelSymbols::unpack(std::move(*packed), name, base);
}

const KernelSymbols& RunningKernel::everything() {
  if (everything_.empty()) {
    loadings_in_everything_.clear();
    for (const auto& [name, base] : loaded_modules())
      loadings_in_everything_[name] = loading_of(name);
    everything_ = KernelSymbols::load(root_ + kKallsyms);
  }
  return everything_;
}

std::uint64_t RunningKernel::loading_of(const std::string& module) const {
  return open_directory(root_ + "/sys/module/" + module).status().st_ino;
}

std::map<std::string, RuntimeAddress> RunningKernel::loaded_modules() const {
  constexpr std::size_t kLongestList = 16 << 20;
  const auto list = read_all(open_at(AT_FDCWD, root_ + "/proc/modules", O_RDONLY), kLongestList);
  std::map<std::string, RuntimeAddress> bases;
  for (const ListedModule& module : parse_modules(list.value_or("")))
    bases[module.name] = module.base;
  return bases;
}

}  // namespace opsample
