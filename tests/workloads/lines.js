// With `ratio`, it spends 1:3 on two lines. With `replace`, it keeps compiling and dropping
// functions.

function ratio(rounds) {
  let x = 1;
  for (let i = 0; i < rounds; i++) x = (Math.imul(x, x) + i) | 0;      // line:one
  for (let i = 0; i < 3 * rounds; i++) x = (Math.imul(x, x) + i) | 0;  // line:three
  return x;
}

function runEven(generated) {
  return generated(3e6) + 1;
}

function runOdd(generated) {
  return generated(3e6) + 1;
}

if (process.argv[2] === 'ratio') {
  for (let i = 0; i < 2000; i++) ratio(100);
  // Turns of one length could fall in step with the sampling, and skew the shares.
  while (process.cpuUsage().user < 1.5e6) ratio((5e5 + Math.random() * 1e6) | 0);
} else {
  for (let turn = 0; turn < 200; turn++) {
    const name = `${turn % 2 ? 'odd' : 'even'}${turn}`;
    const body = 'let x = 1; for (let i = 0; i < n; i++) x = (Math.imul(x, x) + i) | 0; return x';
    (turn % 2 ? runOdd : runEven)(new Function(`return function ${name}(n) { ${body} }`)());
    globalThis.gc();
  }
}
