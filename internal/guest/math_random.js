// V8 keeps Math.random's state in the heap, where a snapshot copies it, and has
// no way to reseed it. This replacement is reseeded whenever the clock has moved, which
// a restore always makes it do. The generator is Doty-Humphrey's sfc32.
(() => {
  if (!globalThis.crypto) return;
  const fill = crypto.getRandomValues.bind(crypto);
  const now = Date.now;
  const state = new Uint32Array(4);
  let seededAt;
  const next = () => {
    const result = state[0] + state[1] + state[3]++;
    state[0] = state[1] ^ (state[1] >>> 9);
    state[1] = state[2] + (state[2] << 3);
    state[2] = ((state[2] << 21) | (state[2] >>> 11)) + result;
    return result;
  };
  Math.random = {
    random() {
      const time = now();
      if (time !== seededAt) {
        seededAt = time;
        fill(state);
      }
      return ((next() >>> 5) * 2 ** 26 + (next() >>> 6)) / 2 ** 53;
    },
  }.random;
})();
