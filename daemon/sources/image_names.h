#pragma once

// What the path in a mapping says about its image.

#include <memory>
#include <string>
#include <string_view>

#include "daemon/sources/records.h"

namespace opsample {

inline constexpr std::string_view kVdsoPath = "[vdso]";

inline constexpr std::string_view kDeletedSuffix = " (deleted)";

// Memory that no file backs, whatever the kernel calls it.
bool is_anonymous(std::string_view path);
std::string without_deleted_suffix(std::string_view path);

// The process's generated code. Its offsets are the addresses themselves.
std::shared_ptr<Image> make_anonymous_image(Pid pid, std::string_view file_path = {});
// Gives a forked child its own image for the generated code that it inherits. Either process may
// rewrite its copy, so only the child's own perf map can name it.
Mapped inherit_generated_code(Pid child, ImagePtr image);
// A BPF program or a trampoline: one function that the kernel made and named.
std::shared_ptr<Image> make_kernel_function(bool is_bpf, std::string name, std::uint64_t size);
std::shared_ptr<Image> make_no_vmlinux();

}  // namespace opsample
