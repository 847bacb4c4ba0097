import * as z from "zod";

export const BindingName = z.string().trim().toLowerCase().min(1).max(100);

export const storeSettings = {
  /** What this process is, for a store that is bound. */
  store: z.strictObject({ project: BindingName.optional(), environment: BindingName.optional() }).optional(),
};
