// Echoes messages, compressed and in two fragments, with Node's `ws` package.
// Usage: node echo.js DEFLATE_OPTIONS [URL]. Without a URL it listens, and prints its own.
const { WebSocket, WebSocketServer } = require("ws");

const perMessageDeflate = { threshold: 0, ...JSON.parse(process.argv[2]) };

function echo(socket) {
  socket.on("message", (data, binary) => {
    socket.ping();
    socket.send(data.subarray(0, data.length >> 1), { binary, fin: false });
    socket.send(data.subarray(data.length >> 1), { binary, fin: true });
  });
  socket.on("close", (code) => process.exit(code === 1000 ? 0 : 1));
}

if (process.argv[3]) {
  echo(new WebSocket(process.argv[3], { perMessageDeflate }));
} else {
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0, perMessageDeflate });
  server.on("listening", () => console.log(`ws://127.0.0.1:${server.address().port}`));
  server.on("connection", echo);
}
