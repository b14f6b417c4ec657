#include "daemon/bpf/target_names.h"

#include <arpa/inet.h>

#include <array>

#include "daemon/bpf/kernel/shared_operations.h"
#include "libsample/base/format.h"
#include "libsample/base/text.h"

namespace opsample {
namespace {

std::string path_from_the_leaf(std::string_view names) {
  std::string path;
  for (const std::string_view name : split(names, '\0')) {
    if (!name.empty()) path.insert(0, fmt::format("/{}", name));
  }
  return path.empty() ? "/" : path;
}

// An abstract address begins with a zero, and may hold more.
std::string unix_address(std::string_view bytes) {
  if (!bytes.starts_with('\0')) return std::string(bytes.substr(0, bytes.find('\0')));
  std::string name(bytes);
  std::ranges::replace(name, '\0', '@');
  return name;
}

std::string inet_address(std::string_view bytes) {
  constexpr std::string_view kHoldsVersion4("\0\0\0\0\0\0\0\0\0\0\xff\xff", 12);
  if (bytes.starts_with(kHoldsVersion4)) bytes.remove_prefix(kHoldsVersion4.size());
  const bool is_version_4 = bytes.size() == sizeof(in_addr);
  std::array<char, INET6_ADDRSTRLEN> text{};
  ::inet_ntop(is_version_4 ? AF_INET : AF_INET6, bytes.data(), text.data(), text.size());
  return is_version_4 ? text.data() : fmt::format("[{}]", text.data());
}

std::string protocol_name(int protocol) {
  return protocol == IPPROTO_TCP   ? "tcp"
         : protocol == IPPROTO_UDP ? "udp"
                                   : fmt::format("ip{}", protocol);
}

std::string target_name(const bpf::TargetMessage& about, std::string_view text) {
  const char* role = about.is_listening != 0 ? "-listen" : "";
  switch (about.form) {
    case bpf::kPath: return path_from_the_leaf(text);
    case bpf::kCutPath: return "..." + path_from_the_leaf(text);
    case bpf::kOwnName: return std::string(text.substr(0, text.find('\0')));
    case bpf::kPipeForm: return fmt::format("pipe:[{}]", about.inode);
    case bpf::kSocketPair: return fmt::format("unix:[{}]", about.inode);
    case bpf::kUnixAddress: return fmt::format("unix{}:{}", role, unix_address(text));
    default:
      return fmt::format("{}{}:{}:{}", protocol_name(about.protocol), role, inet_address(text),
                         about.port);
  }
}

}  // namespace

TargetNamed decode_target(ByteReader message) {
  const auto about = message.read<bpf::TargetMessage>();
  return {TargetKey{about.target}, target_name(about, message.bytes(about.size))};
}

TargetKind kind_of_target(TargetKey key) {
  switch (raw(key) & bpf::kTargetTypeBits) {
    case bpf::kSocketTarget: return TargetKind::kSocket;
    case bpf::kPipeTarget: return TargetKind::kPipe;
    default: return TargetKind::kFile;
  }
}

}  // namespace opsample
