#include "opfleet/push/dictionary.h"

#include "libsample/profile/image_catalog.h"
#include "libsample/profile/row_lookup.h"
#include "opfleet/server/code_packing.h"

namespace opsample {

struct Dictionary::Reading {
  template <class Row>
  using Finder = std::function<std::optional<Row>(decltype(Row::id))>;

  template <class Row>
  Row find(const Finder<Row>& finder, decltype(Row::id) id) const {
    std::optional<Row> row = finder(id);
    if (!row) reject_damaged(folder);
    return std::move(*row);
  }

  const SessionReader& session;
  std::string folder;
  Finder<FrameRow> frames = session.finder<FrameRow>();
  Finder<StackRow> stacks = session.finder<StackRow>();
  Finder<ThreadRow> threads = session.finder<ThreadRow>();
  Finder<ProcessRow> processes = session.finder<ProcessRow>();
  absl::flat_hash_map<ImageId, ImageRow> images{};
  absl::flat_hash_map<ImageId, std::pair<CodeObjectRow, std::vector<CodeLineRow>>> code{};
  std::vector<std::pair<FrameRow, FleetPlace>> new_frames{};
};

Dictionary::Dictionary(FleetId run, std::uint32_t week, bool with_commands)
    : run_(run), week_(week), with_commands_(with_commands) {}

Dictionary::~Dictionary() = default;

void Dictionary::begin(const SessionReader& session, const std::string& folder) {
  reading_ = std::make_unique<Reading>(Reading{session, folder});
  bool has_changed = false;
  session.for_each<ImageRow>([&](const ImageRow& row) {
    reading_->images[row.id] = row;
    const auto known = images_.find(row.id);
    has_changed |= known != images_.end() && known->second.row != describe(row);
  });
  if (!has_changed) return;
  // An image has had its hash late, and all that refers to it gets other ids from here on.
  images_.clear();
  places_.clear();
  nodes_.clear();
  unsent_stacks_.clear();
  tasks_.clear();
}

void Dictionary::add(const char* table, FleetId id, std::string_view fields) {
  unsent_[table][id] = row_of(week_, id).append(fields);
}

FleetId Dictionary::event(const EventRow& row) {
  const std::string fields =
      row_of(row.name, to_text(row.unit), to_text(row.kind), row.period, row.frequency,
             std::uint8_t{row.kernel}, std::uint8_t{row.user});
  const FleetId id = id_of_text(fields);
  if (small_rows_.insert(id).second) add("events", id, fields);
  return id;
}

std::string Dictionary::describe(const ImageRow& row) const {
  return row_of(to_text(row.kind), row.path, row.identity.build_id, row.identity.content_hash,
                row.anchor, row.problem);
}

std::string Dictionary::code_of(ImageId id) {
  auto& code = reading_->code;
  if (code.empty()) {
    reading_->session.for_each<CodeObjectRow>(
        [&](const CodeObjectRow& row) { code[row.image].first = row; });
    reading_->session.for_each<CodeLineRow>(
        [&](const CodeLineRow& row) { code[row.image].second.push_back(row); });
  }
  const auto found = code.find(id);
  return found == code.end() ? "" : pack_code(found->second.first, found->second.second);
}

FleetId Dictionary::image(ImageId id) {
  if (const auto known = images_.find(id); known != images_.end()) return known->second.id;
  const auto found = reading_->images.find(id);
  if (found == reading_->images.end()) reject_damaged(reading_->folder);
  const ImageRow& row = found->second;
  const std::string code = row.kind == ImageKind::kCode ? code_of(id) : "";
  const std::string fields = describe(row) + row_of(code);
  FleetId key = id_of_text(fields);
  // Where nothing says which code it is, the same offset may be another function in another row.
  const bool has_own_names = row.kind != ImageKind::kUnknown && row.kind != ImageKind::kElf;
  if (has_own_names && !row.identity.is_known() && code.empty())
    key = id_of_pair(id_of_pair(key, raw(run_)), static_cast<std::uint64_t>(id));
  add("images", key, fields);
  images_[id] = {key, describe(row)};
  return key;
}

FleetTask Dictionary::task(ThreadId id) {
  if (const auto known = tasks_.find(id); known != tasks_.end()) return known->second;
  const ThreadRow thread = reading_->find(reading_->threads, id);
  const ProcessRow owner = reading_->find(reading_->processes, thread.process);
  const FleetId application = owner.application != ImageId{} ? image(owner.application) : FleetId{};
  const std::string service =
      row_of(owner.name, application != FleetId{} ? reading_->images[owner.application].path : "",
             application, std::uint8_t{owner.idle});
  FleetTask task{{}, process(owner.id), id_of_text(service)};
  if (small_rows_.insert(task.service).second) add("services", task.service, service);
  const std::string fields =
      row_of(task.process, task.service, std::int64_t{raw(owner.pid)},
             with_commands_ ? owner.command.value_or("") : "", std::int64_t{raw(thread.tid)},
             thread.name, thread.cgroup, thread.id);
  task.id = id_of_text(fields);
  add("tasks", task.id, fields);
  return tasks_[id] = task;
}

FleetPlace Dictionary::place(FrameId frame) {
  if (const auto known = places_.find(frame); known != places_.end()) return known->second;
  const FrameRow row = reading_->find(reading_->frames, frame);
  const FleetPlace place{image(row.image), row.offset};
  reading_->new_frames.emplace_back(row, place);
  return places_[frame] = place;
}

Dictionary::Node& Dictionary::node(StackId id) {
  std::vector<StackRow> unmade;
  for (StackId next = id; next != StackId{} && !nodes_.contains(next);
       next = unmade.back().parent) {
    unmade.push_back(reading_->find(reading_->stacks, next));
    if (unmade.back().parent != StackId{} && unmade.back().parent >= next)
      reject_damaged(reading_->folder);
  }
  for (auto row = unmade.rbegin(); row != unmade.rend(); ++row) {
    Node made{.parent = row->parent, .ending = row->ending.value_or(StackEnding::kWhole)};
    if (row->parent == StackId{}) {
      made.id = id_of_text(to_text(made.ending));
    } else {
      made.place = place(row->frame);
      const Node& parent = nodes_.at(row->parent);
      made.ending = parent.ending;
      made.id = id_of_pair(id_of_pair(parent.id, raw(made.place.image)), raw(made.place.offset));
    }
    nodes_[row->id] = made;
  }
  return nodes_.at(id);
}

FleetId Dictionary::stack(StackId id) {
  if (id == StackId{}) return {};
  Node& last = node(id);
  if (!std::exchange(last.is_listed, true)) unsent_stacks_[last.id] = id;
  return last.id;
}

std::string Dictionary::row_of_stack(const Node& last) const {
  std::vector<FleetId> images;
  std::vector<FileOffset> offsets;
  for (const Node* step = &last; step->parent != StackId{}; step = &nodes_.at(step->parent)) {
    images.push_back(step->place.image);
    offsets.push_back(step->place.offset);
  }
  std::ranges::reverse(images);
  std::ranges::reverse(offsets);
  return row_of(week_, last.id, to_text(last.ending), images, offsets);
}

void Dictionary::end() {
  const std::unique_ptr<Reading> reading = std::move(reading_);
  // A JIT's names may come long after its samples.
  reading->session.for_each<SymbolRow>([&](const SymbolRow& row) {
    const auto image = images_.find(row.image);
    if (image == images_.end()) return;
    const FleetId start = id_of_pair(image->second.id, raw(row.offset));
    const FleetId id = id_of_pair(start, row.size + std::hash<std::string>()(row.name));
    if (small_rows_.insert(id).second) {
      const std::string fields = row_of(image->second.id, row.offset, row.size, row.name);
      add("symbols", id_of_text(fields), fields);
    }
  });
  if (reading->new_frames.empty()) return;
  ImageCatalog catalog(sites_.images, ShownFrames::kMixed);
  catalog.begin_session(reading->session, reading->folder);
  for (const auto& [row, place] : reading->new_frames)
    unnamed_[id_of_pair(place.image, raw(place.offset))] = {place, catalog.site(row)};
}

template <class RowsById>
std::set<FleetId> Dictionary::missing(Connection& shard, const char* table,
                                      const RowsById& rows) const {
  std::set<FleetId> ids;
  for (const auto& [id, row] : rows) ids.insert(ids.end(), id);
  if (ids.empty()) return ids;
  for_each_answer<FleetId>(
      shard.select(
          fmt::format("SELECT id FROM opsample.{} WHERE week = {} AND id IN ids", table, week_),
          {{"ids", ids}}),
      [&](FleetId id) { ids.erase(id); });
  return ids;
}

void Dictionary::send(Connection& shard) {
  for (const auto& [table, rows] : std::exchange(unsent_, {})) {
    std::string bytes;
    for (const FleetId id : missing(shard, table.c_str(), rows)) bytes += rows.at(id);
    shard.insert(table, bytes);
  }
  send_stacks(shard);
  send_frames(shard);
}

// A stack's row has all its frames. So it is made only if no other host has sent it, and a few
// megabytes of them at a time.
void Dictionary::send_stacks(Connection& shard) {
  constexpr std::size_t kBytesAtOnce = 8 << 20;
  const auto stacks = std::exchange(unsent_stacks_, {});
  std::string bytes;
  for (const FleetId id : missing(shard, "stacks", stacks)) {
    bytes += row_of_stack(nodes_.at(stacks.at(id)));
    if (bytes.size() < kBytesAtOnce) continue;
    shard.insert("stacks", bytes);
    bytes.clear();
  }
  shard.insert("stacks", bytes);
}

// Only the first host to sample a place reads its name.
void Dictionary::send_frames(Connection& shard) {
  constexpr std::size_t kMostOpenImages = 200;
  const auto frames = std::exchange(unnamed_, {});
  Profile profile = std::exchange(sites_, {});
  const std::set<FleetId> ids = missing(shard, "frames", frames);
  if (ids.empty()) return;
  for (const FleetId id : ids) profile.entries.push_back({.site = frames.at(id).second});
  if (symbols_.size() > kMostOpenImages) symbols_.clear();
  name_code(profile, {.kept = &symbols_});
  std::string bytes;
  for (const FleetId id : ids) {
    const auto& [place, site] = frames.at(id);
    put_row(bytes, week_, id, place.image, place.offset, site->function().name);
  }
  shard.insert("frames", bytes);
}

}  // namespace opsample
