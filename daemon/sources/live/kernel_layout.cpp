#include "daemon/sources/live/kernel_layout.h"

#include "daemon/images/kernel_symbols.h"
#include "daemon/sources/image_names.h"
#include "libsample/base/error.h"
#include "libsample/control/settings.h"

namespace opsample {
namespace {

constexpr const char* kAnchor = "_stext";

void check_vmlinux(const std::string& path, const std::string& running_build_id) {
  const Fd file = open_regular(path);
  if (!file)
    throw Error("cannot read {}: {}; correct it, or use --vmlinux=auto", path, open_failure());
  if (!is_elf(file)) {
    throw Error(
        "{} is not an ELF file (a vmlinuz is compressed); give the vmlinux, or use --vmlinux=auto",
        path);
  }
  if (running_build_id.empty()) {
    throw Error("the running kernel has no build ID to check {} against; use --vmlinux=auto", path);
  }
  if (build_id_of(file) != running_build_id) {
    throw Error("{} is not the running kernel, whose build ID is {}; use --vmlinux=auto", path,
                running_build_id);
  }
}

}  // namespace

KernelLayout::KernelLayout(const std::string& vmlinux, std::vector<std::string>& notices) {
  if (vmlinux == kNoVmlinux) {
    core_ = make_no_vmlinux();
    return;
  }
  const std::string build_id = running_kernel_build_id();
  const bool has_file = vmlinux != kAutomaticVmlinux;
  if (has_file) check_vmlinux(vmlinux, build_id);
  const auto start = KernelSymbols::peek(kAnchor);
  if (!start) {
    const std::string why =
        "/proc/kallsyms hides the kernel's addresses; record with CAP_SYSLOG (as root has) and "
        "kernel.kptr_restrict below 2";
    notices.push_back("kernel samples get no names: " + why);
    core_ = make_bucket(ImageKind::kKernel, "vmlinux", why);
    return;
  }
  core_ = make_image(ImageKind::kKernel, has_file ? vmlinux : "vmlinux");
  core_->row.identity.build_id = build_id;
  core_->row.anchor = kAnchor;
  core_->base = *start;
}

Mapped KernelLayout::core() const {
  return {.in_kernel = true, .mapping = {.range = {core_->base, core_->base}, .image = core_}};
}

std::vector<Mapped> KernelLayout::module_changes(std::string_view modules) {
  std::map<RuntimeAddress, Module> loaded;
  for (const ListedModule& module : parse_modules(modules))
    loaded[module.base] = {module.name, module.size};
  // Since Linux 6.4 the size includes data that lies elsewhere, so it may reach into the next.
  const auto range_in = [](const auto& all, RuntimeAddress base, const Module& module) {
    const auto next = all.upper_bound(base);
    const RuntimeAddress end = base + module.second;
    return Range<RuntimeAddress>{base, next == all.end() ? end : std::min(end, next->first)};
  };
  const auto is_in = [](const auto& all, RuntimeAddress base, const Module& module) {
    return all.contains(base) && all.at(base) == module;
  };
  std::vector<Mapped> changes;
  for (const auto& [base, module] : modules_) {
    if (is_in(loaded, base, module)) continue;
    changes.push_back({.in_kernel = true, .mapping = {range_in(modules_, base, module)}});
  }
  for (const auto& [base, module] : loaded) {
    if (is_in(modules_, base, module)) continue;
    auto image = make_image(ImageKind::kModule, module.first);
    image->base = base;
    changes.push_back({.in_kernel = true, .mapping = {range_in(loaded, base, module), {}, image}});
  }
  modules_ = std::move(loaded);
  return changes;
}

}  // namespace opsample
