-- A short tour. scripts/run shows it when there is no terminal.

-- A timestamp to read at, and one to write at, on the built-in millisecond timeline.
SELECT ts();
SELECT next_ts();

-- A counter makes the numbers easy to follow. Storage has made `orders` complete below 8.
CREATE TIME DOMAIN steps (TYPE COUNTER);
CREATE COLLECTION orders (TIME DOMAIN steps, RETAIN HISTORY FOREVER);
SELECT next_ts(10, 'steps');
ADVANCE COLLECTION orders TO 8;

-- A strict read must see all ten writes, so it is not ready.
SELECT ts() FROM orders NOWAIT;

-- A session on a timeline of its own reads what is complete, at once, and never goes back.
CREATE TEMPORARY TIMELINE dashboard (TIME DOMAIN steps);
SET timeline = dashboard;
SELECT ts() FROM orders;

-- A hold keeps that timestamp readable until it is dropped.
CREATE HOLD backup ON (orders) AT 7 (TTL '1h');
SHOW HOLDS;
