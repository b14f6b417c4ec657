#include "daemon/names/kernel_namer.h"

namespace opsample {

void KernelNamer::watch(const ImageRow& image, RuntimeAddress base, std::uint64_t size) {
  const bool is_module = image.kind == ImageKind::kModule;
  const char* other = image.kind == ImageKind::kBpf ? "bpf" : "";
  images_.emplace(image.id, Watched{base, size, is_module ? image.path : other});
  // The module may have been loaded, or rebuilt and loaded again, since the symbols were read.
  if (is_module) symbols_.reset();
}

void KernelNamer::name_frames(Batch& batch) {
  for (const FrameRow& frame : batch.frames) {
    const auto watched = images_.find(frame.image);
    if (watched == images_.end()) continue;
    Watched& image = watched->second;
    const auto function = find(image, frame.offset);
    if (function && image.named.insert(function->range.start).second) {
      batch.symbols.push_back({frame.image, FileOffset{function->range.start - image.base},
                               function->range.size(), std::string(function->name)});
    }
  }
}

std::optional<KernelSymbols::Function> KernelNamer::find(const Watched& image, FileOffset offset) {
  if (!symbols_) symbols_ = KernelSymbols::load();
  auto function = symbols_->find(image.base + (image.size != 0 ? 0 : raw(offset)));
  if (function && image.size != 0) function->range.end = image.base + image.size;
  if (!function || function->module != image.module || function->range.start < image.base) {
    return std::nullopt;
  }
  return function;
}

}  // namespace opsample
