import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { say, withServer } from "../app/serving.ts";
import { updatesUntil } from "../support/gateway.ts";

describe("grpcurl", () => {
  for (const args of [[], ["--tls"]]) {
    it(`lists the services, checks health, starts a run and reads it ${args.join()}`, async () => {
      const { url, token, served, server, project, own } = await withServer({ args });
      const transport = served.certificate_file ? ["-cacert", served.certificate_file] : ["-plaintext"];
      async function grpcurl(method, body, key = token) {
        const flags = [
          ...transport,
          "-H",
          `authorization: Bearer ${key}`,
          ...(body ? ["-d", JSON.stringify(body)] : []),
        ];
        return (await promisify(execFile)("grpcurl", [...flags, new URL(url).host, method])).stdout;
      }
      assert.match(await grpcurl("list"), /^grpc\.health\.v1\.Health\n[^]*^palyra\.v1\.GatewayService$/m);
      await assert.rejects(grpcurl("list", undefined, "wrong"), /Unauthenticated/);
      assert.match(await grpcurl("grpc.health.v1.Health/Check"), /SERVING/);

      server.script({ text: "Hello." });
      const request = { cwd: project.root, prompt: say("Hi.").map(({ text }) => ({ text })) };
      const { sessionId } = JSON.parse(await grpcurl("palyra.v1.GatewayService/StartRun", request));
      await updatesUntil(own, sessionId, { seq: 0, offset: 0 });
      assert.match(
        await grpcurl("palyra.v1.GatewayService/Watch", { sessionId }),
        /"text": "Hello\."[^]*"run\.finished"/,
      );
    });
  }
});
