// Lets a test in another language drive Chromium or Firefox. Each line of input is a call on
// Puppeteer's page, such as ["mouse.move", 10, 20], or on `helpers`, and gets one line of JSON in
// reply.
import {createInterface} from 'node:readline';
import puppeteer from 'puppeteer-core';

const [name, executablePath] = process.argv.slice(2);
// Chromium doesn't start as root with its sandbox.
const chromiumFlags =
    ['--disable-gpu', '--disable-quic', ...(process.getuid() === 0 ? ['--no-sandbox'] : [])];
const browser = await puppeteer.launch({
  executablePath,
  defaultViewport: {width: 1366, height: 768},
  ...(name === 'firefox' ? {browser: 'firefox'} : {args: chromiumFlags}),
});
const page = await browser.newPage();
const complaints = [];
page.on('pageerror', (error) => complaints.push(error.stack || String(error)));
page.on('dialog', (dialog) => complaints.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
page.on('console', (message) => message.type() === 'error' && complaints.push(message.text()));
page.on(
    'request',
    (request) => request.isNavigationRequest() || request.url().startsWith('data:') ||
        complaints.push(request.url()));

const helpers = {
  /** The errors so far, and the requests for anything but the page. */
  complaints: () => complaints,
  async clickOn(selector, text) {
    const {x, y} = await page.evaluate((selector, text) => {
      const element =
          [...document.querySelectorAll(selector)].find((e) => e.textContent.includes(text));
      element.scrollIntoView({block: 'nearest', inline: 'nearest'});
      const {left, top, width, height} = element.getClientRects()[0];
      return {x: left + Math.min(width / 2, 100), y: top + height / 2};
    }, selector, text);
    await page.mouse.click(x, y);
  },
};

for await (const line of createInterface({input: process.stdin})) {
  const [path, ...values] = JSON.parse(line);
  const [method, device] = path.split('.').reverse();
  const target = device ? page[device] : method in helpers ? helpers : page;
  try {
    const value = await target[method](...values);
    // The others give handles, which mean nothing outside.
    console.log(JSON.stringify(['evaluate', 'title', 'complaints'].includes(path) ? {value} : {}));
  } catch (error) {
    console.log(JSON.stringify({error: error.message}));
  }
}
await browser.close();
