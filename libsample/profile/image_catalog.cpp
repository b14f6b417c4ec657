#include "libsample/profile/image_catalog.h"

#include <algorithm>

#include "libsample/base/error.h"

namespace opsample {

void ImageCatalog::begin_session(const SessionReader& session, const std::string& folder) {
  stored_.clear();
  languages_.clear();
  std::vector<ImageRow> rows = session.rows<ImageRow>();
  // An executable that was never sampled itself has no hash, and joins the build that has one.
  std::ranges::stable_partition(
      rows, [](const ImageRow& row) { return !row.identity.content_hash.empty(); });
  std::vector<ImageRow> of_code;
  for (ImageRow& row : rows) {
    if (row.kind == ImageKind::kCode) {
      of_code.push_back(std::move(row));
    } else {
      stored_[row.id] = {join(row, folder)};
    }
  }
  if (!of_code.empty()) add_code_objects(session, of_code, folder);

  std::map<ImageId, std::vector<SymbolRow>> symbols;
  for (SymbolRow& symbol : session.rows<SymbolRow>())
    symbols[symbol.image].push_back(std::move(symbol));
  for (auto& [id, names] : symbols) {
    if (stored_.contains(id))
      stored(id).names.emplace(std::move(names));  // ageing may have removed it
  }
}

void ImageCatalog::add_code_objects(const SessionReader& session, const std::vector<ImageRow>& rows,
                                    const std::string& folder) {
  for (const ImageRow& row : rows) stored_[row.id].unused_code = std::make_unique<CodeObject>();
  const auto code_of = [&](ImageId id) {
    const auto found = stored_.find(id);
    return found == stored_.end() ? nullptr : found->second.unused_code.get();
  };
  session.for_each<CodeObjectRow>([&](const CodeObjectRow& row) {
    if (CodeObject* code = code_of(row.image)) code->row = row;
  });
  session.for_each<CodeLineRow>([&](const CodeLineRow& row) {
    if (CodeObject* code = code_of(row.image)) code->lines.push_back(row);
  });

  const std::vector<RunRow> runs = session.rows<RunRow>();
  const RunRow first_run = runs.empty() ? RunRow{} : runs.front();
  absl::flat_hash_map<std::pair<ImageKind, std::string>, CodeImage*> joined;
  const auto image_at = [&](ImageKind kind, const std::string& path) {
    CodeImage*& image = joined[{kind, path}];
    if (image == nullptr) image = join({.kind = kind, .path = path}, folder);
    if (!image->recording) image->recording = {first_run.started, first_run.machine};
    image->recording->is_one_of_several |=
        runs.size() > 1 || image->recording->started != first_run.started;
    return image;
  };
  for (const ImageRow& row : rows) {
    CodeObject& code = *code_of(row.id);
    std::ranges::sort(code.lines, {},
                      [](const CodeLineRow& line) { return std::pair(line.offset, line.depth); });
    CodeImage*& image = stored(row.id).image;
    if (!code.is_bytecode()) image = image_at(ImageKind::kAnonymous, row.path);
    if (!code.is_script()) continue;
    languages_.insert(code.row.language);
    // Every script gets an image in every view, since that is how a command line names it.
    CodeImage* script = image_at(
        ImageKind::kCode,
        code.row.file.empty() ? fmt::format("[{}]", to_text(code.row.language)) : code.row.file);
    for (const CodeLineRow& line : code.lines) {
      if (!line.file.empty()) image_at(ImageKind::kCode, line.file);
    }
    if (code.is_bytecode() || frames_ != ShownFrames::kNative) image = script;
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

const Site* ImageCatalog::site_in_code_object(Stored& source, FileOffset offset) {
  CodeImage& image = *source.image;
  if (const auto unused = std::move(source.unused_code))
    source.code = &image.code_objects.emplace_back(std::move(*unused));
  const Site*& site = code_sites_[{source.code, offset}];
  if (site == nullptr) {
    site = &image.sites.emplace_back(
        Site{.image = &image, .offset = source.code->start() + raw(offset), .code = source.code});
  }
  return site;
}

const Site* ImageCatalog::site(const FrameRow& frame) {
  Stored& source = stored(frame.image);
  if (source.unused_code || source.code != nullptr)
    return site_in_code_object(source, frame.offset);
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

const CodeImage* ImageCatalog::image_of(const Application& application) {
  if (application.image != ImageId{}) return stored(application.image).image;
  const std::string& name = application.name;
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
