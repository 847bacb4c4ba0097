export const storeTables = `
-- At most one row.
CREATE TABLE store_binding (project TEXT NOT NULL, environment TEXT NOT NULL) STRICT;
`;
