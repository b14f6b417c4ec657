#include "daemon/sources/image_names.h"

#include "libsample/base/format.h"

namespace opsample {

bool is_anonymous(std::string_view path) {
  return path.empty() || path == "//anon" || path == "[heap]" || path.starts_with("[stack") ||
         path.starts_with("[anon") || path.starts_with("/anon_hugepage") ||
         path.starts_with("/dev/zero") || path.starts_with("/SYSV");
}

std::string without_deleted_suffix(std::string_view path) {
  if (path.ends_with(kDeletedSuffix)) path.remove_suffix(kDeletedSuffix.size());
  return std::string(path);
}

std::shared_ptr<Image> make_anonymous_image(Pid pid, std::string_view file_path) {
  auto image =
      make_image(ImageKind::kAnonymous, file_path.empty() ? fmt::format("anon (tgid:{})", raw(pid))
                                                          : without_deleted_suffix(file_path));
  image->owner = pid;
  return image;
}

Mapped inherit_generated_code(Pid child, ImagePtr image) {
  return {child, main_thread_of(child), false, {.range = {}, .image = std::move(image)}};
}

std::shared_ptr<Image> make_kernel_function(bool is_bpf, std::string name, std::uint64_t size) {
  auto image = make_image(ImageKind::kBpf, is_bpf ? "[bpf]" : "[kernel trampolines]");
  image->function = {std::move(name), size};
  return image;
}

std::shared_ptr<Image> make_no_vmlinux() {
  return make_bucket(ImageKind::kKernel, "no-vmlinux", "recorded with --no-vmlinux");
}

}  // namespace opsample
