export const ENVELOPE_FILE = /^\*{3} *(add|update|delete) +file *:(.*)/is;
export const ENVELOPE_BEGIN = /^\*{3} *begin +patch\b/i;
export const ENVELOPE_END = /^\*{3} *end +patch\b/i;
export const END_OF_FILE = /^\*{3} *end +of +file\b/i;
export const MOVE_TO = /^\*{3} *move +to *:(.*)/is;
export const FENCE = /^(```|~~~)/;
