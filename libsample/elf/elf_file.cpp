#include "libsample/elf/elf_file.h"

#include <algorithm>

#include "libsample/base/byte_reader.h"
#include "libsample/base/text.h"

namespace opsample {
namespace {

// Forged headers must not make a reader allocate gigabytes.
constexpr std::uint64_t kLargestNotes = 1 << 20;
constexpr std::uint64_t kLargestDynamicSegment = 1 << 16;
constexpr std::size_t kMostSegments = 1024;

void start_libelf() { [[maybe_unused]] static const unsigned version = ::elf_version(EV_CURRENT); }

std::string find_build_id(Elf_Data* notes) {
  if (notes == nullptr || notes->d_buf == nullptr) return {};
  const std::string_view bytes(static_cast<const char*>(notes->d_buf), notes->d_size);
  GElf_Nhdr note;
  std::size_t name = 0;
  std::size_t value = 0;
  for (std::size_t next = 0; (next = ::gelf_getnote(notes, next, &note, &name, &value)) != 0;) {
    if (note.n_type == NT_GNU_BUILD_ID && note.n_descsz <= 64 &&
        bytes.substr(name, note.n_namesz) == std::string_view("GNU\0", 4)) {
      return hex_string(bytes.substr(value, note.n_descsz));
    }
  }
  return {};
}

std::vector<GElf_Phdr> program_headers(Elf* elf, std::uint32_t type) {
  std::vector<GElf_Phdr> headers;
  std::size_t count = 0;
  if (::elf_getphdrnum(elf, &count) != 0 || count > kMostSegments) return headers;
  for (int i = 0; i < static_cast<int>(count); ++i) {
    GElf_Phdr header;
    if (::gelf_getphdr(elf, i, &header) != nullptr && header.p_type == type) {
      headers.push_back(header);
    }
  }
  return headers;
}

}  // namespace

std::string_view Section::bytes() const {
  const Elf_Data* data = ::elf_rawdata(handle, nullptr);
  if (data == nullptr || data->d_buf == nullptr) return {};
  return {static_cast<const char*>(data->d_buf), data->d_size};
}

void Section::hide() {
  header.sh_type = SHT_NOBITS;
  header.sh_name = 0;  // libdw tells a split file from others by its sections' names alone
  ::gelf_update_shdr(handle, &header);
}

bool is_plt(const Section& section) {
  return section.is_code() && (section.name.starts_with(".plt") || section.name == ".iplt");
}

std::optional<ElfAddress> code_address(const std::vector<Segment>& segments, FileOffset offset) {
  // lld and mold let segments share a page of the file, so only the executable one may answer.
  for (const Segment& segment : segments) {
    if (segment.executable && segment.in_file.contains(offset)) {
      return segment.address + (offset - segment.in_file.start);
    }
  }
  return std::nullopt;
}

std::optional<ElfFile> ElfFile::open(Fd file) {
  if (!file) return std::nullopt;
  start_libelf();
  ElfFile result;
  result.file_ = std::move(file);
  if (!result.adopt(::elf_begin(result.file_.get(), ELF_C_READ, nullptr))) return std::nullopt;
  return result;
}

std::optional<ElfFile> ElfFile::from_memory(std::string bytes) {
  start_libelf();
  ElfFile result;
  result.memory_ = std::make_unique<std::string>(std::move(bytes));
  if (!result.adopt(::elf_memory(result.memory_->data(), result.memory_->size()))) {
    return std::nullopt;
  }
  return result;
}

bool ElfFile::adopt(Elf* elf) {
  elf_.reset(elf);
  return elf != nullptr && ::elf_kind(elf) == ELF_K_ELF && ::gelf_getehdr(elf, &header_) != nullptr;
}

void ElfFile::close_file() {
  ::elf_cntl(handle(), ELF_C_FDDONE);
  file_ = Fd();
}

std::string ElfFile::build_id() const {
  // Sections first: a separate debug file keeps its program headers, but not their offsets.
  for (Elf_Scn* scn = nullptr; (scn = ::elf_nextscn(handle(), scn)) != nullptr;) {
    GElf_Shdr header;
    if (::gelf_getshdr(scn, &header) == nullptr || header.sh_type != SHT_NOTE) continue;
    if (header.sh_size > kLargestNotes) continue;
    if (std::string id = find_build_id(::elf_getdata(scn, nullptr)); !id.empty()) return id;
  }
  for (const GElf_Phdr& notes : program_headers(handle(), PT_NOTE)) {
    if (notes.p_filesz > kLargestNotes) continue;
    std::string id = find_build_id(
        ::elf_getdata_rawchunk(handle(), static_cast<std::int64_t>(notes.p_offset), notes.p_filesz,
                               notes.p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR));
    if (!id.empty()) return id;
  }
  return {};
}

std::vector<Segment> ElfFile::segments(std::uint32_t type) const {
  std::vector<Segment> segments;
  for (const GElf_Phdr& load : program_headers(handle(), type)) {
    segments.push_back({{FileOffset{load.p_offset}, FileOffset{load.p_offset + load.p_filesz}},
                        ElfAddress{load.p_vaddr},
                        (load.p_flags & PF_X) != 0,
                        (load.p_flags & PF_W) != 0});
  }
  return segments;
}

std::vector<Section> ElfFile::sections() const {
  std::vector<Section> sections;
  std::size_t names = 0;
  if (::elf_getshdrstrndx(handle(), &names) != 0) return sections;
  for (Elf_Scn* scn = nullptr; (scn = ::elf_nextscn(handle(), scn)) != nullptr;) {
    GElf_Shdr header;
    if (::gelf_getshdr(scn, &header) == nullptr) continue;
    const char* name = ::elf_strptr(handle(), names, header.sh_name);
    sections.push_back({scn, name == nullptr ? "" : name, header});
  }
  return sections;
}

std::optional<Section> ElfFile::section(std::string_view name) const {
  for (const Section& section : sections()) {
    if (section.name == name && section.header.sh_type != SHT_NOBITS) return section;
  }
  return std::nullopt;
}

bool ElfFile::is_damaged() const {
  return header_.e_shoff != 0 && std::ranges::all_of(sections(), [](const Section& section) {
           return section.header.sh_type == SHT_NULL;
         });
}

bool ElfFile::has_note_of(std::string_view owner) const {
  constexpr std::uint64_t kSearched = 1024;
  return std::ranges::any_of(segments(PT_NOTE), [&](const Segment& segment) {
    const std::string notes =
        read_loaded(segment.address, std::min(segment.in_file.size(), kSearched));
    const auto padded = [](std::uint64_t size) { return (size + 3) / 4 * 4; };
    for (ByteReader reader(notes, byte_order()); reader.rest().size() > sizeof(Elf32_Nhdr);) {
      const std::uint64_t size = padded(reader.number(4)) + padded(reader.number(4));
      reader.skip(4);
      if (ByteReader(reader.rest()).c_string() == owner) return true;
      reader.skip(std::min<std::uint64_t>(size, reader.rest().size()));
    }
    return false;
  });
}

std::optional<std::uint64_t> ElfFile::dynamic_value(std::int64_t tag) const {
  const std::vector<Segment> dynamic = segments(PT_DYNAMIC);
  if (dynamic.empty()) return std::nullopt;
  const std::string entries =
      read_loaded(dynamic[0].address, std::min(dynamic[0].in_file.size(), kLargestDynamicSegment));
  for (ByteReader reader(entries, byte_order()); reader.rest().size() >= 2 * word_size();) {
    const auto found = static_cast<std::int64_t>(reader.number(word_size()));
    const std::uint64_t value = reader.number(word_size());
    if (found == tag) return value;
    if (found == DT_NULL) break;
  }
  return std::nullopt;
}

Range<FileOffset> ElfFile::place_in_file(ElfAddress address, std::uint64_t size) const {
  const FileOffset file_end{memory_ ? memory_->size()
                            : file_ ? static_cast<std::uint64_t>(file_.status().st_size)
                                    : 0};
  for (const Segment& segment : segments()) {
    if (!segment.range().contains(address)) continue;
    const FileOffset start = segment.in_file.start + (address - segment.address);
    const FileOffset end = std::min(segment.in_file.end, file_end);
    if (start < end) return {start, start + std::min(size, end - start)};
  }
  return {};
}

std::string ElfFile::read_loaded(ElfAddress address, std::uint64_t size) const {
  const Range<FileOffset> place = place_in_file(address, size);
  if (memory_) return memory_->substr(raw(place.start), place.size());
  std::string bytes(place.size(), '\0');
  bytes.resize(read_at(file_, raw(place.start), bytes));
  return bytes;
}

}  // namespace opsample
