-- A cost ledger of format 1.
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE days (
    day TEXT, account TEXT, pool TEXT, instance_seconds REAL DEFAULT 0, idle_seconds REAL DEFAULT 0, core_seconds REAL DEFAULT 0, lost_core_seconds REAL DEFAULT 0, evictions REAL DEFAULT 0, compute_usd REAL DEFAULT 0, disk_usd REAL DEFAULT 0, transfer_usd REAL DEFAULT 0,
    PRIMARY KEY (day, account, pool));
INSERT INTO "days" VALUES('2030-01-01','physics','b',180000.0,36000.0,288000.0,36000.0,1.0,2.5,0.25,0.25);
INSERT INTO "days" VALUES('2030-01-02','physics','b',180000.0,36000.0,288000.0,0.0,0.0,3.0,0.0,0.0);
INSERT INTO "days" VALUES('2030-01-02','','b',18000.0,18000.0,0.0,0.0,0.0,0.5,0.0,0.0);
INSERT INTO "days" VALUES('2030-02-01','physics','b',0.0,0.0,0.0,0.0,0.0,9.0,0.0,0.0);
CREATE TABLE instances (
    launch TEXT PRIMARY KEY, node TEXT, pool TEXT, cloud TEXT, type TEXT, zone TEXT, spot INT, cpus INT, price REAL,
    disk_price REAL, gib_price REAL, account TEXT, asked REAL, latest REAL, server TEXT, began REAL, billed REAL,
    ended REAL, sent INT, evicted INT);
INSERT INTO "instances" VALUES('l1','b001','b','amazon','c5.large','a',1,2,0.03,0.003,0.09,'physics',1893542400.0,1893546000.0,'i-1',1893542401.0,1893542500.0,0.0,0,0);
CREATE TABLE losses (job TEXT, start REAL, PRIMARY KEY (job, start));
INSERT INTO "losses" VALUES('7',1893542410.0);
CREATE TABLE setbacks (
    cloud TEXT, type TEXT, zone TEXT, spot INT, at REAL, recent REAL, why TEXT, PRIMARY KEY (cloud, type, zone, spot));
INSERT INTO "setbacks" VALUES('amazon','c5.large','a',1,1893542450.0,1.0,'it has evicted a node');
CREATE TABLE trends (
    cloud TEXT, type TEXT, zone TEXT, at REAL, price REAL, mean REAL, evictions REAL, PRIMARY KEY (cloud, type, zone));
INSERT INTO "trends" VALUES('amazon','c5.large','a',1893542400.0,0.03,0.03,0.0);
CREATE INDEX open_instances ON instances (ended);
CREATE INDEX servers ON instances (server);
COMMIT;
