export const recoveryTables = `
CREATE TABLE patch_writes (
  patch_seq INTEGER NOT NULL REFERENCES patches ON DELETE CASCADE,
  path TEXT NOT NULL,
  identity TEXT,
  removed INTEGER NOT NULL,
  PRIMARY KEY (patch_seq, path)
) STRICT, WITHOUT ROWID;

ALTER TABLE workspace_turns ADD COLUMN pid INTEGER;
`;
