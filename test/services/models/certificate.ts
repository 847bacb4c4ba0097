import { generateKeyPairSync, sign, X509Certificate } from "node:crypto";

const hex = (text) => Buffer.from(text, "hex");
const sequence = (...parts) => der(0x30, ...parts);

function der(tag, ...parts) {
  const body = Buffer.concat(parts);
  const size = body.length < 128 ? [body.length] : [0x81, body.length];
  return Buffer.concat([
    Buffer.from([tag, ...(body.length < 256 ? size : [0x82, body.length >> 8, body.length])]),
    body,
  ]);
}

/** A fresh self-signed certificate for an IPv4 address, so that no private key is kept in the repository. */
export function selfSigned(address = [127, 0, 0, 1]) {
  const { publicKey, privateKey } = generateKeyPairSync("ed25519");
  const ed25519 = sequence(hex("06032b6570"));
  const name = sequence(der(0x31, sequence(hex("0603550403"), der(0x0c, Buffer.from("test")))));
  const validity = sequence(der(0x17, Buffer.from("200101000000Z")), der(0x17, Buffer.from("491231000000Z")));
  const altName = sequence(hex("0603551d11"), der(0x04, sequence(der(0x87, Buffer.from(address)))));
  const versionAndSerial = hex("a003020102020101");
  const key = publicKey.export({ type: "spki", format: "der" });
  const signed = sequence(versionAndSerial, ed25519, name, validity, name, key, der(0xa3, sequence(altName)));
  const certificate = sequence(signed, ed25519, der(0x03, hex("00"), sign(null, signed, privateKey)));
  return {
    cert: new X509Certificate(certificate).toString(),
    key: privateKey.export({ type: "pkcs8", format: "pem" }),
  };
}
