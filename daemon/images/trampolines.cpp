#include "daemon/images/trampolines.h"

namespace opsample {
namespace {

constexpr std::string_view kEndbr64 = "\xf3\x0f\x1e\xfa";
// sub $8,%rsp; call *%rcx; add $8,%rsp; ret
constexpr std::string_view kTrampoline = "\x48\x83\xec\x08\xff\xd1\x48\x83\xc4\x08\xc3";
constexpr std::uint64_t kCallAt = 4;
constexpr std::uint64_t kReturnAt = 10;

}  // namespace

Trampolines Trampolines::recognise(RuntimeAddress arena, std::string_view first_bytes) {
  first_bytes = first_bytes.substr(0, kTellingBytes);
  const std::size_t landing_pad = first_bytes.starts_with(kEndbr64) ? kEndbr64.size() : 0;
  if (!first_bytes.substr(landing_pad).starts_with(kTrampoline)) return {};
  const std::string_view copy = first_bytes.substr(0, landing_pad + kTrampoline.size());
  // Later versions pad each copy with zeros.
  const std::size_t next = first_bytes.find_first_not_of('\0', copy.size());
  if (next == std::string_view::npos || !first_bytes.substr(next).starts_with(copy)) return {};
  Trampolines found;
  found.arena_ = arena;
  found.spacing_ = static_cast<std::uint16_t>(next);
  found.landing_pad_ = static_cast<std::uint16_t>(landing_pad);
  return found;
}

std::int32_t Trampolines::pushed_at(RuntimeAddress instruction) const {
  if (spacing_ == 0) return 0;
  const std::uint64_t place = (instruction - arena_) % kArenaSize % spacing_;
  return place >= landing_pad_ + kCallAt && place < landing_pad_ + kReturnAt ? 8 : 0;
}

}  // namespace opsample
