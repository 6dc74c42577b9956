// The rule is a function of strings. Nothing here opens a connection.
import { test } from "node:test";
import { isLocal } from "../host/pi/local.ts";
import { assert } from "./rig/index.ts";

const model = (baseUrl, more) => ({ id: "qwen3:8b", baseUrl, cost: { input: 0, output: 0 }, ...more });

test("a free model on this computer or network is local", () => {
  const hosts =
    "localhost:8080 LOCALHOST. 127.0.0.1 127.1 0.0.0.0 [::1]:1234 10.1.2.3 172.31.0.1 192.168.1.9 100.100.1.1 [fd12::1] [::ffff:192.168.1.9] gpu-box mac.local nas.home.arpa host.docker.internal box.tail1.ts.net";
  for (const host of hosts.split(" ")) assert.ok(isLocal(model(`http://${host}/v1`)), host);
  assert.ok(isLocal(model("http://localhost", { cost: undefined })));
});

test("a public server, a price, a cache lifetime, a cloud model or a broken address is not", () => {
  const hosts =
    "api.example.com localhost.example.com 192.168.1.9.example.com localhost@example.com example.com/localhost 172.32.0.1 203.0.113.5 [2001:db8::1]";
  for (const host of hosts.split(" ")) assert.ok(!isLocal(model(`https://${host}`)), host);
  for (const url of ["", "localhost", "http://"]) assert.ok(!isLocal(model(url)), url);
  for (const more of [
    { cost: { input: 0, output: 2 } },
    { promptCache: { short: 300 } },
    { id: "glm-5:cloud" },
    { id: "gpt-oss:120b-cloud" },
  ])
    assert.ok(!isLocal(model("http://localhost", more)), JSON.stringify(more));
});
