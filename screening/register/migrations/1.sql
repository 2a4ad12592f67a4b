CREATE TABLE people (
    id INTEGER PRIMARY KEY,
    patient_id TEXT NOT NULL UNIQUE COLLATE NOCASE
);

CREATE TABLE visits (
    -- Random, so that a page left open across an erasure or a restore never reaches somebody else.
    id INTEGER PRIMARY KEY,
    person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE,
    kind TEXT NOT NULL,
    day TEXT NOT NULL,
    recorded_at TEXT NOT NULL,
    route TEXT NOT NULL,
    operator TEXT NOT NULL DEFAULT '',
    device TEXT NOT NULL DEFAULT '',
    -- As given at this visit, so that a reused ID never puts one person's name on another's slip.
    name TEXT NOT NULL DEFAULT '',
    birth_date TEXT NOT NULL DEFAULT '',
    sex TEXT NOT NULL DEFAULT '',
    age REAL,
    only_eye TEXT NOT NULL DEFAULT '',
    -- Drawn before any decision: if cleared, an audited person is tested all the same.
    audit_chance REAL NOT NULL,
    audited INTEGER NOT NULL,
    -- Derived, for the worklist. `overall` is null until the visit has a file.
    overall TEXT,
    priority REAL,
    read INTEGER NOT NULL DEFAULT 0,
    UNIQUE (person, kind, day)
);
CREATE INDEX visits_in_worklist ON visits (day DESC, priority DESC, id, overall, read, person, name);

CREATE TABLE files (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    visit INTEGER NOT NULL REFERENCES visits ON DELETE CASCADE,
    added_at TEXT NOT NULL,
    filed_under TEXT NOT NULL COLLATE NOCASE, -- the ID it came with, by which it is known again after a correction
    name TEXT NOT NULL,
    digest TEXT NOT NULL,
    source BLOB NOT NULL,
    header TEXT NOT NULL,
    stated_side TEXT NOT NULL,
    undated INTEGER NOT NULL,
    chosen_side TEXT NOT NULL,
    dismissed INTEGER NOT NULL,
    vouched_for INTEGER NOT NULL,
    overruled INTEGER NOT NULL,
    removed INTEGER NOT NULL DEFAULT 0,
    moved INTEGER NOT NULL DEFAULT 0 -- removed because it came again as somebody else's
);
CREATE INDEX files_by_visit ON files (visit);
CREATE INDEX files_by_digest ON files (digest);

-- Results, decisions, findings and confirmations are never overwritten: a new row takes over as `current`.
CREATE TABLE results (
    id INTEGER PRIMARY KEY,
    file INTEGER NOT NULL REFERENCES files ON DELETE CASCADE,
    task TEXT NOT NULL,
    at TEXT NOT NULL,
    current INTEGER NOT NULL DEFAULT 1,
    result TEXT NOT NULL
);
CREATE INDEX results_by_file ON results (file);

CREATE TABLE decisions (
    id INTEGER PRIMARY KEY,
    visit INTEGER NOT NULL REFERENCES visits ON DELETE CASCADE,
    task TEXT NOT NULL,
    at TEXT NOT NULL,
    current INTEGER NOT NULL DEFAULT 1,
    decision TEXT NOT NULL,
    reason_code TEXT NOT NULL, -- of the first cause
    reason TEXT NOT NULL, -- the whole reason, with its values
    probability REAL,
    threshold REAL NOT NULL,
    profile TEXT NOT NULL,
    identity TEXT NOT NULL,
    grade TEXT NOT NULL,
    urgent INTEGER NOT NULL,
    unfamiliar INTEGER NOT NULL
);
CREATE INDEX decisions_by_visit ON decisions (visit, task);

-- A finding belongs to a picture, wherever its file goes, and also when no visit holds it.
CREATE TABLE findings (
    id INTEGER PRIMARY KEY,
    digest TEXT NOT NULL,
    task TEXT NOT NULL,
    at TEXT NOT NULL,
    current INTEGER NOT NULL DEFAULT 1,
    finding TEXT NOT NULL, -- blank when it was withdrawn
    refers INTEGER, -- whether it is this task's disease; null if the reader could not tell
    severity INTEGER NOT NULL,
    reader TEXT NOT NULL,
    note TEXT NOT NULL
);
CREATE INDEX findings_by_digest ON findings (digest, task);

-- A row for each test. A visit's confirmed result is the max(outcome) of its current rows: any positive counts.
CREATE TABLE confirmations (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    visit INTEGER NOT NULL REFERENCES visits ON DELETE CASCADE,
    task TEXT NOT NULL,
    at TEXT NOT NULL,
    current INTEGER NOT NULL DEFAULT 1,
    outcome TEXT NOT NULL, -- positive, negative, or blank for an invalid or pending test
    invalid INTEGER NOT NULL DEFAULT 0,
    words TEXT NOT NULL DEFAULT '', -- as the laboratory wrote it
    day TEXT NOT NULL DEFAULT '',
    specimen TEXT NOT NULL DEFAULT '',
    source TEXT NOT NULL DEFAULT '', -- the name of the table that it came from; blank if it was typed
    operator TEXT NOT NULL DEFAULT ''
);
CREATE INDEX confirmations_by_visit ON confirmations (visit, task, current, outcome);

-- What this site has said that a laboratory's words mean.
CREATE TABLE result_words (
    task TEXT NOT NULL,
    word TEXT NOT NULL,
    meaning TEXT NOT NULL,
    PRIMARY KEY (task, word)
);

CREATE TABLE history (
    id INTEGER PRIMARY KEY,
    visit INTEGER NOT NULL REFERENCES visits ON DELETE CASCADE,
    at TEXT NOT NULL,
    operator TEXT NOT NULL,
    event TEXT NOT NULL,
    details TEXT NOT NULL
);
CREATE INDEX history_by_visit ON history (visit);

-- Files that came by themselves, from a watched folder or over DICOM.
CREATE TABLE arrivals (
    file INTEGER PRIMARY KEY REFERENCES files ON DELETE CASCADE,
    object TEXT NOT NULL, -- a hash of a DICOM object's UID, header and pixels, whatever its transfer syntax
    -- By which a file that was still being written is known when it is finished: where it lay, its length, its hash.
    place BLOB,
    written INTEGER,
    written_digest TEXT
);
CREATE INDEX arrivals_by_object ON arrivals (object) WHERE object != '';
CREATE INDEX arrivals_by_place ON arrivals (place) WHERE place IS NOT NULL;

-- Hashes of what was taken from a watched folder. They outlive an erasure, so that the person does not come back.
CREATE TABLE taken (hash TEXT PRIMARY KEY) WITHOUT ROWID;

-- Images whose study gets a result in the PACS. One of a study's holds the state of its delivery.
CREATE TABLE outbox (
    file INTEGER PRIMARY KEY REFERENCES files ON DELETE CASCADE,
    study TEXT NOT NULL,
    attributes TEXT NOT NULL, -- those that place the image in its study, as DICOM JSON
    picture BLOB,
    heat_of TEXT NOT NULL, -- the task whose heat map is on the picture, if any
    due INTEGER NOT NULL DEFAULT 1, -- changes to the visit that have not been dealt with
    statement TEXT NOT NULL DEFAULT '', -- a hash of what was last said
    version INTEGER NOT NULL DEFAULT 0,
    stated_at TEXT NOT NULL DEFAULT '',
    sent INTEGER NOT NULL DEFAULT 0,
    held INTEGER NOT NULL DEFAULT 0, -- it is in doubt whose the study is
    problem TEXT NOT NULL DEFAULT '',
    failed_at REAL NOT NULL DEFAULT 0
);
CREATE INDEX outbox_due ON outbox (file) WHERE due;
CREATE INDEX outbox_held ON outbox (file) WHERE held;

-- So that a change is sent, whichever process makes it.
CREATE TRIGGER visit_decided AFTER UPDATE OF person, overall ON visits BEGIN
    UPDATE outbox SET due = due + 1 WHERE file IN (SELECT id FROM files WHERE visit = NEW.id);
END;
