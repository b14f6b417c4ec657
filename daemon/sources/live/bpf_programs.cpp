#include "daemon/sources/live/bpf_programs.h"

#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "daemon/sources/image_names.h"

namespace opsample {
namespace {

constexpr std::size_t kMostFunctions = 256;  // in one program: BPF_MAX_SUBPROGS

// The kernel refuses a request unless the union's unused bytes are zero.
bpf_attr blank_request() {
  bpf_attr request;
  std::memset(&request, 0, sizeof request);
  return request;
}

int call_bpf(int command, bpf_attr& request) {
  return static_cast<int>(::syscall(SYS_bpf, command, &request, sizeof request));
}

void add_functions(std::uint32_t id, std::vector<Mapped>& functions) {
  bpf_attr by_id = blank_request();
  by_id.prog_id = id;
  const Fd program(call_bpf(BPF_PROG_GET_FD_BY_ID, by_id));

  std::array<RuntimeAddress, kMostFunctions> starts{};
  std::array<std::uint32_t, kMostFunctions> sizes{};
  bpf_prog_info info{};
  info.nr_jited_ksyms = info.nr_jited_func_lens = kMostFunctions;
  info.jited_ksyms = reinterpret_cast<std::uintptr_t>(starts.data());
  info.jited_func_lens = reinterpret_cast<std::uintptr_t>(sizes.data());
  bpf_attr query = blank_request();
  query.info.bpf_fd = static_cast<std::uint32_t>(program.get());
  query.info.info_len = sizeof info;
  query.info.info = reinterpret_cast<std::uintptr_t>(&info);
  if (!program || call_bpf(BPF_OBJ_GET_INFO_BY_FD, query) != 0) return;

  for (std::size_t i = 0; i < kMostFunctions && starts[i] != RuntimeAddress{}; ++i) {
    auto image = make_kernel_function(true, "", sizes[i]);
    image->base = starts[i];
    functions.push_back(
        {.in_kernel = true, .mapping = {{starts[i], starts[i] + sizes[i]}, {}, image}});
  }
}

}  // namespace

std::vector<Mapped> list_bpf_functions() {
  std::vector<Mapped> functions;
  for (std::uint32_t id = 0;;) {
    bpf_attr next = blank_request();
    next.start_id = id;
    if (call_bpf(BPF_PROG_GET_NEXT_ID, next) != 0) return functions;
    add_functions(id = next.next_id, functions);
  }
}

}  // namespace opsample
