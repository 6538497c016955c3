// The terminal's screen, with no page: known output, and seeded random output that must leave its grid whole.
import assert from "node:assert/strict";
import { Screen } from "../../../internal/server/console/assets/terminal/screen.js";

const shown = (screen) => screen.lines.map((line) => line.map((cell) => cell.text).join("").trimEnd()).join("|");

for (const [output, want] of [
  ["ab\r\ncd\x1b[H\x1b[1Cx", "ax|cd|"],
  ["0123456789wrapped", "0123456789|wrapped|"],
  ["0123456789\r\nnext", "0123456789|next|"],
  ["1\r\n2\r\n3\r\n4", "2|3|4"],
  ["abcdef\x1b[3D\x1b[K!", "abc!||"],
  ["abcdef\x1b[1;2H\x1b[2P\x1b[1@", "a def||"],
  ["kept\x1b[?1049h\x1b[Hother\x1b[?1049l!", "kept!||"],
  ["a\r\nb\r\nc\x1b[1;2r\x1b[2;1H\nd", "b|d|c"],
  ["a\r\nb\x1b[H\x1b[L", "|a|b"],
  ["日本e\u0301\x1b[7Gx", "日本e\u0301 x||"],
  ["\x1b]52;c;c2VjcmV0\x07\x1b]8;;https://a.example\x1b\\link\x1b(B\u202e", "link||"],
]) {
  const [whole, split] = [new Screen(3, 10), new Screen(3, 10)];
  whole.write(output);
  for (const character of output) split.write(character);
  assert.deepEqual([shown(whole), shown(split)], [want, want], JSON.stringify(output));
}

let seed = 1;
const random = (below) => (seed = (seed * 48271) % 2147483647) % below;
const pick = (choices) => choices[random(choices.length)];
const number = () => pick(["", "0", "1", "2", "5", "38", "48", "1049", "7", "99999999999", `${random(30)}`]);
const screen = new Screen(5, 12);
for (let step = 0; step < 200_000; step++) {
  if (random(500) === 0) screen.resize(2 + random(8), 10 + random(8));
  const sequence = () => `\x1b[${pick(["", "", "?"])}${number()}${pick(["", `;${number()}`])}${pick([..."@ABCDEFGHJKLMPSTXbdfhlmrsu"])}`;
  screen.write(pick([sequence, sequence, () => `\x1b${pick([..."78DEMc]("])}`, () => pick([..."ab日\u0301\r\n\b\t\x07"])])());
  screen.scrolledOff.length = 0;
  assert.ok(screen.lines.length === screen.rows && screen.lines.every((line) => line.length === screen.cols), `the grid after step ${step}`);
  assert.ok(screen.row >= 0 && screen.row < screen.rows && screen.col >= 0 && screen.col <= screen.cols, `the cursor after step ${step}`);
}
console.log("passed");
