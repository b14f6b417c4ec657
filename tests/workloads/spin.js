function hotScript(seed) {
  for (let i = 0; i < 1e6; i++) seed = (seed * 31 + i) | 0;
  return seed;
}

let seed = 1;
while (process.cpuUsage().user < 900e3) seed = hotScript(seed);
console.log(seed);
