// The reference server would listen on every interface, at a fixed port. This moves it, and reports the port.
import { Server } from "node:http";

Server.prototype.listen = function () {
  delete Server.prototype.listen;
  return this.listen(0, "127.0.0.1", () => process.send(this.address().port));
};
