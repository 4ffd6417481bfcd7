"use strict";

const place = document.getElementById("terminal");
const terminal = new Terminal({
  cursorBlink: true,
  fontFamily: "ui-monospace, 'DejaVu Sans Mono', Menlo, Consolas, monospace",
  fontSize: 14,
  lineHeight: 1.2,
  theme: { background: "#16181d" },
});
const fit = new FitAddon.FitAddon();
terminal.loadAddon(fit);
terminal.open(place);
fit.fit();
terminal.focus();
addEventListener("resize", () => fit.fit());

// The terminal takes Tab, so the keyboard needs another way out.
terminal.attachCustomKeyEventHandler((event) => {
  const leaves = event.ctrlKey && (event.key === "]" || event.code === "BracketRight");
  if (leaves) document.getElementById("back").focus();
  return !leaves;
});

const socket = new WebSocket(`wss://${location.host}/jobs/${place.dataset.job}/socket`);
socket.binaryType = "arraybuffer";
const tell = (values) => socket.readyState === WebSocket.OPEN && socket.send(JSON.stringify(values));
const tellSize = () => tell({ size: [terminal.rows, terminal.cols] });
socket.onopen = () => {
  socket.send(place.dataset.csrf);
  tellSize();
};
socket.onmessage = (event) => terminal.write(new Uint8Array(event.data));
socket.onclose = () => {
  document.getElementById("closed").textContent = "The terminal has closed. Load the page again for a new one.";
  document.getElementById("back").focus();
};
terminal.onResize(tellSize);
terminal.onData((keys) => keys.match(/.{1,4096}/gsu)?.forEach((part) => tell({ keys: part })));
