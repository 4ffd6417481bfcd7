CREATE TABLE launches (
    id TEXT NOT NULL, node TEXT PRIMARY KEY, pool TEXT, cloud TEXT, flavour TEXT, created REAL, server TEXT, cause TEXT,
    error TEXT, joined REAL, address TEXT, host_key TEXT, kit TEXT, token_hash TEXT, expires REAL);
CREATE TABLE standings (
    pool TEXT PRIMARY KEY, refusals INT, failed_boots INT, failed_at REAL, aside_until REAL, stopped INT, reason TEXT);
CREATE TABLE silences (cloud TEXT PRIMARY KEY, since REAL, error TEXT);
CREATE TABLE requeued (job TEXT PRIMARY KEY, lent INT, at REAL);
CREATE TABLE events (at REAL, node TEXT, what TEXT);
INSERT INTO launches VALUES ('1f', 'rc001', 'rc', 'sky', 'small', 100, 'id', '', '', 160, '10.0.0.9', 'AAAA', 'c0', NULL, 700);
INSERT INTO standings VALUES ('rc', 1, 0, 90, 150, 0, 'over quota');
INSERT INTO requeued VALUES ('7', 1, 90);
INSERT INTO events VALUES (160, 'rc001', 'joined');
PRAGMA user_version = 1;
