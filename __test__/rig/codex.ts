// What a ChatGPT subscription's endpoint adds to the Responses API: a login, and a socket that remembers its last response.
import { WebSocketServer } from "ws";

/** An entry for auth.json that never needs refreshing. Pi reads the account from the token's middle part. */
export function codexLogin() {
  const claims = btoa(JSON.stringify({ "https://api.openai.com/auth": { chatgpt_account_id: "rig" } }));
  return { type: "oauth", access: `none.${claims}.none`, refresh: "none", expires: Date.UTC(2200, 0) };
}

/** Expands each request on a socket, and passes it to the provider's own HTTP endpoint with an `x-socket` header. */
export function serveSockets(server, url) {
  const sockets = new WebSocketServer({ server });
  sockets.on("connection", (socket, upgrade) => {
    let last;
    socket.on("error", () => {});
    socket.on("message", async (data) => {
      const { type: _, previous_response_id: previous, ...body } = JSON.parse(data);
      const send = (event) => socket.send(JSON.stringify(event));
      if (previous && previous !== last?.id)
        return send({ type: "error", error: { code: "previous_response_not_found" } });
      if (previous) body.input = [...last.items, ...body.input];
      const headers = { "x-socket": previous ? "continued" : "whole" };
      const response = await fetch(url + upgrade.url, { method: "POST", headers, body: JSON.stringify(body) });
      if (!response.ok) return send({ type: "error", status: response.status, ...(await response.json()) });
      for (const [, json] of (await response.text()).matchAll(/^data: (.*)$/gm)) {
        const event = JSON.parse(json);
        if (event.type === "response.completed")
          last = { id: event.response.id, items: [...body.input, ...event.response.output] };
        send(event);
      }
    });
  });
}
