#include "libsample/profile/image_catalog.h"

#include <algorithm>

#include "libsample/base/error.h"

namespace opsample {

void ImageCatalog::begin_session(const SessionReader& session, const std::string& folder) {
  stored_.clear();
  std::vector<ImageRow> rows = session.rows<ImageRow>();
  // An executable that was never sampled itself has no hash, and joins the build that has one.
  std::ranges::stable_partition(
      rows, [](const ImageRow& row) { return !row.identity.content_hash.empty(); });
  for (const ImageRow& row : rows) stored_[row.id] = {join(row, folder)};

  std::map<ImageId, std::vector<SymbolRow>> symbols;
  for (SymbolRow& symbol : session.rows<SymbolRow>())
    symbols[symbol.image].push_back(std::move(symbol));
  for (auto& [id, names] : symbols) {
    if (stored_.contains(id))
      stored(id).names.emplace(std::move(names));  // ageing may have removed it
  }
}

CodeImage* ImageCatalog::join(const ImageRow& row, const std::string& folder) {
  const ImageIdentity& identity = row.identity;
  auto& builds = by_name_[{row.kind, row.path, identity.build_id, row.problem + row.anchor}];
  for (CodeImage* build : builds) {
    if (build->row.identity.content_hash == identity.content_hash ||
        (identity.content_hash.empty() && !identity.build_id.empty())) {
      return build;
    }
  }
  return builds.emplace_back(&images_.emplace_back(CodeImage{row, folder}));
}

ImageCatalog::Stored& ImageCatalog::stored(ImageId id) {
  const auto found = stored_.find(id);
  if (found == stored_.end())
    throw Error("the session is damaged: it refers to an image that it lacks; record again");
  return found->second;
}

const Site* ImageCatalog::site(const FrameRow& frame) {
  const Stored& source = stored(frame.image);
  CodeImage& image = *source.image;
  // Saved names belong to a row: two BPF programs, or two runs' JIT code, share offsets.
  const auto match = source.names ? source.names->find(frame.offset) : SavedNames::Match{};
  const std::string_view name = match.symbol != nullptr ? std::string_view(match.symbol->name) : "";
  if (const auto known = sites_.find(std::tuple(&image, frame.offset, name)); known != sites_.end())
    return known->second;

  Site& site = image.sites.emplace_back(Site{&image, frame.offset, nullptr, match.is_ambiguous});
  if (match.symbol != nullptr) site.saved_name = &image.saved_names.emplace_back(*match.symbol);
  sites_[{&image, frame.offset,
          match.symbol != nullptr ? std::string_view(site.saved_name->name) : ""}] = &site;
  return &site;
}

const CodeImage* ImageCatalog::application_of(const ProcessRow& process) {
  if (process.application != ImageId{}) return stored(process.application).image;
  // "kworker/0:1" and its like are one application; a slash would also cut a base name short.
  const std::string name = process.name.substr(0, process.name.find('/'));
  return join({.path = fmt::format("[{}]", name.empty() ? "unknown process" : name)}, "");
}

const Site* ImageCatalog::truncation() {
  CodeImage& image = *join({.path = std::string(kTruncated)}, "");
  if (image.sites.empty()) {
    image.sites.push_back(
        {&image, {}, &image.saved_names.emplace_back(SymbolRow{.name = image.row.path})});
  }
  return &image.sites.front();
}

void ImageCatalog::mark_builds() {
  constexpr std::size_t kDigits = 8;
  std::map<std::string_view, int> builds_at;
  for (const CodeImage& image : images_)
    builds_at[image.row.path] += image.row.identity.is_known() ? 1 : 0;
  for (CodeImage& image : images_) {
    const ImageIdentity& identity = image.row.identity;
    if (builds_at[image.row.path] < 2) continue;
    image.build_mark = (identity.content_hash.empty() ? identity.build_id : identity.content_hash)
                           .substr(0, kDigits);
  }
}

}  // namespace opsample
