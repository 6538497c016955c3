// A terminal's grid of characters, with the subset of xterm's behaviour that shells, editors and pagers use. It does
// not touch the DOM.
import { createParser } from "./parser.js";

const WIDE = /[\p{Emoji_Presentation}\u1100-\u115f\u2e80-\u303e\u3041-\ua4cf\uac00-\ud7a3\uf900-\ufaff\ufe30-\ufe4f\uff01-\uff60\uffe0-\uffe6\u{20000}-\u{3fffd}]/u;
const JOINING = /[\p{Mn}\p{Me}\p{Cf}]/u;
const MAX_CELL = 16;
const PLAIN = Object.freeze({});
const STYLES = { 1: { bold: true }, 2: { dim: true }, 3: { italic: true }, 4: { underline: true }, 7: { inverse: true }, 22: { bold: false, dim: false }, 23: { italic: false }, 24: { underline: false }, 27: { inverse: false }, 39: { color: undefined }, 49: { background: undefined } };

const clamp = (value, least, most) => Math.max(least, Math.min(most, value));

export class Screen {
  /** Lines that have scrolled off the top. The view moves them to its scrollback. */
  scrolledOff = [];

  constructor(rows, cols) {
    Object.assign(this, { rows, cols });
    this.reset();
    this.write = createParser({
      print: (character) => this.print(character),
      control: (character) => this.control(character),
      escape: (character) => this.escape(character),
      sequence: (name, numbers) => {
        this.sequence(name, numbers);
        this.moveTo(this.row, name === "m" ? this.col : Math.min(this.col, this.cols - 1), name === "m");
      },
    });
  }

  reset() {
    Object.assign(this, { row: 0, col: 0, top: 0, bottom: this.rows - 1, style: PLAIN, saved: [0, 0], main: undefined, modes: new Set([7, 25]) });
    this.lines = this.blankLines(this.rows);
  }

  blanks(count) {
    return Array(count).fill({ text: " ", style: this.style.background === undefined ? PLAIN : { background: this.style.background } });
  }

  blankLines(count) {
    return Array.from({ length: count }, () => this.blanks(this.cols));
  }

  resize(rows, cols) {
    const cut = Math.max(0, this.row + 1 - rows);
    if (!this.main) this.scrolledOff.push(...this.lines.slice(0, cut));
    Object.assign(this, { rows, cols, top: 0, bottom: rows - 1 });
    const fit = (lines) => [...lines, ...this.blankLines(rows)].slice(0, rows).map((line) => [...line, ...this.blanks(cols)].slice(0, cols));
    this.lines = fit(this.lines.slice(cut));
    this.main &&= fit(this.main);
    this.moveTo(this.row - cut, this.col);
  }

  // After the last column has been written, the cursor waits just past it.
  moveTo(row, col, mayWait = false) {
    this.row = clamp(row, 0, this.rows - 1);
    this.col = clamp(col, 0, mayWait ? this.cols : this.cols - 1);
  }

  print(character) {
    const line = () => this.lines[this.row];
    if (JOINING.test(character)) {
      const before = line()[this.col - 1];
      if (before && before.text.length < MAX_CELL && !/\p{Bidi_Control}/u.test(character)) line()[this.col - 1] = { ...before, text: before.text + character };
      return;
    }
    const width = WIDE.test(character) ? 2 : 1;
    if (this.col + width > this.cols) {
      this.col = this.modes.has(7) ? 0 : this.cols - width;
      if (this.modes.has(7)) this.control("\n");
    }
    line()[this.col++] = { text: character, style: this.style, wide: width === 2 };
    if (width === 2) line()[this.col++] = { text: "", style: this.style };
    this.last = character;
  }

  scroll(from, count) {
    const steps = Math.min(Math.abs(count), this.bottom + 1 - from);
    if (from < this.top || steps <= 0) return [];
    const gone = this.lines.splice(count > 0 ? from : this.bottom + 1 - steps, steps);
    this.lines.splice(count > 0 ? this.bottom + 1 - steps : from, 0, ...this.blankLines(steps));
    return gone;
  }

  control(character) {
    if (character === "\r") this.col = 0;
    else if (character === "\b") this.moveTo(this.row, Math.min(this.col, this.cols - 1) - 1);
    else if (character === "\t") this.moveTo(this.row, this.col + 8 - (this.col % 8));
    else if (!"\n\v\f".includes(character)) return;
    else if (this.row !== this.bottom) this.moveTo(this.row + 1, this.col);
    else {
      const gone = this.scroll(this.top, 1);
      if (this.top === 0 && !this.main) this.scrolledOff.push(...gone);
    }
  }

  escape(character) {
    if (character === "7") this.saved = [this.row, this.col];
    else if (character === "8") this.moveTo(...this.saved);
    else if (character === "c") this.reset();
    else if (character === "D" || character === "E") for (const step of character === "E" ? "\r\n" : "\n") this.control(step);
    else if (character === "M" && this.row === this.top) this.scroll(this.top, -1);
    else if (character === "M") this.moveTo(this.row - 1, this.col);
  }

  erase(row, from, to) {
    const end = Math.min(to, this.cols);
    if (end > from) this.lines[row].splice(from, end - from, ...this.blanks(end - from));
  }

  sequence(name, numbers) {
    const { row, rows, cols } = this;
    const [col, count, line] = [Math.min(this.col, cols - 1), numbers[0] || 1, this.lines[row]];
    const eraseLine = () => this.erase(row, numbers[0] === 0 ? this.col : 0, numbers[0] === 1 ? col + 1 : cols);
    const across = Math.min(count, cols - col);
    const place = { A: [row - count, col], B: [row + count, col], C: [row, col + count], D: [row, col - count], E: [row + count, 0], F: [row - count, 0], G: [row, count - 1], d: [count - 1, col], H: [count - 1, (numbers[1] || 1) - 1], u: this.saved }[name === "f" ? "H" : name];
    if (place) return this.moveTo(...place);
    switch (name) {
      case "J":
        if (numbers[0] > 2) return;
        for (let other = 0; other < rows; other++) if (numbers[0] === 2 || (numbers[0] === 1 ? other < row : other > row)) this.erase(other, 0, cols);
        return eraseLine();
      case "K":
        return eraseLine();
      case "X":
        return this.erase(row, col, col + count);
      case "P":
        line.splice(col, across);
        return line.push(...this.blanks(across));
      case "@":
        line.splice(col, 0, ...this.blanks(across));
        return line.splice(cols);
      case "L":
      case "M":
        return this.scroll(row, name === "M" ? count : -count);
      case "S":
      case "T":
        return this.scroll(this.top, name === "S" ? count : -count);
      case "b":
        for (let done = 0; this.last && done < Math.min(count, cols); done++) this.print(this.last);
        return;
      case "r":
        this.top = clamp(count - 1, 0, rows - 1);
        this.bottom = clamp((numbers[1] || rows) - 1, this.top, rows - 1);
        return this.moveTo(0, 0);
      case "s":
        return this.escape("7");
      case "m":
        return this.setStyle(numbers);
      case "?h":
      case "?l":
        return numbers.forEach((mode) => this.setMode(mode, name === "?h"));
    }
  }

  // The modes are 1 for application cursor keys, 7 for wrapping, 25 for a visible cursor and 2004 for bracketed paste.
  // The others switch to the alternate screen.
  setMode(mode, on) {
    if ([1, 7, 25, 2004].includes(mode)) this.modes[on ? "add" : "delete"](mode);
    if (![47, 1047, 1049].includes(mode) || on === Boolean(this.main)) return;
    this.escape(on ? "7" : "8");
    [this.lines, this.main] = on ? [this.blankLines(this.rows), this.lines] : [this.main, undefined];
  }

  // A colour is an index into xterm's 256 colours, or its red, green and blue values.
  setStyle([...numbers]) {
    while (numbers.length > 0) {
      const code = numbers.shift();
      const part = Math.floor(code / 10) % 2 === 1 ? "color" : "background";
      let change = STYLES[code];
      if (code === 38 || code === 48) change = { [part]: numbers.shift() === 2 ? numbers.splice(0, 3) : numbers.shift() };
      else if (/^(3|4|9|10)[0-7]$/.test(code)) change = { [part]: (code % 10) + (code >= 90 ? 8 : 0) };
      this.style = code === 0 ? PLAIN : { ...this.style, ...change };
    }
  }
}
