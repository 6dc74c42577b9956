// What a generated session says, and the true summaries that a model may write of it.
import { countTokens, mockSummary } from "../rig/provider.ts";
import { prose } from "../rig/sessions.ts";

const CHINESE = "敏捷的棕色狐狸跳过了那只懒狗，然后沿着河岸一直跑到山脚下的村庄。";

function lines(sentence, tokens, label) {
  let text = "";
  for (let n = 0, size = 0; size < tokens; n++) {
    const line = `${label} ${n} ${sentence}\n`;
    text += line;
    size += countTokens(line);
  }
  return text;
}

const chinese = (tokens, label) => lines(CHINESE, tokens, label);

/** Each gives about `tokens` tokens. `isTyped` is false for a file. */
export const TEXTS = {
  English: prose,
  Chinese: chinese,
  "mixed lines": (tokens, label) => lines(`the quick brown fox ${CHINESE.slice(0, 15)}`, tokens, label),
  "Chinese talk of English files": (tokens, label, isTyped) => (isTyped ? chinese : prose)(tokens, label),
  "English talk of Chinese files": (tokens, label, isTyped) => (isTyped ? prose : chinese)(tokens, label),
};

const TWO_SENTENCES = "The user shared numbered lines about a fox and a dog. Each was read, and nothing is left open.";

/** Each is given a label and the most tokens that suit the window. */
export const SUMMARIES = {
  "under headings": (label, tokens) => `${mockSummary(label)}\n${prose(tokens / 2, "- detail")}`,
  "of one line": () => "The user asked to have some text read.",
  "of two sentences": () => TWO_SENTENCES,
  "that end in brackets": (label, tokens) =>
    `${mockSummary(label)}\n${prose(tokens, "- detail")}\n[No file was changed]\n[No test was run]\n[Nothing is blocked]`,
  "in Chinese": (_, tokens) => `## 目标\n阅读用户给出的文字。\n\n## 进展\n${chinese(tokens / 4, "-")}`,
  "in short Chinese": () => "用户给出了关于狐狸和狗的文字，已全部读完。",
  "in German": () =>
    "Der Nutzer hat nummerierte Zeilen über einen Fuchs und einen Hund geschickt. Alle wurden der Reihe nach gelesen " +
    "und beantwortet. Dateien wurden nicht verändert, und es ist keine Frage offen geblieben.",
  "after a <think> block": (label) => `<think>\nI should keep this brief.\n</think>\n\n${mockSummary(label)}`,
};
