export const providerTables = `
CREATE TABLE model_health (
  subject TEXT PRIMARY KEY,
  failures INTEGER NOT NULL DEFAULT 0,
  resting_until TEXT,
  last_failure TEXT,
  first_token_ms REAL
) STRICT;
`;
