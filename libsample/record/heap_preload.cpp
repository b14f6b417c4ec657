#include "libsample/record/heap_preload.h"

#include <sys/xattr.h>
#include <unistd.h>

#include <cstdlib>

#include "libsample/base/child.h"
#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/cli/console.h"
#include "libsample/control/heap_address.h"
#include "libsample/control/heap_protocol.h"
#include "libsample/control/installed_programs.h"
#include "libsample/elf/elf_file.h"
#include "libsample/record/profiled_command.h"
#include "libsample/record/real_command.h"

namespace opsample {
namespace {

struct Obstacle {
  std::string_view why{};  // empty if there is none
  bool would_be_harmed = false;
};

bool defines_malloc(const ElfFile& program) {
  bool is_defined = false;
  for_each_symbol(program, SHT_DYNSYM, [&](const GElf_Sym& symbol, const auto& name) {
    is_defined |= symbol.st_shndx != SHN_UNDEF && name() == "malloc";
  });
  return is_defined;
}

// The loader then ignores LD_PRELOAD.
bool gains_privilege(const std::string& path, uid_t user, gid_t group) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 &&
         (((status.st_mode & S_ISUID) != 0 && status.st_uid != user) ||
          ((status.st_mode & S_ISGID) != 0 && status.st_gid != group) ||
          (user != 0 && ::getxattr(path.c_str(), "security.capability", nullptr, 0) > 0));
}

Obstacle obstacle_in(const std::string& path, const ElfFile& library, Identity user) {
  if (gains_privilege(path, user.user, user.group))
    return {"it is setuid or setgid, or has capabilities; run a copy without them"};
  const auto program = ElfFile::open(open_regular(path));
  if (!program) return {};
  if (program->has_note_of("Go") || program->section(".go.buildinfo"))
    return {"it is a Go program, whose heap doesn't come from malloc; use Go's runtime/pprof"};
  const auto loader = program->segments(PT_INTERP);
  if (loader.empty() && !base_name(path).starts_with("ld"))
    return {"it is linked statically; build it without -static"};
  if (program->header().e_machine != library.header().e_machine || !program->is_64_bit())
    return {"it is for another architecture, such as a 32-bit one; build it for this one", true};
  if (!loader.empty() &&
      program->read_loaded(loader.front().address, loader.front().in_file.size()).find("musl") !=
          std::string::npos)
    return {"it uses musl; build it with glibc", true};
  const auto names = program->section(".dynstr");
  if (names && names->bytes().find("libasan.so") != std::string_view::npos)
    return {"AddressSanitizer must be its first library; build it without -fsanitize", true};
  if (defines_malloc(*program))
    return {"it has its own malloc linked in; link the allocator as a shared library"};
  return {};
}

// Otherwise every program of the command would print the loader's complaint, or fail.
void check_that_it_loads(const std::string& library, std::optional<Identity> user) {
  if (library.find_first_of(" :") != std::string::npos)
    throw Error("LD_PRELOAD can't hold the path {}; move opsample to one without spaces or colons",
                library);
  const auto preload = [&] { ::setenv("LD_PRELOAD", library.c_str(), 1); };
  const CapturedRun trial = run_and_capture({"true"}, as_user(user, preload));
  if (trial.errors.find(heap::kLibrary) != std::string::npos)
    throw Error("the heap library can't be loaded ({}); install or build opsample on this machine",
                trim(trial.errors));
}

}  // namespace

HeapPreload::HeapPreload(const std::vector<std::string>& command, std::uint64_t distance,
                         std::optional<Identity> user)
    : socket_(fmt::format("opsample-heap-{}-{}", ::getpid(),
                          monotonic_now().time_since_epoch().count())),
      address_(heap_address(::geteuid(), distance, socket_)) {
  const auto path = find_helper_file(heap::kLibrary);
  const auto library = path ? ElfFile::open(open_regular(*path)) : std::nullopt;
  if (!library)
    throw Error(
        "--heap needs {}, which is not installed here; it is built for x86-64 and arm64 with glibc",
        heap::kLibrary);
  check_that_it_loads(*path, user);
  const ActAs reader(user);
  const auto real = find_real_command(command);
  const Obstacle obstacle = real ? obstacle_in(real->program_path, *library,
                                               user.value_or(Identity{::getuid(), ::getgid()}))
                                 : Obstacle{};
  if (!obstacle.why.empty())
    notice(fmt::format("warning: --heap can't see the allocations of {}: {}",
                       printable(base_name(real->program_path)), obstacle.why));
  if (obstacle.would_be_harmed) return;
  // First, so that an allocator which the user preloads is the one that it forwards to.
  const std::string others = environment("LD_PRELOAD").value_or("");
  libraries_ = *path + (others.empty() ? "" : ":") + others;
}

void HeapPreload::set_variables() const {
  if (libraries_.empty()) return;
  ::setenv("LD_PRELOAD", libraries_.c_str(), 1);
  ::setenv(heap::kVariable, address_.c_str(), 1);
}

std::string heap_variables(const Status& daemon) {
  return fmt::format(
      "LD_PRELOAD={} {}={}",
      shell_word(
          find_helper_file(heap::kLibrary).value_or(std::string("FOLDER/") + heap::kLibrary)),
      heap::kVariable, daemon.heap.address);
}

std::string how_to_report_heap(const Status& daemon) {
  return "--heap sees only the programs that were started with " + heap_variables(daemon);
}

}  // namespace opsample
