// Three seconds of what a Node service does: JSON, sorting, regular expressions, hashes and zlib.
const crypto = require("crypto");
const zlib = require("zlib");

function makeOrders(count) {
  return Array.from({ length: count }, (_, i) => ({
    customer: `customer ${(i * 7919) % 1000}`,
    amounts: new Array(i % 10).fill(i),
  }));
}

function total(orders) {
  const sums = new Map();
  for (const { customer, amounts } of orders) {
    const number = Number(/\d+/.exec(customer)[0]);
    sums.set(number, amounts.reduce((sum, amount) => sum + amount, sums.get(number) || 0));
  }
  return sums.size;
}

function serve() {
  const orders = makeOrders(2000).sort((a, b) => (a.customer < b.customer ? -1 : 1));
  const body = zlib.gzipSync(JSON.stringify(orders), { level: 1 });
  crypto.createHash("sha256").update(body).digest();
  return total(JSON.parse(zlib.gunzipSync(body).toString()));
}

const until = Date.now() + 3000;
(function next() {
  serve();
  if (Date.now() < until) setImmediate(next);
})();
