#include "daemon/names/kernel_namer.h"

#include <algorithm>

namespace opsample {

void KernelNamer::watch(ImageId id, const Image& image) {
  owner_.check();
  const std::uint64_t size = image.function ? image.function->size : 0;
  if (image.function && !image.function->name.empty()) {
    known_.push_back({id, {}, size, image.function->name});
  } else if (image.base != RuntimeAddress{}) {
    const bool is_module = image.row.kind == ImageKind::kModule;
    const char* other = image.row.kind == ImageKind::kBpf ? "bpf" : "";
    images_.emplace(id, Watched{image.base, size, is_module ? image.row.path : other});
    // The module may have been loaded, or rebuilt and loaded again, since the symbols were read.
    if (is_module) symbols_.reset();
  }
}

void KernelNamer::forget() {
  owner_.check();
  images_.clear();
  known_.clear();
  unnamed_.clear();
}

void KernelNamer::name_frames(Batch& batch) {
  owner_.check();
  std::ranges::move(std::exchange(known_, {}), std::back_inserter(batch.symbols));
  std::ranges::copy_if(batch.frames, std::back_inserter(unnamed_),
                       [&](const FrameRow& frame) { return images_.contains(frame.image); });
  if (unnamed_.empty()) return;
  if (!symbols_ || symbols_->empty()) symbols_ = KernelSymbols::load();
  if (symbols_->empty()) return;
  for (const FrameRow& frame : std::exchange(unnamed_, {})) {
    Watched& image = images_.at(frame.image);
    const auto function = find(image, frame.offset);
    if (function && image.named.insert(function->range.start).second) {
      batch.symbols.push_back({frame.image, FileOffset{function->range.start - image.base},
                               function->range.size(), std::string(function->name)});
    }
  }
}

std::optional<KernelSymbols::Function> KernelNamer::find(const Watched& image, FileOffset offset) {
  auto function = symbols_.value().find(image.base + (image.size != 0 ? 0 : raw(offset)));
  if (function && image.size != 0) function->range.end = image.base + image.size;
  if (!function || function->module != image.module || function->range.start < image.base) {
    return std::nullopt;
  }
  return function;
}

}  // namespace opsample
