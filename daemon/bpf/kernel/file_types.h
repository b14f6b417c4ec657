#pragma once

// The kernel's files, sockets and disk requests, as far as the programs read them.

#include "daemon/bpf/kernel/kernel_types.h"

enum cgroup_subsys_id { perf_event_cgrp_id };
enum req_flag_bits { __REQ_META };  // NOLINT(bugprone-reserved-identifier)

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct timespec64 {
  __s64 tv_sec;
};

struct kernfs_node {
  __u64 id;
};

struct cgroup {
  struct kernfs_node* kn;
};

struct cgroup_subsys_state {
  struct cgroup* cgroup;
};

struct css_set {
  struct cgroup_subsys_state* subsys[1];
};

struct super_block {
  unsigned long s_magic;
};

struct inode {
  unsigned long i_ino;
  __u32 i_generation;
  struct super_block* i_sb;
};

struct qstr {
  __u64 hash_len;
  const unsigned char* name;
};

struct dentry {
  struct dentry* d_parent;
  struct qstr d_name;
};

struct vfsmount {
  struct dentry* mnt_root;
};

struct mount {
  struct mount* mnt_parent;
  struct dentry* mnt_mountpoint;
  struct vfsmount mnt;
};

struct path {
  struct vfsmount* mnt;
  struct dentry* dentry;
};

struct file {
  struct path f_path;
  struct inode* f_inode;
  unsigned int f_flags;
  void* private_data;
};

struct fdtable {
  unsigned int max_fds;
  struct file** fd;
};

struct files_struct {
  struct fdtable* fdt;
};

struct in6_addr {
  __u8 unused[16];
};

struct sock_common {
  __u32 skc_daddr, skc_rcv_saddr;
  __u16 skc_dport, skc_num;
  unsigned short skc_family;
  unsigned char skc_state;
  struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
};

struct sock {
  __u16 sk_protocol;
};

struct socket {
  struct sock* sk;
};

struct sockaddr_un {
  char sun_path[108];
};

struct unix_address {
  int len;
  struct sockaddr_un name[1];
};

struct unix_sock {
  struct unix_address* addr;
  struct sock* peer;
};

struct address_space {
  struct inode* host;
};

struct page {
  struct address_space* mapping;
};

struct kiocb {
  struct file* ki_filp;
};

struct gendisk {
  int major, first_minor;
};

struct block_device {
  struct gendisk* bd_disk;
};

struct bio_vec {
  struct page* bv_page;
};

struct bvec_iter {
  __u64 bi_sector;
  unsigned int bi_size;
};

struct bio {
  struct bio* bi_next;
  struct block_device* bi_bdev;
  unsigned int bi_opf;
  __u8 bi_status;
  struct bvec_iter bi_iter;
  void* bi_private;
  struct bio_vec* bi_io_vec;
};

struct request {
  unsigned int __data_len;  // NOLINT(bugprone-reserved-identifier)
  struct bio* bio;
  __u64 start_time_ns;
};

struct bpf_iter_meta {
  struct seq_file* seq;
};

struct bpf_iter__task {  // NOLINT(bugprone-reserved-identifier)
  struct bpf_iter_meta* meta;
  struct task_struct* task;
};

#pragma clang attribute pop

// kernel_word gives 0 for a bad address. From Linux 6.2 on it is one load, of any type that begins
// with a word. Before that it is a call, which takes ten times as long.
#ifdef WITH_RDONLY_CAST
extern void* bpf_rdonly_cast(const void* address, __u32 type) __ksym;

static __always_inline __u64 kernel_word(const void* address) {
  const struct timespec64* words =
      bpf_rdonly_cast(address, bpf_core_type_id_kernel(struct timespec64));
  return words->tv_sec;
}
#else
static __always_inline __u64 kernel_word(const void* address) {
  __u64 word = 0;
  bpf_probe_read_kernel(&word, sizeof word, address);
  return word;
}
#endif

// To the verifier a pointer that is read in this way is a plain number, so it can be hashed.
#define FIELD(pointer, field) ((typeof((pointer)->field))kernel_word(&(pointer)->field))
