import type { ErrorKind } from "../../core/base/errors.ts";

export const STATUSES: Record<ErrorKind, number> = {
  internal: 500,
  invalid: 400,
  auth: 401,
  connectivity: 502,
  unsupported: 501,
  denied: 403,
  precondition: 409,
  not_found: 404,
};
