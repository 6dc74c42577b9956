// Whether a model is local: free, and served from the user's computer or network. Nothing is looked up or contacted.
import { BlockList } from "node:net";
import type { Api, Model } from "@earendil-works/pi-ai";

type Served = Pick<Model<Api>, "id" | "baseUrl" | "cost" | "promptCache">;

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

/** A parsed URL has one spelling for each kind of address. Node's `isIP` would add milliseconds to Pi's start. */
const IPV4 = /^\d+\.\d+\.\d+\.\d+$/;

const family = (address: string): "ipv4" | "ipv6" => (address.includes(":") ? "ipv6" : "ipv4");
let localAddresses: BlockList | undefined;

function listOfRanges(): BlockList {
  const list = new BlockList();
  for (const [address = "", bits] of RANGES.map((range) => range.split("/"))) {
    list.addSubnet(address, Number(bits), family(address));
  }
  return list;
}

function isLocalUrl(baseUrl: string): boolean {
  const host = URL.parse(baseUrl)?.hostname.replace(/^\[|\]$/g, "") ?? "";
  if (!IPV4.test(host) && !host.includes(":")) return LOCAL_NAME.test(host);
  return (localAddresses ??= listOfRanges()).check(host, family(host));
}

/** Ollama lists its hosted models under the loopback address too. */
const HOSTED_ID = /[:-]cloud$/;

/** A declared cache lifetime is a hosted provider's, so that model is behind a proxy. */
export function isLocal({ id, baseUrl, cost, promptCache }: Served): boolean {
  const isFree = [cost, ...(cost?.tiers ?? [])].every((prices) => !(prices?.input > 0 || prices?.output > 0));
  return isFree && !promptCache?.short && !promptCache?.long && !HOSTED_ID.test(id) && isLocalUrl(baseUrl);
}
