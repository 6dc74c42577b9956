// The rule is a function of strings. Nothing here opens a connection.
import { test } from "node:test";
import { isLocal } from "../host/pi/local.ts";
import { assert } from "./rig/index.ts";

const FREE = [{ input: 0, output: 0 }];

test("a free model on this computer or network is local", () => {
  const hosts =
    "localhost:8080 LOCALHOST. 127.0.0.1 127.1 0.0.0.0 [::1]:1234 10.1.2.3 172.31.0.1 192.168.1.9 100.100.1.1 [fd12::1] [::ffff:192.168.1.9] gpu-box mac.local nas.home.arpa host.docker.internal box.tail1.ts.net";
  for (const host of hosts.split(" ")) assert.ok(isLocal(`http://${host}/v1`, FREE), host);
  assert.ok(isLocal("http://localhost", []));
});

test("a public server, a price or a broken address is not", () => {
  const hosts =
    "api.example.com localhost.example.com 192.168.1.9.example.com localhost@example.com example.com/localhost 172.32.0.1 203.0.113.5 [2001:db8::1]";
  for (const host of hosts.split(" ")) assert.ok(!isLocal(`https://${host}`, FREE), host);
  for (const url of ["", "localhost", "http://"]) assert.ok(!isLocal(url, FREE), url);
  assert.ok(!isLocal("http://localhost", [{ input: 0, output: 2 }]));
});
