#pragma once

// Reads the current thread's Python frames. Everything here is the process's own memory, so every
// walk is bounded, and what is read is only ever sent on.

#include "daemon/bpf/kernel/walk.h"

enum {
  kMostPythonThreads = 4096,
  kOwnedByInterpreter = 3,  // from 3.12: this and higher owners mark an entry from C
  kLargestPthread = 4096,
};

// The stamps of the code objects that the daemon has been told of.
ARRAY_MAP(python_stamps, __u64, kPythonStamps, BPF_F_MMAPABLE);
// The PyThreadState that each thread was last found to have.
ARRAY_MAP(python_threads, __u64, kMostPythonThreads, 0);

static __always_inline __u64 words_in(const struct StackMessage* message) {
  return message->kernel_frames + message->user_frames + 2 * message->python_frames;
}

static __always_inline void forget_stamp(__u64 stamp) {
  __u64* known = entry_of(&python_stamps, stamp % kPythonStamps);
  if (known) *known = 0;
}

// 0 if it can't be read.
static __always_inline __u64 word_at(struct PythonWalk* walk, __u64 address) {
  __u64 word = 0;
  ++walk->reads;
  read_word(address, &word);
  return word;
}

// The field at an offset of a structure that has been read, in the low bits.
static __always_inline __u64 field_of(const __u64* words, __u64 offset) {
  return words[offset % kPythonStructSize / sizeof *words] >> offset % sizeof *words * 8;
}

// Reads a structure only up to the word that holds `last_field`, since the memory after it may be
// unmapped.
static __always_inline bool read_struct(struct PythonWalk* walk, __u64* words, __u64 address,
                                        __u64 last_field) {
  ++walk->reads;
  return bpf_probe_read_user(words, (last_field % kPythonStructSize | 7) + 1, (void*)address) == 0;
}

// Sets `frame` to the running frame of a PyThreadState, if that is the current thread's.
__noinline int enter_python_thread(__u32 workspace, __u64 thread) {
  struct Workspace* work = entry_of(&workspaces, workspace);
  if (!work) return false;
  struct PythonWalk* walk = &work->python;
  // A pthread_t is the thread pointer on x86-64, and lies just below it on arm64.
  const __u64 id = word_at(walk, thread + walk->runtime.thread_id);
  if (walk->thread_pointer - id > (IS_ARM64 ? kLargestPthread : 0)) return false;
  walk->frame = word_at(walk, thread + walk->runtime.thread_frame);
  // These two versions keep it in a _PyCFrame.
  if (walk->runtime.minor_version == 11) walk->frame = word_at(walk, walk->frame + sizeof(__u64));
  if (walk->runtime.minor_version == 12) walk->frame = word_at(walk, walk->frame);
  return walk->frame != 0;
}

// One step of the search for the current thread's PyThreadState, through each interpreter's list of
// threads. The two loops are folded into one, whose state is in the workspace.
static long search_python_threads(__u32 index __attribute__((unused)), const __u32* workspace) {
  struct Workspace* work = entry_of(&workspaces, *workspace);
  if (!work) return kStop;
  struct PythonWalk* walk = &work->python;
  if (walk->thread != 0) {
    if (enter_python_thread(*workspace, walk->thread)) return kStop;
    walk->thread = word_at(walk, walk->thread + walk->runtime.thread_next);
    return kGoOn;
  }
  if (walk->interpreter == 0) return kStop;
  walk->thread = word_at(walk, walk->interpreter + walk->runtime.interpreter_threads);
  walk->interpreter = word_at(walk, walk->interpreter + walk->runtime.interpreter_next);
  return kGoOn;
}

// Finds the characters of a str, or the bytes of a bytes object. The size is 0 if it can't.
__noinline int find_contents(__u32 workspace, __u64 object, int is_text) {
  enum { kIsCompact = 1 << 5, kIsAscii = 1 << 6, kBytesData = 32 };
  struct Workspace* work = entry_of(&workspaces, workspace);
  if (!work) return false;
  struct PythonWalk* walk = &work->python;
  struct {
    __u64 references, type, length, hash;
    __u8 state;
  } header = {};
  ++walk->reads;
  bpf_probe_read_user(&header, __builtin_offsetof(typeof(header), state) + 1, (void*)object);
  walk->contents_hash = is_text && header.hash != ~0ULL ? header.hash : 0;
  walk->contents_width = 1;
  walk->contents = object + kBytesData;
  if (is_text) {
    // A str that isn't ASCII has more fields before its characters.
    const __u64 more = walk->runtime.minor_version < 12 ? 24 : 16;
    walk->contents = object + walk->runtime.ascii_text + (header.state & kIsAscii ? 0 : more);
    walk->contents_width = header.state & kIsCompact ? header.state >> 2 & 7 : 0;
  }
  walk->contents_size = header.length * walk->contents_width;
  return true;
}

// Mixes a str or bytes object into the stamp. It uses the hash that Python has cached for a str,
// and if there is none, the last kStampedBytes of the contents.
__noinline int stamp_contents(__u32 workspace, __u64 object, int is_text) {
  struct Workspace* work = entry_of(&workspaces, workspace);
  if (!work || !find_contents(workspace, object, is_text)) return false;
  struct PythonWalk* walk = &work->python;
  __u64 stamp = mix(mix(walk->stamp, walk->contents_size), walk->contents_hash);
  if (walk->contents_hash == 0) {
    __u64 size = walk->contents_size;
    OPAQUE(size);
    if (size > kStampedBytes) size = kStampedBytes;
    walk->tail[size / sizeof(__u64)] = 0;
    ++walk->reads;
    bpf_probe_read_user(walk->tail, size, (void*)(walk->contents + walk->contents_size - size));
    // The words are mixed independently, which is several times as fast as one after the other.
    __u64 sum = 0;
    for (__u64 i = 0; i < kStampedBytes / sizeof(__u64) && i * sizeof(__u64) < size; ++i)
      sum += mix(i << 32, walk->tail[i]);
    stamp = mix(stamp, sum);
  }
  walk->stamp = stamp;
  return true;
}

static __always_inline bool read_code(struct PythonWalk* walk, __u64 code) {
  return read_struct(walk, walk->code_words, code, walk->runtime.code_lines) &&
         walk->code_words[1] == walk->runtime.code_type;
}

// Computes the stamp of a code object (see PythonFrame). If the daemon has not been sent that
// stamp, the object is queued in `new_code`. False if there is no code object at the address.
__noinline int stamp_code(__u32 workspace, __u64 code) {
  struct Workspace* work = entry_of(&workspaces, workspace);
  if (!work) return false;
  struct PythonWalk* walk = &work->python;
  if (code != 0 && code == walk->code) return true;
  if (!read_code(walk, code)) return false;
  walk->code = code;
  walk->stamp = mix(mix(work->message.process, code),
                    (__u32)field_of(walk->code_words, walk->runtime.code_first_line));
  stamp_contents(workspace, field_of(walk->code_words, walk->runtime.code_name), true);
  stamp_contents(workspace, field_of(walk->code_words, walk->runtime.code_file), true);
  stamp_contents(workspace, field_of(walk->code_words, walk->runtime.code_lines), false);

  __u64* known = entry_of(&python_stamps, walk->stamp % kPythonStamps);
  __u64 index = walk->new_count;
  OPAQUE(index);
  if (known && *known != walk->stamp && index < kMostNewCode) {
    *known = walk->new_code[index].stamp = walk->stamp;
    walk->new_code[index].address = code;
    ++walk->new_count;
  }
  return true;
}

static __always_inline __u32 position_in(const struct PythonWalk* walk) {
  const __u64 field = field_of(walk->frame_words, walk->runtime.frame_position);
  const __u16 version = walk->runtime.minor_version;
  const __s32 offset = version == 9    ? field
                       : version == 10 ? field * 2
                                       : field - walk->code - walk->runtime.code_bytecode;
  return offset < 0 ? 0 : offset;  // it has yet to run its first instruction
}

// Adds `frame` to the message, and steps to its caller.
__noinline int walk_one_python_frame(__u32 workspace) {
  struct Workspace* work = entry_of(&workspaces, workspace);
  if (!work || work->python.frame == 0) return kStop;
  struct PythonWalk* walk = &work->python;
  const struct PythonRuntime* runtime = &walk->runtime;
  const __u16 last_field =
      runtime->minor_version < 11 ? runtime->frame_position : runtime->frame_owner;
  __u64 index = words_in(&work->message);
  OPAQUE(index);
  if (index > kMostWords - 2 || work->message.python_frames >= kMostPythonFrames ||
      !read_struct(walk, walk->frame_words, walk->frame, last_field)) {
    return kStop;
  }
  struct PythonFrame* frame = (void*)&work->words[index];
  const __u8 owner = field_of(walk->frame_words, runtime->frame_owner);
  if (runtime->minor_version >= 12 && owner >= kOwnedByInterpreter) {
    if (work->message.python_frames > 0) frame[-1].is_entry = true;
  } else {
    // From 3.14 the reference has a tag in its low bits.
    if (!stamp_code(workspace, field_of(walk->frame_words, runtime->frame_code) & ~7ULL))
      return kStop;
    frame->stamp = walk->stamp;
    frame->offset = position_in(walk);
    // In 3.11, `frame_owner` is the offset of `is_entry`.
    frame->is_entry = runtime->minor_version < 11 || (runtime->minor_version == 11 && owner != 0);
    work->hash = mix(mix(work->hash, frame->stamp), frame->offset);
    ++work->message.python_frames;
  }
  walk->frame = field_of(walk->frame_words, runtime->frame_previous);
  return kGoOn;
}

static long walk_python_frames(__u32 index __attribute__((unused)), const __u32* workspace) {
  return walk_one_python_frame(*workspace) == kGoOn ? kGoOn : kStop;
}

// Adds the frames to the message, after the user's, and lists the code that is new to the daemon.
__noinline int walk_python_stack(__u32 workspace) {
  struct Workspace* work = entry_of(&workspaces, workspace);
  __u64* last_found =
      entry_of(&python_threads, (__u32)bpf_get_current_pid_tgid() % kMostPythonThreads);
  if (!work || !last_found) return false;
  struct PythonWalk* walk = &work->python;
  walk->new_count = walk->code = walk->frame = walk->thread = 0;
  walk->interpreter = word_at(walk, walk->runtime.interpreters);
  // The PyThreadState that was found last time saves a search, but only with a single interpreter.
  // A thread has a state in each interpreter that it has entered, and the search meets the newest
  // interpreter first.
  const bool has_several = word_at(walk, walk->interpreter + walk->runtime.interpreter_next) != 0;
  __u32 argument = workspace;
  if (has_several || !enter_python_thread(workspace, *last_found)) {
    bpf_loop(kMostPythonThreads, search_python_threads, &argument, 0);
    *last_found = walk->thread;
  }
  bpf_loop(2 * kMostPythonFrames, walk_python_frames, &argument, 0);
  if (walk->frame != 0) work->message.flags |= kHasMorePythonFrames;
  return true;
}

// Copies the contents to the message, and returns how many bytes that were.
__noinline int add_contents(__u32 workspace, __u64 start, __u64 most) {
  struct Workspace* work = entry_of(&workspaces, workspace);
  if (!work) return 0;
  struct PythonWalk* walk = &work->python;
  __u64 size = walk->contents_size < most ? walk->contents_size : most;
  OPAQUE(size);
  if (start > 2 * kLongestPythonText || size > kLongestLineTable) return 0;
  return bpf_probe_read_user(&walk->message_bytes[start], size, (void*)walk->contents) == 0 ? size
                                                                                            : 0;
}

// Makes the message for one of `new_code`, and returns its size; 0 if it can't.
__noinline int describe_python_code(__u32 workspace, __u64 index) {
  struct Workspace* work = entry_of(&workspaces, workspace);
  if (!work || index >= kMostNewCode) return 0;
  struct PythonWalk* walk = &work->python;
  struct PythonCodeMessage* message = &walk->message;
  message->stamp = walk->new_code[index].stamp;
  if (!read_code(walk, walk->new_code[index].address)) return 0;
  message->kind = kPythonCodeMessage;
  message->minor_version = walk->runtime.minor_version;
  message->first_line = field_of(walk->code_words, walk->runtime.code_first_line);
  message->time = work->message.time;

  find_contents(workspace, field_of(walk->code_words, walk->runtime.code_name), true);
  message->name_width = walk->contents_width;
  message->name_size = add_contents(workspace, 0, kLongestPythonText);
  find_contents(workspace, field_of(walk->code_words, walk->runtime.code_file), true);
  message->file_width = walk->contents_width;
  message->file_size = add_contents(workspace, message->name_size, kLongestPythonText);
  find_contents(workspace, field_of(walk->code_words, walk->runtime.code_lines), false);
  message->table_size =
      add_contents(workspace, message->name_size + message->file_size, kLongestLineTable);
  message->has_whole_table = message->table_size == walk->contents_size;
  if (message->name_size == 0) return 0;
  return sizeof *message + message->name_size + message->file_size + message->table_size;
}
