#pragma once

// The programs on the block layer. Who asked for what is known only while a bio is submitted, so it
// is kept until the disk has answered.

#include "daemon/bpf/kernel/calls.h"

enum { kBiosInFlight = 1 << 16, kMostBiosInRequest = 8192, kSectorShift = 9 };
enum { REQ_OP_MASK = 0xff, REQ_OP_DISCARD = 3 };
enum { REQ_OP_DRV_IN = 34, O_DIRECT = IS_ARM64 ? 0200000 : 040000 };

struct Submission {
  __u64 time;
  __u64 thread;
  __u64 target;
  __u64 cgroup;
  __u64 sector;
  __u32 bytes;
  __u32 name;
};

struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, kBiosInFlight);
  __type(key, __u64);
  __type(value, struct Submission);
} submissions SEC(".maps");

static __always_inline __u64 requester(enum Requester who) {
  return (__u64)(__u32)who << 32 | (__u32)who;
}

// The file whose cache holds the bio's first page; null for a process's own memory.
static __always_inline const struct inode* cached_inode(const struct bio* bio) {
  const struct page* page = FIELD(FIELD(bio, bi_io_vec), bv_page);
  // A tail page of a compound page has bit 0 set in its second word. The rest of that word is the
  // head page's address or, in newer kernels, a mask that gives it.
  const __u64 head = kernel_word((const __u64*)page + 1);
  if ((head & 1) != 0) page = (void*)(head >> 32 == ~0U ? (__u64)page & (head - 1) : head - 1);
  const struct address_space* mapping = FIELD(page, mapping);
  return ((__u64)mapping & 3) == 0 ? FIELD(mapping, host) : NULL;
}

// The file if this is direct I/O; 0 if it isn't, and 1 if the file has no known name.
static __always_inline __u64 direct_target(struct task_struct* task, const struct bio* bio) {
  const struct CallInProgress* call = bpf_task_storage_get(&calls_in_progress, task, NULL, 0);
  if (call && call->began != 0 && (call->traits & kReturnsBytes) != 0 &&
      (FIELD(call->file, f_flags) & O_DIRECT) != 0)
    return call->target != 0 ? call->target : 1;
  // Asynchronous direct I/O has no read or write call in progress. In most file systems bi_private
  // then points to a structure that begins with a pointer to the kiocb. If it is anything else, the
  // reads fail or give an inode that is not known, which does no harm.
  const struct file* file = FIELD((struct kiocb*)kernel_word(FIELD(bio, bi_private)), ki_filp);
  return (FIELD(file, f_flags) & O_DIRECT) != 0 ? recall_target(inode_key(FIELD(file, f_inode)))
                                                : 0;
}

static __always_inline enum RequestName name_of_request(const struct bio* bio) {
  const __u32 operation = FIELD(bio, bi_opf) & REQ_OP_MASK;
  if (operation == REQ_OP_DISCARD) return kDiskDiscard;
  if (FIELD(bio, bi_iter.bi_size) == 0) return kDiskFlush;
  return (operation & 1) != 0 ? kDiskWrite : kDiskRead;
}

SEC("tp_btf/block_bio_queue") int on_submit(const __u64* context) {
  const struct OperationControl* settings = entry_of(&operation_control, 0);
  if (!settings || settings->since == 0) return 0;
  const __u64 address = kernel_word(context);
  const struct bio* bio = (void*)address;
  struct task_struct* task = bpf_get_current_task_btf();
  struct Submission submitted = {.time = bpf_ktime_get_ns(),
                                 .thread = (__u64)task->tgid << 32 | (__u32)task->pid,
                                 .cgroup = cgroup_of(task),
                                 .sector = FIELD(bio, bi_iter.bi_sector),
                                 .bytes = FIELD(bio, bi_iter.bi_size),
                                 .name = name_of_request(bio)};
  const __u64 meta = 1ULL << bpf_core_enum_value(enum req_flag_bits, __REQ_META);
  if ((FIELD(bio, bi_opf) & meta) != 0) {
    submitted.target = kMetadataTarget;
  } else if (submitted.name <= kDiskWrite) {
    const __u64 direct = direct_target(task, bio);
    const struct inode* cached = direct == 0 ? cached_inode(bio) : NULL;
    submitted.target = cached ? recall_target(inode_key(cached)) : direct > 1 ? direct : 0;
    if (cached && submitted.name == kDiskWrite) submitted.name = kDiskWriteback;
  }
  if ((task->flags & PF_KTHREAD) != 0) {
    submitted.thread = requester(submitted.name == kDiskWriteback ? kByWriteback : kByKernel);
  } else if (!is_followed(task)) {
    submitted.thread = requester(kByOtherProcess);
    submitted.target = 0;
  }
  bpf_map_update_elem(&submissions, &address, &submitted, BPF_ANY);
  return 0;
}

// The map is keyed by the bio's address, and an entry may outlive its bio. So an entry is trusted
// only if `sector` lies in the range that it was submitted for.
static __always_inline const struct Submission* submission_at(const void* address, __u64 sector) {
  const struct Submission* submitted = bpf_map_lookup_elem(&submissions, &address);
  return submitted && sector - submitted->sector <= submitted->bytes >> kSectorShift ? submitted
                                                                                     : NULL;
}

static __always_inline void add_request(void* context, enum SumTableKind kind,
                                        const struct bio* bio, const struct Submission* submitted,
                                        struct Operation* done, __u64 error) {
  const struct gendisk* disk = FIELD(FIELD(bio, bi_bdev), bd_disk);
  const __u32 device = (__u32)FIELD(disk, major) << 20 | FIELD(disk, first_minor);
  done->ended = bpf_ktime_get_ns();
  done->time = done->calls != 0 && submitted->time != 0 ? done->ended - submitted->time : 0;
  done->cgroup = submitted->cgroup;
  done->key = (struct OperationKey){
      submitted->target, submitted->thread,
      rest_of_key(submitted->name, error, latency_bucket(done->time), device)};
  const __u32 number = table_number(kind);
  struct SumTable* table = entry_of(&sum_tables, number);
  if (table) add_operation(context, number, table, done);
}

struct Completion {
  void* context;
  const struct bio* bio;
  __u64 started;
  __u64 bytes;  // that have yet to be charged
  __u64 calls;
  __u64 error;
};

// The block layer may merge the bios of several processes into one request. The request is counted
// once, for the first bio's process, and each process is charged its own bytes.
static long complete_bio(__u32 index __attribute__((unused)), struct Completion* completion) {
  const struct bio* bio = completion->bio;
  const __u64 sector = FIELD(bio, bi_iter.bi_sector);
  const __u64 size = FIELD(bio, bi_iter.bi_size);
  // When a bio is split, the part's bi_private points to the bio that was submitted.
  const struct Submission* known = submission_at(FIELD(bio, bi_private), sector);
  if (!known) known = submission_at(bio, sector);
  struct Submission submitted = {completion->started, requester(kByUnknown),
                                 .name = name_of_request(bio)};
  if (known) submitted = *known;
  // A write that needs a flush is completed again after it, with nothing left.
  if (size == 0 && (!known || submitted.bytes != 0)) return kStop;
  struct Operation done = {.calls = completion->calls,
                           .bytes = size < completion->bytes ? size : completion->bytes};
  completion->bytes -= done.bytes;
  completion->calls = 0;
  completion->bio = FIELD(bio, bi_next);
  if (completion->error != 0) done.bytes = 0;
  add_request(completion->context, kRequestSums, bio, &submitted, &done, completion->error);
  return completion->bio && completion->bytes > 0 ? kGoOn : kStop;
}

// The block layer has codes of its own, whose numbers change between kernels. So any is EIO here.
static __always_inline int errno_of_status(__u8 status) {
  enum { EIO = 5 };
  return status != 0 ? EIO : 0;
}

SEC("tp_btf/block_rq_complete") int on_request_done(const __u64* context) {
  const struct OperationControl* settings = entry_of(&operation_control, 0);
  if (!settings || settings->since == 0) return 0;
  const struct request* request = (void*)kernel_word(context);
  const __u32 bytes = context[2];
  struct Completion completion = {(void*)context,
                                  FIELD(request, bio),
                                  FIELD(request, start_time_ns),
                                  bytes,
                                  bytes >= FIELD(request, __data_len),
                                  errno_of_status(context[1])};
  if (completion.bio && (FIELD(completion.bio, bi_opf) & REQ_OP_MASK) < REQ_OP_DRV_IN)
    bpf_loop(kMostBiosInRequest, complete_bio, &completion, 0);
  return 0;
}

// Devices such as LVM's, RAID's and zram make no requests, and complete each bio themselves.
SEC("tp_btf/block_bio_complete") int on_bio_done(const __u64* context) {
  const struct OperationControl* settings = entry_of(&operation_control, 0);
  const struct bio* bio = (void*)kernel_word(&context[1]);
  const struct Submission* known = bpf_map_lookup_elem(&submissions, &bio);
  if (!settings || settings->since == 0 || !known || known->time < settings->since) return 0;
  struct Operation done = {.calls = 1, .bytes = known->bytes};
  add_request((void*)context, kBioSums, bio, known, &done, errno_of_status(FIELD(bio, bi_status)));
  bpf_map_delete_elem(&submissions, &bio);
  return 0;
}
