export const MAX_REDIRECTS = 10;
export const REDIRECTS = new Set([301, 302, 303, 307, 308]);
