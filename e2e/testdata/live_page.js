// Gives a page state of every kind, and the means to report it.
(async () => {
  const ask = (worker) => new Promise((resolve) => { worker.onmessage = (event) => resolve(event.data); worker.postMessage(0); });
  const worker = new Worker(URL.createObjectURL(new Blob(["const kept = Math.random; kept(); onmessage = () => postMessage(kept())"])));
  const frame = document.body.appendChild(document.createElement("iframe"));
  const kept = Math.random;
  let socket, connections = 0;
  const connect = () => new Promise((resolve) => {
    socket = new WebSocket(`wss://${location.host}/ws`);
    socket.onopen = () => resolve(++connections);
    socket.onclose = () => { window.connected = connect(); };
  });
  window.connected = connect();
  window.heap = { count: 0 };
  localStorage.note = "local";
  sessionStorage.note = "session";
  document.cookie = "brief=session";

  window.echo = async () => {
    for (;;) {
      await window.connected;
      const current = socket;
      const answered = new Promise((resolve) => { current.onmessage = () => resolve(true); current.addEventListener("close", () => resolve(false)); });
      current.send("ping");
      if (current.readyState === WebSocket.OPEN && await answered) return connections;
      await new Promise((resolve) => setTimeout(resolve, 50));
    }
  };
  window.state = async () => [
    window.heap.count, localStorage.note, sessionStorage.note, document.cookie.includes("brief=session"), new URL((await fetch("/orders")).url).pathname,
  ].join(" ");
  window.draws = async () => JSON.stringify({
    "Math.random": `${Math.random()}`,
    "a Math.random that the page had kept": `${kept()}`,
    "a frame's Math.random": `${frame.contentWindow.Math.random()}`,
    "a new frame's Math.random": `${document.body.appendChild(document.createElement("iframe")).contentWindow.Math.random()}`,
    "a worker's Math.random": `${await ask(worker)}`,
    randomUUID: crypto.randomUUID(),
    getRandomValues: `${crypto.getRandomValues(new Uint32Array(4))}`,
  });
  await window.draws();
  return window.echo();
})();
