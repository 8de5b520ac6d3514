PRAGMA synchronous = OFF;
PRAGMA foreign_keys = ON;
PRAGMA cache_size = 50;
PRAGMA auto_vacuum = INCREMENTAL;
CREATE TABLE customer(id INTEGER PRIMARY KEY, name TEXT UNIQUE COLLATE NOCASE, city TEXT, boss INT, notes);
CREATE TABLE item(code TEXT PRIMARY KEY, price REAL CHECK (price > 0), taxed AS (price * 1.2)) WITHOUT ROWID;
CREATE TABLE sale(id INTEGER PRIMARY KEY AUTOINCREMENT, customer INT REFERENCES customer ON DELETE CASCADE,
  item TEXT REFERENCES item ON UPDATE CASCADE, amount INT NOT NULL, day TEXT) STRICT;
CREATE TABLE total(customer INTEGER PRIMARY KEY, amount INT);
CREATE TRIGGER tally AFTER INSERT ON sale BEGIN
  INSERT INTO total VALUES (new.customer, new.amount) ON CONFLICT DO UPDATE SET amount = amount + excluded.amount;
END;
CREATE VIEW counting AS WITH RECURSIVE c(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM c WHERE n < 12000) SELECT n FROM c;
CREATE VIEW revenue AS SELECT name, city, day, amount * price AS value
  FROM sale JOIN customer ON customer = customer.id JOIN item ON item = code;

BEGIN;
INSERT INTO customer SELECT n, printf('Name %x', n * 7919 % 65521), 'city ' || (n * n % 23), nullif(n / 3, 0),
  json_object('n', n, 'tags', json_array(n % 5, n % 7), 'text', printf('%.*c', n % 40 * n % 6000, 'x')) FROM counting LIMIT 800;
INSERT INTO item SELECT char(65 + n % 26) || n, 0.25 + n * 37 % 101 FROM counting LIMIT 200;
INSERT INTO sale(customer, item, amount, day) SELECT 1 + n * n % 797, char(65 + (1 + n * 13 % 200) % 26) || (1 + n * 13 % 200),
  1 + n % 9, date('2020-01-01', '+' || (n * 17 % 900) || ' days') FROM counting;
CREATE INDEX by_customer ON sale(customer, day DESC);
CREATE INDEX by_item ON sale(item) WHERE amount > 4;
CREATE INDEX by_tag ON customer(notes ->> '$.tags[0]');
COMMIT;
ANALYZE;

SELECT city, count(*), round(sum(value), 2), round(avg(value), 3), min(day), count(DISTINCT name) FROM revenue
  GROUP BY city HAVING count(*) > 100 ORDER BY 3 DESC;
SELECT month, round(value), rank() OVER (ORDER BY value), round(avg(value) OVER (ORDER BY month ROWS 2 PRECEDING)),
  lag(month, 2) OVER (ORDER BY month), ntile(4) OVER (ORDER BY month)
  FROM (SELECT strftime('%Y-%m', day) AS month, sum(value) AS value FROM revenue GROUP BY 1) ORDER BY month;
SELECT count(*) FROM total WHERE amount <> (SELECT sum(amount) FROM sale WHERE sale.customer = total.customer);
SELECT count(*), count(total.customer) FROM customer FULL JOIN total ON total.customer = id + 400;
SELECT name FROM customer c WHERE NOT EXISTS (SELECT 1 FROM sale WHERE customer = c.id) AND name LIKE '%a_f%' ORDER BY 1;
SELECT item FROM sale WHERE customer IN (1, 2, 5) OR id BETWEEN 50 AND 60 EXCEPT SELECT code FROM item WHERE code GLOB '[A-F]*'
  UNION SELECT 'none' ORDER BY 1 LIMIT 20 OFFSET 3;
WITH RECURSIVE under(id, depth) AS (SELECT 1, 0 UNION SELECT customer.id, depth + 1 FROM customer JOIN under ON boss = under.id)
  SELECT depth, count(*), substr(group_concat(id, '+' ORDER BY id DESC), 1, 30) FROM under GROUP BY depth;
SELECT value, count(*) FILTER (WHERE customer.id % 2) FROM customer, json_each(notes, '$.tags') GROUP BY 1;
SELECT json_group_array(json_patch(json_remove(notes, '$.text'), '{"n": null, "new": 1.5e3}')), json(jsonb('{a: [1, 0x10,],}'))
  FROM customer WHERE notes ->> '$.tags[0]' = 3 AND id < 30;
SELECT hex(zeroblob(2) || 'é'), quote(x'00ff'), replace(upper(trim('  abcabc ')), 'B', '--'), instr('haystack', 'st'),
  CAST('12.7abc' AS INT), 9223372036854775807 + 1, 7 / 0, 1 << 62, round(pow(2, 0.5), 6), typeof(1.0), unicode('€'),
  CASE WHEN NULL THEN 1 ELSE coalesce(NULL, 2) END, (1, 2) < (1, 3), julianday('2000-01-01'), datetime(1e9, 'unixepoch', 'weekday 3');
EXPLAIN QUERY PLAN SELECT * FROM revenue WHERE name = 'Name 1eef' ORDER BY day;
EXPLAIN SELECT max(day) FROM sale WHERE customer = 5;

-- fails
INSERT INTO customer(name) VALUES ('NAME 1EEF');

-- fails
INSERT INTO sale(customer, item, amount) VALUES (100000, 'B1', 1);

-- fails
UPDATE item SET price = price - 50;

-- fails
UPDATE sale SET amount = 'many' WHERE id = 9;

-- fails
SELECT sum(9223372036854775807) FROM item;

-- fails
SELECT FROM WHERE;

-- fails
SELECT json_extract('{"a":', '$.a'), missing FROM item;

SAVEPOINT outermost;
DELETE FROM customer WHERE id % 3 = 0;
SAVEPOINT innermost;
UPDATE sale SET amount = sale.amount + total.amount FROM total WHERE total.customer = sale.customer;
SELECT count(*), sum(amount) FROM sale;
ROLLBACK TO innermost;
UPDATE item SET code = lower(code) WHERE price < 3 RETURNING code, taxed;
RELEASE outermost;
PRAGMA incremental_vacuum;
PRAGMA journal_mode = WAL;
ALTER TABLE sale RENAME COLUMN amount TO quantity;
ALTER TABLE customer ADD COLUMN rating INT DEFAULT 3;
ALTER TABLE total RENAME TO tallied;
REPLACE INTO tallied SELECT customer, max(quantity) FROM sale GROUP BY 1;
ATTACH ':memory:' AS other;
CREATE TABLE other.copy AS SELECT * FROM revenue ORDER BY value, name, day;
SELECT count(*), round(total(value)) FROM other.copy;
DROP INDEX by_item;
PRAGMA wal_checkpoint(TRUNCATE);
PRAGMA journal_mode = DELETE;
REINDEX;
VACUUM;
SELECT name, length(sql) FROM sqlite_schema ORDER BY name;
PRAGMA page_count;
PRAGMA foreign_key_check;
PRAGMA integrity_check;
