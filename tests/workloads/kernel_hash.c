// Spends its time in the kernel's Whirlpool, which is a module on the test board.
#include <linux/if_alg.h>
#include <sys/socket.h>
#include <unistd.h>

int main(void) {
  static char data[1 << 15];
  const struct sockaddr_alg name = {
      .salg_family = AF_ALG, .salg_type = "hash", .salg_name = "wp512"};
  const int algorithm = socket(AF_ALG, SOCK_SEQPACKET, 0);
  if (bind(algorithm, (const struct sockaddr*)&name, sizeof name) != 0) return 1;
  const int hash = accept(algorithm, NULL, NULL);
  for (int i = 0; i < 100; ++i) {
    if (write(hash, data, sizeof data) < 0 || read(hash, data, 64) < 0) return 1;
  }
  return 0;
}
