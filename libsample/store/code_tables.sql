-- Part of format 2. A session gets these tables with its first code object.

-- A Python code object, or a function that a JIT compiled. A runtime reuses addresses, so each
-- object is an image of its own, of the kind 'code', and its frames' offsets count from its start.
-- Bytecode is never the sampled frame: it is a caller of the interpreter's function that runs it.
CREATE TABLE IF NOT EXISTS code_objects (
  image_id   INTEGER PRIMARY KEY REFERENCES images,
  language   TEXT NOT NULL,     -- python, javascript, java; or 'stub' for a runtime's own code
  name       TEXT NOT NULL,
  file       TEXT NOT NULL,     -- as the process knew it; '' if there is none
  first_line INTEGER NOT NULL,  -- 0 if it is not known
  address    INTEGER,           -- of machine code; NULL for bytecode
  code       BLOB NOT NULL      -- the machine code; empty if it was not kept
);

-- From `offset` to the next one. Depth 0 is the object itself, and 1 is inlined in it.
CREATE TABLE IF NOT EXISTS code_lines (
  image_id INTEGER NOT NULL REFERENCES code_objects,
  offset   INTEGER NOT NULL,
  depth    INTEGER NOT NULL,
  name     TEXT NOT NULL,     -- of an inlined function; '' at depth 0
  file     TEXT NOT NULL,     -- '' for the object's own at depth 0, and else for none
  line     INTEGER NOT NULL,  -- 0 for code that has none
  PRIMARY KEY (image_id, offset, depth)
) WITHOUT ROWID;
