#pragma once

// Says what a descriptor stands for. The file is looked at in each call, so no close, dup or fork
// has to be followed. Its name is worked out only when the file is new.

#include "daemon/bpf/kernel/sums.h"

enum { kMostPathSteps = 256, kLongestUnixAddress = 108, kTextSize = 2 * kLongestTarget };
enum { SOCKFS_MAGIC = 0x534f434b, PIPEFS_MAGIC = 0x50495045, OVERLAYFS_MAGIC = 0x794c7630 };
enum { AF_UNIX = 1, AF_INET = 2, AF_INET6 = 10, TCP_LISTEN = 10 };

// The programs on entry and exit each have their own scratch buffer, since one may be preempted by
// the other on the same CPU.
enum Namer { kNamesAtEntry, kNamesAtExit, kNamers };
struct Naming {
  const struct dentry* dentry;
  const struct mount* mount;
  __u64 hash;
  struct TargetMessage message;
  __u8 text[kTextSize + kLongestFileName];
};

ARRAY_MAP(known_targets, struct KnownTarget, kKnownTargets, BPF_F_MMAPABLE);
struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, kNamers);
  __type(key, __u32);
  __type(value, struct Naming);
} namings SEC(".maps");

// Before Linux 6.8 the verifier forgets a comparison if the compiler has put the value on the
// stack. A mask's bound stays with the value.
static __always_inline __u64 within_text(__u64 size) {
  OPAQUE(size);
  return size % kTextSize;
}

static __always_inline __u64 recall_target(__u64 key) {
  const struct KnownTarget* known = entry_of(&known_targets, key >> 32 & (kKnownTargets - 1));
  if (!known) return 0;
  const __u64 target = READ_ONCE(known->target);
  return (READ_ONCE(known->check) ^ target) == key ? target : 0;
}

static __always_inline void remember_target(__u64 key, __u64 target) {
  struct KnownTarget* known = entry_of(&known_targets, key >> 32 & (kKnownTargets - 1));
  if (known) *known = (struct KnownTarget){key ^ target, target};
}

// A new file may get a freed inode's address, and often its number too, so the key includes the
// generation.
static __always_inline __u64 inode_key(const struct inode* inode) {
  return mix(mix((__u64)inode, FIELD(inode, i_generation)), FIELD(inode, i_ino));
}

static __always_inline __u64 magic_of(const struct file* file) {
  return FIELD(FIELD(FIELD(file, f_inode), i_sb), s_magic);
}

static __always_inline const struct file* file_at(__u32 descriptor) {
  const struct task_struct* task = (void*)bpf_get_current_task();
  const struct fdtable* table = FIELD(FIELD(task, files), fdt);
  if (descriptor >= FIELD(table, max_fds)) return NULL;
  return (void*)kernel_word(FIELD(table, fd) + descriptor);
}

static __always_inline void add_text(struct Naming* naming, const void* name) {
  const __u64 size = within_text(naming->message.size);
  const long added = bpf_probe_read_kernel_str(&naming->text[size], kLongestFileName, name);
  if (added > 0) naming->message.size += added;
}

// One step from a file towards the root, as d_path takes it: adds the dentry's name and goes to its
// parent, or crosses from the root of a mount to its mount point.
static long step_up(__u32 index __attribute__((unused)), const __u32* namer) {
  struct Naming* naming = entry_of(&namings, *namer);
  if (!naming || naming->message.size > kLongestTarget) return kStop;
  const struct dentry* dentry = naming->dentry;
  const struct mount* mount = naming->mount;
  if (dentry == FIELD(mount, mnt.mnt_root)) {
    naming->dentry = FIELD(mount, mnt_mountpoint);
    naming->mount = FIELD(mount, mnt_parent);
    if (naming->mount != mount) return kGoOn;
    naming->message.form = kPath;
    return kStop;
  }
  naming->dentry = FIELD(dentry, d_parent);
  if (naming->dentry == dentry && naming->message.size > 0) return kStop;
  add_text(naming, FIELD(dentry, d_name.name));
  if (naming->dentry != dentry) return kGoOn;
  naming->message.form = kOwnName;
  return kStop;
}

static __always_inline void describe_unix_socket(struct Naming* naming, const struct unix_sock* own,
                                                 const struct inode* inode) {
  const struct unix_sock* peer = (void*)FIELD(own, peer);
  // A server's end has the listener's address, and its peer usually has none.
  const struct unix_address* address = peer ? FIELD(peer, addr) : NULL;
  if (!address) address = FIELD(own, addr);
  const __u64 size = address ? within_text(FIELD(address, len) - sizeof(unsigned short)) : 0;
  if (size > kLongestUnixAddress || size == 0) {
    naming->message.form = kSocketPair;
    naming->message.inode = FIELD(inode, i_ino);
    return;
  }
  naming->message.form = kUnixAddress;
  naming->message.size = size;
  bpf_probe_read_kernel(naming->text, size, (const char*)&address->name + sizeof(unsigned short));
}

// False if it has no peer, and doesn't listen for one.
static __always_inline bool describe_socket(struct Naming* naming, const struct file* file) {
  const struct sock* sock = FIELD((const struct socket*)FIELD(file, private_data), sk);
  const struct sock_common* common = (const void*)sock;
  struct TargetMessage* message = &naming->message;
  const __u16 family = FIELD(common, skc_family);
  const bool is_listening = FIELD(common, skc_state) == TCP_LISTEN;
  message->is_listening = is_listening;
  if (family == AF_UNIX && bpf_core_type_exists(struct unix_sock)) {
    describe_unix_socket(naming, (const void*)sock, FIELD(file, f_inode));
    return message->size > 0 || FIELD((const struct unix_sock*)sock, peer);
  }
  const void* address = NULL;
  if (family == AF_INET) {
    message->form = kInet4Address;
    message->size = 4;
    address = &common->skc_daddr;
    if (is_listening) address = &common->skc_rcv_saddr;
    bpf_probe_read_kernel(naming->text, 4, address);
  } else if (family == AF_INET6 && bpf_core_field_exists(common->skc_v6_daddr)) {
    message->form = kInet6Address;
    message->size = 16;
    address = &common->skc_v6_daddr;
    if (is_listening) address = &common->skc_v6_rcv_saddr;
    bpf_probe_read_kernel(naming->text, 16, address);
  }
  message->protocol = FIELD(sock, sk_protocol);
  message->port =
      is_listening ? FIELD(common, skc_num) : __builtin_bswap16(FIELD(common, skc_dport));
  return address && message->port != 0;
}

static long hash_text(__u32 index, const __u32* namer) {
  struct Naming* naming = entry_of(&namings, *namer);
  if (!naming) return kStop;
  const __u64 offset = within_text(index * sizeof(__u64));
  naming->hash = mix(naming->hash, *(__u64*)&naming->text[offset]);
  return kGoOn;
}

__noinline int hash_target(__u32 namer, __u64 type) {
  struct Naming* naming = entry_of(&namings, namer);
  const struct OperationControl* settings = entry_of(&operation_control, 0);
  if (!naming || !settings) return false;
  struct TargetMessage* message = &naming->message;
  const __u64 size = within_text(message->size);
  for (__u64 i = 0; i < sizeof(__u64); ++i) naming->text[size + i] = 0;
  naming->hash = mix(mix(settings->seed, message->inode), *(__u64*)&message->form);
  bpf_loop((size + 7) / sizeof(__u64), hash_text, &namer, 0);
  message->target = (naming->hash & ~(__u64)kTargetTypeBits) | type;
  return true;
}

// Fills in the message for the peer at a struct sockaddr of the user's.
__noinline int describe_peer(__u64 file, __u64 address, __u64 size) {
  struct Naming* naming = entry_of(&namings, kNamesAtEntry);
  __u16 start[2] = {};  // the family, and the port if it has one
  if (!naming || bpf_probe_read_user(start, sizeof start, (void*)address) != 0) return false;
  struct TargetMessage* message = &naming->message;
  *message = (struct TargetMessage){.kind = kTargetMessage, .form = kUnixAddress};
  __u64 offset = sizeof start[0];
  size = (__u32)size - offset;
  if (start[0] == AF_INET || start[0] == AF_INET6) {
    const struct socket* socket = FIELD((const struct file*)file, private_data);
    message->form = start[0] == AF_INET ? kInet4Address : kInet6Address;
    message->protocol = FIELD(FIELD(socket, sk), sk_protocol);
    message->port = __builtin_bswap16(start[1]);
    offset = start[0] == AF_INET ? 4 : 8;
    size = start[0] == AF_INET ? 4 : 16;
  } else if (start[0] != AF_UNIX) {
    return false;
  }
  if (size > kLongestUnixAddress ||
      bpf_probe_read_user(naming->text, within_text(size), (void*)(address + offset)) != 0)
    return false;
  message->size = size;
  return hash_target(kNamesAtEntry, kSocketTarget);
}

// Fills in the namer's message. False if the file has no name.
__noinline int describe_file(__u32 namer, __u64 address) {
  const struct file* file = (void*)address;
  struct Naming* naming = entry_of(&namings, namer);
  if (!naming) return false;
  struct TargetMessage* message = &naming->message;
  *message = (struct TargetMessage){.kind = kTargetMessage, .form = kCutPath};
  const struct inode* inode = FIELD(file, f_inode);
  const __u64 magic = magic_of(file);
  enum TargetType type = kFileTarget;
  if (magic == SOCKFS_MAGIC) {
    type = kSocketTarget;
    if (!describe_socket(naming, file)) return false;
  } else if (magic == PIPEFS_MAGIC) {
    type = kPipeTarget;
    message->form = kPipeForm;
    message->inode = FIELD(inode, i_ino);
  } else {
    naming->dentry = FIELD(file, f_path.dentry);
    naming->mount =
        (const void*)((__u64)FIELD(file, f_path.mnt) - (__u64) & ((struct mount*)0)->mnt);
    bpf_loop(kMostPathSteps, step_up, &namer, 0);
    // Such files as a pidfd's are the roots of file systems that are mounted nowhere.
    if (message->form == kOwnName && (naming->text[0] == '/' || naming->text[0] == 0)) return false;
  }
  return hash_target(namer, type);
}

// Sends the message that has just been filled in, unless the daemon has it. 0 if it can't be sent.
static __always_inline __u64 tell_target(void* context, enum Namer namer) {
  struct Naming* naming = entry_of(&namings, namer);
  if (!naming) return 0;
  const __u64 target = naming->message.target;
  if (recall_target(target) == target) return target;
  const __u64 size = within_text(naming->message.size);
  if (!send(context, kSumRing, &naming->message, sizeof naming->message + size)) return 0;
  remember_target(target, target);
  return target;
}

static __always_inline __u64 target_of_peer(void* context, const struct file* file, __u64 address,
                                            __u64 size) {
  return magic_of(file) == SOCKFS_MAGIC && describe_peer((__u64)file, address, size)
             ? tell_target(context, kNamesAtEntry)
             : 0;
}

// A disk request has only an inode, so names are also cached by inode. Under overlayfs the request
// has the inode of the underlying file. `private_data` points to that file or, from Linux 6.13, to
// a structure that begins with a pointer to it. Both are tried, and the wrong one matches no
// request.
static __always_inline void remember_inode(const struct file* file, __u64 key, __u64 target) {
  remember_target(key, target);
  if (magic_of(file) != OVERLAYFS_MAGIC) return;
  const struct file* real = FIELD(file, private_data);
  for (int attempt = 0; attempt < 2; ++attempt, real = (void*)kernel_word(real)) {
    const struct inode* inode = FIELD(real, f_inode);
    if (FIELD(inode, i_ino) != 0) remember_target(inode_key(inode), target);
  }
}

// 0 if it is not known. `is_new` is for a file that has just been opened or connected.
static __always_inline __u64 target_of(void* context, enum Namer namer, const struct file* file,
                                       bool is_new) {
  if (!file) return 0;
  const __u64 inode = inode_key(FIELD(file, f_inode));
  // The cache key includes the dentry's name hash, which depends on the name and on the parent
  // directory. So a file that is renamed or moved gets its new name.
  const __u64 stamp = mix(inode + (__u64)file, FIELD(FIELD(file, f_path.dentry), d_name.hash_len));
  __u64 target = is_new ? 0 : recall_target(stamp);
  if (target != 0) return target;

  if (describe_file(namer, (__u64)file)) target = tell_target(context, namer);
  remember_target(stamp, target);
  if ((target & kTargetTypeBits) == kFileTarget) remember_inode(file, inode, target);
  return target;
}
