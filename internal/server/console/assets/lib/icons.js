import { h } from "./dom.js";

// Each icon is a stroked SVG path on a 24 by 24 grid.
const PATHS = {
  box: "M4 8l8-4 8 4v8l-8 4-8-4zM4 8l8 4 8-4M12 12v8",
  person: "M8 8a4 4 0 1 0 8 0a4 4 0 1 0-8 0M5 20c1-4 4-5 7-5s6 1 7 5",
  branch: "M7 8v8M5 6a2 2 0 1 0 4 0a2 2 0 1 0-4 0M5 18a2 2 0 1 0 4 0a2 2 0 1 0-4 0M15 7a2 2 0 1 0 4 0a2 2 0 1 0-4 0M17 9c0 4-10 2-10 7",
  film: "M4 5h16v14H4zM10 9.5v5l4.5-2.5z",
  archive: "M4 5h16v4H4zM5.5 9v10h13V9M10 13h4",
  server: "M4 5h16v6H4zM4 13h16v6H4zM7.5 8h.01M7.5 16h.01",
  shield: "M12 3.5l7 2.5v5.5c0 4.5-3 7.5-7 9c-4-1.5-7-4.5-7-9V6zM9 12l2.2 2.2L15 10",
  plus: "M12 5v14M5 12h14",
  close: "M6 6l12 12M18 6L6 18",
  back: "M19 12H5M11 6l-6 6 6 6",
  forward: "M5 12h14M13 6l6 6-6 6",
  reload: "M19 12a7 7 0 1 1-2.5-5.4L19 9M19 4v5h-5",
  moon: "M19 14a7.5 7.5 0 1 1-9-9a6.5 6.5 0 0 0 9 9z",
  sun: "M8.5 12a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0M12 3v2M12 19v2M3 12h2M19 12h2M5.6 5.6L7 7M17 17l1.4 1.4M5.6 18.4L7 17M17 7l1.4-1.4",
  trash: "M5 7h14M10 7V4.5h4V7M7 7l1 12.5h8L17 7",
  link: "M10 14l4-4M8.5 11L6 13.5a3.2 3.2 0 0 0 4.5 4.5L13 15.5M15.5 13L18 10.5A3.2 3.2 0 0 0 13.5 6L11 8.5",
  dot: "M7 12a5 5 0 1 0 10 0a5 5 0 1 0-10 0",
  play: "M8 5.5v13l10-6.5z",
  pause: "M9 6v12M15 6v12",
  download: "M12 4v11M7.5 11l4.5 4.5 4.5-4.5M5 19.5h14",
  upload: "M12 16V5M7.5 9L12 4.5 16.5 9M5 19.5h14",
  folder: "M4 6h6l2 2h8v10H4z",
  file: "M7 4h7l4 4v12H7zM14 4v4h4",
  check: "M5 12.5l4.5 4.5L19 7.5",
  alert: "M12 4l9 15.5H3zM12 10v4M12 16.8h.01",
  terminal: "M4 5h16v14H4zM8 10l2.5 2L8 14M12.5 14.5H16",
  globe: "M4 12a8 8 0 1 0 16 0a8 8 0 1 0-16 0M4 12h16M12 4c-4 4-4 12 0 16M12 4c4 4 4 12 0 16",
  zoom: "M4.5 10.5a6 6 0 1 0 12 0a6 6 0 1 0-12 0M15 15l5 5M8 10.5h5M10.5 8v5",
  leave: "M10 5H5v14h5M9.5 12H20M16 8l4 4-4 4",
};

export const icon = (name) => h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": true }, h("path", { d: PATHS[name] }));
