#include "daemon/sources/import/imported_images.h"

#include <sys/utsname.h>

#include "daemon/images/running_kernel.h"
#include "daemon/images/safe_lookup.h"
#include "daemon/sources/image_names.h"
#include "daemon/sources/live/file_finder.h"
#include "libsample/base/format.h"
#include "libsample/base/text.h"

namespace opsample {
namespace {

constexpr std::string_view kKernelPath = "[kernel.kallsyms]";
constexpr const char* kUnchecked =
    "the recording has no build ID for it, so its names could not be checked; record with "
    "`perf record --buildid-mmap`";
// A report can find names later, but stacks are unwound only once.
constexpr const char* kMissedAtImport =
    "the recorded build was not found at import, so stacks may be cut there; import again with "
    "--image-path=DIR";

// "wp512" for "/lib/modules/6.1/kernel/crypto/wp512.ko.xz" and for "[wp512]".
std::string module_name(std::string_view path) {
  if (path.starts_with('[') && path.ends_with(']'))
    return std::string(path.substr(1, path.size() - 2));
  std::string name(base_name(path).substr(0, base_name(path).find(".ko")));
  std::ranges::replace(name, '-', '_');
  return name;
}

}  // namespace

ImportedImages::ImportedImages(const PerfSurvey& survey, bool names_kernel,
                               const std::vector<std::string>& image_folders, Openers& openers)
    : ImageFiles(openers), survey_(survey), builds_(image_folders) {
  identify_kernel(names_kernel);
}

void ImportedImages::identify_kernel(bool names_kernel) {
  if (!survey_.kernel() || survey_.kernel()->second == RuntimeAddress{}) {
    kernel_ = make_bucket(ImageKind::kKernel, "vmlinux",
                          "the recording doesn't say where the kernel was");
  } else {
    kernel_ = make_image(ImageKind::kKernel, "vmlinux");
    ImageRow& row = kernel_->row;
    row.anchor = survey_.kernel()->first.substr(kKernelPath.size());
    recorded_anchor_ = survey_.kernel()->second;
    const std::string& id = row.identity.build_id = survey_.build_id(std::string(kKernelPath));

    utsname system{};
    ::uname(&system);
    const std::string& release = survey_.description().run.kernel;
    const bool is_same_build = id.empty() ? release.empty() || release == system.release
                                          : same_build_id(id, running_kernel_build_id());
    is_running_kernel_ = is_same_build && KernelSymbols::peek(row.anchor) == recorded_anchor_;
    const std::string symbols = is_running_kernel_ || (is_same_build && !id.empty())
                                    ? kKallsyms
                                    : in_perf_cache(id, "kallsyms");
    if (const auto anchor = KernelSymbols::peek(row.anchor, symbols)) {
      kernel_->base = *anchor;
      kernel_symbols_ = symbols == kKallsyms && !survey_.events().has_precise_event()
                            ? RunningKernel().with_idle_code()
                            : KernelSymbols::load(symbols);
      if (id.empty()) row.problem = kUnchecked;
    } else {
      row.problem =
          "the recorded kernel's symbols are not here; import as root where it runs, or install "
          "its debug package";
    }
  }
  if (!names_kernel) kernel_ = make_no_vmlinux();
}

TrackingRules ImportedImages::tracking_rules() const {
  TrackingRules rules;
  if (kernel_->is_opaque) return rules;
  for (const auto& range : kernel_symbols_.idle_code())
    rules.idle_code.push_back(as_recorded(range));
  return rules;
}

std::vector<Range<RuntimeAddress>> ImportedImages::kernel_functions() const {
  std::vector<Range<RuntimeAddress>> ranges;
  if (kernel_->is_opaque || !survey_.events().has_precise_event()) return ranges;
  for (const auto& function : kernel_symbols_.functions_where([](auto) { return true; })) {
    if (function.module.empty() || is_running_kernel_)
      ranges.push_back(as_recorded(function.range));
  }
  return ranges;
}

// Each boot puts the kernel elsewhere.
Range<RuntimeAddress> ImportedImages::as_recorded(Range<RuntimeAddress> range) const {
  return {recorded_anchor_ + (range.start - kernel_->base),
          recorded_anchor_ + (range.end - kernel_->base)};
}

void ImportedImages::identify(Mapped& mapped, MonotonicTime time) {
  if (mapped.in_kernel) return identify_in_kernel(mapped);
  const MappedFile& file = *mapped.file;
  if (is_anonymous(file.path)) {
    mapped.mapping.image = generated_code_of(mapped.pid, time);
    mapped.mapping.offset = FileOffset{raw(mapped.mapping.range.start)};
    return;
  }
  const bool is_vdso = file.path == kVdsoPath;
  const std::uint64_t word_size = is_vdso && raw(mapped.mapping.range.start) >> 32 == 0 ? 4 : 0;
  ImagePtr& image =
      files_[{file.path, file.device + word_size, file.inode, file.generation, file.build_id}];
  if (!image) image = is_vdso ? vdso_image(mapped) : file_image(file);
  mapped.mapping.image = image;
  if (is_vdso) mapped.mapping.offset = {};
}

ImagePtr ImportedImages::generated_code_of(Pid pid, MonotonicTime time) {
  const auto ends = survey_.next_exec(pid, time);
  std::shared_ptr<Image>& image = anonymous_[{pid, ends}];
  if (!image) {
    image = make_anonymous_image(pid);
    JitMapLocation location{.named_after = pid};
    // A recording's times can't be compared with a file's, so any map may be the next program's.
    if (ends) location.program_ended = std::make_shared<std::atomic<WallTime>>(WallTime::min());
    image->jit_map = Answer(std::optional(location));
  }
  return image;
}

void ImportedImages::identify_in_kernel(Mapped& mapped) const {
  Mapping& mapping = mapped.mapping;
  if (mapped.file && mapped.file->path.starts_with(kKernelPath)) {
    mapping = {{recorded_anchor_, recorded_anchor_}, {}, kernel_};
  } else if (kernel_->is_opaque) {
    mapping.image = nullptr;
  } else if (mapped.file) {
    mapping.offset = {};
    const auto module = make_image(
        ImageKind::kModule, module_name(mapped.file->path),
        is_running_kernel_ ? "" : "modules are named only in the boot that recorded them");
    if (is_running_kernel_) module->base = mapping.range.start;
    mapping.image = module;
  }
}

ImagePtr ImportedImages::vdso_image(const Mapped& mapped) {
  const std::string id = survey_.build_id(std::string(kVdsoPath));
  if (auto own = vdsos_.native(mapped.mapping.range.start)) {
    if (id.empty() ? is_running_kernel_ : same_build_id(id, own->row.identity.build_id)) return own;
    auto image = make_image(ImageKind::kVdso, std::string(kVdsoPath));
    const std::string cached = in_perf_cache(id, "vdso");
    if (const Fd contents = open_regular(cached);
        contents && same_build_id(id, build_id_of(contents))) {
      use_file(*image, cached, contents);
      return image;
    }
  }
  return make_image(ImageKind::kVdso, std::string(kVdsoPath),
                    "the recorded kernel's vdso is not here");
}

std::shared_ptr<Image> ImportedImages::file_image(const MappedFile& file) {
  if (!file.path.starts_with('/'))
    return make_image(ImageKind::kUnknown, file.path,
                      "code that the kernel provides, with no file");
  auto image = make_image(ImageKind::kElf, without_deleted_suffix(file.path));
  const Fd present = open_regular(file.path);
  const bool is_same_inode = is_mapped_file(present, file);
  std::string id = file.build_id;
  if (id.empty()) {
    // perf reads a path's build ID when it exits, from whichever file is there by then.
    if (survey_.is_shared_path(file.path) && !is_same_inode) {
      image->row.problem =
          "several files had this path, and perf kept the build ID of one; record with `perf "
          "record --buildid-mmap`";
      return image;
    }
    id = survey_.build_id(file.path);
  }
  if (!id.empty()) {
    image->row.identity.build_id = id;
    if (const auto found = builds_.find(file.path, id)) {
      use_file(*image, found->path, found->contents);
    } else if (survey_.events().has_stacks()) {
      image->row.problem = kMissedAtImport;
    }
  } else if (!present || !is_elf(present)) {
    image->row.problem = "its file is not here, and the recording has no build ID to find it by";
  } else if (FileStamp::of(present.status()).modified > survey_.written() ||
             (!is_same_inode && present.status().st_dev == file.device)) {
    image->row.problem = "its file has changed since it was recorded";
  } else {
    use_file(*image, file.path, present);
    image->row.problem = kUnchecked;
  }
  return image;
}

bool ImportedImages::was_missed(const Image& image) { return image.row.problem == kMissedAtImport; }

void ImportedImages::use_file(Image& image, const std::string& path, const Fd& contents) {
  image.row.identity.build_id = build_id_of(contents);
  image.stamp = FileStamp::of(contents.status());
  paths_[&image] = path;
}

ImageFiles::Open ImportedImages::opener_of(const Mapping& mapping, Tid /*mapped_by*/) {
  const auto found = paths_.find(mapping.image.get());
  if (found == paths_.end()) return vdsos_.opener_of(*mapping.image);
  return [path = found->second, stamp = mapping.image->stamp] {
    Fd contents = checked(open_regular(path));
    return contents && FileStamp::of(contents.status()) == stamp ? std::move(contents) : Fd();
  };
}

}  // namespace opsample
