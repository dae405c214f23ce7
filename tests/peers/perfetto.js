// node perfetto.js ENGINE_BUNDLE < requests > replies
// Runs the worker of Perfetto's web UI, which holds the trace processor, on a stream of its RPCs.
"use strict";
const fs = require("fs"), path = require("path"), vm = require("vm");

const bundle = process.argv[2];
const worker = {
  console: new console.Console(process.stderr), performance, setTimeout, clearTimeout, TextDecoder,
  Uint8Array, crypto: require("crypto").webcrypto, location: { href: "" }, importScripts() {},
  XMLHttpRequest: class {
    open(method, name) { this.name = name; }
    send() { this.response = fs.readFileSync(path.join(path.dirname(bundle), this.name)); }
  },
};
worker.self = worker;
vm.runInNewContext(fs.readFileSync(bundle, "utf8"), worker);
const port = { postMessage: bytes => process.stdout.write(bytes) };
setTimeout(() => {
  worker.onmessage({ data: port });
  port.onmessage({ data: new Uint8Array(fs.readFileSync(0)) });
});
