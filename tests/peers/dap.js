// node dap.js CLIENT_MODULE TRACEWALK
// Passes each line of the standard input, [command, arguments, event], through Microsoft's client.
// Prints the response's body or failure, and the body of that event, which it waits for.
"use strict";
const { DebugClient } = require(process.argv[2]);

(async () => {
  const client = new DebugClient(process.argv[3], "dap", "tracewalk");
  client.defaultTimeout = 60000;
  await client.start();
  for await (const line of require("readline").createInterface({ input: process.stdin })) {
    const [command, given, name] = JSON.parse(line);
    const event = name && client.waitForEvent(name);
    const answer = await client.send(command, given).catch(error => ({ body: { error: error.message } }));
    console.log(JSON.stringify({ ...answer.body, ...(event && (await event).body) }));
  }
  await client.stop();
  process.exit();
})();
