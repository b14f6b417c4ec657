// Makes a known number of system calls on files in the current folder, a pipe and loopback
// sockets. It prints the listener's port.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static char data[4096] = "nobody must record this";
static volatile long result;

static int create(const char* name) { return open(name, O_RDWR | O_CREAT | O_TRUNC, 0600); }

static void write_often(int file, int times, size_t bytes) {
  while (times-- > 0) result = write(file, data, bytes);
}

static void use_files(void) {
  int file = create("first");
  write_often(file, 1000, 100);
  close(file);
  file = create("second");  // has the same descriptor
  write_often(file, 300, 7);
  const int other = create("third");
  dup2(other, file);
  write_often(file, 20, 1000);
  if (fork() == 0) {
    write_often(file, 5, 1000);
    _exit(0);
  }
  wait(NULL);
  result = rename("third", "renamed");
  write_often(file, 2, 3);
  close(file);
  write_often(file, 11, 1);
  write_often(open("first", O_RDONLY), 13, 1);
  for (int i = 0; i < 17; i++) result = open("missing", O_RDONLY);
  // Each gets the inode and the kernel's structures of the last.
  for (char name[] = "dir_a/same"; name[4] <= 'c'; name[4]++) {
    name[5] = 0;
    mkdir(name, 0700);
    name[5] = '/';
    write_often(file = create(name), 1, name[4]);
    close(file);
    unlink(name);
    name[5] = 0;
    rmdir(name);
  }
}

static void use_sockets(void) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  const int client = socket(AF_INET, SOCK_STREAM, 0);
  result = bind(listener, (struct sockaddr*)&address, size) + listen(listener, 1);
  getsockname(listener, (struct sockaddr*)&address, &size);
  result = connect(client, (struct sockaddr*)&address, size);
  const int server = accept(listener, NULL, NULL);
  for (int i = 0; i < 50; i++) {
    sendto(client, data, 200, 0, NULL, 0);
    recvfrom(server, data, 200, MSG_WAITALL, NULL, NULL);
  }
  for (int i = 0; i < 9; i++) recvfrom(client, data, 1, MSG_DONTWAIT, NULL, NULL);
  struct iovec parts[] = {{data, 30}, {data, 400}};
  struct mmsghdr messages[] = {{.msg_hdr = {.msg_iov = &parts[0], .msg_iovlen = 1}},
                               {.msg_hdr = {.msg_iov = &parts[1], .msg_iovlen = 1}}};
  sendmmsg(client, messages, 2, 0);
  printf("%d\n", ntohs(address.sin_port));
}

int main(void) {
  int ends[2];
  result = pipe(ends);
  write_often(ends[1], 6, 50);
  use_files();
  use_sockets();
}
