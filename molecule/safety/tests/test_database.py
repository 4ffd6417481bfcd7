"""MariaDB, as slurmdbd needs it."""

# One connection reads, a second changes the row, and then the first writes it.
RACE = """
CREATE OR REPLACE DATABASE race; CREATE TABLE race.jobs (id INT PRIMARY KEY, n INT);
INSERT INTO race.jobs VALUES (1, 0);
START TRANSACTION; INSERT INTO race.jobs VALUES (2, 0); SELECT n INTO @seen FROM race.jobs WHERE id = 1;
system mariadb -e 'UPDATE race.jobs SET n = n + 1 WHERE id = 1'
UPDATE race.jobs SET n = n + 1 WHERE id = 1; COMMIT;
SELECT id, n FROM race.jobs; DROP DATABASE race;
"""


def test_a_transaction_outlives_another_connections_write_to_its_row(lab):
    rows = lab.host("mgmt").check_output("printf %s | sudo mariadb --force -N", RACE)
    assert rows.splitlines() == ["1\t2", "2\t0"]


def test_the_server_runs_with_what_slurms_guide_asks_for(lab):
    shown = lab.admin("mgmt", "mariadb -Ne 'SHOW GLOBAL VARIABLES'")
    values = dict(line.partition("\t")[::2] for line in shown.splitlines())
    assert int(values["innodb_log_file_size"]) >= int(values["innodb_buffer_pool_size"]) // 4
    assert int(values["innodb_lock_wait_timeout"]) >= 900
    assert int(values["max_allowed_packet"]) > 512 * 2**20
    assert (values["innodb_default_row_format"], values["innodb_flush_log_at_trx_commit"]) == ("dynamic", "1")
