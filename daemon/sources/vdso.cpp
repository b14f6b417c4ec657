#include "daemon/sources/vdso.h"

#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "daemon/images/safe_lookup.h"
#include "daemon/sources/image_names.h"

namespace opsample {
namespace {

constexpr std::size_t kMostKinds = 16;  // a process can write to its own copy

std::string own_vdso() {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel passes the address as a number
  const auto* header = reinterpret_cast<const ElfW(Ehdr)*>(::getauxval(AT_SYSINFO_EHDR));
  if (header == nullptr) return {};
  // The section headers come last.
  return {reinterpret_cast<const char*>(header),
          header->e_shoff + std::size_t{header->e_shnum} * header->e_shentsize};
}

}  // namespace

VdsoImages::VdsoImages() : native_(with_contents(own_vdso())) {}

ImagePtr VdsoImages::native(RuntimeAddress address) const {
  const bool is_32_bit = raw(address) >> 32 == 0;
  return is_32_bit == (sizeof(void*) == 4) ? native_ : nullptr;
}

ImagePtr VdsoImages::with_contents(const std::string& bytes) {
  const std::lock_guard lock(mutex_);
  if (const auto known = by_contents_.find(bytes); known != by_contents_.end()) {
    return known->second.image;
  }
  auto image = make_image(ImageKind::kVdso, std::string(kVdsoPath));
  Fd file = checked(Fd(::memfd_create("vdso", MFD_CLOEXEC)));
  if (bytes.empty() || !file || by_contents_.size() == kMostKinds) {
    image->row.problem = "the process's vdso could not be read";
    return image;
  }
  write_all(file.get(), bytes, "a copy of the vdso");
  image->row.identity.build_id = build_id_of(file);
  image->stamp = FileStamp::of(file.status());
  by_contents_.emplace(bytes, Entry{image, std::make_shared<const Fd>(std::move(file))});
  return image;
}

ImageFiles::Open VdsoImages::opener_of(const Image& image) {
  const std::lock_guard lock(mutex_);
  for (const auto& [bytes, entry] : by_contents_) {
    if (entry.image.get() == &image)
      return [file = entry.file] { return checked(file->duplicate()); };
  }
  return nullptr;
}

}  // namespace opsample
