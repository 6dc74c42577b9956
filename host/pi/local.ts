// Whether a model is local: free, and served from the user's computer or network. Nothing is looked up or contacted.
import { BlockList, isIP } from "node:net";

/** Loopback, private and link-local ranges, and the shared range that Tailscale uses. */
const RANGES = [
  "0.0.0.0/32",
  "127.0.0.0/8",
  "10.0.0.0/8",
  "172.16.0.0/12",
  "192.168.0.0/16",
  "169.254.0.0/16",
  "100.64.0.0/10",
  "::/127",
  "fc00::/7",
  "fe80::/10",
];
/** A name with no dot, or under a suffix that is kept for private networks. */
const LOCAL_NAME = /^[^.]+\.?$|\.(localhost|local|lan|home\.arpa|internal|ts\.net)\.?$/;

const family = (address: string): "ipv4" | "ipv6" => (isIP(address) === 4 ? "ipv4" : "ipv6");
const localAddresses = new BlockList();
for (const [address = "", bits] of RANGES.map((range) => range.split("/"))) {
  localAddresses.addSubnet(address, Number(bits), family(address));
}

function isLocalUrl(baseUrl: string): boolean {
  const host = URL.parse(baseUrl)?.hostname.replace(/^\[|\]$/g, "") ?? "";
  return isIP(host) ? localAddresses.check(host, family(host)) : LOCAL_NAME.test(host);
}

export function isLocal(baseUrl: string, prices: { input: number; output: number }[]): boolean {
  return prices.every(({ input, output }) => !(input > 0 || output > 0)) && isLocalUrl(baseUrl);
}
