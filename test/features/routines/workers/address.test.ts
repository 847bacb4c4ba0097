import assert from "node:assert/strict";
import { queueAddressOf } from "../../../../bridge/worker/address.ts";

const parse = (queue, more) => queueAddressOf({ queue, ...more }, {});

describe("a queue's address", () => {
  it("keeps the login apart from the address that is shown", () => {
    assert.deepEqual(parse(" rediss://me:p%40ss%2F100%@[::1]:7000/3/ "), {
      url: "rediss://[::1]:7000/3",
      host: "::1",
      port: 7000,
      tls: true,
      cluster: false,
      db: 3,
      username: "me",
      password: "p@ss/100%",
    });
  });

  it("has TLS only where the scheme ends in a second s, and the usual port", () => {
    const parsed = ["valkey", "VALKEYS", "redis", "rediss"].map((scheme) => parse(`${scheme}://Queue/0`));
    assert.deepEqual(
      parsed.map(({ url, tls }) => `${url} ${tls}`),
      [
        "valkey://queue:6379 false",
        "valkeys://queue:6379 true",
        "redis://queue:6379 false",
        "rediss://queue:6379 true",
      ],
    );
  });

  it("comes from the flag before the environment, where a blank means none", () => {
    const env = { PALYRA_QUEUE: "valkey://set" };
    assert.equal(queueAddressOf({}, env).host, "set");
    assert.equal(queueAddressOf({ queue: "valkey://flag" }, env).host, "flag");
    assert.equal(queueAddressOf({}, { PALYRA_QUEUE: " " }), undefined);
  });

  it("is refused without being quoted, since it may hold a password", () => {
    const logins = ["valkey://:hunter2#@h", "valkey://me:1/hunter2@h", "valkey://h?password=hunter2"];
    for (const typed of ["", "h:6379", "http://h", "valkey://", "valkey://h:99999", "valkey://h/db", ...logins]) {
      assert.throws(() => parse(typed), { kind: "invalid", message: /^That is no queue address(?!.*hunter2)/ }, typed);
    }
  });

  it("refuses flags that would have no effect", () => {
    assert.throws(() => parse(undefined, { cluster: true }), /need --queue/);
    assert.throws(() => parse(undefined, { namespace: "team" }), /need --queue/);
    assert.throws(() => parse("valkey://h/1", { cluster: true }), /leave out the database/);
  });
});
