// What `bridge` may know of devices, beyond their operations: it carries the messages between a node and its gateway.
export type { Device } from "./devices.ts";
export type { ConnectionAuthorizer } from "./gateway/connection-authorizer.ts";
export type { DeviceHost } from "./gateway/device-host.ts";
export type { Visit } from "./gateway/enrol.ts";
export { fingerprintOf } from "./keys.ts";
export type { Dialler } from "./node/pair.ts";
export type { NodeEvent } from "./node/gateway-link.ts";
export { parsePairingUrl } from "./pairing-url.ts";
export type { Pairing } from "./pairings.ts";
export type { GatewayMessage, NodeLine, NodeMessage } from "./protocol.ts";
export { isRefusal, MAX_MESSAGE_BYTES, MAX_VALUE_BYTES, refusal, SERVER_NAME } from "./protocol.ts";
