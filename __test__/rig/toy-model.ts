// A model of about 3 MB for llama-server, in the GGUF format. It tokenizes, caches, queues and refuses like a real one.
// Its one layer is noise, so it cannot write.
import { prose, seeded } from "./sessions.ts";

const WIDTH = 32;
const ALIGNMENT = 32;
const TOKEN_KIND = { normal: 1, unknown: 2, control: 3, byte: 6 };
const CHAT_TEMPLATE = `{% if tools %}<|im_start|>system
{{ tools | tojson }}<|im_end|>
{% endif %}{% for message in messages %}<|im_start|>{{ message.role }}
{{ message.content or "" }}{% for call in message.tool_calls or [] %}<tool_call>{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}</tool_call>{% endfor %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}`;

/** Every run of up to three letters and the words of the rig's prose, which gives about three characters a token. */
function vocabulary() {
  const letters = [..."abcdefghijklmnopqrstuvwxyz"];
  const extend = (pieces) => pieces.flatMap((piece) => letters.map((letter) => piece + letter));
  const pairs = extend(["▁", ...letters]);
  const starts = (word) => Array.from(word, (_, length) => `▁${word.slice(0, length + 1)}`);
  const pieces = new Set([
    "▁",
    ...letters,
    ...pairs,
    ...extend(pairs),
    ...prose(30)
      .match(/[a-z]+/g)
      .flatMap(starts),
  ]);
  const byte = (value) => `<0x${value.toString(16).toUpperCase().padStart(2, "0")}>`;
  return [
    { text: "<unk>", kind: "unknown" },
    { text: "<|im_start|>", kind: "control" },
    { text: "<|im_end|>", kind: "control" },
    ...Array.from({ length: 256 }, (_, value) => ({ text: byte(value), kind: "byte" })),
    ...Array.from(pieces, (text) => ({ text, kind: "normal" })),
  ];
}

const bytesOf = (numbers) => Buffer.from(numbers.buffer);
const u32 = (value) => bytesOf(Uint32Array.of(value));
const u64 = (value) => bytesOf(BigUint64Array.of(BigInt(value)));
/** GGUF's number for each type, and how it writes a value. */
const TYPES = {
  u32: [4, u32],
  i32: [5, u32],
  f32: [6, (value) => bytesOf(Float32Array.of(value))],
  bool: [7, (value) => Buffer.of(Number(value))],
  string: [8, (text) => Buffer.concat([u64(Buffer.byteLength(text)), Buffer.from(text)])],
};
const [, string] = TYPES.string;
const ARRAY = 9;

function field([key, type, value]) {
  const [code, write] = TYPES[type];
  if (!Array.isArray(value)) return [string(key), u32(code), write(value)];
  return [string(key), u32(ARRAY), u32(code), u64(value.length), ...value.map(write)];
}

export function toyModel() {
  const tokens = vocabulary();
  const fields = [
    ["general.architecture", "string", "llama"],
    ["llama.context_length", "u32", 131_072],
    ["llama.block_count", "u32", 1],
    ["llama.embedding_length", "u32", WIDTH],
    ["llama.feed_forward_length", "u32", WIDTH],
    ["llama.attention.head_count", "u32", 1],
    ["llama.attention.layer_norm_rms_epsilon", "f32", 1e-5],
    ["tokenizer.ggml.model", "string", "llama"],
    ["tokenizer.ggml.tokens", "string", tokens.map(({ text }) => text)],
    ["tokenizer.ggml.token_type", "i32", tokens.map(({ kind }) => TOKEN_KIND[kind])],
    // Pieces merge in order of score, and those that start a word go first.
    ["tokenizer.ggml.scores", "f32", tokens.map(({ text }) => text.length + (text.startsWith("▁") ? 10 : 0))],
    ["tokenizer.ggml.add_bos_token", "bool", false],
    ["tokenizer.chat_template", "string", CHAT_TEMPLATE],
  ];
  const matrices = "attn_q attn_k attn_v attn_output ffn_gate ffn_up ffn_down".split(" ");
  const tensors = [
    ["token_embd", [WIDTH, tokens.length]],
    ...["output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"].map((name) => [name, [WIDTH]]),
    ...matrices.map((name) => [`blk.0.${name}`, [WIDTH, WIDTH]]),
  ];

  // All tensors are 32-bit floats, type 0, in rows that keep the alignment.
  let weights = 0;
  const directory = tensors.flatMap(([name, shape]) => {
    const offset = 4 * weights;
    weights += shape.reduce((product, length) => product * length);
    return [string(`${name}.weight`), u32(shape.length), ...shape.map(u64), u32(0), u64(offset)];
  });
  const header = Buffer.concat([
    Buffer.from("GGUF"),
    u32(3),
    u64(tensors.length),
    u64(fields.length),
    ...fields.flatMap(field),
    ...directory,
  ]);
  const { next } = seeded(1);
  const noise = Float32Array.from({ length: weights }, () => (next() - 0.5) / 10);
  return Buffer.concat([header, Buffer.alloc(-header.length & (ALIGNMENT - 1)), bytesOf(noise)]);
}
