// Lets a test in another language drive Chromium. Each line of input is a call on Playwright's
// page, such as ["mouse.move", 10, 20], and gets one line of JSON in reply. ["complaints"] gives
// the errors so far, and the requests for anything but the page.
import {createInterface} from 'node:readline';
import {chromium} from 'playwright-core';

const browser = await chromium.launch(
    {executablePath: process.argv[2], args: ['--disable-gpu', '--disable-quic']});
const page = await browser.newPage({viewport: {width: 1366, height: 768}});
const complaints = [];
page.on('pageerror', (error) => complaints.push(error.stack));
page.on('dialog', (dialog) => complaints.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
page.on('console', (message) => message.type() === 'error' && complaints.push(message.text()));
page.on('request', (request) => request.isNavigationRequest() || complaints.push(request.url()));

for await (const line of createInterface({input: process.stdin})) {
  const [path, ...values] = JSON.parse(line);
  const [method, device] = path.split('.').reverse();
  try {
    const value = path === 'complaints' ? complaints :
                                          await (device ? page[device] : page)[method](...values);
    console.log(JSON.stringify({value}));
  } catch (error) {
    console.log(JSON.stringify({error: error.message}));
  }
}
await browser.close();
