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
    images_.emplace(id,
                    Watched{image.row.kind, image.base, size, is_module ? image.row.path : other});
    if (is_module) running_.expect_module();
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
  // The kernel's own come last: if all of kallsyms must be read for the others, that serves both.
  std::ranges::stable_partition(unnamed_, [&](const FrameRow& frame) {
    return images_.at(frame.image).kind != ImageKind::kKernel;
  });
  std::set<ImageId> unreadable;
  for (const FrameRow& frame : std::exchange(unnamed_, {})) {
    Watched& image = images_.at(frame.image);
    const KernelSymbols* symbols = unreadable.contains(frame.image) ? nullptr : symbols_of(image);
    if (symbols == nullptr) {
      unreadable.insert(frame.image);
      unnamed_.push_back(frame);
      continue;
    }
    const auto function = find(*symbols, image, frame.offset);
    if (function && image.named.insert(function->range.start).second) {
      batch.symbols.push_back({frame.image, FileOffset{function->range.start - image.base},
                               function->range.size(), std::string(function->name)});
    }
  }
}

const KernelSymbols* KernelNamer::symbols_of(Watched& image) {
  if (image.kind == ImageKind::kModule) {
    if (!image.module_symbols) image.module_symbols = running_.module(image.module, image.base);
    return image.module_symbols ? &*image.module_symbols : nullptr;
  }
  if (image.kind == ImageKind::kKernel && core_.empty()) core_ = running_.core();
  const KernelSymbols& symbols = image.kind == ImageKind::kKernel ? core_ : running_.everything();
  return symbols.empty() ? nullptr : &symbols;
}

std::optional<KernelSymbols::Function> KernelNamer::find(const KernelSymbols& symbols,
                                                         const Watched& image, FileOffset offset) {
  auto function = symbols.find(image.base + (image.size != 0 ? 0 : raw(offset)));
  if (function && image.size != 0) function->range.end = image.base + image.size;
  if (!function || function->module != image.module || function->range.start < image.base) {
    return std::nullopt;
  }
  return function;
}

}  // namespace opsample
